#pragma once

// What `locate` finds, as the rows that its text and its page share.

#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/core/color.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/locate/taps_text.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/search/verdict_text.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::locate {

using search::error_text;
using search::node_text;
using search::place_of_fault;

inline graph::Headline headline_of(const LocateReport& report) {
  return graph::Headline::of(report.verdict(), "MATCH", report.fault == Fault::none ? "FAILED" : "DIFFERENT",
                             report.taps.empty() ? search::verdict_text(report) : taps_verdict_text(report));
}

/// A label, and the lines that go with it.
struct ReportRow {
  std::string label;
  std::vector<std::string> lines;
};

inline std::vector<std::string> output_lines(const LocateReport& report) {
  constexpr std::size_t shown = 2;
  std::vector<std::string> lines;
  std::size_t wrong = 0;
  for (const LeafReport& leaf : report.outputs.leaves) {
    if (leaf.match() || ++wrong > shown) continue;
    const std::string size = leaf.problem == Problem::values ? concat(", by up to ", number_text(leaf.max_abs, 3)) : "";
    const std::string floor =
        leaf.floor ? concat("; ", compare::multiple_text(leaf.floor->multiple), " x the rounding floor") : "";
    lines.push_back(concat(place_text(leaf.path), ": ", compare::problem_text(leaf), size, floor));
  }
  const auto multiple = [](const LeafReport& leaf) { return leaf.floor ? leaf.floor->multiple : -1; };
  const auto worst = std::ranges::max_element(report.outputs.leaves, {}, multiple);
  if (wrong == 0 && worst != report.outputs.leaves.end() && worst->floor) {
    lines.push_back(concat(place_text(worst->path), " is furthest off, at ",
                           compare::multiple_text(worst->floor->multiple), " x its rounding floor of ",
                           number_text(worst->floor->rms, 2)));
  }
  if (wrong > shown) lines.push_back(concat("and ", wrong - shown, " more"));
  return lines;
}

inline std::vector<std::string> first_wrong_lines(const FirstWrongTensor& tensor) {
  const LeafReport& leaf = tensor.comparison;
  const std::string difference = leaf.count == 0 ? ' ' + leaf.expected.type
                                 : leaf.non_finite_mismatches > 0
                                     ? ": " + counted(leaf.non_finite_mismatches, "element") + " not finite on one side"
                                 : leaf.max_abs == 0 ? ": the same values in another layout"
                                                     : ": off by up to " + number_text(leaf.max_abs, 3);
  std::vector<std::string> lines{concat(printable(tensor.name, 60), ' ', leaf.actual.type, " against ",
                                        printable(tensor.reference_name, 60), difference)};
  if (!leaf.hints.empty()) lines.push_back(leaf.hints[0].message);
  return lines;
}

/// The links that names do not settle, since a wrong one would make any model differ.
inline std::vector<std::string> mapping_lines(const LocateReport& report) {
  std::vector<std::string> lines;
  const auto add = [&](const char* side, const Mapping& mapping) {
    std::vector<std::string> doubtful;
    std::vector<std::string> likely;
    for (const Link& link : mapping.links) {
      if (link.by == MatchedBy::name) continue;
      (link.by == MatchedBy::order ? doubtful : likely)
          .push_back(concat(printable(link.name, 40), " = ", place_text(link.path), link.ambiguous ? " (!)" : ""));
    }
    if (!likely.empty()) doubtful.push_back(first_few(likely, ", "));
    doubtful.insert(doubtful.end(), mapping.notes.begin(), mapping.notes.end());
    if (!doubtful.empty()) lines.push_back(concat(side, ": ", join(doubtful, ", ")));
  };
  add("inputs", report.inputs);
  if (report.reference_inputs != report.inputs) add("the reference's inputs", report.reference_inputs);
  add("outputs", report.output_mapping);
  return lines;
}

inline std::vector<std::string> later_fault_lines(const LocateReport& report) {
  std::vector<std::string> lines;
  for (std::size_t i = 1; i < report.faults.size(); ++i) {
    const LocatedFault& fault = report.faults[i];
    const std::string call =
        fault.call == report.call ? "" : concat("in ", judge::call_label(report.calls.at(fault.call).name), ", ");
    lines.push_back(concat(call, "it ", place_of_fault(fault), fault.causes.empty() ? "" : ": " + fault.causes[0]));
  }
  return lines;
}

