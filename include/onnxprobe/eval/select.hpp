#pragma once

#include <algorithm>
#include <numeric>
#include <onnxprobe/eval/case.hpp>
#include <regex>
#include <string>
#include <vector>

namespace onnxprobe::eval {
namespace detail {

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

inline std::regex case_pattern(const std::string& pattern) {
  constexpr std::size_t longest = 1000;  // <regex> recurses on its pattern
  if (pattern.size() > longest) fail("bad_pattern", concat("a pattern may have at most ", longest, " characters"));
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    fail("bad_pattern", concat("'", printable(pattern), "' is not a valid regular expression"),
         "write .* for any text, as in '.*Scan'");
  }
}

/// The names that `wanted` stands for. @throws Error if there is none.
inline std::vector<std::string> names_matching(const std::string& wanted, const std::vector<std::string>& known) {
  if (std::find(known.begin(), known.end(), wanted) != known.end()) return {wanted};
  if (wanted.find_first_of("*?+|^$.\\()[]{}") == std::string::npos) refuse_name("case", wanted, known);
  const std::regex pattern = case_pattern(wanted);
  std::vector<std::string> names;
  for (const std::string& name : known) {
    if (std::regex_search(name, pattern, std::regex_constants::match_continuous)) names.push_back(name);
  }
  if (names.empty()) {
    fail("unknown_name", concat("no case's name starts with a match of '", printable(wanted), "'"),
         did_you_mean(wanted, known));
  }
  return names;
}

}  // namespace detail

/// The cases that `wanted` names, in the order of `cases`; all of them if it is empty.
///
/// An item is a name, a regular expression that is matched from the start of a name, or several of those with commas.
/// @throws Error, which suggests the nearest name, for an item that selects nothing.
inline std::vector<Case> select_cases(std::vector<Case> cases, const std::vector<std::string>& wanted) {
  std::vector<std::string> known;
  for (const Case& a_case : cases) {
    if (std::find(known.begin(), known.end(), a_case.name) != known.end()) {
      detail::fail("bad_case", detail::concat("two cases are called '", detail::printable(a_case.name), "'"));
    }
    known.push_back(a_case.name);
  }
  if (wanted.empty()) return cases;
  std::vector<std::string> chosen;
  for (const std::string& item : detail::split_names(wanted)) {
    for (std::string& name : detail::names_matching(item, known)) chosen.push_back(std::move(name));
  }
  std::erase_if(cases,
                [&](const Case& one) { return std::find(chosen.begin(), chosen.end(), one.name) == chosen.end(); });
  return cases;
}

/// Part `index` of `count`, counting from 1. Cases are dealt out in turn, so that the slow families spread evenly.
/// @throws Error if that part does not exist or would be empty.
inline std::vector<Case> shard(const std::vector<Case>& cases, std::size_t index, std::size_t count) {
  if (index < 1 || index > count || index > cases.size()) {
    detail::fail("bad_argument",
                 detail::concat("there is no shard ", index, '/', count, " of ", detail::counted(cases.size(), "case")),
                 "shards count from 1, and each needs a case");
  }
  std::vector<Case> part;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i % count == index - 1) part.push_back(cases[i]);
  }
  return part;
}

}  // namespace onnxprobe::eval
