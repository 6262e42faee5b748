#pragma once

// Names of cases and exporters as users type them.

#include <algorithm>
#include <numeric>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::eval {

/// The items of "a,b", and those of "a, b". Commas in braces belong to a regular expression.
inline std::vector<std::string> split_names(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    names.emplace_back();
    bool in_braces = false;
    for (const char letter : list) {
      in_braces = letter == '{' || (in_braces && letter != '}');
      if (letter == ',' && !in_braces) {
        names.emplace_back();
      } else if (letter != ' ') {
        names.back().push_back(letter);
      }
    }
  }
  return names;
}

/// The edit distance, ignoring case.
inline std::size_t spelling_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < right.size(); ++j) {
      const std::size_t replaced = diagonal + ((letter | ' ') == (right[j] | ' ') ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

inline std::string did_you_mean(const std::string& name, const std::vector<std::string>& known) {
  const auto nearest =
      std::ranges::min_element(known, {}, [&](const auto& one) { return spelling_distance(name, one); });
  return nearest == known.end() ? "" : concat("did you mean ", *nearest, '?');
}

[[noreturn]] inline void refuse_name(const char* what, const std::string& name, const std::vector<std::string>& known) {
  fail("unknown_name", concat("no ", what, " is called '", printable(name), "'"), did_you_mean(name, known));
}

}  // namespace onnxprobe::detail::eval
