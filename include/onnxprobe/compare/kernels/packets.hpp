#pragma once

// The vocabulary of the kernels.
//
//   pair    an expected element and the actual one at the same index; its error is |actual - expected|
//   lane    one element as the float32 or float64 that the kernels compute with
//   packet  as many lanes as one vector register holds
//   mask    a packet in which each lane is set or clear
//   line    a cache line
//   block   the pairs that one call of a kernel works on
//   pass    one loop over a block

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <onnxprobe/compare/kernels/instruction_set.hpp>
#include <onnxprobe/compare/kernels/strict_packets.hpp>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/eigen_internal.hpp>
#include <onnxprobe/core/elements.hpp>
#include <type_traits>

namespace onnxprobe::detail::compare {

inline constexpr std::size_t line_bytes = 64;

/// Small enough for a few blocks to stay in the first-level cache between passes.
inline constexpr std::size_t block_bytes = 8192;

/// Spreads the prefetching of later elements over a pass: `step` bytes, from `address` on, for each line of lanes.
struct Lookahead {
  std::uintptr_t address = 0;
  std::uintptr_t step = 0;
  /// The bytes that are skipped at the end of each run of the block, as between the rows of a tile.
  std::uintptr_t gap = 0;

  /// Prefetches the share of one line. It has no loop, so of a step that is longer than a line it asks for the start.
  EIGEN_ALWAYS_INLINE void request_line() {
    prefetch(address);
    address += step;
  }

  /// Prefetches the whole share of `lines` lines.
  EIGEN_ALWAYS_INLINE void request_lines(std::size_t lines) {
    for (std::uintptr_t at = 0; at < lines * step; at += line_bytes) prefetch(address + at);
    address += lines * step;
  }
};

/// Pairs of float32 or float64 lanes, padded with pairs of zeros to whole lines. The lanes may be misaligned.
///
/// Pass it by reference. A copy would read the members that were just written with wider loads, which stalls.
struct Block {
  const std::byte* expected = nullptr;
  const std::byte* actual = nullptr;
  /// Null unless subtracting the lanes would give a wrong error, as for large integers and complex numbers.
  const std::byte* errors = nullptr;
  std::size_t bytes = 0;
  Lookahead next_expected = {};
  Lookahead next_actual = {};
  /// The lanes after which each lookahead skips its gap: whole lines.
  std::size_t run_bytes = block_bytes;
};

/// Room for the lanes of one side of a block.
struct alignas(line_bytes) LaneBuffer {
  std::array<std::byte, block_bytes> bytes;

