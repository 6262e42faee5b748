#pragma once

// Runs the candidate on each call, and keeps the one that is furthest off for the search.

#include <algorithm>
#include <functional>
#include <map>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/judge/unread_inputs.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/probes/repeat.hpp>
#include <onnxprobe/search/engines.hpp>
#include <onnxprobe/search/inquiry.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

/// Failing to run is worst, then a wrong shape or an infinity, then the largest error, then one that was excused.
inline std::pair<int, double> badness_of(const judge::Outcome& outcome) {
  if (!outcome.differs()) return {outcome.agreement() == Agreement::unknown ? 2 : outcome.excused.empty() ? 0 : 1, 0};
  if (outcome.failure) return {5, 0};
  double largest = 0;
  for (const LeafReport& leaf : outcome.report.leaves) {
    if (leaf.match()) continue;
    if (leaf.problem != Problem::values || leaf.non_finite_mismatches > 0) return {4, 0};
    largest = std::max(largest, leaf.max_abs);
  }
  return {3, largest};
}

class Candidate {
 public:
  /// The subject and the options must outlive it.
  Candidate(judge::Subject& model, MapOptions map, const SearchOptions& options)
      : subject(model), feeder(model, std::move(map), without_hints(options.limits)), options_(options) {}

  /// The call holds the outputs that are expected. `prepare` may tell the trial more of where those come from.
  Agreement run(const Recording& call, const std::function<void(judge::Outcome&)>& prepare = {}) {
    judge::Outcome outcome = feeder.run_in_best_order(call);
    if (!outcome.failure && outcome.output_mapping.links.empty()) {
      throw Error(
          {.code = "nothing_matched",
           .file = utf8_of(subject.file),
           .cause = concat("none of its outputs, ", printable(string_type(outcome.trial.outputs, {.with_shape = true})),
                           ", pairs with one of the reference's, ",
                           printable(string_type(call.outputs, {.with_shape = true}))),
           .remedy = "pair them with --map NAME=PATH"});
    }
    if (prepare) prepare(outcome);
    if (!outcome.failure) {
      judge::decide(outcome);
      probes::decide_in_true_float16(outcome);
    }
    remarks.add(outcome.remarks);
    remarks.add({.warnings = judge::unread_inputs(call.inputs, outcome.input_mapping, in_use_)});
    evidence_.add(outcome.trial, outcome.report);
    report.calls.push_back({call.name.empty() ? concat("call ", report.calls.size()) : call.name,
                            agrees(outcome.agreement()), outcome.failure ? outcome.failure->cause : ""});
    const Agreement agreement = outcome.agreement();
    if (report.calls.size() == 1 || badness_of(outcome) > badness_of(worst)) {
      report.call = report.calls.size() - 1;
      worst = std::move(outcome);
    }
    return agreement;
  }

  /// For a call that has killed the reference, which is the same model, so that nothing is expected of it.
  bool fails_too(const Recording& call) {
    worst = feeder.run_in_best_order({call.name, call.inputs});
    judge::expect(Value::dict({}), options_.limits, worst.trial);
    subject.close_session();
    if (worst.failure) report.calls.push_back({call.name.empty() ? "a call" : call.name, false, worst.failure->cause});
    return worst.failure.has_value();
  }

  [[nodiscard]] bool has_died() const { return worst.failure && runtime::is_fatal(*worst.failure); }

  /// The experiments that need the whole model loaded. Its session ends with them.
  void finish_calls() {
    if (!worst.failure && worst.differs() && !probes::is_random(worst)) {
      probes::has_swapped_inputs(worst);
      probes::is_tf32(worst);
    }
    subject.close_session();
  }

  /// Whether the call that is furthest off goes wrong on this engine only, and not on the trusted one.
  bool is_engine_to_blame() {
    const Runtime* trusted = worst.differs() ? subject.other_engine() : nullptr;
    if (trusted == nullptr) return false;
    judge::Result result = subject.run_on(*trusted, worst.trial.feeds);
    if (result.failure) return false;
    judge::Outcome there{&subject, worst.trial};
    there.trial.outputs = there.trial.adapted(result.outputs);
    if (judge::is_same(there.trial.expected, judge::items_named_like(there.trial.outputs, there.trial.expected)))
      return true;
    judge::decide(there);
    probes::decide_in_true_float16(there);
    return agrees(there.agreement());
  }

  void search(std::function<Reference(const trace::Opens&)> trace_reference,
              std::map<std::string, std::string> counterparts) {
    causes = inquire({options_, worst, std::move(trace_reference), std::move(counterparts)}, report);
  }

  /// For one model on two engines, or one that kills its engine. It needs no other model.
  void search_by_node() {
    if (!agrees(worst.agreement())) inquire_by_node(options_, worst, report);
  }

  LocateReport finish() {
    add_hints();
    report.engine = subject.engine.info();
    if (has_died())
      remarks.add_finding(judge::fatal_finding(worst.trial.label, *worst.failure, place_of(report.culprit)));
    remarks.add(worst.remarks);
    // A fault that was found settles what the outputs left open.
    if (report.fault != Fault::none) {
      std::erase_if(remarks.warnings,
                    [](const Finding& warning) { return warning.undecided && warning.code == "tie"; });
      if (!worst.excused.empty()) report.calls.at(report.call).match = false;
    }
    for (const Finding& warning : lint_warnings(subject.structure())) remarks.add_warning(warning);
    report.findings = remarks.findings;
    report.warnings = remarks.warnings;
    evidence_.report(report.warnings);
    report.outputs = worst.report;
    report.expected_outputs = worst.trial.expected.clone();
    report.actual_outputs = worst.shown;
    report.inputs = worst.input_mapping;
    const Mapping& paired = report.output_mapping = worst.output_mapping;
    if (!paired.unmatched.empty())
      report.notes.push_back("not compared, since the reference lacks them: " +
                             printable(join(paired.unmatched, ", ")));
    if (!paired.unused.empty())
      report.notes.push_back("not compared, since the candidate lacks them: " +
                             printable(join(paired.unused, ", ", place_text)));
    return std::move(report);
  }

  judge::Subject& subject;
  judge::Feeder feeder;
  judge::Outcome worst;
  judge::Remarks remarks;
  LocateReport report;
  /// Those of the report's faults, with their patches.
  std::vector<Causes> causes;

 private:
  /// Hints take longer than a comparison, and only one call is shown.
  static judge::Limits without_hints(judge::Limits limits) {
    limits.options.hints = false;
    return limits;
  }

  void add_hints() {
    if (worst.failure || !worst.differs() || !options_.limits.options.hints) return;
    judge::Trial hinted;
    judge::expect(worst.trial.expected, options_.limits, hinted);
    const Report found = hinted.compare(worst.shown);
    for (std::size_t i = 0; LeafReport & leaf : worst.report.leaves) {
      if (!leaf.match()) leaf.hints = found.leaves.at(i).hints;
      ++i;
    }
  }

  const SearchOptions& options_;
  const graph::NameSet in_use_ = judge::values_in_use(subject.structure().graph());
  judge::Evidence evidence_;
};

}  // namespace onnxprobe::detail::search
