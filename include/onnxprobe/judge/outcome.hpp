#pragma once

// The verdict on one call: by the tolerance, by the rounding floor, and by ties.

#include <algorithm>
#include <memory>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/judge/rounding.hpp>
#include <onnxprobe/judge/subject.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::judge {

inline bool is_excused_by_large_floor(const LeafReport& leaf) {
  return leaf.floor && leaf.floor->decides && leaf.floor->is_too_large;
}

/// Whether rounding explains each leaf that fails.
inline bool is_within_floor(const Report& report) {
  return std::ranges::all_of(
      report.leaves, [](const LeafReport& leaf) { return leaf.match() || (leaf.floor && leaf.floor->explains_error); });
}

/// What one model makes of one call. The subject must outlive it.
struct Outcome {
  Subject* subject = nullptr;
  Trial trial = {};
  /// How the call was fed, and how the outputs pair with the tree that was expected.
  Mapping input_mapping = {};
  Mapping output_mapping = {};
  Value expected_tree = {};
  std::optional<ErrorInfo> failure = {};

  /// From here on, `decide` and the probes fill it in.
  Report report = {};
  /// What the report compares: the engine's outputs, or those of true float16 if they overflow.
  Value shown = {};
  Remarks remarks = {};
  /// Null until the floor has been measured.
  std::shared_ptr<const Rounding> rounding = {};
  /// Once ties have been tried: the choosing node, if one may explain the difference.
  std::optional<graph::Site> tie = {};
  /// The leaves that are far off, and pass only by a tie or for want of a floor that could fail them.
  std::vector<Path> excused = {};

  [[nodiscard]] Agreement agreement() const {
    if (failure || !report.match()) return Agreement::differs;
    if (graph::first_undecided(remarks.warnings) != nullptr) return Agreement::unknown;
    return !excused.empty() ? Agreement::tie : rounding ? Agreement::rounding : Agreement::same;
  }

  [[nodiscard]] bool differs() const { return agreement() == Agreement::differs; }

  /// The sum of the outputs' distances from what is expected.
  [[nodiscard]] double distance() const { return failure ? infinity : summed_distance(trial.expected, trial.outputs); }

  /// Gives each leaf of the report its floor, if that has not been done.
  const Rounding& measure_floor() {
    if (rounding) return *rounding;
    rounding = std::make_shared<Rounding>(subject->executor(), trial, report);
    if (!rounding->failures.empty()) remarks.add_warning(rounding->unmeasured_warning());
    return *rounding;
  }

  /// Whether other outputs would pass in this call.
  [[nodiscard]] bool passes(const Value& others) const {
    const Value outputs = trial.adapted(others);
    if (items_named_like(outputs, trial.expected).size() < trial.expected.size()) return false;
    if (!trial.is_automatic) return trial.compare(outputs).match();
    const Report other = rounding->judged(trial, outputs, trial.compare(outputs), trial.is_automatic);
    return other.match() && std::ranges::none_of(other.leaves, is_excused_by_large_floor);
  }

  /// Whether they would pass, or fail by no more than rounding.
  bool is_right(const Value& others) {
    const Value outputs = trial.adapted(others);
    if (outputs.size() != trial.outputs.size()) return false;
    const Report other = measure_floor().judged(trial, outputs, trial.compare(outputs), trial.is_automatic);
    return is_within_floor(other) && std::ranges::none_of(other.leaves, is_excused_by_large_floor);
  }

  /// Whether two results of the model itself, for this call, differ by more than rounding.
  bool runs_differ(const Value& one, const Value& other) {
    if (one.size() != other.size()) return false;
    Trial itself = trial;
    itself.expected = one;
    std::vector<Entry> expected;
    std::vector<Entry> actual;
    for (Link& link : itself.links) {
      link.path = {{link.name}};
      expected.push_back({link.name, one[link.name]});
      actual.push_back({link.name, other[link.name]});
    }
    Report exact = onnxprobe::compare(Value::dict(std::move(expected)), Value::dict(std::move(actual)),
                                      {.atol = 0, .rtol = 0, .check_dtype = false});
    return !is_within_floor(measure_floor().judged(itself, other, std::move(exact), {}));
  }
};

/// Adds a finding if the call is right without the Casts that nothing computes with. @return Whether it is.
inline bool blame_stray_casts(Outcome& outcome) {
  const Rounding& rounding = outcome.measure_floor();
  const std::vector<graph::Site> casts = rounding.stray_casts();
  if (casts.empty() || !outcome.is_right(rounding.without_stray_casts) || outcome.is_right(rounding.exposed))
    return false;
  outcome.remarks.add_finding(stray_cast_finding(outcome.trial.label, casts[0], casts.size()));
  return true;
}

