#pragma once

#include <cstdint>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// The versions that `lint` holds a model to.
struct LintOptions {
  /// The engine that is to run the model, as `Runtime::info` gives it.
  RuntimeInfo runtime = {};
  /// A further limit, such as that of the device on which the model will ship.
  std::optional<std::int64_t> max_opset = {};
};

/// What `lint` finds in a model without running it.
struct LintReport {
  /// Mistakes in the model.
  std::vector<Finding> findings = {};
  /// What may be meant, such as a random node.
  std::vector<Finding> warnings = {};
  /// Set it to count a warning as a finding.
  bool strict = false;

  [[nodiscard]] Verdict verdict() const { return detail::graph::verdict_of(*this, Verdict::match); }
};

/// Each finding and warning with its remedy, then their numbers.
inline std::string to_string(const LintReport& report, const TextOptions& options = {}) {
  const std::string items = detail::graph::findings_text(report.findings, report.warnings, options.color);
  std::string text = items.empty() ? "" : items.substr(1) + '\n';
  text.append(detail::counted(report.findings.size(), "finding"));
  if (!report.warnings.empty()) detail::append(text, ", ", detail::counted(report.warnings.size(), "warning"));
  return text.append("\n");
}

inline std::ostream& operator<<(std::ostream& out, const LintReport& report) { return out << to_string(report); }

}  // namespace onnxprobe
