#pragma once

// Elements of every real dtype as bit patterns, and their values worked out from the formats' definitions.

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <onnxprobe/core/view.hpp>
#include <random>
#include <vector>

#include "support/oracle.hpp"

namespace test {

using onnxprobe::DType;

/// What a float format does with its largest exponent and its negative zero.
enum class Specials { ieee, one_nan, nan_for_negative_zero, none };

struct NumberFormat {
  DType dtype;
  int bits;
  bool is_signed = false;
  /// 0 for an integer.
  int exponent_bits = 0;
  int bias = 0;
  Specials specials = Specials::ieee;

  [[nodiscard]] bool is_float() const { return exponent_bits > 0; }
  [[nodiscard]] std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
  [[nodiscard]] int mantissa_bits() const { return bits - exponent_bits - (is_signed ? 1 : 0); }

  [[nodiscard]] Exact value(std::uint64_t code) const {
    const bool negative = is_signed && (code >> (bits - 1)) != 0;
    if (dtype == DType::boolean) return code != 0 ? 1 : 0;
    if (!is_float()) return static_cast<Exact>(code) - (negative ? std::ldexp(1.0L, bits) : 0);
    const std::uint64_t magnitude = is_signed ? code & mask() >> 1U : code;
    const auto exponent = static_cast<int>(magnitude >> mantissa_bits());
    const Exact fraction =
        std::ldexp(static_cast<Exact>(magnitude & ((1ULL << mantissa_bits()) - 1)), -mantissa_bits());
    const bool top = exponent == (1 << exponent_bits) - 1;
    if ((specials == Specials::ieee && top && fraction != 0) ||
        (specials == Specials::one_nan && magnitude == mask() >> (is_signed ? 1U : 0U)) ||
        (specials == Specials::nan_for_negative_zero && negative && magnitude == 0)) {
      return std::numeric_limits<Exact>::quiet_NaN();
    }
    Exact size =
        exponent == 0 && is_signed ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
    if (specials == Specials::ieee && top) size = std::numeric_limits<Exact>::infinity();
    return negative ? -size : size;
  }
};

inline const std::vector<NumberFormat> number_formats{
    {DType::float32, 32, true, 8, 127},
    {DType::float64, 64, true, 11, 1023},
    {DType::float16, 16, true, 5, 15},
    {DType::bfloat16, 16, true, 8, 127},
    {DType::float8_e4m3fn, 8, true, 4, 7, Specials::one_nan},
    {DType::float8_e4m3fnuz, 8, true, 4, 8, Specials::nan_for_negative_zero},
    {DType::float8_e5m2, 8, true, 5, 15},
    {DType::float8_e5m2fnuz, 8, true, 5, 16, Specials::nan_for_negative_zero},
    {DType::float8_e8m0fnu, 8, false, 8, 127, Specials::one_nan},
    {DType::float4_e2m1fn, 4, true, 2, 1, Specials::none},
    {DType::int64, 64, true},
    {DType::int32, 32, true},
    {DType::int16, 16, true},
    {DType::int8, 8, true},
    {DType::int4, 4, true},
    {DType::int2, 2, true},
    {DType::uint64, 64},
    {DType::uint32, 32},
    {DType::uint16, 16},
    {DType::uint8, 8},
    {DType::uint4, 4},
    {DType::uint2, 2},
    {DType::boolean, 8},
};

inline std::uint64_t pick(std::mt19937_64& random, std::uint64_t bound) { return random() % bound; }

/// Codes in row-major order, stored with a random order of axes, gaps, directions and alignment.
class StoredCodes {
 public:
  StoredCodes(const NumberFormat& format, const std::vector<std::uint64_t>& codes, const onnxprobe::Shape& shape,
              bool scrambled, std::mt19937_64& random)
      : dtype_(format.dtype), shape_(shape), strides_(shape) {
    std::vector<std::size_t> order;
    for (std::size_t axis = shape.size(); axis-- > 0;) order.push_back(axis);
    if (scrambled) std::shuffle(order.begin(), order.end(), random);
    std::int64_t extent = scrambled && pick(random, 5) == 0 ? 2 : 1;
    std::int64_t origin = 0;
    for (const std::size_t axis : order) {
      const bool backwards = scrambled && format.bits >= 8 && shape[axis] > 0 && pick(random, 8) == 0;
      strides_[axis] = backwards ? -extent : extent;
      origin += backwards ? extent * (shape[axis] - 1) : 0;
      extent *= std::max<std::int64_t>(shape[axis], 1) + (scrambled && pick(random, 3) == 0 ? 1 : 0);
    }
    const auto misalignment = static_cast<std::int64_t>(pick(random, 8));
    bytes_.resize(static_cast<std::size_t>(misalignment + (extent * format.bits + 7) / 8));
    start_ = static_cast<std::size_t>(misalignment + origin * format.bits / 8);
    for (std::size_t i = 0; i < codes.size(); ++i) store(format.bits, static_cast<std::int64_t>(i), codes[i]);
  }

  [[nodiscard]] onnxprobe::TensorView view() const { return {bytes_.data() + start_, dtype_, shape_, strides_}; }

 private:
  void store(int bits, std::int64_t position, std::uint64_t code) {
    std::int64_t bit = 0;
    for (std::size_t axis = shape_.size(); axis-- > 0; position /= shape_[axis]) {
      bit += position % shape_[axis] * strides_[axis] * bits;
    }
    std::uint8_t* byte = bytes_.data() + start_ + bit / 8;
    if (bits < 8) {
      *byte |= static_cast<std::uint8_t>(code << (bit % 8));
    } else {
      std::memcpy(byte, &code, static_cast<std::size_t>(bits / 8));
    }
  }

  DType dtype_;
  onnxprobe::Shape shape_;
  onnxprobe::Shape strides_;
  std::vector<std::uint8_t> bytes_;
  std::size_t start_ = 0;
};

}  // namespace test
