#pragma once

// Counts mismatches on packets. Lanes round where the exact rule does not, so each pair is held to a threshold a little
// below the true one and to one a little above it. Only the pairs between the two go to the exact rule.

#include <bit>
#include <cmath>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/compare/kernels/packets.hpp>

namespace onnxprobe::detail::compare {

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// With `excess(rtol) = scale * error - rtol * |expected|`, a pair surely matches if `excess(rtol_below) <=
/// atol_below`, and surely does not if `excess(rtol_above) > atol_above`. A NaN satisfies neither.
template <class Lane>
struct Thresholds {
  /// Covers the roundings of the error, the product, the difference and the tolerances themselves.
  static constexpr double margin = 8 * static_cast<double>(std::numeric_limits<Lane>::epsilon());

  /// A power of two by which the errors and the tolerances are all multiplied; mostly 1.
  Lane scale;
  Lane atol_below;
  Lane rtol_below;
  Lane atol_above;
  Lane rtol_above;

  /// `integers` says that both dtypes hold whole numbers.
  Thresholds(const Limits& limits, bool integers) {
    constexpr double unit = std::numeric_limits<Lane>::epsilon();
    constexpr double smallest = std::numeric_limits<Lane>::min();
    // `rtol * |expected|` may be subnormal, and then rounds by more than the margin. A usual atol dwarfs that rounding.
    // Beside a tiny one, everything is scaled up until the smallest subnormal error is a normal number.
    const bool subnormals_matter = limits.rtol > 0 && limits.atol < smallest / unit;
    const double factor = subnormals_matter ? 4 / unit : 1;
    scale = static_cast<Lane>(factor);
    rtol_below = below(limits.rtol * factor);
    rtol_above = above(limits.rtol * factor);
    atol_below = below(limits.atol * factor);
    atol_above = above(limits.atol * factor + (subnormals_matter ? 8 * smallest : 0));
    // Errors of integers are exact and often equal atol, so one threshold serves and spares them the exact rule.
    if (integers && limits.rtol == 0 && limits.atol < 1 / unit) {
      atol_below = atol_above = static_cast<Lane>(static_cast<std::int64_t>(limits.atol));
    }
  }

  /// Whether the largest errors of a block prove that it matches.
  [[nodiscard]] bool prove_match(double max_error, double max_relative) const {
    // A quotient that underflowed is too small by far less than this, even after scaling.
    constexpr double underflow_slack = 0x1p-90;
    return max_error * scale <= atol_below || max_relative * scale < rtol_below * (1 - margin) - underflow_slack;
  }

 private:
  static Lane below(double bound) {
    if (bound < static_cast<double>(std::numeric_limits<Lane>::min())) return 0;
    return static_cast<Lane>(std::min(bound, static_cast<double>(std::numeric_limits<Lane>::max())) * (1 - margin));
  }

  static Lane above(double bound) {
    if (bound == 0) return 0;
    const double wider = std::max(bound * (1 + margin), 2 * static_cast<double>(std::numeric_limits<Lane>::min()));
    return wider < static_cast<double>(std::numeric_limits<Lane>::max()) ? static_cast<Lane>(wider) : infinity_as<Lane>;
  }
};

struct BlockVerdict {
  /// The pairs that surely mismatch.
  std::int64_t mismatches = 0;
  /// Whether every other pair surely matches.
  bool decided = true;
  /// At least the largest `error - rtol * |expected|`; infinite if a lane overflowed or is infinite.
  double excess = 0;
};

/// Holds packets of pairs to the thresholds, and adds up the outcomes.
template <class L>
class VerdictCounter {
  using Lane = typename L::Lane;
  using Packet = typename L::Packet;

 public:
  struct Test {
    Packet excess;
    Packet matches;
    Packet mismatches;
  };

  EIGEN_ALWAYS_INLINE explicit VerdictCounter(const Thresholds<Lane>& thresholds)
      : scale_(L::all(thresholds.scale)),
        atol_below_(L::all(thresholds.atol_below)),
        minus_rtol_below_(L::all(-thresholds.rtol_below)),
        atol_above_(L::all(thresholds.atol_above)),
        minus_rtol_above_(L::all(-thresholds.rtol_above)),
        excess_(L::all(0)) {}

