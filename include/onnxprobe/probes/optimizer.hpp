#pragma once

// Whether the engine's optimiser is at fault, and down to which of its levels.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/probes/passes.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::probes {

/// The name of the highest level below the engine's own at which the result for `feeds` `is_right`. With None for the
/// feeds, the model is only loaded.
inline std::optional<std::string> highest_right_level(judge::Subject& subject, const Value& feeds,
                                                      const std::function<bool(const Value&)>& is_right) {
  subject.close_session();
  const auto works = [&](const std::pair<std::string, Runtime>& level) {
    const judge::Result result = subject.run_on(level.second, feeds);
    return !result.failure && is_right(result.outputs);
  };
  const auto levels = subject.engine.lower_optimization_levels();
  // The lowest comes first, since each level that fails may take a whole timeout.
  if (levels.empty() || !works(levels.back())) return std::nullopt;
  return std::find_if(levels.begin(), levels.end() - 1, works)->first;
}

/// For a call that fails: adds a finding if it is right at a lower level. @return Whether it is.
inline bool is_optimizer(judge::Outcome& outcome) {
  // The floor's run without noise is unoptimised already, so most calls are spared loading the model again.
  if (!outcome.is_right(outcome.measure_floor().exposed) || judge::is_within_floor(outcome.report)) return false;
  const auto is_right = [&](const Value& outputs) { return outcome.is_right(outputs); };
  judge::Subject& subject = *outcome.subject;
  const auto level = highest_right_level(subject, outcome.trial.feeds, is_right);
  if (!level) return false;
  outcome.remarks.add_finding(with_guilty_passes(
      judge::optimizer_finding(concat(outcome.trial.label, " differs beyond rounding"), "is right", *level), subject,
      subject.engine, outcome.trial.feeds, is_right));
  return true;
}

/// For a model that fails to load, or with `feeds` to run: a finding, if it works at a lower level.
inline std::optional<Finding> failure_of_optimizer(judge::Subject& subject, const ErrorInfo& failure,
                                                   const Value& feeds) {
  const auto anything = [](const Value&) { return true; };
  const auto level = highest_right_level(subject, feeds, anything);
  if (!level) return std::nullopt;
  const bool fails_to_run = failure.code == "run_failed" || runtime::is_fatal(failure);
  Finding finding =
      judge::optimizer_finding(fails_to_run ? "the model fails to run" : "the model fails to load",
                               fails_to_run && !feeds.is_none() ? "runs" : "loads", *level, failure.place);
  // Each trial of a model that hangs would take a whole timeout.
  if (failure.code == "timeout") return finding;
  return with_guilty_passes(std::move(finding), subject, subject.engine, feeds, anything);
}

/// A correct fusion of quantised nodes flips the few codes that lie halfway between two steps.
inline bool first_fusion_moves_most(const Runtime& engine, judge::Subject& subject, const Value& feeds,
                                    Symptom symptom) {
  const auto found = find_fusion(engine, subject.executor(), feeds, symptom);
  if (!found || found->expected.tensor().shape() != found->actual.tensor().shape()) return found.has_value();
  const double magnitude = trace::fingerprint_of(trace::as_real(found->expected.tensor()).view()).magnitude;
  std::int64_t moved = 0;
  trace::for_each_pair(found->expected.tensor(), found->actual.tensor(), [&](std::size_t, double wanted, double got) {
    moved += trace::element_error(wanted, got, magnitude) > *symptom.threshold ? 1 : 0;
  });
  return 2 * moved > found->expected.tensor().count();
}

/// Holds each level to the unoptimised one.
class OptimizerTest {
 public:
  /// With `reruns`, the outputs that the calls hold are not those of this model on this engine.
  OptimizerTest(Bench& bench, const Runtime& engine, bool reruns)
      : bench_(bench),
        subject_(bench.subject),
        levels_(engine.lower_optimization_levels()),
        calls_(bench.calls),
        reruns_(reruns) {
    levels_.emplace(levels_.begin(), "", engine);
  }

  AuditTest run() {
    if (levels_.size() == 1) return skipped("the engine has no lower level of optimisation");
    subject_.close_session();
    const auto keep = [&](std::size_t call, const Value& outputs) {
      calls_[call].outputs = {subject_.workspace.store, outputs};
    };
    if (reruns_ && run_calls(levels_.size() - 1, keep).second) return undecided("it does not run on this engine");
    for (std::size_t level = levels_.size() - 1; level-- > 0;) {
      if (const std::optional<AuditTest> result = test_level(level)) return *result;
    }
    return passed(concat("all ", levels_.size(), " levels agree"));
  }

