#pragma once

// What a scan gathers. Totals of neighbouring parts merge, always in the order of the parts.

#include <algorithm>
#include <array>
#include <onnxprobe/compare/scan/pairing.hpp>

namespace onnxprobe::detail::compare {

/// Sums over finite pairs. `long double` has the range for the square of any float64.
struct Sums {
  long double errors = 0;
  long double squared_errors = 0;
  long double squared_expected = 0;
  long double squared_actual = 0;
  long double products = 0;

  void add(const Sums& other) {
    errors += other.errors;
    squared_errors += other.squared_errors;
    squared_expected += other.squared_expected;
    squared_actual += other.squared_actual;
    products += other.products;
  }
};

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

/// A block's largest value of some figure. Only the leading blocks are read again, to find the elements.
struct Peak {
  double value = -1;
  Stretch stretch = {};

  void raise(double other, const Stretch& where) {
    if (other > value) *this = {other, where};
  }
};

inline constexpr std::size_t worst_count = 5;

struct Totals {
  /// Those of finite pairs.
  std::int64_t mismatches = 0;
  NonFiniteCounts non_finite = {};
  Sums sums = {};
  Peak max_abs = {};
  Peak max_rel = {};
  /// The blocks whose mismatches exceed the tolerance most. The last one bounds all that are not listed.
  std::array<Peak, worst_count + 1> suspects = {};

  void suspect(double excess, const Stretch& stretch) {
    if (!(excess > suspects.back().value)) return;
    suspects.back() = {excess, stretch};
    for (std::size_t i = worst_count; i > 0 && suspects[i].value > suspects[i - 1].value; --i) {
      std::swap(suspects[i], suspects[i - 1]);
    }
  }

  [[gnu::noinline]] void merge(const Totals& later) {
    mismatches += later.mismatches;
    non_finite.add(later.non_finite);
    sums.add(later.sums);
    max_abs.raise(later.max_abs.value, later.max_abs.stretch);
    max_rel.raise(later.max_rel.value, later.max_rel.stretch);
    for (const Peak& peak : later.suspects) suspect(peak.value, peak.stretch);
  }

  /// Whether no further pair could save the verdict.
  [[nodiscard]] bool has_failed(const Pairing& pairing) const {
    return !pairing.limits().passes(pairing.expected().count(), mismatches + non_finite.mismatches,
                                    non_finite.mismatches);
  }
};

/// By how much a mismatch exceeds the relative tolerance. A NaN or an infinity outranks all others.
inline double excess_of(const Judged& pair, const Limits& limits) {
  if (!pair.finite()) return infinity;
  const double excess = pair.error - limits.relative(pair.magnitude);
  return excess < std::numeric_limits<double>::max() ? std::max(excess, 0.0) : std::numeric_limits<double>::max();
}

inline void add_to_sums(const Judged& pair, Sums& sums) {
  using Wide = long double;
  const auto dot = [](std::complex<double> x, std::complex<double> y) {
    return Wide{x.real()} * y.real() + Wide{x.imag()} * y.imag();
  };
  const Wide error =
      pair.error < infinity ? Wide{pair.error} : 4 * Wide{std::abs(pair.actual / 4.0 - pair.expected / 4.0)};
  sums.add({error, error * error, dot(pair.expected, pair.expected), dot(pair.actual, pair.actual),
            dot(pair.expected, pair.actual)});
}

/// Adds a stretch to the totals by the exact rule alone.
[[gnu::noinline]] inline void tally_exactly(const Pairing& pairing, const Stretch& stretch, Totals& totals) {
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
  totals.suspect(excess, stretch);
}

}  // namespace onnxprobe::detail::compare
