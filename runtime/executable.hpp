#pragma once

#include <list>

#include "codegen/plan/bind.hpp"
#include "runtime/device.hpp"
#include "runtime/nvrtc.hpp"

namespace fuseplan {

/// A plan that is compiled and loaded.
struct Variant {
  Plan plan;
  LaunchProgram program;
  CompiledModule module;
  std::shared_ptr<CUlib_st> library;
  std::vector<CUkernel> kernels;
};

/// Everything for one launch of a fusion but the launching.
struct PreparedLaunch {
  const Variant* variant = nullptr;
  Bindings bindings;
  std::vector<KernelLaunch> kernels;
  DeviceMemory workspace;
};

struct ExecutableOptions {
  std::optional<Target> target;  ///< Instead of the device's own, whose limits it must be within.
  bool general = false;          ///< Use only the variant that asks nothing about its tensors.
};

/// A fusion on one device. It plans and compiles a variant when a launch fits none that it has.
class Executable {
 public:
  Executable(Graph graph, std::shared_ptr<Device> device, const ExecutableOptions& options = {});

  /// Checks the arguments, and fails before anything is written.
  [[nodiscard]] Result<PreparedLaunch> prepare(const Arguments& arguments, const TensorViews& results);
  /// Starts one kernel, or all. `launch` has to outlive them.
  [[nodiscard]] Result<void> start(const PreparedLaunch& launch, std::size_t kernel, CUstream stream = nullptr) const;
  [[nodiscard]] Result<void> start(const PreparedLaunch& launch, CUstream stream = nullptr) const;

  /// Copies `tensors` in, runs, waits, and copies each result and updated parameter out.
  [[nodiscard]] Result<HostTensors> run(const HostTensors& tensors, Arguments numbers);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Device& device() const { return *device_; }
  [[nodiscard]] std::size_t variant_count() const { return variants_.size(); }

 private:
  Result<const Variant*> variant_for(const Bindings& bindings);
  Result<Variant> load(Plan plan) const;
  Result<bool> clusters_fit(const Variant& variant, const Bindings& bindings) const;

  Graph graph_;
  std::shared_ptr<Device> device_;
  ExecutableOptions options_;
  Target target_;
  std::list<Variant> variants_;
};

}  // namespace fuseplan
