#pragma once

// NaNs, infinities and subnormal numbers, whatever the program's flags are.
//
// Use these in place of `std::isnan`, `std::numeric_limits<double>::infinity()` and their like. Those are compiled
// with the user's flags, and -ffast-math makes them give wrong answers. One such file is enough, since the linker may
// keep its copy of an inline function for the whole program. Also rule out a NaN before comparing two scalars: under
// that flag GCC may take it as less than a number, or equal to it, whatever the pragmas say.

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <onnxprobe/core/compiler.hpp>

namespace onnxprobe::detail::inline core {

#ifdef ONNXPROBE_DETAIL_FAST_MATH
// Whatever the pragmas say, Clang assumes that arguments and results are finite, and drops code in which it sees that
// one is not. So the optimiser must not know these values.
inline namespace for_fast_math {
template <std::floating_point Float>
ONNXPROBE_DETAIL_USED inline Float infinity_as = static_cast<Float>(std::bit_cast<double>(0x7FF0000000000000U));
inline constexpr const double& infinity = infinity_as<double>;
ONNXPROBE_DETAIL_USED inline double not_a_number = std::bit_cast<double>(0x7FF8000000000000U);

template <std::unsigned_integral Bits>
Bits hidden_from_optimiser(Bits bits) {
  const volatile Bits copy = bits;
  return copy;
}
}  // namespace for_fast_math
#else
template <std::floating_point Float>
inline constexpr Float infinity_as = std::numeric_limits<Float>::infinity();
inline constexpr double infinity = infinity_as<double>;
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <std::unsigned_integral Bits>
Bits hidden_from_optimiser(Bits bits) {
  return bits;
}
#endif

/// Shifting drops the sign. What is left sorts finite numbers first, then infinity, then the NaNs.
inline std::uint64_t magnitude_bits(double number) {
  return hidden_from_optimiser(std::bit_cast<std::uint64_t>(number)) << 1U;
}

inline constexpr std::uint64_t magnitude_bits_of_infinity = 0xFFE0000000000000U;

inline bool is_finite(double number) { return magnitude_bits(number) < magnitude_bits_of_infinity; }
inline bool is_infinite(double number) { return magnitude_bits(number) == magnitude_bits_of_infinity; }
inline bool is_nan(double number) { return magnitude_bits(number) > magnitude_bits_of_infinity; }

/// `left <= right`, which is false for a NaN.
inline bool is_at_most(double left, double right) { return !is_nan(left) && !is_nan(right) && left <= right; }

inline bool are_equal_infinities(double left, double right) {
  return is_infinite(left) && is_infinite(right) && left == right;
}

/// While it lives, this thread computes with subnormal numbers. A program that is linked with -ffast-math takes them
/// for zero, and so may a thread that has run an inference engine.
class KeepSubnormals {
 public:
  KeepSubnormals() : before_(flushes() ? float_mode() : 0) {
    if ((before_ & flush_to_zero) != 0) set_float_mode(before_ & ~flush_to_zero);
  }
  KeepSubnormals(const KeepSubnormals&) = delete;
  KeepSubnormals& operator=(const KeepSubnormals&) = delete;
  ~KeepSubnormals() {
    if ((before_ & flush_to_zero) != 0) set_float_mode(before_);
  }

 private:
  /// Quicker than reading the mode, which would add a sixth to the comparison of two small tensors.
  static bool flushes() {
    const volatile float smallest = std::bit_cast<float>(std::uint32_t{1});
    const float once = smallest;
    return std::bit_cast<std::uint32_t>(once + smallest) == 0;
  }

  FloatMode before_;
};

/// Converts between float32 and float64, subnormal numbers too.
template <std::floating_point To, std::floating_point From>
To convert_float(From number) {
  const KeepSubnormals keep;
  // Being volatile keeps the conversion between the two changes of the mode.
  const volatile From from = number;
  const volatile To to = static_cast<To>(from);
  return to;
}

}  // namespace onnxprobe::detail::inline core
