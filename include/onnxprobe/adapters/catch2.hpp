#pragma once

// One-line checks for Catch2, which print the report at the caller's line. The CLOSE macros take the arguments of
// `assert_all_close`. The GOLDEN ones take those of `assert_matches_golden`, and need <onnxprobe/testing.hpp> too.
//
// Include Catch2 yourself, in version 2 or 3. These macros have the names of doctest's, so one file cannot use both.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/compare.hpp>

// A match counts as an assertion too, so that Catch2 does not warn of a test without any.
#define ONNXPROBE_DETAIL_CATCH2(disposition, ...)         \
  do {                                                    \
    try {                                                 \
      __VA_ARGS__;                                        \
      SUCCEED();                                          \
    } catch (const ::onnxprobe::Error& onnxprobe_error) { \
      disposition(onnxprobe_error.what());                \
    }                                                     \
  } while (false)

/// Fails the test, which goes on, unless `(expected, actual, tolerance)` match.
#define ONNXPROBE_CHECK_CLOSE(...) ONNXPROBE_DETAIL_CATCH2(FAIL_CHECK, ::onnxprobe::assert_all_close(__VA_ARGS__))
/// The same, but a failure ends the test.
#define ONNXPROBE_REQUIRE_CLOSE(...) ONNXPROBE_DETAIL_CATCH2(FAIL, ::onnxprobe::assert_all_close(__VA_ARGS__))
/// Fails the test, which goes on, unless `(golden_file, actual, tolerance)` match.
#define ONNXPROBE_CHECK_GOLDEN(...) ONNXPROBE_DETAIL_CATCH2(FAIL_CHECK, ::onnxprobe::assert_matches_golden(__VA_ARGS__))
/// The same, but a failure ends the test.
#define ONNXPROBE_REQUIRE_GOLDEN(...) ONNXPROBE_DETAIL_CATCH2(FAIL, ::onnxprobe::assert_matches_golden(__VA_ARGS__))
/// Fails the test, which goes on, unless `assert_taps_match` passes. It needs <onnxprobe/verify.hpp> too.
#define ONNXPROBE_CHECK_TAPS(...) ONNXPROBE_DETAIL_CATCH2(FAIL_CHECK, ::onnxprobe::assert_taps_match(__VA_ARGS__))
/// The same, but a failure ends the test.
#define ONNXPROBE_REQUIRE_TAPS(...) ONNXPROBE_DETAIL_CATCH2(FAIL, ::onnxprobe::assert_taps_match(__VA_ARGS__))

#include <onnxprobe/core/leave.hpp>
