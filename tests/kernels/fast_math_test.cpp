// One program holds a file that is compiled with -ffast-math and one that is not, and is linked with that flag.
// Elements are given as bits, from the formats' definitions.

#include "fast_math.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

namespace op = onnxprobe;

namespace {

struct Format {
  op::DType dtype;
  std::size_t bytes;
  std::uint64_t one;
  std::uint64_t nan;
  /// 0 if the format has none.
  std::uint64_t infinity = 0;
  std::size_t parts = 1;

  [[nodiscard]] std::uint64_t negated(std::uint64_t code) const { return code | std::uint64_t{1} << (8 * bytes - 1); }
  [[nodiscard]] bool takes_gates() const { return parts == 1; }
};

constexpr Format float32{op::DType::float32, 4, 0x3F800000, 0x7FC00000, 0x7F800000};
constexpr Format float64{op::DType::float64, 8, 0x3FF0000000000000, 0x7FF8000000000000, 0x7FF0000000000000};
constexpr Format int64{op::DType::int64, 8, 1, 0};
constexpr std::array formats{float32,
                             float64,
                             Format{op::DType::float16, 2, 0x3C00, 0x7E00, 0x7C00},
                             Format{op::DType::bfloat16, 2, 0x3F80, 0x7FC0, 0x7F80},
                             Format{op::DType::float8_e4m3fn, 1, 0x38, 0x7F},
                             Format{op::DType::float8_e4m3fnuz, 1, 0x40, 0x80},
                             Format{op::DType::float8_e5m2, 1, 0x3C, 0x7E, 0x7C},
                             Format{op::DType::float8_e5m2fnuz, 1, 0x40, 0x80},
                             Format{op::DType::float8_e8m0fnu, 1, 0x7F, 0xFF},
                             Format{op::DType::complex64, 4, float32.one, float32.nan, float32.infinity, 2},
                             Format{op::DType::complex128, 8, float64.one, float64.nan, float64.infinity, 2}};

/// Compares two vectors of ones that have these codes in their middle, and requires one verdict of all three calls.
op::LeafReport leaf_of(const Build& build, const Format& format, std::size_t count, std::uint64_t expected,
                       std::uint64_t actual, const Demands& demands = {}) {
  const auto ones_around = [&](std::uint64_t middle) {
    const std::size_t parts = count * format.parts;
    std::vector<std::byte> bytes(parts * format.bytes);
    for (std::size_t i = 0; i < parts; ++i)
      std::memcpy(&bytes[i * format.bytes], i == parts / 2 ? &middle : &format.one, format.bytes);
    return bytes;
  };
  const std::vector<std::byte> left = ones_around(expected);
  const std::vector<std::byte> right = ones_around(actual);
  const Answers answers =
      build.judge({left.data(), format.dtype, {count}}, {right.data(), format.dtype, {count}}, demands);
  CHECK(answers.close == answers.report.match());
  CHECK(answers.assertion_holds == answers.report.match());
  return answers.report.leaves.at(0);
}

template <class Test>
void for_each_build(const Test& test) {
  for (const bool is_fast : {false, true}) {
    CAPTURE(is_fast);
    test(is_fast ? fast_math_build() : strict_build());
  }
}

/// Calls `test(format, compare)` for each build and format, with less than a packet and with several blocks.
template <class Test>
void for_each_case(const Test& test) {
  for_each_build([&](const Build& build) {
    for (const Format& format : formats) {
      for (const std::size_t count : {3U, 4500U}) {
        INFO(op::to_string(format.dtype), " ", count);
        test(format, [&](std::uint64_t expected, std::uint64_t actual, const Demands& demands = {}) {
          return leaf_of(build, format, count, expected, actual, demands);
        });
      }
    }
  });
}

bool passes(const op::LeafReport& leaf) { return leaf.problem == op::Problem::none; }

}  // namespace

TEST_CASE("under -ffast-math, a NaN matches only a NaN") {
  for_each_case([](const Format& format, const auto& compare) {
    const op::LeafReport leaf = compare(format.one, format.nan, {.atol = 1e9});
    CHECK_FALSE(passes(leaf));
    CHECK(leaf.actual.nans == 1);
    CHECK(leaf.max_abs == 0);
    CHECK(leaf.error_quantiles.at(0).error == 0);
    CHECK_FALSE(passes(compare(format.nan, format.one, {.quantile = 0.5})));
    CHECK_FALSE(passes(compare(format.nan, format.nan, {.equal_nan = false})));
    CHECK(passes(compare(format.nan, format.nan)));
  });
}

