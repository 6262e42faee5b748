#pragma once

// The sums, the largest errors and the verdict of a block, in one pass over packets.

#include <cmath>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/compare/kernels/verdict.hpp>
#include <onnxprobe/compare/scan/totals.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe::detail::compare {

/// What a pass finds out beside its statistics. Each costs more than the one before.
enum class Extras : std::uint8_t {
  none,
  bound,                   ///< Whether every pair surely matches.
  verdict,                 ///< How many pairs surely mismatch, and whether all others surely match.
  verdict_and_infinities,  ///< That too, with equal infinities counted and left out of the statistics.
};

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

template <class L>
class BlockStatistics {
  using Lane = typename L::Lane;
  using Packet = typename L::Packet;

 public:
#if defined(ONNXPROBE_DETAIL_FOR_AVX) && defined(EIGEN_VECTORIZE)
  static constexpr bool has_avx_pass = sizeof(Lane) == 4 && !L::given_errors;
#else
  static constexpr bool has_avx_pass = false;
#endif

  /// The statistics of the packets that a pass has seen so far.
  struct Running {
    Packet errors, squared_errors, squared_expected, squared_actual, max_error, max_relative;

    EIGEN_ALWAYS_INLINE Running() {
      errors = squared_errors = squared_expected = squared_actual = max_error = max_relative = L::all(0);
    }

    EIGEN_ALWAYS_INLINE void add(const typename L::Pair& pair) {
      errors = ei::padd(errors, pair.error);
      squared_errors = ei::pmadd(pair.error, pair.error, squared_errors);
      squared_expected = ei::pmadd(pair.magnitude, pair.magnitude, squared_expected);
      squared_actual = ei::pmadd(pair.actual, pair.actual, squared_actual);
      max_error = L::larger(max_error, pair.error);
      max_relative = L::larger(max_relative, ei::pdiv(pair.error, pair.magnitude));
    }
  };

  /// Takes the outcome of a pass without extras.
  EIGEN_ALWAYS_INLINE void finish(const Running& running) {
    verdict_ = {};
    equal_infinities_ = 0;
    errors_ = ei::predux(running.errors);
    squared_errors_ = ei::predux(running.squared_errors);
    squared_expected_ = ei::predux(running.squared_expected);
    squared_actual_ = ei::predux(running.squared_actual);
    max_error_ = ei::predux_max(running.max_error);
    max_relative_ = ei::predux_max(running.max_relative);
  }

  template <Extras Wanted>
  ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_FLATTEN void measure(const Block& block,
                                                                  const Thresholds<Lane>& thresholds) {
#ifdef ONNXPROBE_DETAIL_FOR_AVX
    if constexpr (Wanted == Extras::none && has_avx_pass) {
      if (has_f16c()) return measure_with_avx(block);
    }
#endif
    Running running;
    VerdictCounter<L> counter(thresholds);
    typename L::Tally infinities;
    L::stream(block, [&](std::size_t at) {
      const auto pair =
          Wanted == Extras::verdict_and_infinities ? L::pair_without_equal_infinities(block, at) : L::pair(block, at);
      running.add(pair);
      if constexpr (Wanted == Extras::bound) counter.raise_bound(pair);
      if constexpr (Wanted >= Extras::verdict) counter.add(pair);
      if constexpr (Wanted == Extras::verdict_and_infinities) infinities.add(L::equal_infinities(block, at));
    });
    finish(running);
    if constexpr (Wanted == Extras::bound) verdict_.decided = counter.is_within_bound();
    if constexpr (Wanted >= Extras::verdict) verdict_ = counter.verdict(block);
    if constexpr (Wanted == Extras::verdict_and_infinities) equal_infinities_ = infinities.total();
  }

  /// False if the block holds a NaN or an infinity, or if a square overflowed.
  [[nodiscard]] bool is_finite() const {
    return detail::is_finite(squared_errors_ + squared_expected_ + squared_actual_);
  }

