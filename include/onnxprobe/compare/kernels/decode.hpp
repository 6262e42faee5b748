#pragma once

// Converts one tensor's contiguous elements to lanes, for the dtypes whose every value a lane holds exactly.

#include <algorithm>
#include <bit>
#include <concepts>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/core/elements.hpp>

namespace onnxprobe::detail::compare {

/// Writes `count` lanes to `out`, from element `offset` of `data` on.
using Decode = void (*)(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out);

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// At -O2, GCC vectorizes only loops of a fixed length. This one fills a whole number of packets of any element size.
inline constexpr std::int64_t group_size = 64;

/// Calls `step(i)` for each index below `count`. No step may read what another writes.
template <class Step>
EIGEN_ALWAYS_INLINE void in_groups(std::int64_t count, const Step& step) {
  std::int64_t first = 0;
  for (; first + group_size <= count; first += group_size) {
    ONNXPROBE_DETAIL_INDEPENDENT_STEPS
    for (std::int64_t i = 0; i < group_size; ++i) step(first + i);
  }
  for (; first < count; ++first) step(first);
}

/// The value of a float16's bits, without a branch, so that a loop over it vectorizes.
EIGEN_ALWAYS_INLINE float float16_lane(std::uint32_t code) {
  // A float32 has 13 more bits of mantissa, and an exponent whose bias is larger by 112.
  constexpr unsigned extra_mantissa_bits = 13;
  constexpr float bias_difference = 0x1p112F;
  constexpr std::int32_t float16_infinity = 0x7C00 << extra_mantissa_bits;
  constexpr std::uint32_t float32_infinity = 0x7F800000U;

  const std::uint32_t sign = (code & 0x8000U) << 16U;
  const std::uint32_t magnitude = (code & 0x7FFFU) << extra_mantissa_bits;
  // Multiplying corrects the exponent, and also normalises subnormal numbers.
  const auto scaled = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) * bias_difference);
  const bool is_infinity_or_nan = static_cast<std::int32_t>(magnitude) >= float16_infinity;
  return std::bit_cast<float>(scaled | (is_infinity_or_nan ? float32_infinity : 0) | sign);
}

template <class T, class Lane>
void decode_scalars(const void* data, DType /*dtype*/, std::int64_t offset, std::int64_t count, void* out) {
  const std::byte* from = static_cast<const std::byte*>(data) + offset * static_cast<std::int64_t>(sizeof(T));
  auto* lanes = static_cast<Lane*>(out);
  if constexpr (std::same_as<T, Eigen::half>) {
    const std::int64_t done = widen_float16_in_hardware(from, count, lanes);
    from += done * 2;
    lanes += done;
    count -= done;
  }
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

/// Looks each byte up in a table of its 256 values.
inline void decode_float8(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out) {
  const float* table = tiny_float_table(dtype).data();
  const std::uint8_t* codes = static_cast<const std::uint8_t*>(data) + offset;
  auto* lanes = static_cast<float*>(out);
  ONNXPROBE_DETAIL_UNROLL(8)
  for (std::int64_t i = 0; i < count; ++i) lanes[i] = table[codes[i]];
}

/// For the dtypes, and the mixtures of dtypes, that are too rare for a loop of their own.
template <class Lane>
void decode_any(const void* data, DType dtype, std::int64_t offset, std::int64_t count, void* out) {
  convert_run(data, dtype, offset, 1, count, static_cast<Lane*>(out));
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
