#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/inputs.hpp"
#include "cli/tensor_files.hpp"
#include "codegen/call/match_shapes.hpp"
#include "codegen/graph/evaluate.hpp"
#include "codegen/pipeline.hpp"
#include "inspect/compare.hpp"
#include "inspect/json.hpp"
#include "runtime/files.hpp"

#include "driver/driver.hpp"
#include "inspect/tables.hpp"
#include "runtime/compile.hpp"

namespace fuseplan {
namespace {

Result<void> print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return success();
  return environment_error("can't write to standard output: {}", std::generic_category().message(errno));
}

/// The variant that the options choose.
struct Planned {
  const Instance* instance = nullptr;
  Arguments arguments;
  Bindings bindings;
  Plan plan;
};

Result<Planned> plan_for(const Fusion& fusion, const Options& options, const StageObserver& observe = {}) {
  Planned planned;
  BOOST_OUTCOME_TRY(const Target target, choose_target(options));
  BOOST_OUTCOME_TRY(planned.instance, choose_instance(fusion, options));
  const Graph& graph = planned.instance->graph;
  if (observe) {
    observe("elaborate", [&] {
      return show(elaborate(parse(fusion.source().text).value(), fusion.name(), planned.instance->forms).value());
    });
    observe("simplify", [&] { return show(graph); });
  }
  BOOST_OUTCOME_TRY(planned.arguments, example_launch(graph, options));
  Result<Bindings> bindings = match_shapes(graph, planned.arguments);
  if (!bindings && options.dims.empty() && options.like.empty())
    bindings.error().message += "; these sizes are examples, so choose others with --dims";
  BOOST_OUTCOME_TRY(planned.bindings, std::move(bindings));
  BOOST_OUTCOME_TRY(planned.plan, make_plan(graph, target,
                                            options.general ? std::nullopt : std::optional(planned.bindings), observe));
  return planned;
}

Result<CompiledModule> module_for(const Fusion& fusion, const Options& options, const Planned& planned) {
  return compile_plan(fusion, planned.plan, fusion.in_order(planned.arguments).value(), compile_options(options));
}

Result<void> plan(const Fusion& fusion, const Options& options) {
  BOOST_OUTCOME_TRY(const Planned planned, plan_for(fusion, options));
  BOOST_OUTCOME_TRY(const std::string text,
                    (options.json ? plan_json : plan_text)(planned.instance->graph, planned.plan, planned.bindings));
  return print(text);
}

Result<void> print_sass(const std::string& cubin) {
  std::error_code ignored;
  std::string path = (std::filesystem::temp_directory_path(ignored) / "fuseplan-XXXXXX").string();
  const int file = mkstemp(path.data());
  if (file < 0) return environment_error("can't make the temporary file {}", path);
  close(file);
  const std::shared_ptr<void> remove(nullptr, [&](void*) { std::filesystem::remove(path, ignored); });
  BOOST_OUTCOME_TRY(write_files({{path, cubin}}));
  std::string program = "nvdisasm";
  std::string only_code = "--print-code";
  const std::array<char*, 4> words{program.data(), only_code.data(), path.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) != 0) {
    return environment_error(
        "--as sass needs nvdisasm on the PATH; it is in the CUDA Toolkit, and in conda-forge's cuda-nvdisasm");
  }
  if (waitpid(child, &status, 0) != child || status != 0) return environment_error("nvdisasm failed");
  return success();
}

Result<void> emit(const Fusion& fusion, const Options& options) {
  if (!options.stage.empty() && options.form != "ir") return usage_error("--stage goes with --as ir");
  std::string stages;
  const StageObserver collect = [&](std::string_view stage, const std::function<std::string()>& dump) {
    if (stage == options.stage) stages = dump();
    if (options.stage.empty() && stage != "emit")
      stages += fmt::format("{}# after {}\n{}", stages.empty() ? "" : "\n", stage, dump());
  };
  BOOST_OUTCOME_TRY(const Planned planned, plan_for(fusion, options, options.form == "ir" ? collect : StageObserver()));
  if (options.form == "ir" || options.form == "cuda") return print(options.form == "ir" ? stages : planned.plan.source);
  BOOST_OUTCOME_TRY(const CompiledModule module, module_for(fusion, options, planned));
  return options.form == "ptx" ? print(module.ptx) : print_sass(module.cubin);
}

Result<void> compile(const Fusion& fusion, const Options& options) {
  BOOST_OUTCOME_TRY(const Planned planned, plan_for(fusion, options));
  BOOST_OUTCOME_TRY(const std::string json, plan_json(planned.instance->graph, planned.plan, planned.bindings));
  BOOST_OUTCOME_TRY(const CompiledModule module, module_for(fusion, options, planned));
  const std::filesystem::path folder = options.output;
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) return environment_error("can't make the folder {}: {}", options.output, failure.message());
  const std::string& name = fusion.name();
  BOOST_OUTCOME_TRY(write_files({{folder / (name + ".cu"), planned.plan.source},
                                 {folder / (name + ".ptx"), module.ptx},
                                 {folder / (name + ".cubin"), module.cubin},
                                 {folder / "plan.json", json}}));
  return print(fmt::format("wrote {0}.cu, {0}.ptx, {0}.cubin and plan.json to {1}, for sm_{2}\n", name, options.output,
                           planned.plan.target.architecture));
}

