#pragma once

#include <algorithm>
#include <cmath>
#include <onnxprobe/core/compiler.hpp>

namespace onnxprobe::detail::inline core {

/// A sum with an exponent of its own, since the square of a float64 may lie outside float64's range. The exponent of a
/// sum of squares is even.
struct WideSum {
  double mantissa = 0;
  int exponent = 0;

  /// Adds `term` times two to the power of `scale`.
  void add(double term, int scale = 0) {
    if (scale == exponent && std::abs(term) < largest_plain) {
      mantissa += term;
    } else {
      add_rescaled(term, scale);
    }
  }

  void add(const WideSum& other) { add(other.mantissa, other.exponent); }

  /// For finite factors, however large or small.
  void add_product(double left, double right) {
    const double product = left * right;
    if (exponent == 0 && std::abs(product) < largest_plain && std::abs(product) > 1 / largest_plain) {
      mantissa += product;
    } else if (left != 0 && right != 0) {
      add_extreme_product(left, right);
    }
  }

  /// This over `divisor`, which may come out infinite or zero.
  [[nodiscard]] double over(double divisor) const { return std::ldexp(mantissa / divisor, exponent); }

  [[nodiscard]] double over(const WideSum& divisor) const {
    return std::ldexp(mantissa / divisor.mantissa, exponent - divisor.exponent);
  }

  /// The square root of a sum of squares over `divisor`.
  [[nodiscard]] double root_over(double divisor) const {
    return std::ldexp(std::sqrt(mantissa / divisor), exponent / 2);
  }

  [[nodiscard]] double log10() const { return std::log10(mantissa) + exponent * std::log10(2.0); }

 private:
  /// Any number of terms below this add up without overflow.
  static constexpr double largest_plain = 0x1p900;
  /// A larger term moves this much of its exponent to the sum's.
  static constexpr int moved_exponent = 512;

  ONNXPROBE_DETAIL_NOINLINE void add_rescaled(double term, int scale) {
    if (term == 0) return;
    const int wanted = scale + (std::abs(term) < largest_plain ? 0 : moved_exponent);
    const int common = mantissa == 0 ? wanted : std::max(exponent, wanted);
    mantissa = std::ldexp(mantissa, exponent - common) + std::ldexp(term, scale - common);
    exponent = common;
  }

  ONNXPROBE_DETAIL_NOINLINE void add_extreme_product(double left, double right) {
    int left_exponent = 0;
    int right_exponent = 0;
    const double product = std::frexp(left, &left_exponent) * std::frexp(right, &right_exponent);
    add_rescaled(product, left_exponent + right_exponent);
  }
};

/// From the sums of the products and of each side's squares. It is 1 when both sides are all zeros, and 0 when only one
/// is.
inline double cosine_of(const WideSum& products, const WideSum& left, const WideSum& right) {
  if (left.mantissa == 0 || right.mantissa == 0) return left.mantissa == right.mantissa ? 1 : 0;
  const double ratio = products.mantissa / std::sqrt(left.mantissa) / std::sqrt(right.mantissa);
  return std::clamp(std::ldexp(ratio, products.exponent - (left.exponent + right.exponent) / 2), -1.0, 1.0);
}

}  // namespace onnxprobe::detail::inline core
