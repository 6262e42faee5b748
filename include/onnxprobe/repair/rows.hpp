#pragma once

// The tables that the text and the page of `repair` share.

#include <algorithm>
#include <onnxprobe/compare/quality/gates.hpp>
#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/repair/report.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::repair {

using Rows = std::vector<std::vector<std::string>>;

inline Rows edit_rows(const RepairReport& report, std::size_t most) {
  Rows rows;
  for (const RepairEdit& edit : std::span(report.edits).first(std::min(report.edits.size(), most)))
    rows.push_back({edit.kind, printable(edit.node, 80), printable(edit.reason, 300)});
  if (rows.size() < report.edits.size())
    rows.push_back({concat("... and ", report.edits.size() - rows.size(), " more")});
  return rows;
}

/// The output at `path`, or else the one that is furthest off.
inline std::string figures_text(const Report& outputs, std::optional<Path>& path) {
  const auto leaf = path ? std::ranges::find(outputs.leaves, *path, &LeafReport::path)
                         : std::ranges::max_element(outputs.leaves, {}, [](const LeafReport& one) {
                             return std::pair(!one.match(), one.max_abs);
                           });
  if (leaf == outputs.leaves.end()) return {};
  path = leaf->path;
  const bool has_error = leaf->match() || (leaf->problem == Problem::values && leaf->non_finite_mismatches == 0);
  const std::string floor = leaf->floor ? concat(", ", compare::multiple_text(leaf->floor->multiple), " x floor") : "";
  return concat(place_text(leaf->path), ": ",
                !has_error      ? compare::problem_text(*leaf)
                : leaf->quality ? compare::quality_text(*leaf->quality)
                                : concat("largest error ", number_text(leaf->max_abs, 3), floor));
}

inline Rows figure_rows(const RepairReport& report) {
  std::optional<Path> path;
  const auto row = [&](const char* label, const RepairFigures& figures) -> std::vector<std::string> {
    const bool is_small = figures.bytes < (std::size_t{1} << 20U);
    const std::string size = concat(number_text(static_cast<double>(figures.bytes) / (is_small ? 0x1p10 : 0x1p20), 4),
                                    is_small ? " KiB" : " MiB");
    if (!figures.error.empty()) return {label, size, "-", "does not run: " + printable(figures.error, 200)};
    return {label, size, number_text(1000 * figures.seconds, 4) + " ms", figures_text(figures.outputs, path)};
  };
  Rows rows{row("before", report.before)};
  if (!report.after) return rows;
  rows.push_back(row("after", *report.after));
  if (report.unseen_calls > 0) rows.push_back({"unseen", "", "", figures_text(report.unseen, path)});
  return rows;
}

inline graph::Headline headline_of(const RepairReport& report) {
  const std::string calls = concat(counted(report.calls, "call"),
                                   report.unseen_calls > 0 ? concat(" and ", counted(report.unseen_calls, "variation"))
                                                           : ", which could not be varied");
  const std::string text =
      report.output.empty()
          ? "nothing was written"
          : concat(printable(utf8_of(report.output)),
                   report.edits.empty() ? " needed no edit" : " has " + counted(report.edits.size(), "edit"),
                   ", and was run on ", calls);
  return graph::Headline::of(report.verdict(), report.edits.empty() ? "PASSED" : "REPAIRED", "FAILED",
                             text + graph::remarks_count_text(report));
}

}  // namespace onnxprobe::detail::repair
