#pragma once

#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/pasting.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/precision/rows.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const PrecisionReport& report, const TextOptions& options) {
  using namespace detail;
  using namespace detail::precision;
  constexpr std::size_t most_outputs = 4;
  std::string text = concat("engine: ", to_string(report.engine), "\noutputs:\n",
                            aligned_rows(output_rows(report.outputs, most_outputs)));
  if (!report.units.empty()) {
    append(text, "units, by the share of the outputs' ", report.objective == "kl" ? "KL" : "noise",
           " that goes when each is restored:\n", aligned_rows(unit_rows(report.units, options.max_leaves)));
  }
  if (!report.keep.empty()) {
    append(text, "keep ", counted(report.keep.size(), "node"), " in full precision:\n  [",
           join(report.keep, ", ", [](const std::string& name) { return python_string(name); }),
           "]\nwith those restored:\n", aligned_rows(output_rows(report.restored_outputs, most_outputs)));
  }
  for (const std::string& note : report.notes) append(text, "note: ", note, '\n');
  return concat(text, graph::findings_text(report.findings, report.warnings, options.color), '\n',
                headline_of(report).line(options.color));
}

}  // namespace onnxprobe
