#pragma once

// The exact rule, |actual - expected| <= atol + rtol * |expected|, for one pair of elements at a time. It defines the
// verdict: the kernels decide only the pairs on which it would surely agree, and hand it the rest.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/floats.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::compare {

/// From here on, float64 cannot hold every integer.
inline constexpr double exact_integer_limit = 0x1p53;

/// A tolerance with its defaults filled in for one pair of dtypes.
struct Limits {
  double atol = 0;
  double rtol = 0;
  bool equal_nan = true;
  std::optional<double> quantile = {};

  /// `rtol * magnitude`, rounded on its own: a fused multiply-add would make verdicts depend on compiler flags.
  [[nodiscard]] double relative(double magnitude) const {
    const volatile double product = magnitude == 0 ? 0 : rtol * magnitude;
    return product;
  }

  /// The largest error that matches.
  [[nodiscard]] double allowed(double magnitude) const { return atol + relative(magnitude); }

  /// Whether a tensor of `count` pairs passes. A quantile forgives some mismatches, but none with a NaN or an infinity.
  [[nodiscard]] bool passes(std::int64_t count, std::int64_t mismatches, std::int64_t non_finite_mismatches) const {
    if (mismatches == 0) return true;
    return quantile && non_finite_mismatches == 0 &&
           static_cast<double>(count - mismatches) / static_cast<double>(count) >= *quantile;
  }
};

constexpr bool must_be_equal(DType expected, DType actual) {
  return expected == DType::boolean || actual == DType::boolean || expected == DType::string;
}

inline Limits limits_for(const Tolerance& tolerance, DType expected, DType actual) {
  const double fallback = std::max(default_tolerance(expected), default_tolerance(actual));
  const bool exact = must_be_equal(expected, actual);
  return {exact ? 0 : tolerance.atol.value_or(fallback), exact ? 0 : tolerance.rtol.value_or(fallback),
          tolerance.equal_nan, tolerance.quantile};
}

enum class Special : std::uint8_t { finite, nan, infinite };

/// One pair, judged. The error and the magnitude mean something only if both elements are finite.
struct Judged {
  std::complex<double> expected;
  std::complex<double> actual;
  double magnitude;  ///< Of the expected value.
  double error;
  Special expected_is;
  Special actual_is;
  bool match;

  [[nodiscard]] bool finite() const { return expected_is == Special::finite && actual_is == Special::finite; }
};

inline Special special_of(double number) {
  return is_finite(number) ? Special::finite : is_nan(number) ? Special::nan : Special::infinite;
}

/// The error and the magnitude of a finite pair, both divided by `scale`.
struct ScaledPair {
  double scale;
  double error;
  double magnitude;
};

/// Finite elements can have an error or a modulus that overflows. Then it is computed again at a smaller scale.
ONNXPROBE_DETAIL_NOINLINE inline ScaledPair without_overflow(const Judged& pair) {
  if (std::max(pair.error, pair.magnitude) < infinity) return {1, pair.error, pair.magnitude};
  // Subtracting can double a value, and a modulus adds a factor of sqrt(2). Dividing large numbers by 4 is exact.
  constexpr double scale = 4;
  const double real = pair.expected.real() / scale;
  const double imaginary = pair.expected.imag() / scale;
  return {scale, std::hypot(pair.actual.real() / scale - real, pair.actual.imag() / scale - imaginary),
          std::hypot(real, imaginary)};
}

inline bool finite_pair_matches(const Judged& pair, const Limits& limits) {
  const ScaledPair scaled = without_overflow(pair);
  return scaled.error <= limits.atol / scaled.scale + limits.relative(scaled.magnitude);
}

inline Judged judge(double expected, double actual, const Limits& limits) {
  Judged pair{expected,           actual, std::abs(expected), std::abs(actual - expected), special_of(expected),
              special_of(actual), false};
  if (!pair.finite()) {
    pair.match = are_equal_infinities(expected, actual) || (limits.equal_nan && is_nan(expected) && is_nan(actual));
  } else {
    // The usual case is spelled out, because whole blocks come this way.
    pair.match =
        pair.error == infinity ? finite_pair_matches(pair, limits) : pair.error <= limits.allowed(pair.magnitude);
  }
  return pair;
}

ONNXPROBE_DETAIL_RARE inline Judged judge(std::complex<double> expected, std::complex<double> actual,
                                          const Limits& limits) {
  const Judged real = judge(expected.real(), actual.real(), limits);
  const Judged imaginary = judge(expected.imag(), actual.imag(), limits);
  // A complex number is NaN if either part is, and otherwise infinite if either part is.
  const auto either = [](Special one, Special other) {
    return one == Special::nan || other == Special::finite ? one : other;
  };
  const auto modulus = [](std::complex<double> number) { return std::hypot(number.real(), number.imag()); };
  Judged pair{expected,
              actual,
              modulus(expected),
              modulus(actual - expected),
              either(real.expected_is, imaginary.expected_is),
              either(real.actual_is, imaginary.actual_is),
              real.match && imaginary.match};
  if (pair.finite()) pair.match = finite_pair_matches(pair, limits);
  return pair;
}

