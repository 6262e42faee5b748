#pragma once

// Counts the pairs that hold a NaN or an infinity and puts zeros in their place, so that the other kernels need no
// masks.

#include <onnxprobe/compare/packets.hpp>
#include <onnxprobe/compare/totals.hpp>

namespace onnxprobe::detail {

ONNXPROBE_BEGIN_KERNELS
inline namespace ONNXPROBE_ISA {

template <class L>
class NonFiniteFilter {
  using Packet = typename L::Packet;

 public:
  explicit NonFiniteFilter(bool equal_nan) : equal_nan_(equal_nan) {}

  /// Calls `attempt(block, is_finite)` on ever more thoroughly filtered blocks, until it returns true or is told
  /// that the block is finite. It starts with the filter that the previous block needed.
  /// @return The counts of what the last filter removed.
  template <class Attempt>
  NonFiniteCounts run(const Block& block, const Attempt& attempt) {
    for (Level level = needed_;; level = level == Level::none ? Level::equal_infinities : Level::all) {
      NonFiniteCounts counts;
      Block filtered = block;
      if (level != Level::none) {
        counts = level == Level::all ? remove_all(block) : remove_equal_infinities(block);
        filtered.expected = expected_.bytes.data();
        filtered.actual = actual_.bytes.data();
      }
      if (attempt(filtered, level == Level::all) || level == Level::all) {
        const bool only_masks = counts.mismatches == 0 && counts.expected_nans == 0;
        needed_ = counts.pairs == 0 ? Level::none : only_masks ? Level::equal_infinities : Level::all;
        return counts;
      }
    }
  }

 private:
  enum class Level : std::uint8_t { none, equal_infinities, all };

  /// Masked logits need no more than this.
  [[gnu::noinline]] NonFiniteCounts remove_equal_infinities(const Block block) {
    Packet removed = L::all(0);
    L::revisit(block, [&](std::size_t at) {
      const Packet expected = L::load(block.expected + at);
      const Packet actual = L::load(block.actual + at);
      const Packet mask = ei::pand(ei::pcmp_eq(expected, actual), ei::pcmp_eq(ei::pabs(expected), L::all(L::infinity)));
      L::count(removed, mask);
      L::store(expected_.bytes.data() + at, L::drop(mask, expected));
      L::store(actual_.bytes.data() + at, L::drop(mask, actual));
    });
    const std::int64_t pairs = L::total(removed);
    return {.pairs = pairs, .expected_infinities = pairs, .actual_infinities = pairs};
  }

  [[gnu::noinline]] NonFiniteCounts remove_all(const Block block) {
    const Packet limit = L::all(L::infinity);
    Packet finite_pairs = L::all(0);
    Packet finite_expected = finite_pairs;
    Packet finite_actual = finite_pairs;
    Packet numeric_expected = finite_pairs;
    Packet numeric_actual = finite_pairs;
    Packet numeric_either = finite_pairs;
    Packet equal_infinities = finite_pairs;
    L::revisit(block, [&](std::size_t at) {
      const Packet expected = L::load(block.expected + at);
      const Packet actual = L::load(block.actual + at);
      const Packet expected_is_finite = ei::pcmp_lt(ei::pabs(expected), limit);
      const Packet actual_is_finite = ei::pcmp_lt(ei::pabs(actual), limit);
      const Packet both_finite = ei::pand(expected_is_finite, actual_is_finite);
      L::count(finite_pairs, both_finite);
      L::count(finite_expected, expected_is_finite);
      L::count(finite_actual, actual_is_finite);
      L::count(numeric_expected, ei::pcmp_eq(expected, expected));
      L::count(numeric_actual, ei::pcmp_eq(actual, actual));
      L::count(numeric_either, ei::por(ei::pcmp_eq(expected, expected), ei::pcmp_eq(actual, actual)));
      L::count(equal_infinities, L::drop(both_finite, ei::pcmp_eq(expected, actual)));
      L::store(expected_.bytes.data() + at, L::keep(both_finite, expected));
      L::store(actual_.bytes.data() + at, L::keep(both_finite, actual));
    });
    const auto lanes = static_cast<std::int64_t>(block.bytes / sizeof(typename L::Lane));
    const std::int64_t pairs = lanes - L::total(finite_pairs);
    const std::int64_t equal_nans = equal_nan_ ? lanes - L::total(numeric_either) : 0;
    return {.pairs = pairs,
            .mismatches = pairs - L::total(equal_infinities) - equal_nans,
            .expected_nans = lanes - L::total(numeric_expected),
            .expected_infinities = L::total(ei::psub(numeric_expected, finite_expected)),
            .actual_nans = lanes - L::total(numeric_actual),
            .actual_infinities = L::total(ei::psub(numeric_actual, finite_actual))};
  }

  bool equal_nan_;
  Level needed_ = Level::none;
  LaneBuffer expected_;
  LaneBuffer actual_;
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
