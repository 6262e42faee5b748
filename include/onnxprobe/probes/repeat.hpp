#pragma once

// Whether two runs of one call give the same outputs.

#include <algorithm>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/first_break.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::probes {

/// The first result of a further run that is not `first`, bit for bit; nothing if there is none. A kernel that reads
/// memory which it never wrote may repeat itself within one session, so with `reloads` a new one is tried too.
inline std::optional<Value> other_result(judge::Subject& subject, const Value& feeds, const Value& first, bool reloads,
                                         const judge::Trial& trial = {}) {
  std::optional<Value> again = subject.attempt(feeds);
  if (again) again = trial.adapted(*again);
  if (again && !trace::are_equal(first, *again)) return again;
  if (!again || !reloads) return std::nullopt;
  subject.close_session();
  return other_result(subject, feeds, first, false, trial);
}

/// Threads may add in another order each time, which is rounding and no more. But a kernel that varies raises the floor
/// too, so no floor excuses results that are plainly different.
inline Comparison compare_runs(judge::Subject& subject, const Value& feeds, const Value& first, const Value& second) {
  if (judge::is_same(first, second, subject.dtype)) return {Agreement::rounding};
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double distance = trace::distance(first.items()[i], second.items()[i]);
    if (trace::takes_noise(first.items()[i]) &&
        distance >= trace::plainly_wrong(subject.is_quantized || trace::is_coarse(subject.dtype)))
      return {
          Agreement::differs, first.key(i).str(),
          concat(printable(first.key(i).str()), " moves by ", compare::multiple_text(100 * distance), "% of its size")};
  }
  return comparison_in(judge::agree(subject, feeds, first, second));
}

/// For a call that fails: adds a finding if another run of it differs. @return Whether it does.
inline bool is_random(judge::Outcome& outcome) {
  judge::Subject& subject = *outcome.subject;
  const judge::Trial& trial = outcome.trial;
  const std::optional<Value> again = other_result(subject, trial.feeds, trial.outputs, true, trial);
  if (!again) return false;
  const std::vector<Finding> seen = lint_warnings(subject.graph().model.proto);
  if (seen.empty() && agrees(compare_runs(subject, trial.feeds, trial.outputs, *again).agreement)) return false;
  outcome.remarks.add_finding(judge::random_finding(trial.label, seen));
  return true;
}

class RepeatTest {
 public:
  /// `seen` are lint's warnings of nodes that draw numbers or train.
  RepeatTest(Bench& bench, const std::vector<Finding>& seen) : bench_(bench), seen_(seen) {}

  /// `tested` is the model as it is, on the engine under test.
  AuditTest run(judge::Subject& tested) {
    bench_.subject.close_session();
    std::optional<judge::Subject> lower;
    if (tested.load()) lower.emplace(runtime::unoptimized(tested.engine), tested.file, tested.workspace);
    judge::Subject& subject = lower ? *lower : tested;
    if (subject.load()) return undecided("it does not load on this engine");
    for (const Call& call : bench_.calls) {
      const Value feeds = call.feeds.get();
      const judge::Result first = subject.run(feeds);
      if (first.failure) return undecided("it does not run on this engine");
      if (const auto result = unless_alike(call, first.outputs, other_result(subject, feeds, first.outputs, false)))
        return *result;
    }
    bench_.remarks.add(subject.placement_remarks());
    subject.close_session();
    // The calls first ran in another session, with the random nodes as they are, and an optimiser may drop a Dropout.
    const auto training = std::ranges::find(seen_, "training-mode", &Finding::code);
    for (const Call& call : bench_.calls) {
      const Value first = call.outputs.get();
      const std::optional<Value> again = other_result(bench_.subject, call.feeds.get(), first, false);
      if (again && training != seen_.end())
        return bench_.failed(*training, "a node in training mode changes the result", call.feeds.get());
      if (const auto result = unless_alike(call, first, again)) return *result;
    }
    if (has_same_bits_) return passed("two runs give the same bits");
    return seen_.empty() ? passed("two runs differ by rounding only")
                         : skipped("it is random by design; the other tests hold its random nodes fixed");
  }

  /// Two runs have differed by more than what was shown to be rounding.
  bool varies = false;

 private:
  std::optional<AuditTest> unless_alike(const Call& call, const Value& first, const std::optional<Value>& second) {
    has_same_bits_ = has_same_bits_ && !second;
    if (!second || !seen_.empty()) return std::nullopt;
    const Value feeds = call.feeds.get();
    const Comparison comparison = compare_runs(bench_.subject, feeds, first, *second);
    if (agrees(comparison.agreement)) return std::nullopt;
    varies = true;
    if (comparison.agreement == Agreement::unknown) return undecided("two runs differ, and " + comparison.extent);
    const auto examine = [](const graph::Graph&, Id, const std::vector<Value>& runs) {
      return trace::are_equal(runs[0], runs[1]) ? trace::Health::sound : trace::Health::broken;
    };
    const Site node =
        trace::first_break(bench_.subject.executor(), {feeds, feeds.clone()}, comparison.output, examine).site();
    Finding finding = judge::random_finding(call.name, {});
    finding.place = graph::place_of(node);
    if (node) append(finding.message, ", first at ", graph::describe_node(node));
    return bench_.failed(std::move(finding), "in two runs, " + comparison.extent, feeds);
  }

  Bench& bench_;
  const std::vector<Finding>& seen_;
  bool has_same_bits_ = true;
};

}  // namespace onnxprobe::detail::probes
