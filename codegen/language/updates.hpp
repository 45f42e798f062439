#pragma once

#include "codegen/language/views.hpp"

namespace fuseplan::language {

/// What each tensor parameter holds as the fusion runs, and so which values have gone stale.
class Updates {
 public:
  /// The parameter itself. Numbers are declared too, with no node, to keep the count.
  Tensor declare(std::string_view name, NodeId input, DType dtype);
  void declare_number() { states_.emplace_back(); }

  /// Brings a parameter itself up to date, and refuses any other value that shares its memory and was taken before its
  /// last update. `name` is the variable that was read, if any.
  [[nodiscard]] Result<void> refresh(Value& value, std::string_view name = {}) const;
  /// As `refresh`, for all the items of tuples too.
  [[nodiscard]] Result<void> refresh_all(Value& value) const;

  /// Refuses all but a parameter itself.
  [[nodiscard]] Result<Tensor> writable(const Value& target) const;

  /// `target[region] = value`
  [[nodiscard]] Result<void> write(Builder& builder, const Tensor& target, Region region, const Value& value);
  /// `put(target, ids, value, where=mask)`, where `mask` may be None.
  [[nodiscard]] Result<void> scatter(Builder& builder, const Tensor& target, const Tensor& ids, const Value& value,
                                     const Value& mask);

  [[nodiscard]] std::vector<Update> final_states() const;

 private:
  struct State {
    std::string_view name;
    NodeId node = 0;
    std::int32_t version = 0;
    std::int32_t line = 0;  ///< Of the last update.
  };

  State& state_of(const Tensor& target) { return states_[target.alias.value().parameter]; }
  void commit(const Builder& builder, const Tensor& target, NodeId node);

  std::vector<State> states_;
};

}  // namespace fuseplan::language
