#pragma once

// Seeded noise of the size of rounding.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <onnxprobe/core.hpp>

namespace onnxprobe::detail::trace {

/// Attention masks are written with any very negative number: -10000, the dtype's lowest, or minus infinity.
inline constexpr double mask_below = -9000;

/// The largest relative distance between neighbouring values; 0 for a dtype that does not round.
constexpr double roundoff(DType dtype) {
  if (dtype == DType::float64 || dtype == DType::complex128) return 0x1p-52;
  if (dtype == DType::float32 || dtype == DType::complex64) return 0x1p-23;
  if (dtype == DType::float16) return 0x1p-10;
  if (dtype == DType::bfloat16) return 0x1p-7;
  return is_floating(dtype) ? 0x1p-2 : 0;
}

constexpr bool is_coarse(DType dtype) { return roundoff(dtype) > roundoff(DType::float32); }

constexpr DType coarser(DType one, DType other) { return roundoff(other) > roundoff(one) ? other : one; }

/// A float of 16 bits or more.
constexpr bool takes_noise(DType dtype) { return is_floating(dtype) && facts(dtype).bits >= 16; }

inline bool takes_noise(const Value& value) { return value.is_tensor() && takes_noise(value.tensor().dtype()); }

/// A number from -1 to 1 that depends on nothing but its arguments.
inline float draw(std::uint32_t seed, std::uint32_t position) {
  std::uint32_t bits = seed * 0x9E3779B9U + position * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 16U)) * 0x7FEB352DU;
  bits = (bits ^ (bits >> 15U)) * 0x846CA68BU;
  return static_cast<float>(static_cast<std::int32_t>(bits ^ (bits >> 16U))) * 0x1p-31F;
}

template <class Stored, class Lane, class Change>
Tensor changed_as(const Tensor& tensor, const Change& change) {
  const NewTensor result = allocate_tensor(tensor.dtype(), tensor.shape());
  const auto largest = static_cast<Lane>(std::numeric_limits<Stored>::max());
  std::array<Lane, 1024> block;
  for (std::int64_t first = 0; first < tensor.count(); first += std::ssize(block)) {
    const std::int64_t length = std::min<std::int64_t>(std::ssize(block), tensor.count() - first);
    read_as(tensor.view(), first, length, block.data());
    for (std::int64_t i = 0; i < length; ++i) {
      const Lane value = block[static_cast<std::size_t>(i)];
      const Lane moved = change(value, first + i);
      // Noise on a mask would make a wrong Softmax look like rounding, and noise must not overflow.
      const bool may_move = value >= static_cast<Lane>(mask_below) && std::abs(moved) <= largest;
      result.as<Stored>()[first + i] = static_cast<Stored>(may_move ? moved : value);
    }
  }
  return result.tensor;
}

/// `change(value, position)` in place of each element of a tensor that takes noise, but for masks and what is not
/// finite.
template <class Change>
Tensor changed(const Tensor& tensor, const Change& change) {
  if (tensor.dtype() == DType::float64) return changed_as<double, double>(tensor, change);
  if (tensor.dtype() == DType::float16) return changed_as<Eigen::half, float>(tensor, change);
  if (tensor.dtype() == DType::bfloat16) return changed_as<Eigen::bfloat16, float>(tensor, change);
  return changed_as<float, float>(tensor, change);
}

/// Moves each element by up to `relative` times its size, or by up to `absolute` if that is more.
inline Tensor with_noise(const Tensor& tensor, double relative, double absolute, std::uint32_t seed) {
  // Below 2^-14, float16 rounds in steps of a fixed size. Zeros are exact.
  const double least_size = tensor.dtype() == DType::float16 ? 0x1p-14 : 0;
  return changed(tensor, [=]<class Lane>(Lane value, std::int64_t position) {
    const Lane size = value == 0 ? 0 : std::max(std::abs(value), static_cast<Lane>(least_size));
    const Lane reach = std::max(size * static_cast<Lane>(relative), static_cast<Lane>(absolute));
    return value + reach * static_cast<Lane>(draw(seed, static_cast<std::uint32_t>(position)));
  });
}

/// Whether all elements are masks or small whole numbers, as in a count or a position. Those are exact.
inline bool holds_whole_numbers(const Tensor& tensor) {
  const double largest_exact = 1 / roundoff(tensor.dtype());
  std::array<double, 64> block{};
  for (std::int64_t first = 0; first < tensor.count(); first += std::ssize(block)) {
    read_as(tensor.view(), first, std::min<std::int64_t>(std::ssize(block), tensor.count() - first), block.data());
    const auto is_exact = [&](double value) {
      return value < mask_below || (value == std::trunc(value) && std::abs(value) < largest_exact);
    };
    if (!std::all_of(block.begin(), block.end(), is_exact)) return false;
  }
  return true;
}

/// Moves one in twelve of the `bits`-bit numbers in a tensor of bytes by a step, which has the variance of rounding.
inline Tensor with_step_noise(const Tensor& tensor, unsigned bits, std::uint32_t seed) {
  const NewTensor result = allocate_tensor(tensor.dtype(), tensor.shape());
  copy_elements(tensor.view(), 0, tensor.count(), result.data);
  const unsigned highest = (1U << bits) - 1;
  const unsigned sign = tensor.dtype() == DType::int8 ? 0x80U : tensor.dtype() == DType::int4 ? 0x88U : 0;
  std::uint32_t position = 0;
  for (std::uint8_t& byte : std::span(result.as<std::uint8_t>(), byte_size(tensor.dtype(), tensor.count()))) {
    unsigned codes = byte ^ sign;
    for (unsigned shift = 0; shift < 8; shift += bits) {
      const float drawn = draw(seed, position++);
      const unsigned code = (codes >> shift) & highest;
      if (drawn > 11.0F / 12 && code < highest) codes += 1U << shift;
      if (drawn < -11.0F / 12 && code > 0) codes -= 1U << shift;
    }
    byte = static_cast<std::uint8_t>(codes ^ sign);
  }
  return result.tensor;
}

}  // namespace onnxprobe::detail::trace
