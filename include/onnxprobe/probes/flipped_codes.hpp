#pragma once

// Two correct runs of a quantised model differ when a last bit moves a value to the next code, and flips feed on one
// another. That is a tie, which no floor of rounding covers.

#include <algorithm>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/probes/optimizer.hpp>
#include <utility>

namespace onnxprobe::detail::probes {

/// For a call that fails by its floor. It passes if it is no further off than runs whose codes flip are from one
/// another, and is undecided unless the model gives the recorded outputs without the engine's optimiser.
inline void excuse_flipped_codes(judge::Outcome& outcome) {
  // Two such runs are about one floor apart.
  constexpr double most_floors = 2;
  judge::Subject& subject = *outcome.subject;
  const judge::Trial& trial = outcome.trial;
  if (!subject.is_quantized || !trial.is_automatic || outcome.report.match()) return;
  judge::Outcome flipping{&subject, trial};
  flipping.trial.quantizers = trace::Quantizers::flipping;
  flipping.report = trial.compare(trial.outputs);
  flipping.measure_floor();
  const auto is_further = [](const LeafReport& leaf) {
    return !leaf.match() ||
           (leaf.floor && leaf.floor->decides && (leaf.floor->multiple > most_floors || leaf.floor->is_too_large));
  };
  if (std::ranges::any_of(flipping.report.leaves, is_further)) return;
  const Value& unoptimized = outcome.measure_floor().exposed;
  const bool is_shown = subject.other_engine() == nullptr && outcome.is_right(unoptimized);
  if (is_shown && first_fusion_moves_most(subject.engine, subject, trial.feeds,
                                          {fusion_threshold(unoptimized, trial.outputs, subject.dtype)}))
    return;
  outcome.report = std::move(flipping.report);
  outcome.rounding = std::move(flipping.rounding);
  outcome.remarks.add_warning(judge::flipped_codes_warning(trial.label, is_shown));
}

}  // namespace onnxprobe::detail::probes
