// The macros for Catch2. scripts/test-adapters.sh also runs the hidden case, and reads what it prints.

#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#include <onnxprobe/adapters/catch2.hpp>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/testing.hpp>
#include <onnxprobe/verify.hpp>

#include "project/api_catch2.hpp"
#include "support/files.hpp"

namespace op = onnxprobe;

TEST_CASE("values that match pass") {
  const std::vector<float> expected{1, 2};
  const std::vector<float> actual{1, 2.05F};
  ONNXPROBE_CHECK_CLOSE(expected, actual, {.atol = 0.1, .rtol = 0});
  ONNXPROBE_REQUIRE_CLOSE(expected, expected);
  const std::filesystem::path golden = "tests/data/format/version1.onnx";
  ONNXPROBE_CHECK_GOLDEN(golden, op::load(golden), {.atol = 0, .rtol = 0});
  ONNXPROBE_REQUIRE_GOLDEN(golden, op::load(golden));
}

TEST_CASE("right taps pass") {
  const op::Taps taps = op::Taps::of(op::load("examples/data/tiny-llm/call0.outputs.onnx"));
  const op::Recording call{.inputs = op::load("examples/data/tiny-llm/call0.inputs.onnx")};
  ONNXPROBE_CHECK_TAPS(op::OnnxRuntime(), "examples/data/tiny-llm/model.onnx", taps, call);
  ONNXPROBE_REQUIRE_TAPS(op::OnnxRuntime(), "examples/data/tiny-llm/model.onnx", taps, call);
}

TEST_CASE("the first three checks fail, and the last is not reached", "[.failing]") {
  ONNXPROBE_CHECK_CLOSE(op::list(1.0, 2.0), op::list(1.0, 3.0));
  const test::TempFolder folder;
  ONNXPROBE_CHECK_GOLDEN(folder / "missing.onnx", 1);
  ONNXPROBE_REQUIRE_CLOSE(1, 2);
  ONNXPROBE_CHECK_CLOSE(1, 2);
}
