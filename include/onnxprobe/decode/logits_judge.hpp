#pragma once

// Holds the logits of one step to the reference's, by the user's tolerance or by the rounding floor.

#include <memory>
#include <onnxprobe/decode/generation.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

/// An error that has been explained stands for others up to this multiple of it. So the experiments grow with the
/// logarithm of the error, and not with the steps.
inline constexpr double most_growth = 2;

/// The one tolerance that the user's rules give the logits. @throws Error for a rule that names anything else.
inline Tolerance tolerance_for(const std::string& logits, const Tolerance& given, const CompareOptions& options) {
  compare::LeafTolerances rules(given, options);
  Tolerance tolerance = rules.at({{logits}});
  rules.require_all_used();
  tolerance.check_dtype = false;
  return tolerance;
}

inline Tolerance without_gates(Tolerance tolerance) {
  tolerance.min_snr = tolerance.min_cosine = tolerance.min_top1 = tolerance.max_kl = {};
  return tolerance;
}

class LogitsJudge {
 public:
  /// `reference` is null for a recording. Both must outlive it.
  LogitsJudge(const Decoder& candidate, const Decoder* reference, const Tolerance& tolerance)
      : candidate_(candidate), reference_(reference), limits_{tolerance} {}

  /// `step` has run.
  judge::Outcome decide(const Step& step, const Turn& turn) {
    judge::Outcome outcome = outcome_of(step, turn);
    const judge::Trial& trial = outcome.trial;
    const bool is_first = !std::exchange(has_decided_, true);
    const bool needs_no_floor =
        step.logits.tensor().shape() != turn.logits.shape() || trace::is_copy(turn.logits, step.logits.tensor());
    if (needs_no_floor && !is_first) {
      outcome.report = trial.compare(trial.outputs);
      return outcome;
    }
    const double error = trial.is_automatic ? trace::distance(turn.logits, step.logits.tensor()) : 0;
    if (error <= most_growth * error_at_floor_) outcome.rounding = floor_;
    judge::decide(outcome);
    has_measured_ = outcome.rounding && outcome.rounding != floor_;
    if (is_first || has_measured_) probes::decide_in_true_float16(outcome);
    if (has_measured_ && trial.is_automatic && outcome.agreement() == judge::Agreement::rounding) {
      floor_ = outcome.rounding;
      error_at_floor_ = error;
    }
    return outcome;
  }

  /// Whether the latest step that needed a floor has had its own, and not that of an earlier one.
  [[nodiscard]] bool has_measured() const { return has_measured_; }

  /// Codes may flip only if the reference is quantised too.
  [[nodiscard]] trace::Quantizers quantizers() const {
    return reference_ != nullptr && reference_->subject.is_quantized ? trace::Quantizers::flipping
                                                                     : trace::Quantizers::held;
  }

 private:
  [[nodiscard]] judge::Outcome outcome_of(const Step& step, const Turn& turn) const {
    const std::string& name = candidate_.logits();
    judge::Outcome outcome{&candidate_.subject, {.label = judge::call_label(turn.call.name), .feeds = step.feeds}};
    judge::Trial& trial = outcome.trial;
    trial.adapt = [name](const std::string& output, const Value& value) {
      return output == name ? last_position(value) : value;
    };
    trial.outputs = trial.adapted(step.outputs);
    judge::expect(Value::dict({{name, turn.logits}}), limits_, trial);
    if (reference_ == nullptr) return outcome;
    trial.quantizers = quantizers();
    trial.jitter_reference = [reference = reference_, name,
                              feeds = turn.call.inputs](const trace::JitterOptions& options) {
      const auto executor = trace::unfolded(reference->subject.executor(), {feeds}).executor;
      std::vector<trace::NamedTrace> renamed;
      for (const trace::Trace& run : trace::jitter(*executor, feeds, options).runs) {
        const auto logits = run.find(executor->graph.find(reference->logits()));
        renamed.push_back(logits == run.end() ? trace::NamedTrace() : trace::NamedTrace{{name, logits->second}});
      }
      return renamed;
    };
    return outcome;
  }

  const Decoder& candidate_;
  const Decoder* reference_;
  judge::Limits limits_;
  bool has_decided_ = false;
  bool has_measured_ = false;
  /// The latest floor by which a step has passed, and that step's error.
  std::shared_ptr<const judge::Rounding> floor_;
  double error_at_floor_ = 0;
};

}  // namespace onnxprobe::detail::decode
