#include <doctest/doctest.h>

#include <onnxprobe/graph.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace op = onnxprobe;

TEST_CASE("a model's inputs keep their symbols, and its initializers follow on request") {
  const auto model =
      test::model_of("g (float[N,3] x, int64[?] n) => (float[N,3] y) <float[3] w = {1,2,3}> { y = Add(x, w) }");
  const std::vector<op::ValueInfo> inputs = op::inputs_from_onnx_model(model, {.init = true});
  REQUIRE(inputs.size() == 3);
  CHECK(inputs[0].name == "x");
  CHECK(inputs[0].dtype == op::DType::float32);
  CHECK(inputs[0].shape == std::vector<op::DeclaredDim>{{.symbol = "N"}, {.size = 3}});
  CHECK(inputs[1].shape == std::vector<op::DeclaredDim>(1));
  CHECK(inputs[2].is_initializer);
  CHECK(inputs[2].shape == std::vector<op::DeclaredDim>{{.size = 3}});
  CHECK(op::inputs_from_onnx_model(model).size() == 2);
  CHECK(op::signature_of(model) == op::Signature{"g", {"x", "n"}});
}

TEST_CASE("the inputs of a file are read without its external weights") {
  const test::TempFolder folder;
  std::filesystem::copy_file("examples/data/tiny-llm/model.onnx", folder / "model.onnx");
  CHECK(op::signature_of(folder / "model.onnx").parameters.at(3) == "past_key_values_0_0");
  CHECK(op::inputs_from_onnx_model(folder / "model.onnx", {.init = true}).size() > 7);
  CHECK_CONTAINS(op::to_dot(folder / "model.onnx"), "past_key_values_0_0");
}

TEST_CASE("matching inputs go by name, then by dtype and shape in order, and may be initializers") {
  using Floats = std::vector<float>;
  const auto first =
      test::model_of("g (float[N] a, int64[N] b, float[N] c) => (float[N] y) <float[3] w = {7,8,9}> { y = Add(a, c) }");
  const op::Value feeds =
      op::dict(op::kw("c", Floats{3, 3}), op::kw("b", std::vector<std::int64_t>{2, 2}), op::kw("a", Floats{1, 1}));
  const op::Value matched = op::build_matching_inputs(
      first, feeds,
      test::model_of("g (float[3] p, float[M] q, int64[2] r, float[M] a) => (float[M] y) { y = Add(q, a) }"));
  CHECK(matched["p"].as<Floats>() == Floats{7, 8, 9});
  CHECK(matched["q"].as<Floats>() == Floats{3, 3});
  CHECK(matched["r"].tensor().dtype() == op::DType::int64);
  CHECK(matched["a"].as<Floats>() == Floats{1, 1});

  const op::ErrorInfo error = test::error_of([&] {
    return op::build_matching_inputs(first, feeds, test::model_of("g (double[N] a) => (double[N] y) { y = Neg(a) }"));
  });
  CHECK(error.code == "unmatched_input");
  CHECK_CONTAINS(error.cause, "a (float32[2]), b (int64[2]), c (float32[2]), w (float32[3])");
}

TEST_CASE("one export's feeds become another's, cache included") {
  const op::Value inputs = op::load("examples/data/tiny-llm/call0.inputs.onnx");
  const op::Value feeds = op::build_matching_inputs("examples/data/tiny-llm/model.onnx", inputs,
                                                    "examples/data/tiny-llm/model.torchscript.onnx");
  CHECK(feeds.size() == 7);
  CHECK(feeds["past.0.value"].tensor().view().data() ==
        inputs["past_key_values"]["value_cache"][0].tensor().view().data());
}
