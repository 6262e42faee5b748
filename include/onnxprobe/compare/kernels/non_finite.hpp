#pragma once

// Counts the pairs that hold a NaN or an infinity, and copies the block with zeros in their place, so that the other
// kernels see finite pairs alone.

#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/compare/scan/totals.hpp>

namespace onnxprobe::detail::compare {

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// A block, and the room that it points into.
struct FilteredBlock {
  Block block;
  std::array<LaneBuffer, 2> room;
};

/// Writes the finite pairs of `block` to `filtered`.
template <class L>
ONNXPROBE_DETAIL_NOINLINE NonFiniteCounts remove_non_finite(const Block& block, bool equal_nan,
                                                            FilteredBlock& filtered) {
  auto& room = filtered.room;
  using Packet = typename L::Packet;
  typename L::Tally finite_pairs;
  typename L::Tally finite_expected;
  typename L::Tally finite_actual;
  typename L::Tally numeric_expected;
  typename L::Tally numeric_actual;
  typename L::Tally numeric_either;
  typename L::Tally equal_infinities;
  const Block source = block;
  L::revisit(source, [&](std::size_t at) {
    const Packet expected = L::load(source.expected + at);
    const Packet actual = L::load(source.actual + at);
    const Packet expected_is_finite = ei::pcmp_lt(ei::pabs(expected), L::all(L::infinity));
    const Packet actual_is_finite = ei::pcmp_lt(ei::pabs(actual), L::all(L::infinity));
    const Packet both_finite = ei::pand(expected_is_finite, actual_is_finite);
    finite_pairs.add(both_finite);
    finite_expected.add(expected_is_finite);
    finite_actual.add(actual_is_finite);
    numeric_expected.add(ei::pcmp_eq(expected, expected));
    numeric_actual.add(ei::pcmp_eq(actual, actual));
    numeric_either.add(ei::por(ei::pcmp_eq(expected, expected), ei::pcmp_eq(actual, actual)));
    equal_infinities.add(L::drop(both_finite, ei::pcmp_eq(expected, actual)));
    L::store(room[0].bytes.data() + at, L::keep(both_finite, expected));
    L::store(room[1].bytes.data() + at, L::keep(both_finite, actual));
  });
  filtered.block = block;
  filtered.block.expected = room[0].bytes.data();
  filtered.block.actual = room[1].bytes.data();

  const auto lanes = static_cast<std::int64_t>(block.bytes / sizeof(typename L::Lane));
  const std::int64_t pairs = lanes - finite_pairs.total();
  const std::int64_t equal_nans = equal_nan ? lanes - numeric_either.total() : 0;
  return {.pairs = pairs,
          .mismatches = pairs - equal_infinities.total() - equal_nans,
          .expected_nans = lanes - numeric_expected.total(),
          .expected_infinities = numeric_expected.total() - finite_expected.total(),
          .actual_nans = lanes - numeric_actual.total(),
          .actual_infinities = numeric_actual.total() - finite_actual.total()};
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
