#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <onnxprobe/check/headline.hpp>
#include <onnxprobe/check/pool_text.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/check/text.hpp>
#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/mapping/text.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

/// The name, the verdict and the figures: the largest error, and the mean squared error over all the outputs.
inline std::vector<std::string> call_row(const CallReport& call, bool color) {
  const std::string name = printable(call.name);
  if (call.error) return {name, painted("did not run", Color::red, color)};
  double largest = 0;
  double squares = 0;
  std::int64_t count = 0;
  std::size_t failures = 0;
  std::optional<double> multiple;
  for (const LeafReport& leaf : call.report.leaves) {
    if (leaf.floor) multiple = std::max(multiple.value_or(0), leaf.floor->multiple);
    largest = std::max(largest, leaf.max_abs);
    squares += leaf.mse * static_cast<double>(leaf.count);
    count += leaf.count;
    failures += leaf.match() ? 0U : 1U;
  }
  std::vector<std::string> row{name, call.match() ? painted("match", Color::green, color)
                                     : call.verdict() == Verdict::inconclusive
                                         ? painted("undecided", Color::yellow, color)
                                         : painted("differs", Color::red, color)};
  if (count > 0) {
    row.push_back("largest error " + number_text(largest, 3));
    row.push_back("MSE " + number_text(squares / static_cast<double>(count), 3));
  }
  const auto gated =
      std::ranges::find_if(call.report.leaves, [](const LeafReport& leaf) { return leaf.quality.has_value(); });
  if (gated != call.report.leaves.end()) row.push_back(compare::quality_text(*gated->quality));
  for (const LeafReport& leaf : call.report.leaves) {
    if (leaf.set) row.push_back(compare::pairing_text(*leaf.set));
  }
  if (multiple) row.push_back(compare::multiple_text(*multiple) + " x floor");
  if (failures > 0) row.push_back(concat("in ", failures, " of ", counted(call.report.leaves.size(), "output")));
  return row;
}

/// Of many calls, the first few and the first few that fail.
inline std::string calls_text(const std::vector<CallReport>& calls, const TextOptions& options) {
  const std::size_t most = std::max<std::size_t>(options.max_leaves, 10);
  std::vector<std::vector<std::string>> rows;
  std::size_t failures = 0;
  for (const CallReport& call : calls) {
    failures += call.match() ? 0U : 1U;
    if (rows.size() < most || (!call.match() && failures <= most)) rows.push_back(call_row(call, options.color));
  }
  if (rows.size() < calls.size()) rows.push_back({concat("... and ", calls.size() - rows.size(), " more")});
  return aligned_rows(rows);
}

/// In place of the calls that pass, which say little one by one.
inline std::string pooled_text(const CheckReport& report, const TextOptions& options) {
  std::vector<CallReport> failing;
  std::ranges::copy_if(report.calls, std::back_inserter(failing), [](const CallReport& call) { return !call.match(); });
  std::string text = concat("over ", counted(report.calls.size(), "call"), ", with 95% confidence intervals:\n",
                            aligned_rows(pooled_rows(report, options.max_leaves)));
  if (!report.pooled[0].worst.empty())
    append(text, "the worst calls for ", place_text(report.pooled[0].path), ":\n",
           aligned_rows(worst_call_rows(report)));
  return failing.empty() ? text : concat(text, "calls:\n", calls_text(failing, options));
}

/// The items that have no partner, in the first call that passes although there are some.
inline std::string excused_items_text(const std::vector<CallReport>& calls) {
  for (const CallReport& call : calls) {
    for (const LeafReport& leaf : call.report.leaves) {
      if (!call.report.match() || !leaf.set || leaf.set->unpaired.empty()) continue;
      std::string text = concat("in ", printable(call.name), ", ");
      compare::append_set(text, *leaf.set);
      return text;
    }
  }
  return {};
}

/// The first call's mapping, and a note if a later one differs.
inline std::string mapping_text(const CheckReport& report, const char* title, Mapping CallReport::* side, bool turned) {
  const auto has_mapping = [&](const CallReport& call) { return call.*side != Mapping(); };
  const auto first = std::find_if(report.calls.begin(), report.calls.end(), has_mapping);
  if (first == report.calls.end()) return {};
  std::string text = concat(title, ":\n", to_string((*first).*side));
  if (turned) text.append("  the names leave the cache's order open; this is the order in which the outputs match\n");
  const auto other = std::find_if(first, report.calls.end(), [&](const CallReport& call) {
    if (has_mapping(call) && (call.*side).notes != ((*first).*side).notes) return true;
    return has_mapping(call) &&
           !std::equal((call.*side).links.begin(), (call.*side).links.end(), ((*first).*side).links.begin(),
                       ((*first).*side).links.end(),
                       [](const Link& a, const Link& b) { return a.name == b.name && a.path == b.path; });
  });
  if (other != report.calls.end())
    append(text, title, " of ", printable(other->name), ":\n", to_string((*other).*side));
  return text;
}

