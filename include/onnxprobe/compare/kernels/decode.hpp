#pragma once

// Turns dense elements into the lanes that the kernels work on. Each loop has a fixed length, which is what compilers
// vectorize at -O2.

#include <bit>
#include <cmath>
#include <complex>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/core/elements.hpp>
#include <utility>

namespace onnxprobe::detail::compare {

/// Converts `count` elements, from element `offset` on.
using Decode = void (*)(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out);

/// Turns a block of elements into one of lanes that comes with its errors, in the room that `out` gives.
/// The errors that `block` comes with are still those of the block before.
using Combine = void (*)(Block& block, std::int64_t count, std::array<LaneBuffer, 3>& out);

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

inline constexpr std::int64_t decode_group = 64;

/// Calls `step(i)` for each index below `count`.
template <class Step>
EIGEN_ALWAYS_INLINE void in_groups(std::int64_t count, const Step& step) {
  std::int64_t first = 0;
  for (; first + decode_group <= count; first += decode_group) {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#elif defined(__GNUC__)
#pragma GCC ivdep
#endif
    for (std::int64_t i = 0; i < decode_group; ++i) step(first + i);
  }
  for (; first < count; ++first) step(first);
}

/// Without a branch: a multiplication moves the exponent, and normalises subnormal numbers.
EIGEN_ALWAYS_INLINE float float16_lane(std::uint32_t code) {
  const std::uint32_t magnitude = (code & 0x7FFFU) << 13U;
  const std::uint32_t special = static_cast<std::int32_t>(magnitude) >= 0x0F800000 ? 0x7F800000U : 0;
  const auto scaled = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  return std::bit_cast<float>(scaled | special | (code & 0x8000U) << 16U);
}

template <class T, class Lane>
void decode_scalars(const void* data, DType /*dtype*/, std::int64_t offset, std::int64_t count, void* out) {
  const std::byte* from = static_cast<const std::byte*>(data) + offset * static_cast<std::int64_t>(sizeof(T));
  auto* lanes = static_cast<Lane*>(out);
#if defined(EIGEN_VECTORIZE_AVX) && defined(__F16C__)
  // Eigen 3.4 never enables these instructions under GCC.
  if constexpr (std::same_as<T, Eigen::half>) {
#pragma GCC unroll 4
    for (; count >= 8; count -= 8, from += 16, lanes += 8) {
      _mm256_storeu_ps(lanes, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
    }
  }
#endif
  in_groups(count, [&](std::int64_t i) {
    if constexpr (std::same_as<T, Eigen::half>) {
      lanes[i] = float16_lane(load_unaligned<std::uint16_t>(from, i));
    } else if constexpr (std::same_as<T, Eigen::bfloat16>) {
      lanes[i] = bfloat16_value(load_unaligned<std::uint16_t>(from, i));
    } else if constexpr (std::same_as<T, bool>) {
      lanes[i] = static_cast<Lane>(std::min<std::int32_t>(load_unaligned<std::uint8_t>(from, i), 1));
    } else {
      lanes[i] = static_cast<Lane>(load_unaligned<T>(from, i));
    }
  });
}

inline void decode_float8(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out) {
  const float* table = tiny_float_table(dtype).data();
  const std::uint8_t* codes = static_cast<const std::uint8_t*>(data) + offset;
  auto* lanes = static_cast<float*>(out);
#pragma GCC unroll 8
  for (std::int64_t i = 0; i < count; ++i) lanes[i] = table[codes[i]];
}

/// For the dtypes, and the mixtures of dtypes, that are too rare for a loop of their own.
template <class Lane>
void decode_any(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out) {
  convert_run(data, dtype, offset, 1, count, static_cast<Lane*>(out));
}

/// The exact difference of two integers, and the two themselves, each rounded to a float of their width.
template <class Lane>
struct RoundedPair {
  Lane expected;
  Lane actual;
  Lane error;
};

template <class Lane, class Integer>
EIGEN_ALWAYS_INLINE RoundedPair<Lane> rounded_pair(Integer expected, Integer actual) {
  using Unsigned = std::make_unsigned_t<Integer>;
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(EIGEN_VECTORIZE_AVX512DQ) && !defined(__FAST_MATH__)
  // Before AVX-512, x86 cannot convert packets of 64-bit integers. So each half goes into the mantissa of a power of
  // two, where it is exact, and only the sum of the halves rounds.
  if constexpr (sizeof(Integer) == 8) {
    constexpr double high_zero = 0x1p84 + (std::is_signed_v<Integer> ? 0x1p63 : 0);
    const auto high = [&](Integer number) {
      return std::bit_cast<double>(static_cast<Unsigned>(number) >> 32U ^ std::bit_cast<Unsigned>(high_zero));
    };
    const auto low = [](Integer number) {
      return std::bit_cast<double>((static_cast<Unsigned>(number) & 0xFFFFFFFFU) | std::bit_cast<Unsigned>(0x1p52));
    };
    constexpr double zero = high_zero + 0x1p52;
    return {(high(expected) - zero) + low(expected), (high(actual) - zero) + low(actual),
            std::abs((high(actual) - high(expected)) + (low(actual) - low(expected)))};
  }
#endif
  const Unsigned flip = actual < expected ? ~Unsigned{0} : 0;
  return {static_cast<Lane>(expected), static_cast<Lane>(actual),
          static_cast<Lane>(((static_cast<Unsigned>(actual) - static_cast<Unsigned>(expected)) ^ flip) - flip)};
}

/// As `in_groups`, for work that takes as long as the pass after it, and so takes over half of the block's prefetching.
template <class Lane, class Step>
EIGEN_ALWAYS_INLINE void in_groups_looking_ahead(Block& block, std::int64_t count, const Step& step) {
  block.next_expected.step /= 2;
  block.next_actual.step /= 2;
  for (std::int64_t first = 0; first < count; first += decode_group) {
    block.next_expected.request(decode_group * sizeof(Lane) / line_bytes);
    block.next_actual.request(decode_group * sizeof(Lane) / line_bytes);
    in_groups(std::min(decode_group, count - first), [=](std::int64_t i) { step(first + i); });
  }
}

template <class Integer>
void combine_integers(Block& block, std::int64_t count, std::array<LaneBuffer, 3>& out) {
  using Lane = std::conditional_t<sizeof(Integer) == 4, float, double>;
  const std::byte* expected = std::exchange(block.expected, out[0].bytes.data());
  const std::byte* actual = block.actual;
  Lane* expected_out = out[0].as<Lane>();
  // Integers that pass are mostly equal, which spares two conversions of three. That is tried until a block differs.
  if (block.errors != out[2].bytes.data()) {
    Integer differences = 0;
    in_groups_looking_ahead<Lane>(block, count, [=, &differences](std::int64_t i) {
      const auto number = load_unaligned<Integer>(expected, i);
      differences |= number ^ load_unaligned<Integer>(actual, i);
      expected_out[i] = rounded_pair<Lane>(number, number).expected;
    });
    static constexpr LaneBuffer zeros{};
    block.actual = block.expected;
    block.errors = zeros.bytes.data();
    if (differences == 0) return;
  }
  block.actual = out[1].bytes.data();
  block.errors = out[2].bytes.data();
  Lane* actual_out = out[1].as<Lane>();
  Lane* errors = out[2].as<Lane>();
  in_groups_looking_ahead<Lane>(block, count, [=](std::int64_t i) {
    const auto pair = rounded_pair<Lane>(load_unaligned<Integer>(expected, i), load_unaligned<Integer>(actual, i));
    expected_out[i] = pair.expected;
    actual_out[i] = pair.actual;
    errors[i] = pair.error;
  });
}

/// Gives moduli. A pair with a modulus that is not finite gets an error of NaN, which sends it to the exact rule.
template <class Part>
void combine_complex(Block& block, std::int64_t count, std::array<LaneBuffer, 3>& out) {
  const std::byte* expected = std::exchange(block.expected, out[0].bytes.data());
  const std::byte* actual = std::exchange(block.actual, out[1].bytes.data());
  block.errors = out[2].bytes.data();
  auto* expected_out = out[0].as<double>();
  auto* actual_out = out[1].as<double>();
  auto* errors = out[2].as<double>();
  const auto modulus = [](double real, double imaginary) {
    const double square = real * real + imaginary * imaginary;
    const bool safe = (square > 0x1p-900 && square < 0x1p900) || (real == 0 && imaginary == 0);
    return safe ? std::sqrt(square) : std::hypot(real, imaginary);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    const std::complex<double> e(load_unaligned<Part>(expected, 2 * i), load_unaligned<Part>(expected, 2 * i + 1));
    const std::complex<double> a(load_unaligned<Part>(actual, 2 * i), load_unaligned<Part>(actual, 2 * i + 1));
    expected_out[i] = modulus(e.real(), e.imag());
    actual_out[i] = modulus(a.real(), a.imag());
    const double nan_unless_finite = expected_out[i] * 0 + actual_out[i] * 0;
    errors[i] = modulus(a.real() - e.real(), a.imag() - e.imag()) + nan_unless_finite;
  }
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