  [[nodiscard]] EIGEN_ALWAYS_INLINE Test test(const typename L::Pair& pair) const {
    Packet error = ei::pmul(pair.error, scale_);
    if constexpr (L::width == 1) {
      // In scalar code a compiler may fuse this product with the sum below, which would hide that it overflows.
      const volatile Lane rounded = error;
      error = rounded;
    }
    const Packet excess = ei::pmadd(pair.magnitude, minus_rtol_below_, error);
    return {excess, ei::pcmp_le(excess, atol_below_),
            ei::pcmp_lt(atol_above_, ei::pmadd(pair.magnitude, minus_rtol_above_, error))};
  }

  EIGEN_ALWAYS_INLINE void add(const typename L::Pair& pair) {
    const Test outcome = test(pair);
    matches_.add(outcome.matches);
    mismatches_.add(outcome.mismatches);
    excess_ = L::larger(excess_, outcome.excess);
  }

  /// Cheaper than `add`: it tracks the largest excess for `is_within_bound`, and counts nothing.
  EIGEN_ALWAYS_INLINE void raise_bound(const typename L::Pair& pair) {
    excess_ = L::larger(excess_, test(pair).excess);
  }

  /// Whether every pair surely matches, unless it is NaN or its error overflows.
  [[nodiscard]] EIGEN_ALWAYS_INLINE bool is_within_bound() const {
    return L::bits(ei::pcmp_le(excess_, atol_below_)) == L::every_lane;
  }

  [[nodiscard]] EIGEN_ALWAYS_INLINE BlockVerdict verdict(const Block& block) const {
    const std::int64_t mismatches = mismatches_.total();
    const double largest = static_cast<double>(ei::predux_max(excess_)) / ei::pfirst(scale_);
    return {mismatches, matches_.total() + mismatches == static_cast<std::int64_t>(block.bytes / sizeof(Lane)),
            largest * (1 + Thresholds<Lane>::margin) + std::numeric_limits<Lane>::min()};
  }

 private:
  Packet scale_;
  Packet atol_below_;
  Packet minus_rtol_below_;
  Packet atol_above_;
  Packet minus_rtol_above_;
  Packet excess_;
  typename L::Tally matches_;
  typename L::Tally mismatches_;
};

/// Whether every pair surely matches. Equal infinities count as a match only with `AcceptInfinities`.
template <class L, bool AcceptInfinities>
ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_FLATTEN bool all_match(const Block& block,
                                                                  const Thresholds<typename L::Lane>& thresholds) {
  const VerdictCounter<L> counter(thresholds);
  auto matching = ei::pcmp_eq(L::all(0), L::all(0));
  L::stream(block, [&](std::size_t at) {
    const auto matches = counter.test(L::pair(block, at)).matches;
    matching = ei::pand(matching, AcceptInfinities ? ei::por(matches, L::equal_infinities(block, at)) : matches);
  });
  return L::bits(matching) == L::every_lane;
}

template <class L>
ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_FLATTEN BlockVerdict
count_verdicts(const Block& block, const Thresholds<typename L::Lane>& thresholds) {
  VerdictCounter<L> counter(thresholds);
  L::stream(block, [&](std::size_t at) { counter.add(L::pair(block, at)); });
  return counter.verdict(block);
}

/// Calls `settle(lane)` for each pair that lies between the two thresholds.
template <class L, class Settle>
void for_each_undecided(const Block& block, const Thresholds<typename L::Lane>& thresholds, const Settle& settle) {
  const VerdictCounter<L> counter(thresholds);
  L::revisit(block, [&](std::size_t at) {
    const auto test = counter.test(L::pair_without_equal_infinities(block, at));
    for (std::uint64_t lanes = L::bits(ei::por(test.matches, test.mismatches)) ^ L::every_lane; lanes != 0;
         lanes &= lanes - 1) {
      settle(at / sizeof(typename L::Lane) + static_cast<std::size_t>(std::countr_zero(lanes)));
    }
  });
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
