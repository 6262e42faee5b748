#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/repair/rows.hpp>
#include <string>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const RepairReport& report, const TextOptions& options) {
  using namespace detail;
  using namespace detail::repair;
  std::string text = concat("engine: ", to_string(report.engine), '\n');
  if (!report.edits.empty())
    append(text, report.output.empty() ? "edits that were not enough:\n" : "edits:\n",
           aligned_rows(edit_rows(report, options.max_leaves)));
  append(text, "figures:\n", aligned_rows(figure_rows(report)));
  if (report.output.empty() && !report.tried.empty()) append(text, "tried:\n  ", join(report.tried, "\n  "), '\n');
  return concat(text, graph::findings_text(report.findings, report.warnings, options.color), '\n',
                headline_of(report).line(options.color));
}

}  // namespace onnxprobe
