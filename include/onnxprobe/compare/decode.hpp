#pragma once

// Turns dense elements into the lanes that the kernels work on. Each loop has a fixed length, which is what compilers
// vectorize at -O2.

#include <bit>
#include <cmath>
#include <complex>
#include <onnxprobe/compare/packets.hpp>
#include <onnxprobe/core/elements.hpp>

namespace onnxprobe::detail {

/// Converts `count` elements, from element `offset` on.
using Decode = void (*)(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out);

/// Writes the lanes of a block that comes with its errors: the expected ones, the actual ones and the errors.
using Combine = void (*)(const std::byte* expected, const std::byte* actual, std::int64_t count,
                         std::array<LaneBuffer, 3>& out);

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

/// Subtracts exactly, and only then rounds to floats of the integers' width.
template <class Integer>
void combine_integers(const std::byte* expected, const std::byte* actual, std::int64_t count,
                      std::array<LaneBuffer, 3>& out) {
  using Lane = std::conditional_t<sizeof(Integer) == 4, float, double>;
  using Unsigned = std::make_unsigned_t<Integer>;
  Lane* expected_out = out[0].as<Lane>();
  Lane* actual_out = out[1].as<Lane>();
  Lane* errors = out[2].as<Lane>();
  in_groups(count, [=](std::int64_t i) {
    const auto e = load_unaligned<Integer>(expected, i);
    const auto a = load_unaligned<Integer>(actual, i);
    expected_out[i] = static_cast<Lane>(e);
    actual_out[i] = static_cast<Lane>(a);
    errors[i] = static_cast<Lane>(static_cast<Unsigned>(std::max(e, a)) - static_cast<Unsigned>(std::min(e, a)));
  });
}

/// Gives moduli. A pair with a modulus that is not finite gets an error of NaN, which sends it to the exact rule.
template <class Part>
void combine_complex(const std::byte* expected, const std::byte* actual, std::int64_t count,
                     std::array<LaneBuffer, 3>& out) {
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

}  // namespace onnxprobe::detail