/// Lets choices flip. If that explains every leaf that fails, sets pass, and so do the leaves that the floor judges.
/// @return Whether it does.
inline bool excuse_ties(Outcome& outcome) {
  if (outcome.tie) return static_cast<bool>(*outcome.tie);
  outcome.tie.emplace();
  const Trial& trial = outcome.trial;
  const std::vector<LeafTie> ties = outcome.measure_floor().ties(trial, outcome.report);
  std::vector<LeafReport>& leaves = outcome.report.leaves;
  LeafTie weakest{trace::Tie::shown};
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (leaves[i].match() || (leaves[i].floor && leaves[i].floor->explains_error)) continue;
    if (ties[i].tie == trace::Tie::none) return false;
    const bool is_earlier = !weakest.chooser || ties[i].chooser.position < weakest.chooser.position;
    weakest = {std::min(weakest.tie, ties[i].tie), is_earlier ? ties[i].chooser : weakest.chooser,
               weakest.is_widespread || ties[i].is_widespread};
  }
  if (!weakest.chooser) return false;
  outcome.tie = weakest.chooser;
  for (std::size_t i = 0; i < ties.size(); ++i) {
    const bool may_pass = leaves[i].set || (trial.is_automatic && trial.is_automatic(leaves[i].path));
    if (ties[i].tie == trace::Tie::none || !may_pass) continue;
    leaves[i].problem = Problem::none;
    outcome.excused.push_back(leaves[i].path);
  }
  const bool is_shown = weakest.tie == trace::Tie::shown && !weakest.is_widespread;
  Finding tie = weakest.is_widespread ? widespread_tie_warning(trial.label, weakest.chooser)
                                      : tie_finding(trial.label, weakest.chooser, is_shown);
  tie.undecided = outcome.report.match() && !is_shown;
  outcome.remarks.add(std::move(tie), !outcome.report.match());
  return true;
}

/// Compares the outputs of a call that ran. A floor that the outcome has already is used if they pass by it.
inline void decide(Outcome& outcome) {
  const Trial& trial = outcome.trial;
  outcome.shown = trial.outputs;
  outcome.report = trial.compare(trial.outputs);
  outcome.remarks = outcome.subject->placement_remarks();
  if (outcome.rounding) {
    // A floor that was measured for other outputs has had no second look at a close call.
    Report judged = outcome.rounding->judged(trial, trial.outputs, outcome.report, trial.is_automatic);
    if (judged.match())
      outcome.report = std::move(judged);
    else
      outcome.rounding.reset();
  }
  if (!trial.is_automatic) {
    // A tolerance says how near two items must be, and nothing of one that lies on a threshold.
    if (std::ranges::count(outcome.report.leaves, Problem::items, &LeafReport::problem) > 0) excuse_ties(outcome);
    return;
  }
  const Rounding& rounding = outcome.measure_floor();
  for (LeafReport& leaf : outcome.report.leaves) {
    if (!leaf.floor || !leaf.floor->decides) continue;
    if (const std::optional<Finding> warning = rounding.large_floor_warning(trial, leaf))
      outcome.remarks.add_warning(*warning);
    if (leaf.floor->is_too_large) outcome.excused.push_back(leaf.path);
    const std::optional<Finding> open = leaf.match() ? std::nullopt : rounding.lack_of_floor(trial, leaf);
    if (!open) continue;
    leaf.problem = Problem::none;
    leaf.floor.reset();
    outcome.remarks.add_undecided(*open);
  }
  if (!outcome.report.match() && !blame_stray_casts(outcome)) excuse_ties(outcome);
}

/// Holds two results of one model for the same `feeds` to one another. `earlier` may be its floor for those feeds.
inline Outcome agree(Subject& subject, const Value& feeds, const Value& expected, const Value& actual,
                     const std::shared_ptr<const Rounding>& earlier = {}) {
  Outcome outcome{&subject, {.label = "a call", .feeds = feeds, .outputs = actual}};
  expect(expected, {}, outcome.trial);
  if (const Value mask = subject.padding_in(feeds); !mask.is_none())
    outcome.trial.adapt = [mask](const std::string&, const Value& output) { return without_padding(output, mask); };
  if (trace::are_equal(expected, actual)) {
    outcome.report = outcome.trial.compare(actual);
    return outcome;
  }
  const auto decided = [&](trace::Quantizers quantizers, const std::shared_ptr<const Rounding>& floor) {
    Outcome attempt = outcome;
    attempt.trial.quantizers = quantizers;
    attempt.rounding = floor;
    decide(attempt);
    return attempt;
  };
  Outcome first = decided(trace::Quantizers::flipping, earlier);
  // A last bit may move a value to the next step of a quantiser, where no run with noise did.
  return first.differs() && subject.is_quantized ? decided(trace::Quantizers::rounding, {}) : first;
}

}  // namespace onnxprobe::detail::judge
