#pragma once

// The rule for close numbers, written plainly and with nothing from the library.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace test {

/// Holds every real element exactly, 64-bit integers included.
using Exact = long double;

struct OracleResult {
  std::int64_t mismatches = 0;
  std::int64_t non_finite_mismatches = 0;
  std::int64_t expected_nans = 0;
  std::int64_t actual_infinities = 0;
  double max_abs = 0;
  double max_rel = 0;
  Exact mean_abs = 0;
  Exact mse = 0;
  Exact cosine = 1;
  /// Of the finite pairs, in ascending order.
  std::vector<double> errors;
};

/// With float64's precision, but not its limit.
inline Exact float64_difference(Exact left, Exact right) {
  const double scale = std::max(std::abs(left), std::abs(right)) > 1e300L ? 4 : 1;
  return Exact{std::abs(static_cast<double>(left) / scale - static_cast<double>(right) / scale)} * scale;
}

inline Exact allowed_error(Exact expected, double atol, double rtol) {
  const double scale = std::abs(expected) > 1e290L ? 0x1p100 : 1;
  const volatile double product = rtol * (static_cast<double>(std::abs(expected)) / scale);
  return Exact{atol / scale + product} * scale;
}

inline OracleResult oracle(const std::vector<Exact>& expected, const std::vector<Exact>& actual, bool integers,
                           double atol, double rtol, bool equal_nan) {
  OracleResult result;
  Exact products = 0;
  Exact expected_norm = 0;
  Exact actual_norm = 0;
  const auto narrowed = [](Exact value) {
    return value > 1.7976931348623157e308L ? HUGE_VAL : static_cast<double>(value);
  };
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Exact e = expected[i];
    const Exact a = actual[i];
    result.expected_nans += std::isnan(e) ? 1 : 0;
    result.actual_infinities += std::isinf(a) ? 1 : 0;
    if (!std::isfinite(e) || !std::isfinite(a)) {
      const bool match = e == a || (equal_nan && std::isnan(e) && std::isnan(a));
      result.non_finite_mismatches += match ? 0 : 1;
      continue;
    }
    const Exact error = integers ? std::abs(a - e) : float64_difference(a, e);
    result.mismatches += error <= allowed_error(e, atol, rtol) ? 0 : 1;
    result.errors.push_back(narrowed(error));
    result.max_abs = std::max(result.max_abs, narrowed(error));
    if (e != 0) result.max_rel = std::max(result.max_rel, narrowed(error) / static_cast<double>(std::abs(e)));
    result.mean_abs += error;
    result.mse += error * error;
    products += e * a;
    expected_norm += e * e;
    actual_norm += a * a;
  }
  result.mismatches += result.non_finite_mismatches;
  std::sort(result.errors.begin(), result.errors.end());
  if (result.mse > 0) {
    result.cosine = expected_norm > 0 && actual_norm > 0 ? products / std::sqrt(expected_norm * actual_norm) : 0;
    result.mean_abs /= static_cast<Exact>(result.errors.size());
    result.mse /= static_cast<Exact>(result.errors.size());
  }
  return result;
}

}  // namespace test
