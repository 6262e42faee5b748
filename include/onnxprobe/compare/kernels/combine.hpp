#pragma once

// Prepares blocks of the dtypes that a lane cannot hold exactly: integers of 32 or 64 bits, and complex numbers. The
// error of each pair is computed from the elements themselves, and the lanes hold rounded values or moduli.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <onnxprobe/compare/kernels/decode.hpp>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/core/floats.hpp>
#include <type_traits>
#include <utility>

namespace onnxprobe::detail::compare {

/// Room for a block that cannot be read where it lies. One serves all the blocks of a reader.
struct BlockRoom {
  LaneBuffer expected;
  LaneBuffer actual;
  LaneBuffer errors;
  /// Whether `combine_integers` has met a pair that differs.
  bool integers_differed = false;
};

/// `block` comes pointing at `count` elements on each side, and leaves pointing at their lanes and errors.
using Combine = void (*)(Block& block, std::int64_t count, BlockRoom& room);

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// Two integers and their exact distance, each then rounded to a float of their width.
template <class Lane>
struct RoundedPair {
  Lane expected;
  Lane actual;
  Lane error;
};

template <class Lane, class Integer>
EIGEN_ALWAYS_INLINE RoundedPair<Lane> rounded_pair(Integer expected, Integer actual) {
  using Unsigned = std::make_unsigned_t<Integer>;
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(EIGEN_VECTORIZE_AVX512DQ)
  // Before AVX-512, x86 cannot convert packets of 64-bit integers. So each half goes into the mantissa of a power of
  // two, where it is exact, and only the sum of the halves rounds.
  if constexpr (sizeof(Integer) == 8) {
    // The last bit of 2^52 is worth 1, and that of 2^84 is worth 2^32. Adding 2^63 makes a signed half positive.
    constexpr double low_offset = 0x1p52;
    constexpr double high_offset = 0x1p84 + (std::is_signed_v<Integer> ? 0x1p63 : 0);
    const auto high = [&](Integer number) {
      return std::bit_cast<double>(static_cast<Unsigned>(number) >> 32U ^ std::bit_cast<Unsigned>(high_offset));
    };
    const auto low = [&](Integer number) {
      return std::bit_cast<double>((static_cast<Unsigned>(number) & 0xFFFFFFFFU) | std::bit_cast<Unsigned>(low_offset));
    };
    constexpr double offsets = high_offset + low_offset;
    return {(high(expected) - offsets) + low(expected), (high(actual) - offsets) + low(actual),
            std::abs((high(actual) - high(expected)) + (low(actual) - low(expected)))};
  }
#endif
  // `(x ^ flip) - flip` negates x where `flip` is all ones, without a branch.
  const Unsigned flip = actual < expected ? ~Unsigned{0} : 0;
  return {static_cast<Lane>(expected), static_cast<Lane>(actual),
          static_cast<Lane>(((static_cast<Unsigned>(actual) - static_cast<Unsigned>(expected)) ^ flip) - flip)};
}

/// Like `in_groups`, and prefetches what the block asks for.
template <class Lane, class Step>
EIGEN_ALWAYS_INLINE void in_groups_prefetching(Block& block, std::int64_t count, const Step& step) {
  constexpr std::size_t lines_per_group = group_size * sizeof(Lane) / line_bytes;
  for (std::int64_t first = 0; first < count; first += group_size) {
    block.next_expected.request_lines(lines_per_group);
    block.next_actual.request_lines(lines_per_group);
    in_groups(std::min(group_size, count - first), [=](std::int64_t i) { step(first + i); });
  }
}

template <class Integer>
void combine_integers(Block& block, std::int64_t count, BlockRoom& room) {
  using Lane = std::conditional_t<sizeof(Integer) == 4, float, double>;
  // Converting takes about as long as the pass that follows, so each of the two does half of the prefetching.
  block.next_expected.step /= 2;
  block.next_actual.step /= 2;
  const std::byte* expected = std::exchange(block.expected, room.expected.bytes.data());
  const std::byte* actual = block.actual;
  Lane* expected_out = room.expected.as<Lane>();
  // Integers that match are mostly equal. Then one conversion serves both sides, and every error is zero.
  if (!room.integers_differed) {
    Integer differing_bits = 0;
    in_groups_prefetching<Lane>(block, count, [=, &differing_bits](std::int64_t i) {
      const auto number = load_unaligned<Integer>(expected, i);
      differing_bits |= number ^ load_unaligned<Integer>(actual, i);
      expected_out[i] = rounded_pair<Lane>(number, number).expected;
    });
    static constexpr LaneBuffer zeros{};
    block.actual = block.expected;
    block.errors = zeros.bytes.data();
    if (differing_bits == 0) return;
    room.integers_differed = true;
  }
  block.actual = room.actual.bytes.data();
  block.errors = room.errors.bytes.data();
  Lane* actual_out = room.actual.as<Lane>();
  Lane* errors = room.errors.as<Lane>();
  in_groups_prefetching<Lane>(block, count, [=](std::int64_t i) {
    const auto pair = rounded_pair<Lane>(load_unaligned<Integer>(expected, i), load_unaligned<Integer>(actual, i));
    expected_out[i] = pair.expected;
    actual_out[i] = pair.actual;
    errors[i] = pair.error;
  });
}

/// The lanes are moduli. Where one is not finite the error is NaN, which sends the block to the exact rule.
template <class Part>
void combine_complex(Block& block, std::int64_t count, BlockRoom& room) {
  const std::byte* expected = std::exchange(block.expected, room.expected.bytes.data());
  const std::byte* actual = std::exchange(block.actual, room.actual.bytes.data());
  block.errors = room.errors.bytes.data();
  auto* expected_out = room.expected.as<double>();
  auto* actual_out = room.actual.as<double>();
  auto* errors = room.errors.as<double>();
  const auto modulus = [](double real, double imaginary) {
    // std::hypot is slow, and needed only where a square nears 2^1024 or 2^-1022, the ends of float64's range.
    constexpr double largest_safe = 0x1p900;
    const double square = real * real + imaginary * imaginary;
    const bool safe = (square > 1 / largest_safe && square < largest_safe) || (real == 0 && imaginary == 0);
    return safe ? std::sqrt(square) : std::hypot(real, imaginary);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    const std::complex<double> e(load_unaligned<Part>(expected, 2 * i), load_unaligned<Part>(expected, 2 * i + 1));
    const std::complex<double> a(load_unaligned<Part>(actual, 2 * i), load_unaligned<Part>(actual, 2 * i + 1));
    expected_out[i] = modulus(e.real(), e.imag());
    actual_out[i] = modulus(a.real(), a.imag());
    errors[i] = is_finite(expected_out[i]) && is_finite(actual_out[i])
                    ? modulus(a.real() - e.real(), a.imag() - e.imag())
                    : not_a_number;
  }
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
