#pragma once

// Whether discrete choices that flip within rounding explain a difference.

#include <onnxprobe/trace/jitter.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::trace {

enum class Tie : std::uint8_t {
  none,
  /// The flips move the tensor about as much as it differs.
  likely,
  /// Each element that differs took the expected value when some choice flipped.
  shown,
};

inline Tie tie_among_integers(const Tensor& expected, const Tensor& actual, const std::vector<Tensor>& outcomes) {
  // Among many equal elements, the runs cannot have picked every one.
  constexpr std::size_t many_outcomes = 3;
  Tie tie = Tie::shown;
  for_each_pair(expected, actual, [&](std::size_t i, double wanted, double got) {
    if (wanted == got || tie == Tie::none) return;
    std::set<double> seen{got};
    for (const Tensor& outcome : outcomes) seen.insert(element_as(outcome.view(), static_cast<std::int64_t>(i)));
    if (!seen.contains(wanted) && seen.size() < many_outcomes) tie = Tie::none;
  });
  return tie;
}

/// `held` is the noise while all choices are held, and `free` are the runs in which they may flip.
inline Tie tie_in(const Tensor& expected, const Tensor& actual, const Noise& held, const Jittered& free, Id id) {
  if (free.choices.empty() || expected.dtype() == DType::string || is_complex(expected.dtype())) return Tie::none;
  if (expected.shape() != actual.shape()) {
    const auto has_shape = [&](const Run& run) {
      return run.contains(id) && run.at(id).is_tensor() && run.at(id).shape() == expected.shape();
    };
    return std::any_of(free.runs.begin(), free.runs.end(), has_shape) ? Tie::likely : Tie::none;
  }
  const std::vector<Tensor> outcomes = free.noisy(id);
  if (outcomes.empty() || outcomes[0].shape() != actual.shape()) return Tie::none;
  if (!takes_noise(actual.dtype())) return tie_among_integers(expected, actual, outcomes);

  const double flip = floor_margin * excess_over(held, expected, actual).floor;
  const Tensor nearest = changed(actual, [&]<class Lane>(Lane got, std::int64_t i) {
    const auto wanted = element_as<Lane>(expected.view(), i);
    Lane best = got;
    for (const Tensor& outcome : outcomes) {
      const auto other = element_as<Lane>(outcome.view(), i);
      if (std::abs(other - got) > flip && std::abs(other - wanted) < std::abs(best - wanted)) best = other;
    }
    return best;
  });
  if (excess_over(held, expected, nearest).is_rounding()) return Tie::shown;
  return excess_over(*free.noise(id), expected, actual).is_rounding() ? Tie::likely : Tie::none;
}

}  // namespace onnxprobe::detail::trace
