#pragma once

// The values of the floats that are narrower than float32, which holds all of them exactly.

#include <array>
#include <bit>
#include <cstdint>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe::detail::inline core {

inline float bfloat16_value(std::uint16_t code) { return std::bit_cast<float>(std::uint32_t{code} << 16U); }

inline float float16_value(std::uint16_t code) {
  const std::uint32_t sign = (code & 0x8000U) << 16U;
  const std::uint32_t magnitude = code & 0x7FFFU;
  if (magnitude >= 0x7C00U) return std::bit_cast<float>(hidden_from_optimiser(sign | 0x7F800000U | magnitude << 13U));
  if (magnitude >= 0x0400U) return std::bit_cast<float>(sign | ((magnitude << 13U) + (112U << 23U)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

/// The finite value of a sign, exponent and mantissa code.
inline float minifloat_value(unsigned code, unsigned exponent_bits, unsigned mantissa_bits, int bias) {
  const unsigned mantissa = code & ((1U << mantissa_bits) - 1);
  const unsigned exponent = (code >> mantissa_bits) & ((1U << exponent_bits) - 1);
  const unsigned significand = exponent == 0 ? mantissa : mantissa | 1U << mantissa_bits;
  const int scale = static_cast<int>(std::max(exponent, 1U)) - bias - static_cast<int>(mantissa_bits);
  const float magnitude = std::ldexp(static_cast<float>(significand), scale);
  return (code >> (exponent_bits + mantissa_bits) & 1U) != 0 ? -magnitude : magnitude;
}

/// The value of a code of an 8-bit or 4-bit float.
ONNXPROBE_DETAIL_RARE inline float tiny_float_value(DType dtype, unsigned code) {
  const auto nan = static_cast<float>(not_a_number);
  switch (dtype) {
    case DType::float8_e4m3fn:
      return (code & 0x7FU) == 0x7FU ? nan : minifloat_value(code, 4, 3, 7);
    case DType::float8_e4m3fnuz:
      return code == 0x80U ? nan : minifloat_value(code, 4, 3, 8);
    case DType::float8_e5m2:
      return float16_value(static_cast<std::uint16_t>(code << 8U));
    case DType::float8_e5m2fnuz:
      return code == 0x80U ? nan : minifloat_value(code, 5, 2, 16);
    case DType::float8_e8m0fnu:
      return code == 0xFFU ? nan : std::ldexp(1.0F, static_cast<int>(code) - 127);
    default:
      return minifloat_value(code & 15U, 2, 1, 1);
  }
}

/// The value of every code of an 8-bit or 4-bit float.
inline const std::array<float, 256>& tiny_float_table(DType dtype) {
  constexpr auto first = static_cast<std::size_t>(DType::float8_e4m3fn);
  static const auto tables = [] {
    const KeepSubnormals keep;
    std::array<std::array<float, 256>, static_cast<std::size_t>(DType::float8_e8m0fnu) - first + 1> all{};
    for (std::size_t row = 0; row < all.size(); ++row) {
      for (unsigned code = 0; code < 256; ++code) {
        all[row][code] = tiny_float_value(static_cast<DType>(first + row), code);
      }
    }
    return all;
  }();
  return tables[static_cast<std::size_t>(dtype) - first];
}

}  // namespace onnxprobe::detail::inline core
