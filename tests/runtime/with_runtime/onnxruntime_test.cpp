#include <doctest/doctest.h>

#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/adapters/onnxruntime/values.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;
using Float32s = std::vector<float>;

op::Session ort_load(const onnx::ModelProto& model) { return op::Runtime(op::OnnxRuntime({.threads = 1})).load(model); }

/// Wraps the type of a value in a sequence or an optional, which onnx 1.12 cannot parse.
void wrap_type(onnx::ValueInfoProto& value, bool optional) {
  const onnx::TypeProto inner = value.type();
  onnx::TypeProto& outer = *value.mutable_type();
  *(optional ? outer.mutable_optional_type()->mutable_elem_type()
             : outer.mutable_sequence_type()->mutable_elem_type()) = inner;
}

}  // namespace

TEST_CASE("ONNX Runtime takes a column-major matrix, and its outputs outlive the session") {
  Eigen::MatrixXf x(2, 2);
  x << 1, 2, 3, 4;
  const op::Value outputs =
      ort_load(test::model_of("g (float[2,2] x) => (float[2,2] y) { y = Neg(x) }")).run(op::dict(op::kw("x", x)));
  CHECK(outputs["y"].as<Eigen::MatrixXf>() == -x);
}

TEST_CASE("a dense tensor reaches ONNX Runtime, and comes back, without a copy") {
  const Float32s x{1, 2, 3};
  std::vector<op::Tensor> lent;
  Ort::Value value = op::detail::adapters::ort_tensor(op::Value(x).tensor(), lent);
  CHECK(value.GetTensorRawData() == x.data());
  CHECK(op::detail::adapters::value_from_ort(std::move(value), {}).tensor().data<float>() == x.data());
}

TEST_CASE("an output that is an input does not follow later changes to that input") {
  Float32s x{1, 2};
  const op::Value outputs = ort_load(test::model_of("g (float[2] x) => (float[2] x, float[2] y) { y = Neg(x) }"))
                                .run(op::dict(op::kw("x", x)));
  x[0] = 9;
  CHECK(outputs["x"].as<Float32s>() == Float32s{1, 2});
}

TEST_CASE("the newest dtypes reach ONNX Runtime as themselves, or not at all") {
  const std::uint8_t byte = 127;
  std::vector<op::Tensor> lent;
  const auto crossed = [&](op::DType dtype) {
    const op::Tensor given(op::TensorView(&byte, dtype, op::Shape{1}));
    return op::detail::adapters::value_from_ort(op::detail::adapters::ort_tensor(given, lent), {}).tensor().dtype();
  };
  for (const op::DType dtype : {op::DType::uint2, op::DType::int2, op::DType::float8_e8m0fnu}) {
    try {
      const op::DType arrived = crossed(dtype);
      CHECK(arrived == dtype);
    } catch (const op::Error& error) {
      CHECK_CONTAINS(error.info().cause, "cannot be fed");
      CHECK((dtype == op::DType::float8_e8m0fnu || ORT_API_VERSION < 24));
    }
  }
}

TEST_CASE("strings cross ONNX Runtime whole") {
  const std::vector<std::string> words{"", std::string("a\0b", 3), "é"};
  const op::Value outputs = ort_load(test::model_of("g (string[3] x) => (string[3] y) { y = Identity(x) }"))
                                .run(op::dict(op::kw("x", op::Tensor(words, {3}))));
  const auto* got = outputs["y"].tensor().data<std::string>();
  CHECK(std::vector(got, got + 3) == words);
}

TEST_CASE("a list feeds a sequence, even when it is empty") {
  onnx::ModelProto model = test::model_of("g (float[N] s, float[1] x) => (float[N] t) { t = SequenceInsert(s, x) }");
  wrap_type(*model.mutable_graph()->mutable_input(0), false);
  wrap_type(*model.mutable_graph()->mutable_output(0), false);
  const op::Session session = ort_load(model);
  const auto appended = [&](const op::Value& list) {
    return session.run(op::dict(op::kw("s", list), op::kw("x", Float32s{7})))["t"].as<std::vector<Float32s>>();
  };
  CHECK(appended(op::list(Float32s{1, 2})) == std::vector<Float32s>{{1, 2}, {7}});
  CHECK(appended(op::list()) == std::vector<Float32s>{{7}});
}

TEST_CASE("None is an absent optional, going in and coming out") {
  onnx::ModelProto model =
      test::model_of("g (float[1] x) => (float[1] y, bool has) { y = Identity(x) has = OptionalHasElement(x) }");
  wrap_type(*model.mutable_graph()->mutable_input(0), true);
  wrap_type(*model.mutable_graph()->mutable_output(0), true);
  const op::Session session = ort_load(model);
  const op::Value absent = session.run(op::dict(op::kw("x", op::none)));
  CHECK(absent["y"].is_none());
  CHECK_FALSE(absent["has"].as<bool>());
  CHECK(session.run(op::dict(op::kw("x", Float32s{3})))["y"].as<Float32s>() == Float32s{3});
}

TEST_CASE("ONNX Runtime's failures have distinct codes, and name the node") {
  const auto load_error = [](const char* text) {
    return test::error_of([&] { return ort_load(test::model_of(text)); });
  };
  CHECK(load_error("g (float[1] x) => (float[1] y) { y = Neg(z) }").code == "load_failed");
  const op::ErrorInfo no_kernel = load_error("g (bfloat16[1] x) => (bfloat16[1] y) { y = Erf(x) }");
  CHECK(no_kernel.code == "no_kernel");
  CHECK(no_kernel.place == "make_y");

  const op::Session session =
      ort_load(test::model_of("g (float[N] x, int64[1] s) => (float[M] y) { y = Reshape(x, s) }"));
  const op::ErrorInfo failure = test::error_of(
      [&] { return session.run(op::dict(op::kw("x", Float32s{1, 2}), op::kw("s", std::vector<std::int64_t>{3}))); });
  CHECK(failure.code == "run_failed");
  CHECK(failure.place == "make_y");
  CHECK_CONTAINS(failure.cause, "Message: The input tensor cannot be reshaped");
}

TEST_CASE("ONNX Runtime's limits are those at which it stops loading models") {
  const op::RuntimeInfo info = op::OnnxRuntime::info();
  REQUIRE(info.max_opset.has_value());
  REQUIRE(info.max_ir_version.has_value());
  onnx::ModelProto model = test::model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  model.set_ir_version(*info.max_ir_version);
  model.mutable_opset_import(0)->set_version(*info.max_opset);
  CHECK_NOTHROW(ort_load(model));
  model.mutable_opset_import(0)->set_version(*info.max_opset + 1);
  CHECK_THROWS_AS(ort_load(model), op::Error);
}

TEST_CASE("an unknown execution provider is refused with the choices") {
  CHECK_CONTAINS(test::error_of([] { return op::OnnxRuntime({.provider = "abacus"}); }).remedy, "cpu");
  CHECK_NOTHROW(op::OnnxRuntime({.provider = "CPUExecutionProvider"}));
}
