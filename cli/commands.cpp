#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/files.hpp"
#include "cli/inputs.hpp"
#include "cli/tensor_files.hpp"
#include "codegen/graph/evaluate.hpp"
#include "codegen/graph/match_shapes.hpp"
#include "codegen/pipeline.hpp"
#include "inspect/compare.hpp"
#include "inspect/json.hpp"
#include "inspect/simulated.hpp"
#include "inspect/tables.hpp"

namespace fuseplan {
namespace {

Result<void> print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return success();
  return environment_error("can't write to standard output: {}", std::generic_category().message(errno));
}

/// The variant that the options choose.
struct Planned {
  Subject subject;
  Bindings bindings;
  Plan plan;
};

Result<Planned> plan_for(const Description& description, const Options& options, const StageObserver& observe = {}) {
  Planned planned;
  BOOST_OUTCOME_TRY(const Target target, choose_target(options));
  BOOST_OUTCOME_TRY(planned.subject, load_subject(description, options));
  const Graph& graph = planned.subject.graph;
  if (observe) {
    observe("elaborate", [&] { return show(planned.subject.elaborated); });
    observe("simplify", [&] { return show(graph); });
  }
  BOOST_OUTCOME_TRY(const Arguments arguments, example_launch(graph, options));
  Result<Bindings> bindings = example_bindings(graph, arguments);
  if (!bindings && options.dims.empty() && options.like.empty())
    bindings.error().message += "; these sizes are examples, so choose others with --dims";
  BOOST_OUTCOME_TRY(planned.bindings, std::move(bindings));
  BOOST_OUTCOME_TRY(planned.plan, make_plan(graph, target,
                                            options.general ? std::nullopt : std::optional(planned.bindings), observe));
  return planned;
}

Result<void> plan(const Description& description, const Options& options) {
  BOOST_OUTCOME_TRY(const Planned planned, plan_for(description, options));
  BOOST_OUTCOME_TRY(const std::string text,
                    (options.json ? plan_json : plan_text)(planned.subject.graph, planned.plan, planned.bindings));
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

Result<void> emit(const Description& description, const Options& options) {
  if (!options.stage.empty() && options.form != "ir") return usage_error("--stage goes with --as ir");
  std::string stages;
  const StageObserver collect = [&](std::string_view stage, const std::function<std::string()>& dump) {
    if (stage == options.stage) stages = dump();
    if (options.stage.empty() && stage != "emit")
      stages += fmt::format("{}# after {}\n{}", stages.empty() ? "" : "\n", stage, dump());
  };
  BOOST_OUTCOME_TRY(const Planned planned,
                    plan_for(description, options, options.form == "ir" ? collect : StageObserver()));
  if (options.form == "ir" || options.form == "cuda") return print(options.form == "ir" ? stages : planned.plan.source);
  BOOST_OUTCOME_TRY(const CompiledModule module, compile_cuda(planned.plan.source, planned.plan.target.architecture));
  return options.form == "ptx" ? print(module.ptx) : print_sass(module.cubin);
}

Result<void> compile(const Description& description, const Options& options) {
  BOOST_OUTCOME_TRY(const Planned planned, plan_for(description, options));
  BOOST_OUTCOME_TRY(const std::string json, plan_json(planned.subject.graph, planned.plan, planned.bindings));
  BOOST_OUTCOME_TRY(const CompiledModule module, compile_cuda(planned.plan.source, planned.plan.target.architecture));
  const std::filesystem::path folder = options.output;
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) return environment_error("can't make the folder {}: {}", options.output, failure.message());
  const std::string& name = description.fusion;
  BOOST_OUTCOME_TRY(write_files({{folder / (name + ".cu"), planned.plan.source},
                                 {folder / (name + ".ptx"), module.ptx},
                                 {folder / (name + ".cubin"), module.cubin},
                                 {folder / "plan.json", json}}));
  return print(fmt::format("wrote {0}.cu, {0}.ptx, {0}.cubin and plan.json to {1}, for sm_{2}\n", name, options.output,
                           planned.plan.target.architecture));
}

/// The real GPU; null where the options and the machine leave the simulator.
Result<std::shared_ptr<Device>> open_gpu(const Options& options) {
  if (options.device == "sim") return nullptr;
  const Result<const Driver*> driver = load_cuda_driver();
  if (!driver && options.device == "cuda") return driver.error();
  if (!driver) return nullptr;
  BOOST_OUTCOME_TRY(auto device, Device::open(*driver.value()));
  const std::string arch = fmt::format("sm_{}", device->target().architecture);
  if (options.arch.empty() || options.arch == arch) return device;
  if (options.device == "cuda") return usage_error("--arch is {}, but {} is an {}", options.arch, device->name(), arch);
  return nullptr;
}

Result<void> run(const Description& description, const Options& options) {
  BOOST_OUTCOME_TRY(Inputs inputs, read_inputs(description, options));
  BOOST_OUTCOME_TRY(const Subject subject, load_subject(description, options, inputs.tensors));
  BOOST_OUTCOME_TRY(complete_inputs(subject.graph, options, inputs));
  BOOST_OUTCOME_TRY(const Bindings bindings, match_shapes(subject.graph, inputs.arguments()));
  BOOST_OUTCOME_TRY(auto device, open_gpu(options));
  if (!device) {
    BOOST_OUTCOME_TRY(const Target target, target_named(options.arch.empty() ? "sm_90" : options.arch));
    if (options.device == "auto")
      fmt::print(stderr, "note: simulating an sm_{} GPU, as none is present\n", target.architecture);
    BOOST_OUTCOME_TRY(device, open_simulator(target));
  }
  BOOST_OUTCOME_TRY(
      const HostTensors outputs,
      Executable(subject.graph, device, {.general = options.general}).run(inputs.tensors, inputs.numbers));
  if (options.check) {
    BOOST_OUTCOME_TRY(const HostTensors wanted, evaluate(subject.graph, bindings, inputs.tensors));
    if (const auto difference = first_difference(outputs, wanted))
      return internal_error("--check failed: {}", *difference);
  }
  if (!options.output.empty()) {
    BOOST_OUTCOME_TRY(write_files({{options.output, format_safetensors(outputs)}}));
  }
  return print(tensors_text(outputs) + (options.check ? "the evaluator agrees\n" : ""));
}

Result<void> profile(const Description& description, const Options& options) {
  BOOST_OUTCOME_TRY(const Target target, choose_target(options));
  BOOST_OUTCOME_TRY(const Subject subject, load_subject(description, options));
  BOOST_OUTCOME_TRY(const Arguments arguments, example_launch(subject.graph, options));
  BOOST_OUTCOME_TRY(const auto gpu, open_gpu(options));
  BOOST_OUTCOME_TRY(Profile counted, count_launch(subject.graph, target, arguments));
  if (gpu) {
    BOOST_OUTCOME_TRY(time_launch(subject.graph, gpu, arguments, counted));
  }
  return print((options.json ? profile_json : profile_text)(subject.graph, counted));
}

Result<void> dispatch(const Options& options, std::string& text) {
  static const std::map<std::string, Result<void> (*)(const Description&, const Options&)> commands{
      {"plan", plan}, {"emit", emit}, {"compile", compile}, {"run", run}, {"profile", profile}};
  BOOST_OUTCOME_TRY(text, read_file(options.file));
  BOOST_OUTCOME_TRY(const Description description, describe(options, text));
  return commands.at(options.command)(description, options);
}

}  // namespace

int run_command(const Options& options) {
  std::string text;
  const Result<void> outcome = dispatch(options, text);
  if (outcome) return 0;
  fmt::print(stderr, "{}\n", render(outcome.error(), options.file, text));
  const ErrorKind kind = outcome.error().kind;
  return kind == ErrorKind::input ? 1 : kind == ErrorKind::usage ? 2 : 3;
}

}  // namespace fuseplan
