#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/locate/rows.hpp>
#include <onnxprobe/locate/text.hpp>
#include <string>
#include <utility>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const LocateReport& report, const TextOptions& options) {
  constexpr std::size_t width = 12;
  std::string text = detail::locate::headline_of(report).line(options.color) + '\n';
  for (auto& [label, lines] : detail::locate::report_rows(report)) {
    for (const std::string& line : lines) {
      label.resize(width, ' ');
      detail::append(text, "  ", std::exchange(label, ""), line, '\n');
    }
  }
  return text + detail::graph::findings_text(report.findings, report.warnings, options.color);
}

}  // namespace onnxprobe
