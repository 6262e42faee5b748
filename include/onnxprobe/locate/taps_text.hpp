#pragma once

// What `locate` says of taps.

#include <algorithm>
#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/search/verdict_text.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

inline std::string tap_text(const LocatedTap& tap) {
  return concat(quoted_name(tap.name), tap.source.empty() ? "" : ", at " + printable(tap.source));
}

inline std::size_t taps_that_are(TapStatus status, const LocateReport& report) {
  return static_cast<std::size_t>(std::ranges::count(report.taps, status, &LocatedTap::status));
}

inline std::string taps_verdict_text(const LocateReport& report) {
  if (report.wrong_tap) return "the first wrong tap is " + tap_text(report.taps.at(*report.wrong_tap));
  const std::size_t right = taps_that_are(TapStatus::right, report);
  const auto coarse =
      std::ranges::find_if(report.taps, [](const LocatedTap& tap) { return tap.rounded_in.has_value(); });
  return concat(right == report.taps.size() ? "" : concat(right, " of "), counted(report.taps.size(), "tap"),
                right == 1 ? " is right" : " are right",
                coarse == report.taps.end() ? "" : ", within the rounding of " + to_string(*coarse->rounded_in),
                report.last_right_tap ? ", but they end before the reference does" : "",
                graph::remarks_count_text(report));
}

inline std::string tap_error_text(const LocatedTap& tap) {
  if (!tap.error) return {};
  return concat(*tap.error >= 1 ? "unrelated" : number_text(*tap.error, 2) + " (relative)",
                tap.multiple ? concat(", ", compare::multiple_text(*tap.multiple), " x the rounding floor") : "");
}

/// The right tap that has least room.
inline std::string furthest_tap_text(const LocateReport& report) {
  const auto multiple = [](const LocatedTap& tap) {
    return tap.status == TapStatus::right ? tap.multiple.value_or(0) : 0;
  };
  const auto worst = std::ranges::max_element(report.taps, {}, multiple);
  return report.wrong_tap || multiple(*worst) == 0 ? ""
                                                   : concat(quoted_name(worst->name), ": ", tap_error_text(*worst));
}

inline std::vector<std::string> step_lines(const LocateReport& report) {
  std::vector<std::string> lines;
  for (const LocatedNode& node : report.nodes) {
    if (std::ranges::count(report.region, node.outputs, &LocatedNode::outputs) > 0)
      lines.push_back(search::node_text(node));
  }
  if (lines.size() < report.nodes.size()) lines.push_back(concat("and ", report.nodes.size() - lines.size(), " more"));
  return lines;
}

/// Those before the first wrong tap. After it, having no counterpart is only to be expected.
inline std::vector<std::string> unmatched_lines(const LocateReport& report) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < report.wrong_tap.value_or(report.taps.size()); ++i) {
    if (report.taps[i].status == TapStatus::unmatched) lines.push_back(tap_text(report.taps[i]));
  }
  return lines;
}

}  // namespace onnxprobe::detail::locate
