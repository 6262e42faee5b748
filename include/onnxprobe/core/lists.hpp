#pragma once

// Lists and tables as they appear in reports.

#include <algorithm>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/core/utf8.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::inline core {

/// Indented rows in aligned columns. A row's last cell, and one that is very long, widen no column.
inline std::string aligned_rows(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t widest = 72;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      if (character_count(row[i]) <= widest) widths[i] = std::max(widths[i], character_count(row[i]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      append(text, "  ", row[i]);
      if (i + 1 < row.size()) text.append(widths[i] - std::min(widths[i], character_count(row[i])), ' ');
    }
    text.push_back('\n');
  }
  return text;
}

/// The first few items, and a count of the rest.
inline std::string first_few(const std::vector<std::string>& items, std::string_view separator = "; ") {
  constexpr std::size_t shown = 3;
  if (items.size() <= shown + 1) return join(items, separator);
  return concat(join(std::vector(items.begin(), items.begin() + shown), separator), separator, "and ",
                items.size() - shown, " more");
}

}  // namespace onnxprobe::detail::inline core
