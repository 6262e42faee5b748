#pragma once

// One-line checks for GoogleTest, which print the report at the caller's line. The CLOSE macros take the arguments of
// `assert_all_close`. The GOLDEN ones take those of `assert_matches_golden`, and need <onnxprobe/testing.hpp> too.

#include <onnxprobe/core/enter.hpp>

#include <gtest/gtest.h>

#include <onnxprobe/compare.hpp>

namespace onnxprobe::detail::adapters {

template <class Assertion>
::testing::AssertionResult gtest_result(const char* /*source*/, const Assertion& assertion) {
  try {
    assertion();
    return ::testing::AssertionSuccess();
  } catch (const Error& error) {
    return ::testing::AssertionFailure() << error.what();
  }
}

}  // namespace onnxprobe::detail::adapters

#define ONNXPROBE_DETAIL_GTEST(assertion, ...) \
  assertion(::onnxprobe::detail::adapters::gtest_result, ([&] { __VA_ARGS__; }))

/// Fails the test, which goes on, unless `(expected, actual, tolerance)` match.
#define ONNXPROBE_EXPECT_CLOSE(...) \
  ONNXPROBE_DETAIL_GTEST(EXPECT_PRED_FORMAT1, ::onnxprobe::assert_all_close(__VA_ARGS__))
/// The same, but a failure ends the current function.
#define ONNXPROBE_ASSERT_CLOSE(...) \
  ONNXPROBE_DETAIL_GTEST(ASSERT_PRED_FORMAT1, ::onnxprobe::assert_all_close(__VA_ARGS__))
/// Fails the test, which goes on, unless `(golden_file, actual, tolerance)` match.
#define ONNXPROBE_EXPECT_GOLDEN(...) \
  ONNXPROBE_DETAIL_GTEST(EXPECT_PRED_FORMAT1, ::onnxprobe::assert_matches_golden(__VA_ARGS__))
/// The same, but a failure ends the current function.
#define ONNXPROBE_ASSERT_GOLDEN(...) \
  ONNXPROBE_DETAIL_GTEST(ASSERT_PRED_FORMAT1, ::onnxprobe::assert_matches_golden(__VA_ARGS__))
/// Fails the test, which goes on, unless `assert_taps_match` passes. It needs <onnxprobe/verify.hpp> too.
#define ONNXPROBE_EXPECT_TAPS(...) \
  ONNXPROBE_DETAIL_GTEST(EXPECT_PRED_FORMAT1, ::onnxprobe::assert_taps_match(__VA_ARGS__))
/// The same, but a failure ends the current function.
#define ONNXPROBE_ASSERT_TAPS(...) \
  ONNXPROBE_DETAIL_GTEST(ASSERT_PRED_FORMAT1, ::onnxprobe::assert_taps_match(__VA_ARGS__))

#include <onnxprobe/core/leave.hpp>
