#pragma once

#include <Eigen/Core>
#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <onnxprobe/core/half_types.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace onnxprobe {

/// Every ONNX element type, under its ONNX number.
enum class DType : std::uint8_t {
  float32 = 1,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  uint4,
  int4,
  float4_e2m1fn,
  float8_e8m0fnu,
  uint2,
  int2,
};

namespace detail::inline core {

enum class Family : std::uint8_t { floating, signed_integer, unsigned_integer, boolean, complex, string };

struct DTypeFacts {
  std::string_view name;
  int bits;
  Family family;
};

inline constexpr std::array<DTypeFacts, 26> dtype_facts{{
    {"float32", 32, Family::floating},
    {"uint8", 8, Family::unsigned_integer},
    {"int8", 8, Family::signed_integer},
    {"uint16", 16, Family::unsigned_integer},
    {"int16", 16, Family::signed_integer},
    {"int32", 32, Family::signed_integer},
    {"int64", 64, Family::signed_integer},
    {"str", 8 * sizeof(std::string), Family::string},
    {"bool", 8, Family::boolean},
    {"float16", 16, Family::floating},
    {"float64", 64, Family::floating},
    {"uint32", 32, Family::unsigned_integer},
    {"uint64", 64, Family::unsigned_integer},
    {"complex64", 64, Family::complex},
    {"complex128", 128, Family::complex},
    {"bfloat16", 16, Family::floating},
    {"float8_e4m3fn", 8, Family::floating},
    {"float8_e4m3fnuz", 8, Family::floating},
    {"float8_e5m2", 8, Family::floating},
    {"float8_e5m2fnuz", 8, Family::floating},
    {"uint4", 4, Family::unsigned_integer},
    {"int4", 4, Family::signed_integer},
    {"float4_e2m1fn", 4, Family::floating},
    {"float8_e8m0fnu", 8, Family::floating},
    {"uint2", 2, Family::unsigned_integer},
    {"int2", 2, Family::signed_integer},
}};

constexpr const DTypeFacts& facts(DType dtype) { return dtype_facts[static_cast<std::size_t>(dtype) - 1]; }
constexpr Family family(DType dtype) { return facts(dtype).family; }
constexpr bool is_floating(DType dtype) { return family(dtype) == Family::floating; }
constexpr bool is_complex(DType dtype) { return family(dtype) == Family::complex; }
constexpr bool is_integer(DType dtype) {
  return family(dtype) == Family::signed_integer || family(dtype) == Family::unsigned_integer;
}

/// Several elements share a byte, the first in its lowest bits.
constexpr bool is_packed(DType dtype) { return facts(dtype).bits < 8; }

/// Bytes per element; 0 for a packed dtype.
constexpr std::size_t element_size(DType dtype) { return static_cast<std::size_t>(facts(dtype).bits) / 8; }

/// The bytes that `count` elements fill. The count must have passed `checked_count`.
constexpr std::size_t byte_size(DType dtype, std::int64_t count) {
  const auto elements = static_cast<std::size_t>(count);
  const auto bits = static_cast<std::size_t>(facts(dtype).bits);
  return is_packed(dtype) ? (elements * bits + 7) / 8 : elements * (bits / 8);
}

/// The dtype that ONNX gives this number, if any.
constexpr std::optional<DType> dtype_from_onnx(std::int64_t number) {
  if (number < 1 || number > static_cast<std::int64_t>(dtype_facts.size())) return std::nullopt;
  return static_cast<DType>(number);
}

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept PlainInteger =
    std::integral<T> && sizeof(T) <= 8 && !OneOf<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

/// An integer, an enum, or a byte: `std::byte` or `char`.
template <class T>
concept WholeNumber = PlainInteger<T> || std::same_as<T, char> || (std::is_enum_v<T> && sizeof(T) <= 8);

template <class T>
auto find_integer() {
  if constexpr (std::is_enum_v<T>) {
    return find_integer<std::underlying_type_t<T>>();
  } else if constexpr (PlainInteger<T>) {
    return T{};
  } else {
    // A `char` has a sign on some platforms only, and a byte must mean the same on all.
    return std::make_unsigned_t<std::conditional_t<std::same_as<T, bool>, char, T>>{};
  }
}

/// The integer that has the bits of a WholeNumber.
template <class T>
using IntegerOf = decltype(find_integer<T>());

template <class T>
concept SignedWholeNumber = WholeNumber<T> && std::is_signed_v<IntegerOf<T>>;

}  // namespace detail::inline core

/// A C++ type that is the element of some dtype. An enum has that of its underlying type, and a byte has uint8. The
/// 8-bit floats and the packed dtypes have no such type.
template <class T>
concept Scalar = detail::WholeNumber<T> ||
                 detail::OneOf<T, float, double, bool, Eigen::half, Eigen::bfloat16, std::complex<float>,
                               std::complex<double>, std::string> ||
                 detail::OtherFloat16<T> || detail::OtherBFloat16<T>;

/// The dtype whose element is `T`.
template <Scalar T>
inline constexpr DType dtype_of = [] {
  constexpr bool is_signed = detail::SignedWholeNumber<T>;
  if (std::same_as<T, float>) return DType::float32;
  if (std::same_as<T, double>) return DType::float64;
  if (std::same_as<T, bool>) return DType::boolean;
  if (std::same_as<T, Eigen::half> || detail::OtherFloat16<T>) return DType::float16;
  if (std::same_as<T, Eigen::bfloat16> || detail::OtherBFloat16<T>) return DType::bfloat16;
  if (std::same_as<T, std::complex<float>>) return DType::complex64;
  if (std::same_as<T, std::complex<double>>) return DType::complex128;
  if (std::same_as<T, std::string>) return DType::string;
  if (sizeof(T) == 1) return is_signed ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return is_signed ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return is_signed ? DType::int32 : DType::uint32;
  return is_signed ? DType::int64 : DType::uint64;
}();

/// The name that NumPy or ml_dtypes gives the dtype.
inline std::string to_string(DType dtype) { return std::string(detail::facts(dtype).name); }

}  // namespace onnxprobe
