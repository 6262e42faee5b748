#pragma once

// The tables that the text and the page of `precision` share.

#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/costs/report.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::precision {

using Rows = std::vector<std::vector<std::string>>;

inline Rows output_rows(const Report& report, std::size_t most) {
  Rows rows;
  for (const LeafReport& leaf : report.leaves) {
    if (rows.size() >= most && (leaf.match() || rows.size() >= 2 * most)) continue;
    rows.push_back(
        {place_text(leaf.path), leaf.quality ? compare::quality_text(*leaf.quality) : compare::problem_text(leaf)});
    if (!leaf.match() && leaf.quality) rows.back().push_back("fails: " + compare::problem_text(leaf));
  }
  if (rows.size() < report.leaves.size())
    rows.push_back({concat("... and ", report.leaves.size() - rows.size(), " more")});
  return rows;
}

/// With a heading, and without the columns that no unit has.
inline Rows unit_rows(const std::vector<PrecisionUnit>& units, std::size_t most) {
  const auto decibels = [](double number) { return number_text(number, 3) + " dB"; };
  const auto percent = [](double share) { return compare::multiple_text(100 * share) + '%'; };
  Rows rows{{"node", "cost", "own SNR", "worst row"}};
  const auto shown = std::span(units).first(std::min(units.size(), most));
  for (const PrecisionUnit& unit : shown) {
    const std::string cost =
        !unit.cost ? "-" : percent(*unit.cost) + (unit.group_size > 1 ? concat(" (one of ", unit.group_size, ')') : "");
    rows.push_back({concat(printable(unit.op, 30), ' ', printable(unit.name, 70)), cost, decibels(unit.snr_db),
                    number_text(unit.row_cosine, 5)});
  }
  const auto add_column = [&](const char* title, std::optional<double> PrecisionUnit::* figure, const auto& text) {
    if (std::ranges::none_of(shown, [&](const PrecisionUnit& unit) { return (unit.*figure).has_value(); })) return;
    rows[0].emplace_back(title);
    for (std::size_t i = 0; i < shown.size(); ++i)
      rows[i + 1].push_back(shown[i].*figure ? text(*(shown[i].*figure)) : "-");
  };
  add_column("weights", &PrecisionUnit::weight_snr_db, decibels);
  add_column("clipped", &PrecisionUnit::saturation, percent);
  add_column("headroom", &PrecisionUnit::headroom, [](double factor) { return compare::multiple_text(factor) + " x"; });
  if (shown.size() < units.size()) rows.push_back({concat("... and ", units.size() - shown.size(), " more")});
  return rows;
}

/// A quantised model is never said to pass unless gates were given.
inline graph::Headline headline_of(const PrecisionReport& report) {
  const auto failing = std::ranges::count(report.outputs.leaves, false, &LeafReport::match);
  const std::string text =
      failing > 0 ? concat(failing, " of ", counted(report.outputs.leaves.size(), "output"), " too far off")
      : report.verdict() == Verdict::inconclusive ? "these calls cannot show a loss"
      : report.gated                              ? "the gates hold"
                                                  : "no gate was given";
  return graph::Headline::of(report.verdict(), report.gated ? "PASSED" : "MEASURED", "FAILED",
                             text + graph::remarks_count_text(report));
}

}  // namespace onnxprobe::detail::precision