 private:
  /// Runs the calls until one fails. @return Its position, and why.
  std::pair<std::size_t, std::optional<ErrorInfo>> run_calls(
      std::size_t level, const std::function<void(std::size_t, const Value&)>& take) const {
    std::size_t call = 0;
    const auto failure = runtime::engine_failure([&] {
      const Session session = subject_.load_on(levels_[level].second);
      for (; call < calls_.size(); ++call) {
        const Value feeds = calls_[call].feeds.get();
        take(call, judge::without_padding(session.run(feeds), subject_.padding_in(feeds)));
      }
    });
    return {call, failure};
  }

  /// Nothing if the level agrees with the unoptimised one. The call that is furthest off is always held to its floor.
  std::optional<AuditTest> test_level(std::size_t level) {
    std::multimap<double, std::pair<std::size_t, trace::KeptDict>, std::greater<>> doubts;
    const double same = trace::same_within(subject_.dtype);
    const auto [last, failure] = run_calls(level, [&](std::size_t call, const Value& outputs) {
      const double distance = trace::distance(calls_[call].outputs.get(), outputs);
      if (distance <= (doubts.empty() ? 0 : std::min(same, doubts.begin()->first))) return;
      doubts.erase(doubts.lower_bound(same), doubts.end());
      doubts.emplace(distance, std::pair(call, trace::KeptDict(subject_.workspace.store, outputs)));
    });
    if (failure)
      return failed(level, calls_[last], "it fails: " + printable(failure->cause, 200),
                    {.is_fatal = runtime::is_fatal(*failure)});
    std::optional<AuditTest> open;
    for (const auto& [distance, doubt] : doubts) {
      const Call& call = calls_[doubt.first];
      const Value expected = call.outputs.get();
      const Value actual = doubt.second.get();
      const Symptom symptom{fusion_threshold(expected, actual, subject_.dtype)};
      const Comparison comparison = bench_.compare(call.feeds.get(), expected, actual);
      if (comparison.agreement == Agreement::differs && varies_at(level, call, actual, symptom))
        return bench_.failed(judge::random_finding(call.name, {}), "two runs at one level differ", call.feeds.get());
      if (comparison.agreement == Agreement::differs) return failed(level, call, comparison.extent, symptom);
      // The floor of a quantised model is as large as what a lost quantiser changes.
      if (subject_.is_quantized && distance > same && &doubt == &doubts.begin()->second &&
          first_fusion_moves_most(levels_[level].second, subject_, call.feeds.get(), symptom))
        return failed(level, call, "the outputs move by more than flipped codes explain", symptom);
      if (comparison.agreement == Agreement::unknown) open = undecided(comparison.extent);
    }
    return open;
  }

  /// A kernel that reads memory which it never wrote may seem right at one level, by what lay there.
  [[nodiscard]] bool varies_at(std::size_t level, const Call& call, const Value& outputs, Symptom symptom) const {
    const judge::Result again = subject_.run_on(levels_[level].second, call.feeds.get());
    return !again.failure && trace::distance(outputs, again.outputs) > symptom.threshold.value_or(0);
  }

  AuditTest failed(std::size_t level, const Call& call, const std::string& what, Symptom symptom) {
    const std::optional<WrongFusion> found =
        find_fusion(levels_[level].second, subject_.executor(), call.feeds.get(), symptom);
    const std::vector<Site> suspects = found ? found->suspects() : std::vector<Site>();
    std::vector<std::string> names;
    std::transform(suspects.rbegin(), suspects.rend(), std::back_inserter(names),
                   [](const Site& node) { return graph::describe_node(node); });
    const std::string where = level == 0 ? "the engine's own level" : "the level " + levels_[level].first;
    const std::string fused = names.empty() ? "" : concat(", when the engine fuses ", first_few(names, ", "));
    Finding finding =
        judge::optimizer_finding(concat("at ", where, ", ", what, fused), "all is right", levels_[level + 1].first,
                                 suspects.empty() ? "" : graph::place_of(suspects[0]));
    const auto is_right = [&](const Value& outputs) {
      return !symptom.threshold || trace::distance(call.outputs.get(), outputs) <= *symptom.threshold;
    };
    // The passes must be those of the engine's own level, which may have others with the same fault.
    return bench_.failed(
        with_guilty_passes(std::move(finding), subject_, levels_[0].second, call.feeds.get(), is_right),
        concat("it goes wrong at ", where, fused), call.feeds.get(), call.outputs.get());
  }

  Bench& bench_;
  judge::Subject& subject_;
  /// From the engine's own, which has no name, down to the unoptimised one.
  std::vector<std::pair<std::string, Runtime>> levels_;
  std::vector<Call> calls_;
  bool reruns_;
};

}  // namespace onnxprobe::detail::probes
