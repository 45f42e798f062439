#include "codegen/emit/statements.hpp"

#include <algorithm>

namespace fuseplan {

void Origin::quote(std::int32_t other) {
  if (other > 0 && std::ranges::find(quoted, other) == quoted.end()) quoted.push_back(other);
}

Origin Origin::within(std::int32_t outer) const {
  Origin whole{outer, quoted};
  whole.quote(outer);
  return whole;
}

Statement block(std::string head, Statements body) { return {std::move(head), std::move(body), true}; }
Statement statement(std::string text, Origin origin) { return {std::move(text), {}, false, std::move(origin)}; }

}  // namespace fuseplan
