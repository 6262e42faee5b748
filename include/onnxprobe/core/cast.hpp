#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/summary.hpp>
#include <onnxprobe/core/tensor.hpp>

namespace onnxprobe {
namespace detail::inline core {

/// Narrows to float32, rounding to odd, so that a second rounding to 16 bits gives what one rounding would.
inline float round_to_odd(double number) {
  const auto nearest = static_cast<float>(number);
  if (is_nan(number) || static_cast<double>(nearest) == number) return nearest;
  const std::uint32_t overshoot = std::abs(static_cast<double>(nearest)) > std::abs(number) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

}  // namespace detail::inline core

/// A tensor of another dtype; the tensor itself if it has that dtype already.
///
/// Floats round to nearest, and are truncated on their way to integers. Any real dtype converts to bool, to an integer
/// of 8 bits or more, or to a float of 16 bits or more.
/// @throws Error for any other pair of dtypes, or an element that an integer dtype cannot hold.
Tensor cast(const Tensor& tensor, DType dtype);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/core/cast_impl.hpp>
#endif
