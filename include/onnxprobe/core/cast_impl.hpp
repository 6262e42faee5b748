#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <onnxprobe/core/cast.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/summary.hpp>

namespace onnxprobe {

namespace detail::inline core {

template <class T>
void cast_floats(const TensorView& from, T* out) {
  for_each_block(from, [&](std::span<const double> values) {
    for (const double value : values) {
      if constexpr (std::same_as<T, bool>) {
        *out++ = magnitude_bits(value) != 0;
      } else if constexpr (std::is_arithmetic_v<T>) {
        *out++ = static_cast<T>(value);
      } else {
        *out++ = T(round_to_odd(value));
      }
    }
  });
}

template <class T>
void cast_integers(const TensorView& from, T* out) {
  for (std::int64_t i = 0; i < from.count(); ++i) {
    bool fits = false;
    if (is_floating(from.dtype())) {
      const double whole = std::trunc(element_as(from, i));
      fits = is_finite(whole) && whole >= static_cast<double>(std::numeric_limits<T>::min()) &&
             whole < std::ldexp(1.0, std::numeric_limits<T>::digits);
      out[i] = fits ? static_cast<T>(whole) : T{};
    } else {
      const auto bits = element_as<std::int64_t>(from, i);
      fits =
          from.dtype() == DType::uint64 ? std::in_range<T>(static_cast<std::uint64_t>(bits)) : std::in_range<T>(bits);
      out[i] = static_cast<T>(bits);
    }
    if (!fits) {
      fail("out_of_range", concat("the element ", to_string(unravel(i, from.shape())), " is ", element_as(from, i),
                                  ", which ", to_string(dtype_of<T>), " cannot hold"));
    }
  }
}

template <class... Targets>
bool cast_to_one_of(const TensorView& from, const NewTensor& to) {
  const auto attempt = [&]<class T>(T* out) {
    if (dtype_of<T> != to.tensor.dtype()) return false;
    if constexpr (PlainInteger<T>) {
      cast_integers(from, out);
    } else {
      cast_floats(from, out);
    }
    return true;
  };
  return (attempt(to.as<Targets>()) || ...);
}

}  // namespace detail::inline core

ONNXPROBE_DETAIL_DEFINE Tensor cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  const detail::KeepSubnormals keep;
  const detail::NewTensor result = detail::allocate_tensor(dtype, tensor.shape(), tensor.kind());
  const bool is_real = !detail::is_complex(tensor.dtype()) && tensor.dtype() != DType::string;
  if (!is_real ||
      !detail::cast_to_one_of<float, double, Eigen::half, Eigen::bfloat16, bool, std::int8_t, std::int16_t,
                              std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(
          tensor.view(), result)) {
    detail::fail("wrong_dtype", detail::concat("cannot cast ", to_string(tensor.dtype()), " to ", to_string(dtype)));
  }
  return result.tensor;
}

}  // namespace onnxprobe
