#include <doctest/doctest.h>
#include <onnxruntime_cxx_api.h>

#include <onnxprobe/compare.hpp>

namespace ort_halves_test {

namespace op = onnxprobe;

TEST_CASE("ONNX Runtime's 16-bit floats are float16 and bfloat16") {
  // The bits of -2.5 in each.
  const std::uint16_t half_bits = 0xC100;
  const std::uint16_t brain_bits = 0xC020;
  const op::Value half = op::TensorView(&half_bits, op::DType::float16, {1});
  const op::Value brain = op::TensorView(&brain_bits, op::DType::bfloat16, {1});

  CHECK(op::all_close(half, std::vector{Ort::Float16_t(-2.5F)}));
  CHECK(op::all_close(brain, std::vector{Ort::BFloat16_t(-2.5F)}));
  CHECK_FALSE(op::all_close(half, std::vector{Ort::BFloat16_t(-2.5F)}));
  CHECK(half.as<std::vector<Ort::Float16_t>>().at(0).ToFloat() == -2.5F);
  CHECK(op::Value(Ort::BFloat16_t(-2.5F)).as<Ort::BFloat16_t>().val == brain_bits);
}

}  // namespace ort_halves_test
