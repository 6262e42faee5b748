#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

ONNXPROBE_DETAIL_DEFINE void FindingBuilder::add(std::string_view place, std::string instance) {
  if (instances_.empty()) place_ = place;
  instances_.push_back(std::move(instance));
}

ONNXPROBE_DETAIL_DEFINE void FindingBuilder::report(std::vector<Finding>& findings) const {
  if (!instances_.empty()) findings.push_back({code_, place_, first_few(instances_), remedy_});
}

ONNXPROBE_DETAIL_DEFINE std::string finding_text(const Finding& finding, bool color, const char* kind) {
  return concat(painted(concat(kind, '[', finding.code, ']'), Color::yellow, color), ": ", finding.message,
                "\n  remedy: ", finding.remedy);
}

ONNXPROBE_DETAIL_DEFINE std::string findings_text(const std::vector<Finding>& findings,
                                                  const std::vector<Finding>& warnings, bool color) {
  std::string text;
  for (const Finding& finding : findings) append(text, '\n', finding_text(finding, color), '\n');
  for (const Finding& warning : warnings)
    append(text, '\n', finding_text(warning, color, warning.undecided ? "undecided" : "warning"), '\n');
  return text;
}

ONNXPROBE_DETAIL_DEFINE bool has_code(const std::vector<Finding>& findings, std::string_view code) {
  return std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) { return finding.code == code; });
}

}  // namespace onnxprobe::detail::graph