/// Evenly spaced elements of one tensor.
struct Run {
  const void* data;
  DType dtype;
  std::int64_t offset;
  std::int64_t stride;

  [[nodiscard]] std::int64_t at(std::int64_t i) const { return offset + i * stride; }

  /// Of the first element, for prefetching.
  [[nodiscard]] std::uintptr_t address() const {
    return reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * element_size(dtype);
  }
};

constexpr bool is_wide_integer(DType dtype) { return dtype == DType::int64 || dtype == DType::uint64; }

/// A real element as the exact sum of two float64: `high` is a multiple of 2^32, and `low` is the rest.
struct SplitNumber {
  double high;
  double low;
};

inline SplitNumber split_element(const Run& run, std::int64_t i, double rounded) {
  if (!is_wide_integer(run.dtype)) {
    const double low = std::fmod(rounded, 0x1p32);
    return {rounded - low, low};
  }
  const auto bits = load_unaligned<std::uint64_t>(run.data, run.at(i));
  const double high = run.dtype == DType::int64 ? static_cast<double>(static_cast<std::int64_t>(bits) >> 32)
                                                : static_cast<double>(bits >> 32U);
  return {high * 0x1p32, static_cast<double>(bits & 0xFFFFFFFFU)};
}

/// Judges a finite pair again without the rounding of its 64-bit integers.
ONNXPROBE_DETAIL_NOINLINE inline void rejudge_wide(SplitNumber expected, SplitNumber actual, const Limits& limits,
                                                   Judged& pair) {
  const double high = actual.high - expected.high;
  const double low = actual.low - expected.low;
  const double sum = high + low;
  // What rounding took from the sum. It decides when the rounded error equals the allowed one.
  const double lost = low - (sum - high);
  const double allowed = limits.allowed(pair.magnitude);
  pair.error = std::abs(sum);
  pair.match = pair.error < allowed || (pair.error == allowed && (sum < 0 ? -lost : lost) <= 0);
}

/// Enough pairs to spread the cost of a switch on the dtype, and few enough for the stack.
inline constexpr std::size_t judged_batch = 64;

inline void read_parts(const Run& run, std::int64_t count, double* real, double* imaginary) {
  convert_run(run.data, run.dtype, run.offset, run.stride, count, real);
  if (is_complex(run.dtype)) {
    const std::byte* second = static_cast<const std::byte*>(run.data) + element_size(run.dtype) / 2;
    convert_run(second, run.dtype, run.offset, run.stride, count, imaginary);
  } else {
    std::memset(imaginary, 0, static_cast<std::size_t>(count) * sizeof(double));
  }
}

/// Judges up to `judged_batch` pairs of any dtypes. Unequal strings have an error of 1.
ONNXPROBE_DETAIL_NOINLINE inline void judge_run(const Run& expected, const Run& actual, std::int64_t count,
                                                const Limits& limits, Judged* out) {
  if (expected.dtype == DType::string) {
    for (std::int64_t i = 0; i < count; ++i) {
      const bool equal = static_cast<const std::string*>(expected.data)[expected.at(i)] ==
                         static_cast<const std::string*>(actual.data)[actual.at(i)];
      out[i] = {{}, {}, 0, equal ? 0.0 : 1.0, Special::finite, Special::finite, equal};
    }
    return;
  }
  std::array<std::array<double, judged_batch>, 4> parts;
  read_parts(expected, count, parts[0].data(), parts[1].data());
  read_parts(actual, count, parts[2].data(), parts[3].data());
  const bool complex = is_complex(expected.dtype) || is_complex(actual.dtype);
  const bool wide = !complex && (is_wide_integer(expected.dtype) || is_wide_integer(actual.dtype));
  for (std::int64_t i = 0; i < count; ++i) {
    const auto at = static_cast<std::size_t>(i);
    const double e = parts[0][at];
    const double a = parts[2][at];
    out[i] = complex ? judge({e, parts[1][at]}, {a, parts[3][at]}, limits) : judge(e, a, limits);
    if (wide && out[i].finite() && std::max(std::abs(e), std::abs(a)) >= exact_integer_limit) {
      rejudge_wide(split_element(expected, i, e), split_element(actual, i, a), limits, out[i]);
    }
  }
}

}  // namespace onnxprobe::detail::compare
