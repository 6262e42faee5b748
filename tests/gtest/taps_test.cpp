#include <gtest/gtest-spi.h>

#include <onnxprobe/adapters/gtest.hpp>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/store.hpp>
#include <onnxprobe/verify.hpp>

namespace op = onnxprobe;

TEST(GoogleTestAdapter, HoldsTapsToAModel) {
  const op::Taps taps = op::Taps::of(op::load("examples/data/tiny-llm/call0.outputs.onnx"));
  const op::Recording call{.inputs = op::load("examples/data/tiny-llm/call0.inputs.onnx")};
  ONNXPROBE_ASSERT_TAPS(op::OnnxRuntime(), "examples/data/tiny-llm/model.onnx", taps, call);
  EXPECT_NONFATAL_FAILURE(ONNXPROBE_EXPECT_TAPS(op::OnnxRuntime(), "examples/data/tiny-llm/faulty.onnx", taps, call),
                          "the first wrong tap is");
}
