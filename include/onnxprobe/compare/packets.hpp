#pragma once

// The vocabulary of the kernels: blocks of pairs, and Eigen's packets.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <onnxprobe/core/eigen_internal.hpp>
#include <onnxprobe/core/elements.hpp>

// Names the inline namespace of all code that depends on the instruction set. Without it the linker would keep one
// copy of each kernel, and files built with different -march flags would run each other's.
#if !defined(EIGEN_VECTORIZE)
#define ONNXPROBE_ISA isa_scalar
#elif defined(EIGEN_VECTORIZE_AVX512DQ)
#define ONNXPROBE_ISA isa_avx512dq
#elif defined(EIGEN_VECTORIZE_AVX512)
#define ONNXPROBE_ISA isa_avx512
#elif defined(EIGEN_VECTORIZE_AVX2) && defined(__FMA__) && defined(__F16C__)
#define ONNXPROBE_ISA isa_avx2_fma
#elif defined(EIGEN_VECTORIZE_AVX2)
#define ONNXPROBE_ISA isa_avx2
#elif defined(EIGEN_VECTORIZE_AVX)
#define ONNXPROBE_ISA isa_avx
#elif defined(EIGEN_VECTORIZE_SSE4_1)
#define ONNXPROBE_ISA isa_sse4
#elif defined(EIGEN_VECTORIZE_SSE2)
#define ONNXPROBE_ISA isa_sse2
#elif defined(EIGEN_VECTORIZE_NEON)
#define ONNXPROBE_ISA isa_neon
#else
#define ONNXPROBE_ISA isa_simd
#endif

// GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for uninitialised variables, and warns of
// any packet as a template argument.
#if defined(__GNUC__) && !defined(__clang__)
#define ONNXPROBE_BEGIN_KERNELS                                                        \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wuninitialized\"") \
      _Pragma("GCC diagnostic ignored \"-Wmaybe-uninitialized\"")                      \
          _Pragma("GCC diagnostic ignored \"-Wignored-attributes\"")
#define ONNXPROBE_END_KERNELS _Pragma("GCC diagnostic pop")
#else
#define ONNXPROBE_BEGIN_KERNELS
#define ONNXPROBE_END_KERNELS
#endif

namespace onnxprobe::detail {

inline constexpr std::size_t line_bytes = 64;

/// Small enough for a few blocks to stay in the first-level cache between passes.
inline constexpr std::size_t block_bytes = 8192;

/// The memory that a pass over a block asks for: `step` bytes for each line that it reads, from `address` on.
struct Lookahead {
  std::uintptr_t address = 0;
  std::uintptr_t step = 0;
};

/// Pairs of float32 or float64 lanes, padded with pairs of zeros to whole lines. The lanes may be misaligned.
struct Block {
  const std::byte* expected = nullptr;
  const std::byte* actual = nullptr;
  /// Set when the lanes only approximate the elements, as for 64-bit integers and complex numbers.
  const std::byte* errors = nullptr;
  std::size_t bytes = 0;
  Lookahead next_expected = {};
  Lookahead next_actual = {};

  /// Pass number `pass` of `passes` asks for its share of the next block, so that memory is busy during all of them.
  [[nodiscard]] Block for_pass(std::size_t pass, std::size_t passes) const {
    Block block = *this;
    for (Lookahead* next : {&block.next_expected, &block.next_actual}) {
      next->step /= passes;
      next->address += pass * next->step * (block_bytes / line_bytes);
    }
    return block;
  }
};

/// Room for the lanes of one side of a block.
struct alignas(line_bytes) LaneBuffer {
  std::array<std::byte, block_bytes> bytes;