/// The real GPU; none where the options and the machine leave the simulator.
Result<std::optional<Device>> open_gpu(const Options& options) {
  if (options.device == "sim") return std::nullopt;
  const Result<const Driver*> driver = load_cuda_driver();
  if (!driver && options.device == "cuda") return driver.error();
  if (!driver) return std::nullopt;
  BOOST_OUTCOME_TRY(Device device, Device::open(*driver.value(), 0));
  const std::string arch = fmt::format("sm_{}", device.target().architecture);
  if (options.arch.empty() || options.arch == arch) return device;
  if (options.device == "cuda") return usage_error("--arch is {}, but {} is an {}", options.arch, device.name(), arch);
  return std::nullopt;
}

Result<void> run(const Fusion& fusion, const Options& options) {
  BOOST_OUTCOME_TRY(Inputs inputs, read_inputs(fusion, options));
  BOOST_OUTCOME_TRY(const Instance* instance, choose_instance(fusion, options, inputs.tensors));
  BOOST_OUTCOME_TRY(complete_inputs(instance->graph, options, inputs));
  BOOST_OUTCOME_TRY(const Bindings bindings, match_shapes(instance->graph, inputs.arguments()));
  BOOST_OUTCOME_TRY(auto device, open_gpu(options));
  if (!device) {
    BOOST_OUTCOME_TRY(const Target target, target_named(options.arch.empty() ? "sm_90" : options.arch));
    if (options.device == "auto")
      fmt::print(stderr, "note: simulating an sm_{} GPU, as none is present\n", target.architecture);
    BOOST_OUTCOME_TRY(device, Device::simulate(target));
  }
  BOOST_OUTCOME_TRY(const HostTensors outputs,
                    Executable(fusion, device.value(), compile_options(options)).run(inputs.tensors, inputs.numbers));
  if (options.check) {
    BOOST_OUTCOME_TRY(const HostTensors wanted, evaluate(instance->graph, bindings, inputs.tensors));
    if (const auto difference = first_difference(outputs, wanted))
      return internal_error("--check failed: {}", *difference);
  }
  if (!options.output.empty()) {
    BOOST_OUTCOME_TRY(write_files({{options.output, format_safetensors(outputs)}}));
  }
  return print(tensors_text(outputs) + (options.check ? "the evaluator agrees\n" : ""));
}

Result<void> profile(const Fusion& fusion, const Options& options) {
  BOOST_OUTCOME_TRY(const Target target, choose_target(options));
  BOOST_OUTCOME_TRY(const Instance* instance, choose_instance(fusion, options));
  BOOST_OUTCOME_TRY(const Arguments arguments, example_launch(instance->graph, options));
  BOOST_OUTCOME_TRY(const auto gpu, open_gpu(options));
  CompileOptions for_target = compile_options(options);
  for_target.target = target;
  BOOST_OUTCOME_TRY(Profile counted, count_launch(fusion, arguments, for_target));
  if (gpu) {
    BOOST_OUTCOME_TRY(time_launch(Executable(fusion, *gpu, compile_options(options)), arguments, counted));
  }
  return print((options.json ? profile_json : profile_text)(instance->graph, counted));
}

Result<void> cache(const Options& options) {
  const Cache& cache = Cache::shared();
  const std::string& folder = cache.options().folder;
  if (folder.empty()) return environment_error("the cache has no folder; set FUSEPLAN_CACHE_DIR or HOME");
  const auto [entries, bytes] = cache.usage();
  if (options.action == "info") {
    return print(fmt::format("folder   {}\nentries  {}\nbytes    {}\nlimit    {}\n", folder, entries, bytes,
                             cache.options().disk_bytes));
  }
  BOOST_OUTCOME_TRY(cache.clear());
  return print(fmt::format("removed {} {} from {}\n", entries, entries == 1 ? "entry" : "entries", folder));
}

Result<void> dispatch(const Options& options) {
  static const std::map<std::string, Result<void> (*)(const Fusion&, const Options&)> commands{
      {"plan", plan}, {"emit", emit}, {"compile", compile}, {"run", run}, {"profile", profile}};
  if (options.command == "cache") return cache(options);
  BOOST_OUTCOME_TRY(const Fusion fusion, load_fusion(options.file, options.fusion));
  return fusion.state().sourced(commands.at(options.command)(fusion, options));
}

}  // namespace

int run_command(const Options& options) {
  const Result<void> outcome = dispatch(options);
  if (outcome) return 0;
  fmt::print(stderr, "{}\n", show(outcome.error()));
  const ErrorKind kind = outcome.error().kind;
  return kind == ErrorKind::input ? 1 : kind == ErrorKind::usage ? 2 : 3;
}

}  // namespace fuseplan