/// What to do about a dtype that differs. A tolerance is advised only where rounding explains an error.
inline std::string remedy_text(const Report& report) {
  const bool has_other_dtype =
      std::ranges::any_of(report.leaves, [](const LeafReport& leaf) { return leaf.problem == Problem::dtype; });
  return has_other_dtype ? "\n--ignore-dtype compares the values all the same\n" : "";
}

/// Each output's floor and multiple, in the call in which the multiple is largest; and a tolerance for a test.
inline std::string floors_text(const std::vector<CallReport>& calls, const TextOptions& options) {
  std::vector<const LeafReport*> worst;
  std::map<std::string, std::size_t> positions;
  std::optional<double> atol = 0;
  for (const CallReport& call : calls) {
    if (call.error || call.undecided) atol.reset();
    for (const LeafReport& leaf : call.report.leaves) {
      if (leaf.floor ? !leaf.floor->atol : !leaf.match() || leaf.mismatches > 0) atol.reset();
      if (leaf.set && !leaf.set->unpaired.empty()) atol.reset();
      if (!leaf.floor) continue;
      if (atol) atol = std::max(*atol, *leaf.floor->atol);
      const auto [position, is_new] = positions.emplace(leaf.path.str(), worst.size());
      if (is_new) worst.push_back(&leaf);
      if (leaf.floor->multiple > worst[position->second]->floor->multiple) worst[position->second] = &leaf;
    }
  }
  if (worst.empty()) return {};
  std::vector<std::vector<std::string>> rows;
  for (const LeafReport* leaf : std::span(worst).first(std::min(worst.size(), options.max_leaves))) {
    rows.push_back({place_text(leaf->path), "floor " + number_text(leaf->floor->rms, 2),
                    concat("error ", compare::multiple_text(leaf->floor->multiple), " x floor"),
                    leaf->floor->is_too_large     ? "rounding or a fault"
                    : leaf->floor->explains_error ? "rounding"
                                                  : "not rounding"});
  }
  if (rows.size() < worst.size()) rows.push_back({concat("... and ", worst.size() - rows.size(), " more")});
  if (atol) rows.push_back({concat("for a C++ test: {.atol = ", compare::rounded_up_text(*atol), ", .rtol = 0}")});
  return "rounding:\n" + aligned_rows(rows);
}

/// Why the first call that did not run did not, and how the first that differs does.
inline std::string first_failures_text(const std::vector<CallReport>& calls, TextOptions options) {
  std::string text;
  const auto stopped = std::find_if(calls.begin(), calls.end(), [](const CallReport& call) { return call.error; });
  if (stopped != calls.end()) {
    append(text, '\n', printable(stopped->name), " did not run:\n  ", printable(stopped->error->cause, 800), '\n');
    if (!stopped->error->remedy.empty()) append(text, "  remedy: ", stopped->error->remedy, '\n');
  }
  const auto wrong = std::find_if(calls.begin(), calls.end(), [](const CallReport& call) {
    return !call.error && call.verdict() == Verdict::different;
  });
  if (wrong == calls.end()) return text;
  options.max_leaves = (options.max_leaves + 4) / 5;
  append(text, '\n', printable(wrong->name), " is ", to_string(judge::without_advice(wrong->report), options));
  if (!wrong->outputs.unmatched.empty()) text.append("\n--map NAME= leaves out an output of the model\n");
  if (!wrong->outputs.unused.empty()) text.append("\n--map =PATH leaves out a recorded output\n");
  return text.append(remedy_text(wrong->report));
}

inline std::string lead_text(const Lead& lead) {
  const bool lacks_reference = lead.command.starts_with("onnxprobe locate REFERENCE ");
  return concat("\npattern: ", lead.pattern, "\n  next: ", lead.command, '\n',
                lacks_reference ? "  REFERENCE is a model that is right, or the file that onnxprobe.record(..., "
                                  "activations=\"operators\") writes\n"
                                : "");
}

}  // namespace onnxprobe::detail::check

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const CheckReport& report, const TextOptions& options) {
  using namespace detail;
  using namespace detail::check;
  std::string text = concat(
      report.engine == RuntimeInfo() ? "" : concat("engine: ", to_string(report.engine), '\n'),
      mapping_text(report, "inputs", &CallReport::inputs, report.other_input_order),
      mapping_text(report, "outputs", &CallReport::outputs, report.other_output_order),
      report.pooled.empty() ? "calls:\n" + calls_text(report.calls, options) : pooled_text(report, options),
      excused_items_text(report.calls), floors_text(report.calls, options), first_failures_text(report.calls, options));
  text.append(detail::graph::findings_text(report.findings, report.warnings, options.color));
  if (report.lead) text.append(lead_text(*report.lead));
  return concat(text, '\n', headline_of(report).line(options.color));
}

}  // namespace onnxprobe
