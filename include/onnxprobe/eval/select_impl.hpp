#pragma once

#include <algorithm>
#include <numeric>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/case.hpp>
#include <onnxprobe/eval/names.hpp>
#include <onnxprobe/eval/select.hpp>
#include <regex>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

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

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE std::vector<Case> select_cases(std::vector<Case> cases,
                                                       const std::vector<std::string>& wanted) {
  std::vector<std::string> known;
  for (const Case& a_case : cases) {
    if (std::find(known.begin(), known.end(), a_case.name) != known.end()) {
      detail::fail("bad_case", detail::concat("two cases are called '", printable(a_case.name), "'"));
    }
    known.push_back(a_case.name);
  }
  if (wanted.empty()) return cases;
  std::vector<std::string> chosen;
  for (const std::string& item : detail::eval::split_names(wanted)) {
    for (std::string& name : detail::eval::names_matching(item, known)) chosen.push_back(std::move(name));
  }
  std::erase_if(cases,
                [&](const Case& one) { return std::find(chosen.begin(), chosen.end(), one.name) == chosen.end(); });
  return cases;
}

ONNXPROBE_DETAIL_DEFINE std::vector<Case> shard(const std::vector<Case>& cases, std::size_t index, std::size_t count) {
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
