#pragma once

// The 16-bit floats of compilers and of ONNX Runtime. They are known by their bits and members, since not every
// compiler has their names.

#include <bit>
#include <cstdint>
#include <type_traits>

namespace onnxprobe::detail::inline core {

/// Such as `_Float16`, `__fp16`, `std::float16_t` and `std::bfloat16_t`.
template <class T, std::uint16_t BitsOfOne>
concept BuiltInHalf =
    !std::is_class_v<T> && !std::is_union_v<T> && !std::is_array_v<T> && !std::is_enum_v<T> && !std::is_integral_v<T> &&
    std::is_object_v<T> && sizeof(T) == 2 &&
    std::bool_constant<std::bit_cast<std::uint16_t, std::remove_cv_t<T>>(static_cast<T>(1.0F)) == BitsOfOne>::value;

/// `Ort::Float16_t` and `Ort::BFloat16_t`.
template <class T, std::uint16_t BitsOfInfinity>
concept OrtHalf = requires(const T& number) {
  number.val;
  number.ToFloat();
  requires T::kPositiveInfinityBits == BitsOfInfinity;
} && sizeof(T) == 2;

template <class T>
concept OtherFloat16 = BuiltInHalf<T, 0x3C00> || OrtHalf<T, 0x7C00>;

template <class T>
concept OtherBFloat16 = BuiltInHalf<T, 0x3F80> || OrtHalf<T, 0x7F80>;

}  // namespace onnxprobe::detail::inline core
