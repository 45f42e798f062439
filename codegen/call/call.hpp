#pragma once

#include <fuseplan/fusion.hpp>

#include "codegen/call/convention.hpp"
#include "codegen/portable/layouts.hpp"

namespace fuseplan {

/// Addresses that differ by a multiple of this get the same variant.
inline constexpr std::int64_t widest_alignment = 256;

/// Where the tensors of a launch have to be, for those that say where they are.
struct Residence {
  int gpu = 0;
  bool host_too = false;
};

/// The operands of one launch, checked, as the slots that host programs read. Using it again allocates nothing.
class Call {
 public:
  /// Checks the arguments' types and layouts, solves the symbols, and works out the sizes of the results.
  [[nodiscard]] Result<void> take_arguments(const Convention& convention, Operands arguments);
  /// Checks the results' forms and layouts.
  [[nodiscard]] Result<void> take_results(Operands results);
  /// Both, for a query, whose results may be missing.
  [[nodiscard]] Result<void> take_example(const Convention& convention, Operands arguments, Operands results);
  /// Refuses what only a query may have, and tensors that kernels can't reach.
  [[nodiscard]] Result<void> check_residence(Residence residence) const;

  /// Takes the addresses of operands that differ in nothing else from the last ones taken, and are aligned as those
  /// were. After false, they have to be taken in full.
  [[nodiscard]] bool repeats(Operands arguments, Operands results);
  /// The same for arguments alone.
  [[nodiscard]] bool repeats(Operands arguments);

  /// Whether no address is null and nothing that is written overlaps anything.
  [[nodiscard]] bool addresses_are_sound() const;
  /// Why they are not.
  [[nodiscard]] Error address_error() const;

  [[nodiscard]] const Convention& convention() const { return *convention_; }
  [[nodiscard]] ResultForms result_forms() const;
  [[nodiscard]] Bindings bindings() const;
  /// With room for `program`.
  [[nodiscard]] std::int64_t* slots_for(const HostProgram& program);
  [[nodiscard]] const std::int64_t* slots() const { return slots_.data(); }

  /// What is known of a tensor besides its slots.
  struct Seen {
    TensorTraits traits;
    portable::Reach reach;
    bool unstrided = true;
  };
  [[nodiscard]] const Seen& seen(std::size_t port) const { return seen_[port]; }
  [[nodiscard]] std::span<const std::int64_t> sizes(const Port& port) const;

 private:
  /// The ports of the first tensor with a null address, twice, or of the first two that overlap.
  [[nodiscard]] std::optional<std::pair<std::uint32_t, std::uint32_t>> find_bad_address() const;
  [[nodiscard]] portable::Strided strided(const Port& port) const;
  [[nodiscard]] bool repeats(std::size_t first_port, Operands operands);
  [[nodiscard]] Result<void> take_tensor(std::size_t at, const TensorRef& tensor);

  const Convention* convention_ = nullptr;
  std::vector<std::int64_t> slots_;
  std::vector<Seen> seen_;
  std::size_t argument_count_ = 0;
};

/// For messages: `a tensor f32[4, 8]`, `the int 3`.
[[nodiscard]] std::string describe(const Operand& operand);

}  // namespace fuseplan
