#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace builder_test {

namespace op = onnxprobe;
using test::exact;

TEST_CASE("the builder gives the graphs that Python's gives") {
  const op::Value sequences = op::load("tests/data/fixtures/builder_sequence.onnx");
  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("weights", sequences["weights"]);
  builder.append_output_sequence("seq", sequences["seq"]);
  builder.append_output_sequence("none", op::list());
  const onnx::ModelProto ours = builder.to_onnx();
  const onnx::ModelProto python = test::parsed_model("tests/data/fixtures/builder_sequence.onnx");
  REQUIRE(ours.graph().node_size() == python.graph().node_size());
  for (int i = 0; i < ours.graph().node_size(); ++i) {
    CHECK(ours.graph().node(i).op_type() == python.graph().node(i).op_type());
    CHECK(ours.graph().output(i).SerializeAsString() == python.graph().output(i).SerializeAsString());
  }
  CHECK(exact(op::create_input_tensors_from_onnx_model(ours)) == exact(sequences));
}

TEST_CASE("the builder copies its tensors, and its file is read as a dict") {
  const test::TempFolder folder;
  std::vector<float> x{1, 2};
  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("w", x);
  builder.append_output_dict("d", op::dict(op::kw("a", x), op::kw("b", x)));
  builder.append_output_dict("nothing", op::dict());
  x[0] = 9;
  builder.save(folder / "built.onnx");
  const op::Value loaded = op::load(folder / "built.onnx");
  CHECK(op::string_type(loaded) == "dict(w:A1r1,d:dict(a:A1r1,b:A1r1),nothing:{})");
  CHECK(test::elements<float>(loaded["d"]["b"]) == std::vector<float>{1, 2});
}

TEST_CASE("a builder's outputs are a dict even when there are none, or their names look like paths") {
  op::MiniOnnxBuilder builder;
  CHECK(op::string_type(op::create_input_tensors_from_onnx_model(builder.to_onnx())) == "{}");
  builder.append_output_initializer("tensor", std::vector<float>{1});
  CHECK(op::string_type(op::create_input_tensors_from_onnx_model(builder.to_onnx())) == "dict(tensor:A1r1)");
}

TEST_CASE("the builder refuses what would make an invalid model, and is left as it was") {
  const std::vector<float> x{1};
  const std::vector<int> n{1};
  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("w", x);
  const std::string before = builder.to_onnx().SerializeAsString();
  CHECK(test::error_of([&] { builder.append_output_initializer("w", x); }).code == "duplicate_key");
  CHECK(test::error_of([&] { builder.append_output_initializer("t_w", x); }).code == "duplicate_key");
  CHECK(test::error_of([&] { builder.append_output_initializer("", x); }).code == "bad_argument");
  CHECK(test::error_of([&] { builder.append_output_initializer("l", op::list(x)); }).code == "wrong_kind");
  CHECK(test::error_of([&] { builder.append_output_sequence("s", op::list(x, n)); }).code == "wrong_dtype");
  CHECK(test::error_of([&] { builder.append_output_dict("d", op::dict(op::kw(1, x))); }).code == "bad_key");
  CHECK(builder.to_onnx().SerializeAsString() == before);
}

TEST_CASE("randomized tensors keep their shape, dtype and spread, and are drawn the same each time") {
  const Eigen::ArrayXf signs = Eigen::ArrayXf::LinSpaced(20001, -1, 3);
  const Eigen::ArrayXd positive = Eigen::ArrayXd::LinSpaced(20001, 2, 4);
  const std::vector<Eigen::half> halves{Eigen::half(1.0F), Eigen::half(INFINITY), Eigen::half(2.0F)};
  const op::Value tree = op::list(signs, positive, positive, halves, std::vector<int>{7});
  const onnx::ModelProto model = op::create_onnx_model_from_input_tensors(tree, {.randomize = true});
  CHECK(model.ByteSizeLong() < 1500);
  CHECK(model.graph().node(0).op_type() == "RandomNormal");
  CHECK(model.graph().node(1).op_type() == "RandomUniform");

  const op::Value drawn = op::create_input_tensors_from_onnx_model(model);
  CHECK(op::string_type(drawn, {.with_shape = true}) == "#5[T1s20001,T11s20001,T11s20001,T10s3,T6s1]");
  const auto normal = drawn[0].as<Eigen::ArrayXf>();
  CHECK(normal.mean() == doctest::Approx(1).epsilon(0.02));
  CHECK((normal - 1).square().mean() == doctest::Approx(16.0 / 12).epsilon(0.02));
  const auto uniform = drawn[1].as<Eigen::ArrayXd>();
  CHECK((uniform.minCoeff() >= 2 && uniform.minCoeff() < 2.01 && uniform.maxCoeff() > 3.99 && uniform.maxCoeff() <= 4));
  CHECK(uniform(0) != drawn[2].as<Eigen::ArrayXd>()(0));
  CHECK(op::summarize(drawn[3].tensor().view()).max <= 2);
  CHECK(test::elements<int>(drawn[4]) == std::vector{7});
  CHECK((op::create_input_tensors_from_onnx_model(model)[0].as<Eigen::ArrayXf>() == normal).all());
}

TEST_CASE("a random node of an absurd size is refused at once") {
  onnx::ModelProto model = op::create_onnx_model_from_input_tensors(std::vector<float>{1, 2}, {.randomize = true});
  for (auto& attribute : *model.mutable_graph()->mutable_node(0)->mutable_attribute()) {
    if (attribute.name() == "shape") attribute.add_ints(std::int64_t{1} << 40U);
  }
  CHECK(test::error_of([&] { return op::create_input_tensors_from_onnx_model(model); }).code == "limit_exceeded");
}

TEST_CASE("a proto that protobuf could not serialize is an error that points to save") {
  const float one = 1;
  const op::TensorView gibibyte = op::view(&one, {1 << 28}, {0});
  const auto error =
      test::error_of([&] { return op::create_onnx_model_from_input_tensors(op::list(gibibyte, gibibyte)); });
  CHECK(error.code == "too_large");
  CHECK_CONTAINS(error.remedy, "save");
}

TEST_CASE("newer dtypes raise the opset and the IR version") {
  const std::uint8_t zero = 0;
  const std::vector<std::tuple<op::DType, int, int>> needs{
      {op::DType::uint8, 18, 10},         {op::DType::float8_e5m2, 19, 10},    {op::DType::int4, 21, 10},
      {op::DType::float4_e2m1fn, 23, 11}, {op::DType::float8_e8m0fnu, 24, 12}, {op::DType::int2, 25, 13}};
  for (const auto& [dtype, opset, ir_version] : needs) {
    const onnx::ModelProto model = op::create_onnx_model_from_input_tensors(op::TensorView(&zero, dtype, {1}));
    CHECK(model.opset_import(0).version() == opset);
    CHECK(model.ir_version() == ir_version);
  }
}

}  // namespace builder_test
