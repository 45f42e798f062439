#include "codegen/emit/statements.hpp"

namespace fuseplan {

Statement block(std::string head, Statements body) { return {std::move(head), std::move(body), true}; }

void print(const Statements& statements, int depth, std::string& out) {
  const std::size_t indent = 2 * static_cast<std::size_t>(depth);
  for (const Statement& statement : statements) {
    if (!statement.text.empty() || statement.block) out.append(indent, ' ').append(statement.text);
    if (statement.block) {
      out += statement.text.empty() ? "{\n" : " {\n";
      print(statement.body, depth + 1, out);
      out.append(indent, ' ') += '}';
    }
    out += '\n';
  }
}

}  // namespace fuseplan
