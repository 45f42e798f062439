#include "runtime/executable.hpp"

#include "codegen/graph/match_shapes.hpp"
#include "codegen/pipeline.hpp"

namespace fuseplan {
namespace {

constexpr int portable_cluster = 8;

/// A launch's shape as the driver takes it.
class Configuration {
 public:
  Configuration(const Kernel& kernel, std::int64_t blocks, std::int64_t shared_bytes, CUstream stream) {
    cluster_.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster_.value.clusterDim = {static_cast<unsigned>(kernel.cluster), 1, 1};
    config_ = {static_cast<unsigned>(blocks),       1,      1,         static_cast<unsigned>(kernel.threads), 1, 1,
               static_cast<unsigned>(shared_bytes), stream, &cluster_, kernel.cluster > 1 ? 1U : 0U};
  }
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;

  [[nodiscard]] const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchAttribute cluster_{};
  CUlaunchConfig config_{};
};

}  // namespace

Executable::Executable(Graph graph, std::shared_ptr<Device> device, const ExecutableOptions& options)
    : graph_(std::move(graph)),
      device_(std::move(device)),
      options_(options),
      target_(options.target.value_or(device_->target())) {}

Result<Variant> Executable::load(Plan plan) const {
  const Driver& driver = device_->driver();
  LaunchProgram program(plan);
  Variant variant{std::move(plan), std::move(program)};
  if (variant.plan.kernels.empty()) return variant;
  BOOST_OUTCOME_TRY(variant.module, compile_cuda(variant.plan.source, target_.architecture));
  const std::string& image = driver.image == ImageKind::ptx ? variant.module.ptx : variant.module.cubin;
  CUlibrary library = nullptr;
  BOOST_OUTCOME_TRY(check(driver,
                          driver.library_load_data(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                          "loading " + graph_.name));
  variant.library = {library, driver.library_unload};
  for (const Kernel& kernel : variant.plan.kernels) {
    CUkernel& handle = variant.kernels.emplace_back();
    BOOST_OUTCOME_TRY(
        check(driver, driver.library_get_kernel(&handle, library, kernel.name.c_str()), "finding " + kernel.name));
    const auto allow = [&](CUfunction_attribute attribute, std::int64_t value) {
      return check(driver, driver.kernel_set_attribute(attribute, static_cast<int>(value), handle, device_->handle()),
                   "configuring " + kernel.name);
    };
    if (kernel.shared_bytes != 0) {
      const std::int64_t fixed = resources_of(variant.module, kernel.name).static_shared_bytes;
      BOOST_OUTCOME_TRY(allow(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, target_.shared_bytes - fixed));
    }
    if (kernel.cluster > portable_cluster) {
      BOOST_OUTCOME_TRY(allow(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    }
  }
  return variant;
}

Result<bool> Executable::clusters_fit(const Variant& variant, const Bindings& bindings) const {
  const Driver& driver = device_->driver();
  for (std::size_t at = 0; at < variant.kernels.size(); ++at) {
    const Kernel& kernel = variant.plan.kernels[at];
    if (kernel.cluster <= portable_cluster) continue;
    BOOST_OUTCOME_TRY(const std::int64_t shared_bytes, evaluate(kernel.shared_bytes, bindings));
    const Configuration shape(kernel, kernel.cluster, shared_bytes, nullptr);
    CUfunction function = nullptr;
    int clusters = 0;
    BOOST_OUTCOME_TRY(
        check(driver, driver.kernel_get_function(&function, variant.kernels[at]), "loading " + kernel.name));
    if (driver.occupancy_max_active_clusters(&clusters, function, shape.get()) != CUDA_SUCCESS || clusters == 0)
      return false;
  }
  return true;
}

Result<const Variant*> Executable::variant_for(const Bindings& bindings) {
  for (const Variant& variant : variants_) {
    if (variant.program.guards_hold(bindings)) return &variant;
  }
  BOOST_OUTCOME_TRY(Plan plan, make_plan(graph_, target_, options_.general ? std::nullopt : std::optional(bindings)));
  BOOST_OUTCOME_TRY(Variant variant, load(std::move(plan)));
  BOOST_OUTCOME_TRY(const bool fits, clusters_fit(variant, bindings));
  if (fits) return &variants_.emplace_back(std::move(variant));
  // A partitioned or cut-down GPU has too few multiprocessors together for the largest clusters.
  target_.cluster_limit = portable_cluster;
  return variant_for(bindings);
}

Result<PreparedLaunch> Executable::prepare(const Arguments& arguments, const TensorViews& results) {
  BOOST_OUTCOME_TRY(device_->check_indices());
  PreparedLaunch launch;
  BOOST_OUTCOME_TRY(launch.bindings, match_shapes(graph_, arguments));
  BOOST_OUTCOME_TRY(check_memory(graph_, launch.bindings, arguments, results));
  bind_layouts(arguments, results, launch.bindings);
  BOOST_OUTCOME_TRY(launch.variant, variant_for(launch.bindings));
  BOOST_OUTCOME_TRY(const std::int64_t bytes, evaluate(launch.variant->plan.workspace_bytes, launch.bindings));
  BOOST_OUTCOME_TRY(launch.workspace, device_->allocate(bytes));
  BOOST_OUTCOME_TRY(launch.kernels, launch.variant->program.fill(
                                        launch.bindings, {launch.workspace.address(), device_->status_address()}));
  return launch;
}

Result<void> Executable::start(const PreparedLaunch& launch, std::size_t kernel, CUstream stream) const {
  const KernelLaunch& numbers = launch.kernels[kernel];
  if (numbers.blocks == 0) return success();
  const Driver& driver = device_->driver();
  const Kernel& planned = launch.variant->plan.kernels[kernel];
  const Configuration shape(planned, numbers.blocks, numbers.shared_bytes, stream);
  std::size_t size = numbers.arguments.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(numbers.arguments.data()),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  auto* function = reinterpret_cast<CUfunction>(launch.variant->kernels[kernel]);
  const CUresult status = driver.launch_kernel_ex(shape.get(), function, nullptr, extra.data());
  return status == CUDA_SUCCESS ? success() : check(driver, status, "launching " + planned.name);
}

Result<void> Executable::start(const PreparedLaunch& launch, CUstream stream) const {
  for (std::size_t kernel = 0; kernel < launch.kernels.size(); ++kernel) {
    BOOST_OUTCOME_TRY(start(launch, kernel, stream));
  }
  return success();
}

Result<HostTensors> Executable::run(const HostTensors& tensors, Arguments numbers) {
  Arguments arguments = std::move(numbers);
  std::vector<DeviceMemory> memory;
  for (const auto& [name, tensor] : tensors) {
    BOOST_OUTCOME_TRY(memory.emplace_back(), device_->upload(tensor));
    arguments[name] = TensorView{memory.back().address(), tensor.dtype, tensor.shape};
  }
  BOOST_OUTCOME_TRY(const Bindings bindings, match_shapes(graph_, arguments));
  BOOST_OUTCOME_TRY(TensorViews outputs, result_forms(graph_, bindings));
  for (auto& [name, result] : outputs) {
    BOOST_OUTCOME_TRY(memory.emplace_back(), device_->allocate(byte_size(result.dtype, result.shape).value()));
    result.address = memory.back().address();
  }
  BOOST_OUTCOME_TRY(const PreparedLaunch launch, prepare(arguments, outputs));
  BOOST_OUTCOME_TRY(start(launch));
  BOOST_OUTCOME_TRY(device_->synchronize());
  for (const Update& update : graph_.updates) {
    const std::string& name = graph_.parameters[update.parameter].name;
    outputs[name] = std::get<TensorView>(arguments.at(name));
  }
  HostTensors copies;
  for (const auto& [name, output] : outputs) {
    BOOST_OUTCOME_TRY(copies[name], device_->download(output));
  }
  return copies;
}

}  // namespace fuseplan