  template <class Lane>
  Lane* as() {
    return reinterpret_cast<Lane*>(bytes.data());
  }
};

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

#if defined(EIGEN_VECTORIZE) || defined(ONNXPROBE_DETAIL_FAST_MATH)
/// As wide as a packet of floats, which Eigen's own choice for integers is not.
using Int32Packet = ei::unpacket_traits<ei::packet_traits<float>::type>::integer_packet;
#else
using Int32Packet = std::int32_t;
#endif

/// The same bits as another packet. A function from outside this namespace may lack the registers to return one in.
template <class To, class From>
EIGEN_ALWAYS_INLINE To same_bits(const From& from) {
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// Packet operations on blocks whose lanes are `Lane`. With `GivenErrors`, errors are read from `Block::errors`.
template <class LaneType, bool GivenErrors = false>
struct Lanes {
  using Lane = LaneType;
  using Packet = typename ei::packet_traits<Lane>::type;
  using Word = std::conditional_t<sizeof(Lane) == 4, std::int32_t, std::int64_t>;
  static constexpr bool given_errors = GivenErrors;
  static constexpr std::size_t width = ei::unpacket_traits<Packet>::size;
  static constexpr const Lane& infinity = infinity_as<Lane>;

  static EIGEN_ALWAYS_INLINE Packet all(Lane value) { return ei::pset1<Packet>(value); }

  static EIGEN_ALWAYS_INLINE Packet load(const std::byte* lanes) {
    Packet packet;
    std::memcpy(static_cast<void*>(&packet), lanes, sizeof packet);
    return packet;
  }

  static EIGEN_ALWAYS_INLINE void store(std::byte* lanes, Packet packet) { std::memcpy(lanes, &packet, sizeof packet); }

  /// `value` where `mask` is set, and zero elsewhere.
  static EIGEN_ALWAYS_INLINE Packet keep(Packet mask, Packet value) {
    // Eigen 5's scalar mask is the number 1, not all bits.
    if constexpr (width == 1) return ei::pselect(mask, value, Packet{});
    return ei::pand(mask, value);
  }

  /// Zero where `mask` is set, and `value` elsewhere.
  static EIGEN_ALWAYS_INLINE Packet drop(Packet mask, Packet value) {
    if constexpr (width == 1) return ei::pselect(mask, Packet{}, value);
    return ei::pandnot(value, mask);
  }

  /// Counts the lanes that are set in masks.
  class Tally {
   public:
    EIGEN_ALWAYS_INLINE Tally() : counts_(ei::pset1<Counts>(0)) {}

    EIGEN_ALWAYS_INLINE void add(Packet mask) {
      if constexpr (width == 1) {
        counts_ -= load_unaligned<Word>(&mask) != 0 ? 1 : 0;
      } else {
        counts_ = ei::padd(counts_, same_bits<Counts>(mask));
      }
    }

    [[nodiscard]] EIGEN_ALWAYS_INLINE std::int64_t total() const {
      constexpr auto words = static_cast<std::int64_t>(width == 1 ? 1 : width * sizeof(Lane) / 4);
      std::int32_t sum = 0;
      for (std::int64_t word = 0; word < words; ++word) sum -= load_unaligned<std::int32_t>(&counts_, word);
      return sum / (words / static_cast<std::int64_t>(width));
    }

   private:
    /// Each 32 bits of a vector mask are -1 where it is set, so the counts are negative, and a float64 counts twice.
    using Counts = std::conditional_t<width == 1, std::int32_t, Int32Packet>;
    Counts counts_;
  };

  /// One packet of pairs.
  struct Pair {
    Packet magnitude;  ///< Of the expected value.
    Packet actual;
    Packet error;
  };

  static EIGEN_ALWAYS_INLINE Pair pair(const Block& block, std::size_t at) {
    const Packet expected = load(block.expected + at);
    const Packet actual = load(block.actual + at);
    return {ei::pabs(expected), actual, GivenErrors ? load(block.errors + at) : ei::pabs(ei::psub(actual, expected))};
  }

  /// The lanes in which both sides are the same infinity, as where attention scores are -inf.
  static EIGEN_ALWAYS_INLINE Packet equal_infinities(const Block& block, std::size_t at) {
    if constexpr (GivenErrors) return all(0);
    const Packet expected = load(block.expected + at);
    return ei::pand(ei::pcmp_eq(expected, load(block.actual + at)), ei::pcmp_eq(ei::pabs(expected), all(infinity)));
  }

  /// With zeros in place of equal infinities.
  static EIGEN_ALWAYS_INLINE Pair pair_without_equal_infinities(const Block& block, std::size_t at) {
    const Packet mask = equal_infinities(block, at);
    const Pair lanes = pair(block, at);
    return {drop(mask, lanes.magnitude), drop(mask, lanes.actual), drop(mask, lanes.error)};
  }

  /// One bit for each lane of a mask. Eigen has no such operation.
  static EIGEN_ALWAYS_INLINE std::uint64_t bits(Packet mask) {
    [[maybe_unused]] constexpr bool floats = sizeof(Lane) == 4;
#if defined(EIGEN_VECTORIZE_AVX512) && !defined(ONNXPROBE_DETAIL_FAST_MATH)
    const auto integers = same_bits<__m512i>(mask);
    return floats ? _mm512_test_epi32_mask(integers, integers) : _mm512_test_epi64_mask(integers, integers);
#elif defined(ONNXPROBE_DETAIL_AVX_PACKETS)
    return static_cast<unsigned>(floats ? _mm256_movemask_ps(same_bits<__m256>(mask))
                                        : _mm256_movemask_pd(same_bits<__m256d>(mask)));
#elif defined(EIGEN_VECTORIZE_SSE2)
    return static_cast<unsigned>(floats ? _mm_movemask_ps(same_bits<__m128>(mask))
                                        : _mm_movemask_pd(same_bits<__m128d>(mask)));
#else
    std::uint64_t set = 0;
    for (std::size_t lane = 0; lane < width; ++lane) {
      set |= std::uint64_t{load_unaligned<Word>(&mask, static_cast<std::int64_t>(lane)) != 0} << lane;
    }
    return set;
#endif
  }

  static constexpr std::uint64_t every_lane = (std::uint64_t{1} << width) - 1;

  /// The larger of the two, or `best` if `value` is NaN.
  static EIGEN_ALWAYS_INLINE Packet larger(Packet best, Packet value) {
#if defined(EIGEN_VECTORIZE) && !defined(EIGEN_VECTORIZE_SSE2)
    return ei::pselect(ei::pcmp_lt(best, value), value, best);
#else
    // Here Eigen orders the operands as std::max does.
    return ei::pmax(best, value);
#endif
  }

  /// Calls `step(byte_offset)` for each packet, and prefetches what the block asks for.
  template <class Step>
  static EIGEN_ALWAYS_INLINE void stream(const Block& block, const Step& step) {
    Lookahead expected{block.next_expected.address, block.next_expected.step};
    Lookahead actual{block.next_actual.address, block.next_actual.step};
    for (std::size_t line = 0; line < block.bytes;) {
      const std::size_t run_end = std::min(block.bytes, line + block.run_bytes);
      do {
        expected.request_line();
        actual.request_line();
        ONNXPROBE_DETAIL_UNROLL(4)
        for (std::size_t at = 0; at < line_bytes; at += sizeof(Packet)) step(line + at);
        line += line_bytes;
      } while (line < run_end);
      expected.address += block.next_expected.gap;
      actual.address += block.next_actual.gap;
    }
  }

  /// Like `stream` without the prefetching, for a second pass.
  template <class Step>
  static EIGEN_ALWAYS_INLINE void revisit(const Block& block, const Step& step) {
    for (std::size_t at = 0; at < block.bytes; at += sizeof(Packet)) step(at);
  }
};

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
