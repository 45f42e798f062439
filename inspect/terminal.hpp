#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fuseplan {

enum class Ink : std::uint8_t { plain, bold, faint, cyan, green, yellow };

struct Cell {
  std::string text;
  Ink ink = Ink::plain;
};

using Row = std::vector<Cell>;

/// Where text goes. The default suits a file or a pipe.
struct Terminal {
  int width = 0;  ///< In columns; 0 for no limit.
  bool colour = false;

  /// Lines of aligned cells. To fit the width, the widest columns wrap; where that leaves them too narrow, each row
  /// becomes a paragraph instead.
  [[nodiscard]] std::string table(const std::vector<Row>& rows, int indent = 0) const;
  [[nodiscard]] std::string paragraph(Cell cell) const { return table({{std::move(cell)}}); }
};

}  // namespace fuseplan
