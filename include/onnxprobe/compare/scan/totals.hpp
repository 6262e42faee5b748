#pragma once

// The counts, sums and largest errors that a scan adds up.

#include <algorithm>
#include <array>
#include <onnxprobe/compare/scan/pairing.hpp>
#include <onnxprobe/core/wide_sum.hpp>

namespace onnxprobe::detail::compare {

/// Sums over finite pairs.
struct Sums {
  WideSum errors = {};
  WideSum squared_errors = {};
  WideSum squared_expected = {};
  WideSum squared_actual = {};
  WideSum products = {};

  ONNXPROBE_DETAIL_NOINLINE void add(const Sums& other) {
    errors.add(other.errors);
    squared_errors.add(other.squared_errors);
    squared_expected.add(other.squared_expected);
    squared_actual.add(other.squared_actual);
    products.add(other.products);
  }
};

/// Of the pairs that have a NaN or an infinity on either side.
struct NonFiniteCounts {
  std::int64_t pairs = 0;
  std::int64_t mismatches = 0;
  std::int64_t expected_nans = 0;
  std::int64_t expected_infinities = 0;
  std::int64_t actual_nans = 0;
  std::int64_t actual_infinities = 0;

  void add(const NonFiniteCounts& other) {
    pairs += other.pairs;
    mismatches += other.mismatches;
    expected_nans += other.expected_nans;
    expected_infinities += other.expected_infinities;
    actual_nans += other.actual_nans;
    actual_infinities += other.actual_infinities;
  }
};

/// The largest value of some figure, and the block that holds it. That block is read again later, to find the element.
struct Peak {
  double value = -1;
  Stretch stretch = {};

  void raise(double other, const Stretch& where) {
    if (other > value) *this = {other, where};
  }
};

/// How many of the worst elements a report lists.
inline constexpr std::size_t worst_count = 5;

struct Totals {
  /// Among the finite pairs.
  std::int64_t mismatches = 0;
  NonFiniteCounts non_finite = {};
  Sums sums = {};
  Peak max_abs = {};
  Peak max_rel = {};
  /// The blocks with the largest excess (see `excess_of`), worst first. The extra one bounds all that are not listed.
  std::array<Peak, worst_count + 1> worst_blocks = {};

  void note_mismatches(double excess, const Stretch& stretch) {
    if (!(excess > worst_blocks.back().value)) return;
    worst_blocks.back() = {excess, stretch};
    for (std::size_t i = worst_count; i > 0 && worst_blocks[i].value > worst_blocks[i - 1].value; --i) {
      std::swap(worst_blocks[i], worst_blocks[i - 1]);
    }
  }

  ONNXPROBE_DETAIL_NOINLINE void merge(const Totals& later) {
    mismatches += later.mismatches;
    non_finite.add(later.non_finite);
    sums.add(later.sums);
    max_abs.raise(later.max_abs.value, later.max_abs.stretch);
    max_rel.raise(later.max_rel.value, later.max_rel.stretch);
    for (const Peak& peak : later.worst_blocks) note_mismatches(peak.value, peak.stretch);
  }

  /// Whether no further pair could save the verdict.
  [[nodiscard]] bool has_failed(const Pairing& pairing) const {
    return !pairing.limits().passes(pairing.expected().count(), mismatches + non_finite.mismatches,
                                    non_finite.mismatches);
  }
};

/// A mismatch's excess, `error - rtol * |expected|`, by which mismatches are ranked. It is infinite for a pair that is
/// not finite, and for no other.
inline double excess_of(const Judged& pair, const Limits& limits) {
  if (!pair.finite()) return infinity;
  const double excess = pair.error - limits.relative(pair.magnitude);
  return is_at_most(excess, std::numeric_limits<double>::max()) ? std::max(excess, 0.0)
                                                                : std::numeric_limits<double>::max();
}

/// Compiled once, for all the uses below.
ONNXPROBE_DETAIL_NOINLINE inline void add_product(WideSum& sum, double left, double right) {
  sum.add_product(left, right);
}

inline void add_to_sums(const Judged& pair, Sums& sums) {
  const auto add_parts = [&](double expected, double actual) {
    add_product(sums.squared_expected, expected, expected);
    add_product(sums.squared_actual, actual, actual);
    add_product(sums.products, expected, actual);
  };
  add_parts(pair.expected.real(), pair.actual.real());
  if (pair.expected.imag() != 0 || pair.actual.imag() != 0) add_parts(pair.expected.imag(), pair.actual.imag());
  const ScaledPair scaled = without_overflow(pair);
  const int doublings = scaled.scale == 1 ? 0 : std::ilogb(scaled.scale);
  WideSum square;
  add_product(square, scaled.error, scaled.error);
  sums.errors.add(scaled.error, doublings);
  sums.squared_errors.add(square.mantissa, square.exponent + 2 * doublings);
}

/// Adds a stretch to the totals by the exact rule alone.
ONNXPROBE_DETAIL_NOINLINE inline void add_by_exact_rule(const Pairing& pairing, const Stretch& stretch,
                                                        Totals& totals) {
  double excess = -1;
  pairing.judge_each(stretch, [&](const Judged& pair, std::int64_t /*position*/) {
    if (!pair.match) excess = std::max(excess, excess_of(pair, pairing.limits()));
    if (pair.finite()) {
      totals.mismatches += pair.match ? 0 : 1;
      totals.max_abs.raise(pair.error, stretch);
      if (pair.magnitude != 0) totals.max_rel.raise(pair.error / pair.magnitude, stretch);
      add_to_sums(pair, totals.sums);
    } else {
      totals.non_finite.add({1, pair.match ? 0 : 1, pair.expected_is == Special::nan,
                             pair.expected_is == Special::infinite, pair.actual_is == Special::nan,
                             pair.actual_is == Special::infinite});
    }
  });
  totals.note_mismatches(excess, stretch);
}

}  // namespace onnxprobe::detail::compare