/// A row without lines is left out.
struct AddRow {
  std::vector<ReportRow>& rows;

  void operator()(const char* label, std::vector<std::string> lines, std::size_t most = 8) const {
    if (lines.size() > most + 1) {
      lines[most] = concat("and ", lines.size() - most, " more");
      lines.resize(most + 1);
    }
    if (!lines.empty() && !lines[0].empty()) rows.push_back({label, std::move(lines)});
  }
};

inline std::vector<ReportRow> rows_of_taps(const LocateReport& report) {
  std::vector<ReportRow> rows;
  const AddRow add{rows};
  add("cause", report.causes);
  if (report.first_wrong) add("tensor", first_wrong_lines(*report.first_wrong));
  if (report.wrong_tap) add("error", {tap_error_text(report.taps.at(*report.wrong_tap))});
  add("submodule", {printable(report.module)});
  if (report.wrong_tap || report.last_right_tap)
    add("last right", {report.last_right_tap ? tap_text(report.taps.at(*report.last_right_tap)) : "none"});
  add("steps", step_lines(report), report.region.size());
  add("furthest", {furthest_tap_text(report)});
  add("unmatched", unmatched_lines(report));
  if (report.wrong_tap)
    add("taps", {concat(taps_that_are(TapStatus::right, report), " of ", report.taps.size(), " are right")});
  add("mapping", mapping_lines(report));
  add("note", report.notes);
  return rows;
}

/// All that the text and the page say below the verdict.
inline std::vector<ReportRow> report_rows(const LocateReport& report) {
  constexpr std::size_t most_causes = 4;
  constexpr std::size_t most_suspects = 6;
  if (!report.taps.empty()) return rows_of_taps(report);
  std::vector<ReportRow> rows;
  const AddRow add{rows};
  add("cause", report.causes, most_causes);
  add("source", {printable(report.source)});
  add("submodule", {printable(report.module)});
  add("reference", {printable(join(report.counterpart, ", "), 160)});
  const auto change = [](const LocatedNode& node) {
    return concat(error_text(node.error_before), " before, ", error_text(node.error_after), " after");
  };
  if (report.culprit && (report.fault == Fault::jump || report.fault == Fault::fusion))
    add("error", {change(*report.culprit) + " (relative)"});
  if (report.first_wrong) add("tensor", first_wrong_lines(*report.first_wrong));
  std::vector<std::string> suspects;
  suspects.reserve(report.region.size());
  const bool drifts = report.fault == Fault::drift;
  for (const LocatedNode& node : report.region)
    suspects.push_back(drifts ? concat(node_text(node), ": ", change(node)) : node_text(node));
  if (drifts || suspects.size() > 1) add(drifts ? "adds most" : "suspects", suspects, most_suspects);
  add("then", later_fault_lines(report), most_suspects);
  add("outputs", output_lines(report));
  if (report.fault != Fault::none) {
    const auto failing =
        std::count_if(report.calls.begin(), report.calls.end(), [](const LocatedCall& call) { return !call.match; });
    add("call", {concat(printable(report.calls.at(report.call).name),
                        report.calls.size() > 1 ? concat(" (", failing, " of ", report.calls.size(), " fail)") : "")});
  }
  if (report.tensors > 0)
    add("matched", {concat(report.matched, " of ", counted(report.tensors, "tensor"), ", by value")});
  const bool has_two_engines = report.reference_engine && report.reference_engine != report.engine;
  if (has_two_engines || report.engine != RuntimeInfo())
    add("engine",
        {to_string(report.engine) + (has_two_engines ? ", against " + to_string(*report.reference_engine) : "")});
  add("mapping", mapping_lines(report));
  add("note", report.notes);
  if (const auto& made = report.reproducer) {
    add("reproducer",
        {concat(printable(utf8_of(made->model)), ", ", counted(made->nodes, "node"),
                made->verified ? "; verified to fail on the recording beside it" : "; it does NOT show the fault")});
  }
  return rows;
}

}  // namespace onnxprobe::detail::locate