  [[nodiscard]] const BlockVerdict& verdict() const { return verdict_; }
  [[nodiscard]] std::int64_t equal_infinities() const { return equal_infinities_; }
  [[nodiscard]] double max_error() const { return max_error_; }

  /// The largest relative error; infinite if an expected value is zero and the actual one is not.
  [[nodiscard]] double max_relative_or_infinity() const { return max_relative_; }

  /// The largest relative error where the expected value is not zero.
  [[nodiscard]] double max_relative(const Block& block) const {
    if (max_relative_ < L::infinity) return max_relative_;
    Packet largest = L::all(0);
    L::revisit(block, [&](std::size_t at) {
      const auto pair = L::pair_without_equal_infinities(block, at);
      largest =
          L::larger(largest, L::drop(ei::pcmp_eq(pair.magnitude, L::all(0)), ei::pdiv(pair.error, pair.magnitude)));
    });
    return ei::predux_max(largest);
  }

  /// Whether the sums of the first pass will do: no square left the lanes' range, and the sides are of a like size.
  [[nodiscard]] bool has_plain_sums() const {
    // Far enough above the subnormal numbers for the squares that underflowed not to count.
    constexpr Lane smallest = std::numeric_limits<Lane>::min() * 0x1p40F;
    const auto [less, more] = std::minmax(squared_expected_, squared_actual_);
    return is_finite() && less >= smallest && less * like_size_ratio >= more &&
           (squared_errors_ >= smallest || max_error_ == 0);
  }

  [[nodiscard]] Sums sums(const Block& block) const {
    return has_plain_sums() ? with_products({{errors_}, {squared_errors_}, {squared_expected_}, {squared_actual_}})
                            : rescaled_sums(block);
  }

 private:
  /// The sides are of a like size while their sums of squares are within this factor. Beyond it, the subtraction in
  /// `with_products` would cancel the digits of the smaller side.
  static constexpr Lane like_size_ratio = 16;

#ifdef ONNXPROBE_DETAIL_FOR_AVX
  /// The commonest pass, for a program that is built for any x86-64. With SSE2 alone, arithmetic limits it, not memory.
  /// Eigen's packets are fixed when the program is compiled, and a lambda would not be compiled for AVX.
  ONNXPROBE_DETAIL_FOR_AVX void measure_with_avx(const Block& block) {
    constexpr std::uint32_t without_sign = 0x7FFFFFFF;
    EightFloats errors{}, squared_errors{}, squared_expected{}, squared_actual{}, max_error{}, max_relative{};
    Lookahead next_expected = block.next_expected;
    Lookahead next_actual = block.next_actual;
    for (std::size_t at = 0; at < block.bytes;) {
      for (const std::size_t end = std::min(block.bytes, at + block.run_bytes); at < end; at += sizeof(EightFloats)) {
        if (at % line_bytes == 0) {
          next_expected.request_line();
          next_actual.request_line();
        }
        EightFloats expected, actual;
        std::memcpy(&expected, block.expected + at, sizeof expected);
        std::memcpy(&actual, block.actual + at, sizeof actual);
        const auto error = EightFloats(EightWords(actual - expected) & without_sign);
        const EightFloats relative = error / EightFloats(EightWords(expected) & without_sign);
        errors += error;
        squared_errors += error * error;
        squared_expected += expected * expected;
        squared_actual += actual * actual;
        max_error = max_error < error ? error : max_error;
        max_relative = max_relative < relative ? relative : max_relative;
      }
      next_expected.address += next_expected.gap;
      next_actual.address += next_actual.gap;
    }
    verdict_ = {};
    equal_infinities_ = 0;
    errors_ = squared_errors_ = squared_expected_ = squared_actual_ = max_error_ = max_relative_ = 0;
    for (int lane = 0; lane < 8; ++lane) {
      errors_ += errors[lane];
      squared_errors_ += squared_errors[lane];
      squared_expected_ += squared_expected[lane];
      squared_actual_ += squared_actual[lane];
      max_error_ = max_error_ < max_error[lane] ? max_error[lane] : max_error_;
      max_relative_ = max_relative_ < max_relative[lane] ? max_relative[lane] : max_relative_;
    }
  }
#endif

