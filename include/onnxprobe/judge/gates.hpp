#pragma once

// What the commands that run models make of gates.

#include <algorithm>
#include <onnxprobe/judge/trial.hpp>

namespace onnxprobe::detail::judge {

inline bool has_gates(const Tolerance& tolerance, const CompareOptions& options) {
  return compare::sets_gate(tolerance) || std::ranges::any_of(options.per_leaf, compare::sets_gate<LeafTolerance>);
}

/// The rule for an output of a quantised or float16 model that is given no limit. Zeros have an SNR of 0 dB.
inline void hold_to_zeros(Quality& quality) {
  if (quality.gate_failure.empty() && quality.snr_db <= 0)
    quality.gate_failure = "it is no nearer to the reference than zeros would be";
}

/// The same limits with gates that any finite figure passes, so that the figures are only measured.
inline Limits with_open_gates(Limits limits) {
  const auto open = [](auto& given) {
    if (given.min_snr) given.min_snr = -infinity;
    if (given.min_cosine) given.min_cosine = -1;
    if (given.min_top1) given.min_top1 = 0;
    if (given.max_kl) given.max_kl = infinity;
  };
  open(limits.tolerance);
  std::ranges::for_each(limits.options.per_leaf, open);
  return limits;
}

}  // namespace onnxprobe::detail::judge
