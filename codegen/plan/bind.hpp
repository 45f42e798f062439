#pragma once

#include <fuseplan/tensor.hpp>

#include "codegen/plan/plan.hpp"
#include "codegen/sizes/host_program.hpp"

namespace fuseplan {

/// The type and shape of each result, for the bindings that `match_shapes` gives.
[[nodiscard]] Result<TensorViews> result_forms(const Graph& graph, const Bindings& bindings);

/// Adds the address and strides of each tensor to `bindings`. The stride of an axis of size 1, and any of an empty
/// tensor, become the contiguous ones, since they mean nothing.
void bind_layouts(const Arguments& arguments, const TensorViews& results, Bindings& bindings);

/// Checks what `match_shapes` leaves: that the results have the right form, that addresses are aligned to their
/// elements, and that nothing which is written overlaps anything.
[[nodiscard]] Result<void> check_memory(const Graph& graph, const Bindings& bindings, const Arguments& arguments,
                                        const TensorViews& results);

/// One kernel's launch, in numbers.
struct KernelLaunch {
  std::int64_t blocks = 0;
  std::int64_t shared_bytes = 0;
  std::vector<std::byte> arguments;  ///< Laid out as its Signature says.
};

/// The addresses that a launch supplies besides its tensors'.
struct Scratch {
  std::uint64_t workspace = 0;
  std::uint64_t status = 0;
};

/// A plan's guards, grids and arguments as host programs.
class LaunchProgram {
 public:
  explicit LaunchProgram(const Plan& plan);

  [[nodiscard]] bool guards_hold(const Bindings& bindings) const;
  [[nodiscard]] Result<std::vector<KernelLaunch>> fill(const Bindings& bindings, Scratch scratch) const;

 private:
  /// What an argument's slot is added to.
  enum class Base : std::uint8_t { none, workspace, status };
  struct Field {
    HostProgram::Slot slot;
    Base base;
    DType dtype;
    int offset;
  };
  struct Entry {
    HostProgram::Slot blocks, shared_bytes;
    int bytes;
    std::vector<Field> fields;
  };

  HostProgram guards_, values_;
  std::vector<HostProgram::Slot> guard_slots_;
  std::vector<Entry> entries_;
};

}  // namespace fuseplan