  template <class Lane>
  Lane* as() {
    return reinterpret_cast<Lane*>(bytes.data());
  }
};

ONNXPROBE_BEGIN_KERNELS
inline namespace ONNXPROBE_ISA {

/// Packet operations on blocks whose lanes are `Lane`, and which come with their errors if `GivenErrors`.
template <class LaneType, bool GivenErrors = false>
struct Lanes {
  using Lane = LaneType;
  using Packet = typename ei::packet_traits<Lane>::type;
  static constexpr bool given_errors = GivenErrors;
  static constexpr std::size_t width = sizeof(Packet) / sizeof(Lane);
  static constexpr Lane infinity = std::numeric_limits<Lane>::infinity();

  static EIGEN_ALWAYS_INLINE Packet all(Lane value) { return ei::pset1<Packet>(value); }

  static EIGEN_ALWAYS_INLINE Packet load(const std::byte* lanes) {
    Packet packet;
    std::memcpy(static_cast<void*>(&packet), lanes, sizeof packet);
    return packet;
  }

  static EIGEN_ALWAYS_INLINE void store(std::byte* lanes, Packet packet) { std::memcpy(lanes, &packet, sizeof packet); }

  static EIGEN_ALWAYS_INLINE Packet error(const Block& block, std::size_t at) {
    if constexpr (GivenErrors) {
      return load(block.errors + at);
    } else {
      return ei::pabs(ei::psub(load(block.actual + at), load(block.expected + at)));
    }
  }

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

  /// Adds one to the lanes of `tally` where `mask` is set. Lanes count exactly, as a block is short.
  static EIGEN_ALWAYS_INLINE void count(Packet& tally, Packet mask) { tally = ei::padd(tally, keep(mask, all(1))); }

  static EIGEN_ALWAYS_INLINE std::int64_t total(Packet tally) { return static_cast<std::int64_t>(ei::predux(tally)); }

  /// One bit for each lane of a mask. Eigen has no such operation.
  static EIGEN_ALWAYS_INLINE std::uint64_t bits(Packet mask) {
    constexpr bool floats = sizeof(Lane) == 4;
#if defined(EIGEN_VECTORIZE_AVX512)
    const auto integers = reinterpret_cast<__m512i>(mask);
    return floats ? _mm512_test_epi32_mask(integers, integers) : _mm512_test_epi64_mask(integers, integers);
#elif defined(EIGEN_VECTORIZE_AVX)
    return static_cast<unsigned>(floats ? _mm256_movemask_ps(reinterpret_cast<__m256>(mask))
                                        : _mm256_movemask_pd(reinterpret_cast<__m256d>(mask)));
#elif defined(EIGEN_VECTORIZE_SSE2)
    return static_cast<unsigned>(floats ? _mm_movemask_ps(reinterpret_cast<__m128>(mask))
                                        : _mm_movemask_pd(reinterpret_cast<__m128d>(mask)));
#else
    using Word = std::conditional_t<floats, std::uint32_t, std::uint64_t>;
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

  /// Calls `step(offset)` for each packet, and prefetches what the block asks for.
  template <class Step>
  static EIGEN_ALWAYS_INLINE void stream(const Block& block, const Step& step) {
    Lookahead expected = block.next_expected;
    Lookahead actual = block.next_actual;
    for (std::size_t line = 0; line < block.bytes; line += line_bytes) {
      // NOLINTBEGIN(performance-no-int-to-ptr): these may lie past the data, where no pointer may point.
      __builtin_prefetch(reinterpret_cast<const void*>(expected.address));
      __builtin_prefetch(reinterpret_cast<const void*>(actual.address));
      // NOLINTEND(performance-no-int-to-ptr)
      expected.address += expected.step;
      actual.address += actual.step;
#pragma GCC unroll 4
      for (std::size_t at = 0; at < line_bytes; at += sizeof(Packet)) step(line + at);
    }
  }

  /// Calls `step(offset)` for each packet of a block that is in the cache.
  template <class Step>
  static EIGEN_ALWAYS_INLINE void revisit(const Block& block, const Step& step) {
    for (std::size_t at = 0; at < block.bytes; at += sizeof(Packet)) step(at);
  }
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
