#pragma once

#include <algorithm>
#include <cmath>

namespace onnxprobe::detail::inline core {

/// A sum with an exponent of its own, since the square of a float64 may lie outside float64's range.
struct WideSum {
  double mantissa = 0;
  int exponent = 0;

  /// Adds `term` times two to the power of `scale`.
  void add(double term, int scale = 0) {
    if (scale != exponent && term != 0) {
      const int common = mantissa == 0 ? scale : std::max(exponent, scale);
      mantissa = std::ldexp(mantissa, exponent - common);
      term = std::ldexp(term, scale - common);
      exponent = common;
    }
    mantissa += term;
  }

  void add(const WideSum& other) { add(other.mantissa, other.exponent); }

  /// This over `divisor`, which may come out infinite or zero.
  [[nodiscard]] double over(double divisor) const { return std::ldexp(mantissa / divisor, exponent); }

  [[nodiscard]] double log10() const { return std::log10(mantissa) + exponent * std::log10(2.0); }
};

/// From the sums of the products and of each side's squares, whose exponents are even. It is 1 when both sides are all
/// zeros, and 0 when only one is.
inline double cosine_of(const WideSum& products, const WideSum& left, const WideSum& right) {
  if (left.mantissa == 0 || right.mantissa == 0) return left.mantissa == right.mantissa ? 1 : 0;
  const double ratio = products.mantissa / std::sqrt(left.mantissa) / std::sqrt(right.mantissa);
  return std::clamp(std::ldexp(ratio, products.exponent - (left.exponent + right.exponent) / 2), -1.0, 1.0);
}

}  // namespace onnxprobe::detail::inline core
