#pragma once

#include <cstdint>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

struct LintOptions {
  /// The engine that is to run the model, as `Runtime::info` gives it.
  RuntimeInfo runtime = {};
  /// A further limit, such as that of the device on which the model will ship.
  std::optional<std::int64_t> max_opset = {};
};

struct LintReport {
  /// Mistakes in the model.
  std::vector<Finding> findings = {};
};

/// Each finding with its remedy, then their number.
inline std::string to_string(const LintReport& report, const TextOptions& options = {}) {
  std::string text;
  for (const Finding& finding : report.findings)
    detail::append(text, detail::graph::finding_text(finding, options.color), "\n\n");
  return detail::concat(text, detail::counted(report.findings.size(), "finding"), '\n');
}

inline std::ostream& operator<<(std::ostream& out, const LintReport& report) { return out << to_string(report); }

}  // namespace onnxprobe
