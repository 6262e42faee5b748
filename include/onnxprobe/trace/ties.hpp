#pragma once

// Whether discrete choices that flip within rounding explain a difference.

#include <onnxprobe/trace/jitter.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::trace {

enum class Tie : std::uint8_t {
  none,
  /// Only elements that the flips move are wrong, and by about as much as they move.
  likely,
  /// Each element that differs took the expected value when some choice flipped.
  shown,
};

inline Tie tie_among_integers(const Tensor& expected, const Tensor& actual, const std::vector<Tensor>& outcomes) {
  // With this many outcomes, there may be further equal elements that no run picked.
  constexpr std::size_t many_outcomes = 3;
  Summary possible = summarize(actual.view());
  for (const Tensor& outcome : outcomes) {
    const Summary values = summarize(outcome.view());
    possible.min = std::min(possible.min, values.min);
    possible.max = std::max(possible.max, values.max);
  }
  Tie tie = Tie::shown;
  for_each_pair(expected, actual, [&](std::size_t i, double wanted, double got) {
    if (wanted == got || tie == Tie::none) return;
    std::set<double> seen{got};
    for (const Tensor& outcome : outcomes) seen.insert(element_as(outcome.view(), static_cast<std::int64_t>(i)));
    if (seen.contains(wanted)) return;
    const bool may_be_unpicked = seen.size() >= many_outcomes && wanted >= possible.min && wanted <= possible.max;
    tie = may_be_unpicked ? Tie::likely : Tie::none;
  });
  return tie;
}

inline Tie tie_among_floats(const Tensor& expected, const Tensor& actual, const Noise& held, const Jittered& free,
                            Id id) {
  const std::vector<Tensor> outcomes = free.noisy(id);
  const double flip = floor_margin * excess_over(held, expected, actual).floor;
  // Each element that a flip moves becomes its nearest outcome, or the expected value itself.
  const auto is_right_once_moved = [&](bool becomes_expected) {
    const Tensor moved = changed(actual, [&]<class Lane>(Lane got, std::int64_t i) {
      const auto wanted = element_as<Lane>(expected.view(), i);
      Lane best = got;
      for (const Tensor& outcome : outcomes) {
        const auto other = element_as<Lane>(outcome.view(), i);
        if (!(std::abs(other - got) > flip)) continue;
        if (becomes_expected) return wanted;
        if (std::abs(other - wanted) < std::abs(best - wanted)) best = other;
      }
      return best;
    });
    return excess_over(held, expected, moved).is_rounding();
  };
  if (is_right_once_moved(false)) return Tie::shown;
  return is_right_once_moved(true) && excess_over(free.noise(id), expected, actual).is_rounding() ? Tie::likely
                                                                                                  : Tie::none;
}

/// For a choice that decides how many items there are, as a threshold does.
inline Tie tie_among_shapes(const Tensor& expected, const Jittered& free, Id id) {
  std::optional<Tensor> first;
  Tie tie = Tie::none;
  for (const Trace& run : free.runs) {
    if (!run.contains(id) || !run.at(id).is_tensor() || run.at(id).shape() != expected.shape()) continue;
    const Tensor outcome = run.at(id).tensor();
    const double rounding = floor_margin * same_within(free.coarsest);
    if (distance(expected, outcome) <= rounding) return Tie::shown;
    // There are several ways to that shape, and the runs may have missed the expected one.
    if (first && distance(*first, outcome) > rounding) tie = Tie::likely;
    if (!first) first = outcome;
  }
  return tie;
}

/// `held` is the noise while all choices are held, and `free` are the runs in which they may flip.
inline Tie tie_in(const Tensor& expected, const Tensor& actual, const Noise& held, const Jittered& free, Id id) {
  if (free.choices.empty() || expected.dtype() == DType::string || is_complex(expected.dtype())) return Tie::none;
  if (expected.shape() != actual.shape()) return tie_among_shapes(expected, free, id);
  const std::vector<Tensor> outcomes = free.noisy(id);
  if (outcomes.empty() || outcomes[0].shape() != actual.shape()) return Tie::none;
  return takes_noise(actual.dtype()) ? tie_among_floats(expected, actual, held, free, id)
                                     : tie_among_integers(expected, actual, outcomes);
}

}  // namespace onnxprobe::detail::trace
