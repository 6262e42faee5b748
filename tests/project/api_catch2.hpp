#pragma once

// The macros for Catch2, which have the names of doctest's and so are included by tests/adapters. See api.hpp.

#include <catch2/catch.hpp>
#include <onnxprobe/adapters/catch2.hpp>
#include <onnxprobe/testing.hpp>

#include "project/api.hpp"

namespace api {

inline void catch2_macros(const op::Value& expected, const op::Value& actual) {
  ONNXPROBE_CHECK_CLOSE(expected, actual, {.atol = 1e-3, .rtol = 0});
  ONNXPROBE_REQUIRE_CLOSE(expected, actual);
  ONNXPROBE_CHECK_GOLDEN("golden.onnx", actual, {.atol = 1e-3, .rtol = 0});
  ONNXPROBE_REQUIRE_GOLDEN("golden.onnx", actual);
}

}  // namespace api