TEST_CASE("under -ffast-math, an infinity matches only itself") {
  for_each_case([](const Format& format, const auto& compare) {
    if (format.infinity == 0) return;
    const op::LeafReport leaf = compare(format.infinity, format.one, {.rtol = 2, .quantile = 0.5});
    CHECK_FALSE(passes(leaf));
    CHECK(leaf.expected.infinities == 1);
    CHECK_FALSE(passes(compare(format.infinity, format.negated(format.infinity))));
    CHECK_FALSE(passes(compare(format.infinity, format.nan)));
    CHECK(passes(compare(format.infinity, format.infinity)));
  });
}

TEST_CASE("under -ffast-math, no gate excuses a NaN or a stray infinity, and masks pass") {
  for_each_case([](const Format& format, const auto& compare) {
    if (!format.takes_gates()) return;
    CHECK_FALSE(passes(compare(format.one, format.nan, {.min_snr = -100})));
    CHECK_FALSE(passes(compare(format.nan, format.one, {.max_kl = 100})));
    if (format.infinity == 0) return;
    const std::uint64_t mask = format.negated(format.infinity);
    CHECK_FALSE(passes(compare(format.one, mask, {.max_kl = 100})));
    const op::LeafReport masked = compare(mask, mask, {.min_snr = 100, .max_kl = 1e-6});
    CHECK(passes(masked));
    CHECK(masked.quality->snr_db == std::numeric_limits<double>::infinity());
  });
}

TEST_CASE("under -ffast-math, zeros, large integers and overflowing errors keep their verdicts") {
  for_each_build([](const Build& build) {
    CHECK_FALSE(passes(leaf_of(build, float32, 100, 0, float32.one)));
    CHECK_FALSE(passes(leaf_of(build, int64, 100, 1ULL << 62U, (1ULL << 62U) + 1)));
    // The error is 1.5 times the expected value. With no atol, the kernels scale both up, and then both overflow.
    CHECK_FALSE(passes(leaf_of(build, float32, 100, 0x7E000000, float32.negated(0x7D800000), {.atol = 0, .rtol = 1})));
    const std::uint64_t largest = float64.infinity - 1;
    CHECK_FALSE(passes(leaf_of(build, float64, 100, largest, float64.negated(largest), {.rtol = 1.9})));
    CHECK(passes(leaf_of(build, float64, 100, largest, float64.negated(largest), {.rtol = 2.1})));
  });
}

TEST_CASE("under -ffast-math, a tolerance of NaN is refused") {
  for_each_build([](const Build& build) {
    const double nan = std::nan("");
    for (const Demands& demands :
         {Demands{.atol = nan}, Demands{.quantile = nan}, Demands{.min_snr = nan}, Demands{.max_kl = nan}})
      CHECK_THROWS_AS(leaf_of(build, float32, 3, 0, 0, demands), op::Error);
  });
}

TEST_CASE("in a program that flushes subnormal numbers to zero, they still differ, and it goes on flushing") {
  const auto flushes = [] {
    const volatile float smallest = std::numeric_limits<float>::denorm_min();
    return smallest == 0;
  };
  const bool flushed_before = flushes();
  for_each_case([](const Format& /*format*/, const auto& compare) {
    CHECK_FALSE(passes(compare(0, 1, {.atol = 0, .rtol = 0})));
    CHECK(compare(0, 1, {.atol = 0, .rtol = 0}).mismatches == 1);
  });
  for_each_build([](const Build& build) {
    CHECK_FALSE(build.numbers_equal(0, std::numeric_limits<float>::denorm_min()));
    const std::uint8_t smallest = 0;
    CHECK(build.summarize({&smallest, op::DType::float8_e8m0fnu, {1}}).max == 0x1p-127);
  });
  CHECK(flushes() == flushed_before);
}

TEST_CASE("under -ffast-math, a summary counts NaNs and survives cancellation") {
  for_each_build([](const Build& build) {
    const std::array numbers{1e30, 1.0, std::nan(""), -1e30};
    const op::Summary summary = build.summarize(op::view(numbers.data(), {4}));
    CHECK(summary.nans == 1);
    CHECK(summary.sum == 1);
    CHECK(std::isnan(build.summarize(op::view(numbers.data(), {0})).mean));
  });
}