  /// Derives the sum of the products by the law of cosines. For a cosine near 1, that is more accurate than adding
  /// them.
  static Sums with_products(Sums sums) {
    sums.products = {sums.squared_expected.mantissa / 2, sums.squared_expected.exponent};
    sums.products.add(sums.squared_actual.mantissa / 2, sums.squared_actual.exponent);
    sums.products.add(-sums.squared_errors.mantissa / 2, sums.squared_errors.exponent);
    return sums;
  }

  /// A power of two that brings `largest` near 1.
  static Lane scale_for(Lane largest) {
    constexpr int limit = std::numeric_limits<Lane>::max_exponent - 2;
    return largest == 0 ? 1 : std::ldexp(Lane{1}, -std::clamp(std::ilogb(largest), -limit, limit));
  }

  /// Adds the block up again, with each side and the errors scaled so that their squares stay in range.
  [[nodiscard]] ONNXPROBE_DETAIL_NOINLINE Sums rescaled_sums(const Block& block) const {
    const Packet zero = L::all(0);
    Packet max_expected = zero;
    Packet max_actual = zero;
    L::revisit(block, [&](std::size_t at) {
      const auto pair = L::pair_without_equal_infinities(block, at);
      max_expected = L::larger(max_expected, pair.magnitude);
      max_actual = L::larger(max_actual, ei::pabs(pair.actual));
    });
    const Lane largest_expected = ei::predux_max(max_expected);
    const Lane largest_actual = ei::predux_max(max_actual);
    if (largest_expected == 0 && largest_actual == 0) return {};

    const Lane error_scale = scale_for(max_error_);
    const Lane expected_scale = scale_for(largest_expected);
    const Lane actual_scale = scale_for(largest_actual);
    Packet errors = zero;
    Packet squared_errors = zero;
    Packet squared_expected = zero;
    Packet squared_actual = zero;
    Packet products = zero;
    L::revisit(block, [&](std::size_t at) {
      const auto pair = L::pair_without_equal_infinities(block, at);
      const Packet error = ei::pmul(pair.error, L::all(error_scale));
      const Packet expected =
          ei::pmul(L::drop(L::equal_infinities(block, at), L::load(block.expected + at)), L::all(expected_scale));
      const Packet actual = ei::pmul(pair.actual, L::all(actual_scale));
      errors = ei::padd(errors, error);
      squared_errors = ei::pmadd(error, error, squared_errors);
      squared_expected = ei::pmadd(expected, expected, squared_expected);
      squared_actual = ei::pmadd(actual, actual, squared_actual);
      products = ei::pmadd(expected, actual, products);
    });
    const auto unscaled = [](Packet sum, Lane first, Lane second) {
      return WideSum{ei::predux(sum), -std::ilogb(first) - std::ilogb(second)};
    };
    const Sums sums{unscaled(errors, error_scale, 1), unscaled(squared_errors, error_scale, error_scale),
                    unscaled(squared_expected, expected_scale, expected_scale),
                    unscaled(squared_actual, actual_scale, actual_scale),
                    unscaled(products, expected_scale, actual_scale)};
    const double ratio = sums.squared_expected.over(sums.squared_actual);
    return ratio <= like_size_ratio && ratio * like_size_ratio >= 1 ? with_products(sums) : sums;
  }

  BlockVerdict verdict_;
  std::int64_t equal_infinities_;
  Lane errors_;
  Lane squared_errors_;
  Lane squared_expected_;
  Lane squared_actual_;
  Lane max_error_;
  Lane max_relative_;
};

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
