#pragma once

// Adds a stretch of one row to the row's sums.

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/compare/quality/sums.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe::detail::compare {

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

template <class Lane>
class RowKernel {
 public:
  /// `count` lanes of each side, which may be misaligned.
  RowKernel(const std::byte* expected, const std::byte* actual, std::int64_t count, bool with_kl)
      : expected_(expected), actual_(actual), count_(count), with_kl_(with_kl) {}

  void add_to(RowSums& row) const {
    const std::int64_t whole = count_ / width * width;
    const bool is_done = whole > 0 && add_packets(whole, row);
    if (!is_done || whole < count_) add_one_by_one(is_done ? whole : 0, row);
  }

 private:
  using L = Lanes<Lane>;
  using Packet = typename L::Packet;
  static constexpr auto width = static_cast<std::int64_t>(L::width);

  [[nodiscard]] double expected_at(std::int64_t i) const { return load_unaligned<Lane>(expected_, i); }
  [[nodiscard]] double actual_at(std::int64_t i) const { return load_unaligned<Lane>(actual_, i); }

  static EIGEN_ALWAYS_INLINE double total(Packet packet) {
    std::array<Lane, L::width> lanes;
    L::store(reinterpret_cast<std::byte*>(lanes.data()), packet);
    double sum = 0;
    for (const Lane lane : lanes) sum += lane;
    return sum;
  }

  /// Whether no square in the sum has overflowed, and those that have underflowed count for nothing.
  static bool is_in_range(double squares) {
    return is_at_most(squares, std::numeric_limits<Lane>::max() / 0x1p64) &&
           squares >= std::numeric_limits<Lane>::min() * 0x1p40;
  }

  /// @return False, having added nothing, if an element is not finite, or too large or small for the lanes.
  ONNXPROBE_DETAIL_FLATTEN bool add_packets(std::int64_t count, RowSums& row) const {
    // Far enough to hide the latency of memory, and near enough to stay in the first-level cache.
    constexpr std::size_t ahead = 4096;
    const Packet zero = L::all(0);
    Packet expected_squares = zero, actual_squares = zero, products = zero, error_squares = zero, errors = zero,
           largest = zero, relative = zero;
    Packet expected_top = L::all(-L::infinity), actual_top = expected_top;
    Lookahead next_expected{reinterpret_cast<std::uintptr_t>(expected_) + ahead, sizeof(Packet)};
    Lookahead next_actual{reinterpret_cast<std::uintptr_t>(actual_) + ahead, sizeof(Packet)};
    for (std::size_t at = 0; at < static_cast<std::size_t>(count) * sizeof(Lane); at += sizeof(Packet)) {
      next_expected.request_line();
      next_actual.request_line();
      const Packet expected = L::load(expected_ + at);
      const Packet actual = L::load(actual_ + at);
      const Packet error = ei::pabs(ei::psub(actual, expected));
      expected_squares = ei::pmadd(expected, expected, expected_squares);
      actual_squares = ei::pmadd(actual, actual, actual_squares);
      products = ei::pmadd(expected, actual, products);
      error_squares = ei::pmadd(error, error, error_squares);
      errors = ei::padd(errors, error);
      largest = L::larger(largest, error);
      relative = L::larger(relative, L::drop(ei::pcmp_eq(expected, zero), ei::pdiv(error, ei::pabs(expected))));
      expected_top = L::larger(expected_top, expected);
      actual_top = L::larger(actual_top, actual);
    }
    const double largest_error = ei::predux_max(largest);
    const double largest_relative = ei::predux_max(relative);
    if (!is_in_range(total(expected_squares)) || !is_in_range(total(actual_squares)) ||
        (largest_error > 0 && !is_in_range(total(error_squares))) || is_infinite(largest_relative))
      return false;
    row.expected_squares.add(total(expected_squares));
    row.actual_squares.add(total(actual_squares));
    row.products.add(total(products));
    row.error_squares.add(total(error_squares));
    row.errors.add(total(errors));
    row.largest_error = std::max(row.largest_error, largest_error);
    row.largest_relative_error = std::max(row.largest_relative_error, largest_relative);
    const Lane expected_most = ei::predux_max(expected_top);
    const Lane actual_most = ei::predux_max(actual_top);
    row.expected_top = std::max<double>(row.expected_top, expected_most);
    if (actual_most > row.actual_top) {
      row.actual_top = actual_most;
      row.expected_at_actual_top = expected_at(first_place_of(actual_most));
    }
    if (with_kl_) row.softmax.add(softmax_sums(count, expected_most, actual_most));
    return true;
  }

  [[nodiscard]] std::int64_t first_place_of(Lane value) const {
    for (std::int64_t first = 0;; first += width) {
      const std::uint64_t equal =
          L::bits(ei::pcmp_eq(L::load(actual_ + static_cast<std::size_t>(first) * sizeof(Lane)), L::all(value)));
      if (equal != 0) return first + std::countr_zero(equal);
    }
  }

  /// e^x for x in [-87, 0]. Eigen's pexp takes twice as long, since it must also handle results that are not normal.
  static EIGEN_ALWAYS_INLINE Packet exponential(Packet x) {
    if constexpr (!std::is_same_v<Lane, float>) {
      return ei::pexp(x);
    } else {
      // e^x is 2^n e^r, where n is the integer nearest to x / ln 2. The conversion rounds towards zero.
      const Packet shifted = ei::pmadd(x, L::all(std::numbers::log2e_v<float>), L::all(-0.5F));
      const auto n = ei::pcast<Packet, Int32Packet>(shifted);
      const auto whole = ei::pcast<Int32Packet, Packet>(n);
      // ln 2 comes in two parts, the first so short that its product with n is exact.
      constexpr float head = 355.0F / 512;
      Packet r = ei::pmadd(whole, L::all(-head), x);
      r = ei::pmadd(whole, L::all(static_cast<float>(double{head} - std::numbers::ln2)), r);
      // For |r| up to ln 2 / 2, the Taylor series errs by less than 1e-8 after these terms.
      Packet series = L::all(1.0F / 5040);
      ONNXPROBE_DETAIL_UNROLL(7)
      for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
        series = ei::pmadd(series, r, L::all(term));
      constexpr int mantissa_bits = std::numeric_limits<float>::digits - 1;
      const Int32Packet scaled = ei::padd(same_bits<Int32Packet>(series), ei::plogical_shift_left<mantissa_bits>(n));
      return same_bits<Packet>(scaled);
    }
  }

  [[nodiscard]] SoftmaxSums softmax_sums(std::int64_t count, Lane expected_top, Lane actual_top) const {
    // Terms below this count for nothing, and subnormal ones would be slow.
    const Packet least = L::all(-80);
    Packet expected_total = L::all(0), actual_total = expected_total, excess = expected_total, gaps = expected_total;
    for (std::size_t at = 0; at < static_cast<std::size_t>(count) * sizeof(Lane); at += sizeof(Packet)) {
      const Packet x = ei::psub(L::load(expected_ + at), L::all(expected_top));
      const Packet y = ei::psub(L::load(actual_ + at), L::all(actual_top));
      const Packet expected = L::keep(ei::pcmp_le(least, x), exponential(ei::pmax(x, least)));
      const Packet actual = exponential(ei::pmax(y, least));
      expected_total = ei::padd(expected_total, expected);
      actual_total = ei::padd(actual_total, actual);
      excess = ei::padd(excess, ei::psub(actual, expected));
      gaps = ei::pmadd(expected, ei::psub(x, y), gaps);
    }
    // Where the two totals are near, the rounding of each would swamp their difference.
    const double expected = total(expected_total);
    const double actual = std::abs(total(excess)) < expected / 2 ? expected + total(excess) : total(actual_total);
    return {expected_top, actual_top, expected, actual, total(gaps)};
  }

  ONNXPROBE_DETAIL_NOINLINE void add_one_by_one(std::int64_t first, RowSums& row) const {
    const auto for_each_finite = [&](const auto& visit) {
      for (std::int64_t i = first; i < count_; ++i) {
        if (is_finite(expected_at(i)) && is_finite(actual_at(i))) visit(expected_at(i), actual_at(i));
      }
    };
    for (std::int64_t i = first; i < count_; ++i) {
      if (!is_finite(expected_at(i)) || !is_finite(actual_at(i)))
        ++(are_equal_infinities(expected_at(i), actual_at(i)) ? row.masks : row.non_finite);
    }
    // Halves are subtracted, since the difference of two float64 may overflow.
    std::array<double, 3> sizes{};
    SoftmaxSums softmax;
    for_each_finite([&](double expected, double actual) {
      sizes = {std::max(sizes[0], std::abs(expected)), std::max(sizes[1], std::abs(actual)),
               std::max(sizes[2], std::abs(actual / 2 - expected / 2))};
      softmax.expected_top = std::max(softmax.expected_top, expected);
      softmax.actual_top = std::max(softmax.actual_top, actual);
      row.largest_error = std::max(row.largest_error, std::abs(actual - expected));
      if (expected != 0)
        row.largest_relative_error = std::max(row.largest_relative_error, std::abs((actual - expected) / expected));
      if (actual > row.actual_top) row.expected_at_actual_top = expected;
      row.actual_top = std::max(row.actual_top, actual);
    });
    row.expected_top = std::max(row.expected_top, softmax.expected_top);
    // Only numbers near the ends of float64's range are scaled.
    const auto scale_of = [](double size) {
      return size == 0 || (size > 0x1p-400 && size < 0x1p400) ? 0 : std::ilogb(size);
    };
    const std::array scales{scale_of(sizes[0]), scale_of(sizes[1]), scale_of(sizes[2])};
    const auto scaled = [](double number, int scale) { return scale == 0 ? number : std::ldexp(number, -scale); };
    for_each_finite([&](double expected, double actual) {
      const double left = scaled(expected, scales[0]);
      const double right = scaled(actual, scales[1]);
      const double error = 2 * scaled(std::abs(actual / 2 - expected / 2), scales[2]);
      row.expected_squares.add(left * left, 2 * scales[0]);
      row.actual_squares.add(right * right, 2 * scales[1]);
      row.products.add(left * right, scales[0] + scales[1]);
      row.error_squares.add(error * error, 2 * scales[2]);
      row.errors.add(error, scales[2]);
      if (!with_kl_) return;
      const double weight = std::exp(expected - softmax.expected_top);
      softmax.expected_total += weight;
      softmax.actual_total += std::exp(actual - softmax.actual_top);
      if (weight > 0)
        softmax.weighted_gaps += weight * ((expected - softmax.expected_top) - (actual - softmax.actual_top));
    });
    if (with_kl_) row.softmax.add(softmax);
  }

  const std::byte* expected_;
  const std::byte* actual_;
  std::int64_t count_;
  bool with_kl_;
};

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
