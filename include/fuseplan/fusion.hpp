#pragma once

#include <fuseplan/operand.hpp>
#include <fuseplan/parameter.hpp>
#include <fuseplan/plan.hpp>

namespace fuseplan {

/// A result of a launch, before it has memory.
struct ResultForm {
  std::string_view name;  ///< Valid as long as the Fusion.
  DType dtype = DType::f32;
  Extents shape;
};

using ResultForms = boost::container::small_vector<ResultForm, 4>;

/// One fusion of a description, checked. It needs no CUDA. Copies are cheap, and any thread may use it.
class Fusion {
 public:
  struct State;
  explicit Fusion(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// `name` may be empty if the description has one fusion. Errors call the description `file`.
  static Result<Fusion> parse(std::string text, std::string_view name = {}, std::string file = "<description>");
  /// The names of a description's fusions.
  static Result<std::vector<std::string>> names_in(std::string text, std::string file = "<description>");

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const Source& source() const;
  [[nodiscard]] std::span<const ParameterInfo> parameters() const;

  /// Named `arguments` in the order of the parameters.
  [[nodiscard]] Result<std::vector<Operand>> in_order(const Arguments& arguments) const;

  // In the queries below, a tensor may be a bare shape or have no address, and `results` that are not given are taken
  // to be contiguous and aligned.

  /// Checks the arguments, and gives the type and shape of each result.
  [[nodiscard]] Result<ResultForms> result_forms(Operands arguments) const;
  /// The values of the symbols at this launch, for `evaluate` on the sizes in a Plan.
  [[nodiscard]] Result<Bindings> bind(Operands arguments, Operands results = {}) const;
  /// The variant that this launch would use.
  [[nodiscard]] Result<Plan> plan(const Target& target, Operands arguments, Operands results = {}) const;
  /// The variant that is right for every launch. It needs `arguments` only for the types and ranks that are open.
  [[nodiscard]] Result<Plan> general_plan(const Target& target, Operands arguments = {}) const;

  [[nodiscard]] const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// `FILE:LINE:COLUMN: error: ...`, the quoted line and a caret, or just `error: ...` for an error with no place.
[[nodiscard]] std::string show(const Error& error);

}  // namespace fuseplan
