#pragma once

// Runs one recording, and compares what comes out with what was recorded.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/check/pool.hpp>
#include <onnxprobe/check/recorded.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/flipped_codes.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/store/recording.hpp>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

/// A call's report, and the values behind it.
struct CallOutcome : judge::Outcome {
  CallReport call = {};
  /// The trees that the report compares, in the structure of the recorded outputs.
  Value expected = {};
  Value actual = {};
  bool threw_when_recorded = false;
  /// With pooled gates: its share in their figures, and whether it would fail on its own.
  std::vector<Contribution> contributions = {};
  bool fails_alone = false;

  [[nodiscard]] bool passes_alone() const { return call.match() && !fails_alone; }
};

class CallChecker {
 public:
  CallChecker(judge::Subject& subject, const CheckOptions& options) : feeder(subject, options.map), options_(options) {
    feeder.expects_outputs = true;
  }

  /// @throws Error only for a mistake in the options, or a lack of memory.
  [[nodiscard]] CallOutcome check(const Recording& recording, judge::CacheOrder order) const {
    return at_place(recording.name, {}, [&] {
      CallOutcome outcome{feeder.run(recording, order)};
      outcome.call = {.name = recording.name, .error = outcome.failure, .inputs = outcome.input_mapping};
      outcome.threw_when_recorded = !recording.failure.empty();
      if (outcome.failure) return outcome;
      if (outcome.threw_when_recorded) {
        outcome.call.undecided = true;
      } else {
        decide(outcome);
      }
      return outcome;
    });
  }

  judge::Feeder feeder;

 private:
  /// The report has the paths of the recording, and not the model's names.
  void decide(CallOutcome& outcome) const {
    const Mapping& mapping = outcome.call.outputs = outcome.output_mapping;
    const judge::Subject& model = *outcome.subject;
    const Recorded recorded{
        outcome.expected_tree,
        mapping,
        options_.map.rules,
        {options_.tolerance, with_recorded_paths(options_.compare, mapping), options_.auto_tolerance},
        model.is_quantized || model.dtype == DType::float16};
    judge::Trial& trial = outcome.trial;
    trial.links = mapping.links;
    trial.is_automatic = recorded.limits.is_automatic();
    trial.compare = [recorded](const Value& outputs) { return recorded.compared(outputs); };
    if (!options_.compare.sets.empty()) {
      trial.arrange = [recorded](const Value& others, const Value& outputs) {
        return recorded.arranged_by_names(others, outputs);
      };
      trial.expected = trial.arrange({}, trial.outputs).expected;
    }
    judge::decide(outcome);
    probes::excuse_flipped_codes(outcome);
    probes::decide_in_true_float16(outcome);
    compare::Arranged sides = recorded.arranged(outcome.shown);
    outcome.expected = std::move(sides.expected);
    outcome.actual = std::move(sides.actual);
    if (options_.pool) leave_gates_to_pool(recorded, outcome);
    warn_of_ungated(recorded, outcome);
    outcome.call.report = outcome.report;
    outcome.call.undecided = outcome.agreement() == judge::Agreement::unknown;
  }

  static void warn_of_ungated(const Recorded& recorded, CallOutcome& outcome) {
    // The error is half as large as the values. The caches of healthy 4-bit models stay above it.
    constexpr double doubtful_snr = 6;
    for (const LeafReport& leaf : outcome.report.leaves) {
      if (!leaf.match() || !leaf.quality || leaf.quality->snr_db >= doubtful_snr ||
          judge::sets_limit(recorded.limits.at(leaf.path)))
        continue;
      outcome.remarks.add_warning(
          {.code = "ungated-output",
           .place = place_text(leaf.path),
           .message = concat(place_text(leaf.path), " has no gate, and an SNR of only ",
                             number_text(leaf.quality->snr_db, 2), " dB in ", outcome.trial.label),
           .remedy = "if you use that output, give it a gate too"});
    }
  }

  static void leave_gates_to_pool(const Recorded& recorded, CallOutcome& outcome) {
    std::vector<LeafReport>& leaves = outcome.report.leaves;
    outcome.contributions = contributions_of(outcome.report, outcome.expected, outcome.actual, recorded.limits);
    const auto misses_gate = [](const LeafReport& leaf) { return leaf.quality && !leaf.quality->gate_failure.empty(); };
    outcome.fails_alone = !outcome.report.match();
    for (LeafReport& leaf : leaves) {
      if (!leaf.match() && holds_pooled_labels(leaf, recorded.limits.at(leaf.path))) leaf.problem = Problem::none;
    }
    if (std::ranges::none_of(leaves, misses_gate)) return;
    const Report measured = recorded.compared_without_gates(outcome.shown);
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (misses_gate(leaves[i])) leaves[i] = measured.leaves.at(i);
    }
  }

  const CheckOptions& options_;
};

}  // namespace onnxprobe::detail::check
