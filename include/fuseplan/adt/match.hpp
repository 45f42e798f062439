#pragma once

#include <utility>
#include <variant>

namespace fuseplan {

template <class... Arms>
struct Overloaded : Arms... {
  using Arms::operator()...;
};

/// Calls the arm that takes the alternative which `value` holds. A missing arm fails to compile.
template <class Variant, class... Arms>
decltype(auto) match(Variant&& value, Arms... arms) {
  return std::visit(Overloaded<Arms...>{std::move(arms)...}, std::forward<Variant>(value));
}

}  // namespace fuseplan
