#include "codegen/emit/statements.hpp"

#include <algorithm>

#include "codegen/emit/listing.hpp"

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

void print(const Statements& statements, int depth, std::string& out) {
  Listing listing;
  listing.add_body(statements, depth);
  out += listing.text;
}

}  // namespace fuseplan
