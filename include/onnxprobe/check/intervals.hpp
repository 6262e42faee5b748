#pragma once

// 95% confidence intervals of figures that are a ratio of two sums over calls. The calls count as independent, but not
// the rows within one, so the variance is that of a ratio estimator under cluster sampling.

#include <algorithm>
#include <cmath>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/core/floats.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::check {

/// What one call adds above and below the line.
struct Ratio {
  double above = 0;
  double below = 0;
};

struct Estimate {
  double value = 0;
  double variance = 0;
  /// The sum below the line.
  double total = 0;
  /// How many standard errors a 95% interval reaches to each side.
  double reach = 0;
};

/// Fewer calls say nothing about their spread.
inline constexpr std::size_t fewest_calls_for_interval = 3;

inline std::optional<Estimate> estimate_of(const std::vector<Ratio>& calls) {
  if (calls.size() < fewest_calls_for_interval) return std::nullopt;
  Ratio sum;
  for (const Ratio& call : calls) sum = {sum.above + call.above, sum.below + call.below};
  const double value = sum.above / sum.below;
  if (!is_finite(value)) return std::nullopt;
  double squares = 0;
  for (const Ratio& call : calls) squares += std::pow((call.above - value * call.below) / sum.below, 2);
  const auto freedom = static_cast<double>(calls.size() - 1);
  // Student's t at 97.5%, by its expansion in the degrees of freedom. It is within 1% from two on.
  const double reach = 1.95996 + (2.37227 + (2.8225 + (2.55585 + 1.58953 / freedom) / freedom) / freedom) / freedom;
  return Estimate{value, squares * (freedom + 1) / freedom, sum.below, reach};
}

/// For a positive figure whose calls have a long tail, so the interval is even in its logarithm.
inline std::optional<Interval> interval_of_ratio(const std::vector<Ratio>& calls) {
  const std::optional<Estimate> estimate = estimate_of(calls);
  if (!estimate || estimate->value == 0) return std::nullopt;
  const double factor = std::exp(estimate->reach * std::sqrt(estimate->variance) / estimate->value);
  return Interval{estimate->value / factor, estimate->value * factor};
}

/// Wilson's interval, for as many independent rows as would give the variance: at most all, and at least one a call.
inline std::optional<Interval> interval_of_share(const std::vector<Ratio>& calls) {
  const std::optional<Estimate> estimate = estimate_of(calls);
  if (!estimate) return std::nullopt;
  const double share = estimate->value;
  const double spread = share * (1 - share);
  const double implied = spread == 0 ? 0 : estimate->variance == 0 ? estimate->total : spread / estimate->variance;
  const double rows = std::max(std::min(implied, estimate->total), static_cast<double>(calls.size()));
  const double pull = estimate->reach * estimate->reach / rows;
  const double half = std::sqrt(pull * spread + pull * pull / 4);
  return Interval{std::max(0.0, (share + pull / 2 - half) / (1 + pull)),
                  std::min(1.0, (share + pull / 2 + half) / (1 + pull))};
}

}  // namespace onnxprobe::detail::check
