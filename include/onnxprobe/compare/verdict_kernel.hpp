#pragma once

// Counts mismatches on packets. Lanes round where the exact rule does not, so each pair is held to a threshold a little
// below the true one and to one a little above it. Only the pairs between the two go to the exact rule.

#include <bit>
#include <cmath>
#include <onnxprobe/compare/element_rule.hpp>
#include <onnxprobe/compare/packets.hpp>

namespace onnxprobe::detail {

ONNXPROBE_BEGIN_KERNELS
inline namespace ONNXPROBE_ISA {

/// With `excess(rtol) = scale * error - rtol * |expected|`, a pair surely matches if `excess(rtol_below) <=
/// atol_below`, and surely does not if `excess(rtol_above) > atol_above`. A NaN satisfies neither.
template <class Lane>
struct Thresholds {
  /// Covers the roundings of the error, the product, the difference and the tolerances themselves.
  static constexpr double margin = 8 * static_cast<double>(std::numeric_limits<Lane>::epsilon());

  Lane scale;
  Lane atol_below;
  Lane rtol_below;
  Lane atol_above;
  Lane rtol_above;

  Thresholds(const Limits& limits, bool integers) {
    // Without an atol to hide behind, a product must not be rounded to a subnormal number's few bits.
    constexpr double unit = std::numeric_limits<Lane>::epsilon();
    constexpr double smallest = std::numeric_limits<Lane>::min();
    const bool subnormals_matter = limits.rtol > 0 && limits.atol < smallest / unit;
    const double factor = subnormals_matter ? 4 / unit : 1;
    scale = static_cast<Lane>(factor);
    rtol_below = below(limits.rtol * factor);
    rtol_above = above(limits.rtol * factor);
    atol_below = below(limits.atol * factor);
    atol_above = above(limits.atol * factor + (subnormals_matter ? 8 * smallest : 0));
    // Integers often sit on the threshold, and their errors are exact.
    if (integers && limits.rtol == 0 && limits.atol < 1 / unit) {
      atol_below = atol_above = static_cast<Lane>(static_cast<std::int64_t>(limits.atol));
    }
  }

 private:
  static Lane below(double bound) {
    if (bound < static_cast<double>(std::numeric_limits<Lane>::min())) return 0;
    return static_cast<Lane>(std::min(bound, static_cast<double>(std::numeric_limits<Lane>::max())) * (1 - margin));
  }

  static Lane above(double bound) {
    if (bound == 0) return 0;
    const double wider = std::max(bound * (1 + margin), 2 * static_cast<double>(std::numeric_limits<Lane>::min()));
    return wider < static_cast<double>(std::numeric_limits<Lane>::max()) ? static_cast<Lane>(wider)
                                                                         : std::numeric_limits<Lane>::infinity();
  }
};

struct BlockVerdict {
  /// The pairs that surely mismatch.
  std::int64_t mismatches;
  /// Whether every other pair surely matches.
  bool decided;
  /// At least the largest `error - rtol * |expected|`; infinite if a lane overflowed or is infinite.
  double excess;
};

template <class L>
class VerdictKernel {
  using Lane = typename L::Lane;
  using Packet = typename L::Packet;

 public:
  VerdictKernel(const Limits& limits, bool integers) : thresholds_(limits, integers) {}

  /// Whether the largest errors of a block prove that it matches.
  [[nodiscard]] bool clears(double max_error, double max_relative) const {
    return max_error * thresholds_.scale <= thresholds_.atol_below ||
           max_relative * thresholds_.scale < thresholds_.rtol_below * (1 - Thresholds<Lane>::margin) - 0x1p-90;
  }

  /// Whether every pair surely matches.
  [[nodiscard, gnu::noinline]] bool all_match(const Block block) const {
    const Bounds bounds(thresholds_);
    Packet matching = ei::pcmp_eq(bounds.scale, bounds.scale);
    L::stream(block, [&](std::size_t at) { matching = ei::pand(matching, bounds.test(block, at).matches); });
    return L::bits(matching) == L::every_lane;
  }

  [[nodiscard, gnu::noinline]] BlockVerdict count(const Block block) const {
    const Bounds bounds(thresholds_);
    Packet decided = ei::pcmp_eq(bounds.scale, bounds.scale);
    Packet mismatches = L::all(0);
    Packet excess = L::all(0);
    L::stream(block, [&](std::size_t at) {
      const Test test = bounds.test(block, at);
      decided = ei::pand(decided, ei::por(test.matches, test.mismatches));
      L::count(mismatches, test.mismatches);
      excess = L::larger(excess, test.excess);
    });
    const double largest = static_cast<double>(ei::predux_max(excess)) / thresholds_.scale;
    return {L::total(mismatches), L::bits(decided) == L::every_lane,
            largest * (1 + Thresholds<Lane>::margin) + std::numeric_limits<Lane>::min()};
  }

  /// Calls `settle(lane)` for each pair that `count` left undecided.
  template <class Settle>
  void for_each_undecided(const Block& block, const Settle& settle) const {
    const Bounds bounds(thresholds_);
    L::revisit(block, [&](std::size_t at) {
      const Test test = bounds.test(block, at);
      for (std::uint64_t lanes = L::bits(ei::por(test.matches, test.mismatches)) ^ L::every_lane; lanes != 0;
           lanes &= lanes - 1) {
        settle(at / sizeof(Lane) + static_cast<std::size_t>(std::countr_zero(lanes)));
      }
    });
  }

 private:
  struct Test {
    Packet excess;
    Packet matches;
    Packet mismatches;
  };

  struct Bounds {
    explicit Bounds(const Thresholds<Lane>& thresholds)
        : scale(L::all(thresholds.scale)),
          atol_below(L::all(thresholds.atol_below)),
          minus_rtol_below(L::all(-thresholds.rtol_below)),
          atol_above(L::all(thresholds.atol_above)),
          minus_rtol_above(L::all(-thresholds.rtol_above)) {}

    [[nodiscard]] EIGEN_ALWAYS_INLINE Test test(const Block& block, std::size_t at) const {
      const Packet magnitude = ei::pabs(L::load(block.expected + at));
      const Packet error = ei::pmul(L::error(block, at), scale);
      const Packet excess = ei::pmadd(magnitude, minus_rtol_below, error);
      return {excess, ei::pcmp_le(excess, atol_below),
              ei::pcmp_lt(atol_above, ei::pmadd(magnitude, minus_rtol_above, error))};
    }

    Packet scale;
    Packet atol_below;
    Packet minus_rtol_below;
    Packet atol_above;
    Packet minus_rtol_above;
  };

  Thresholds<Lane> thresholds_;
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
