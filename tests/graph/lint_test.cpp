#include <doctest/doctest.h>

#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <random>

#include "store/protos.hpp"
#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;

std::string lint_codes_of(const std::vector<op::Finding>& findings) {
  return op::detail::join(findings, " ", [](const op::Finding& finding) { return finding.code; });
}

std::string lint_codes(const char* text) { return lint_codes_of(op::lint(test::model_of(text))); }

}  // namespace

TEST_CASE("correct exports raise no finding") {
  for (const char* folder :
       {"examples/data/tiny-llm", "tests/data/models/tiny-bert", "tests/data/models/tiny-convnet"}) {
    for (const char* name : {"model.onnx", "model.torchscript.onnx"}) {
      CHECK(lint_codes_of(op::lint(std::filesystem::path(folder) / name)) == "");
    }
  }
}

TEST_CASE("lint follows a dynamic axis to an output that is declared fixed") {
  const std::vector<op::Finding> findings = op::lint("tests/data/quiz/linear_dynamic_input_only.onnx");
  REQUIRE(lint_codes_of(findings) == "static-output-dim");
  CHECK(findings[0].place == "output");
  CHECK(lint_codes("g (float[N,4] x) => (float[4,2] y) { t = Transpose(x) y = Relu(t) }") == "static-output-dim");
  CHECK(lint_codes("g (float[N,4] x) => (float[4] y) { y = ReduceMax<axes=[0], keepdims=0>(x) }") == "");
}

TEST_CASE("lint names a node that holds a dynamic axis fixed") {
  const std::vector<op::Finding> findings = op::lint("tests/data/faults/bert-static-dim/model.onnx");
  REQUIRE(lint_codes_of(findings) == "baked-dim");
  CHECK_CONTAINS(findings[0].message, "to the constant [2,7,32]");
  CHECK(lint_codes("g (float[N,2] x) => (float[M] y) <int64[1] s = {6}> { y = Reshape(x, s) }") == "baked-dim");
  CHECK(lint_codes("g (float[N,2] x) => (float[M] y) <int64[1] s = {-1}> { y = Reshape(x, s) }") == "");
  CHECK(lint_codes("g (float[N] x) => (float[N] y) <float[2] c = {1,2}> { y = Add(x, c) }") == "baked-dim");
  CHECK(lint_codes("g (float[N,2] x) => (float[N,2] y) <float[1,2] c = {1,2}> { y = Add(x, c) }") == "");
}

TEST_CASE("lint finds broken structure, in subgraphs too") {
  CHECK(lint_codes("g (float[1] x) => (float[1] y) { y = Neg(z) }") == "undefined-value");
  CHECK(lint_codes("g (float[1] x) => (float[1] y) { y = Neg(x) y = Abs(x) }") == "duplicate-name");
  CHECK(lint_codes("g (float[1] x) => (float[1] y) { y = Neg(z) z = Abs(x) }") == "node-order");
  CHECK(lint_codes("g (float[1] x) => (float[1] y) { y = other.Thing(x) }") == "missing-opset");
  CHECK(lint_codes("g (float[1] x) => (float[1] y) <float[3] w = {1}> { y = Neg(x) }") == "bad-tensor");
  CHECK(lint_codes(R"(g (bool c, float[1] x) => (float[1] y) { y = If(c) <
      then_branch = a () => (float[1] t) { t = Neg(x) }, else_branch = b () => (float[1] e) { e = Neg(t) }> })") ==
        "undefined-value");
}

TEST_CASE("a subgraph may not define a name that is already defined around it") {
  const auto with_branch = [](const std::string& branch) {
    return lint_codes(("g (bool c, float[1] x) => (float[1] y) { t = Neg(x) u = If(c) <then_branch = a () => " +
                       branch + ", else_branch = b () => (float[1] e) { e = Neg(x) }> y = Add(t, u) }")
                          .c_str());
  };
  CHECK(with_branch("(float[1] t) { t = Abs(x) }") == "duplicate-name");
  CHECK(with_branch("(float[1] t) { v = Abs(x) }") == "undefined-value");
  CHECK(with_branch("(float[1] e) { e = Abs(x) }") == "");
  CHECK(with_branch("(float[1] y) { y = Abs(x) }") == "");
}

TEST_CASE("an input or an initializer may not be listed twice, though one may have the other's name") {
  CHECK(lint_codes("g (float[1] x, float[1] x) => (float[1] y) { y = Neg(x) }") == "duplicate-name");
  CHECK(lint_codes("g () => (float[1] y) <float[1] w = {1}, float[1] w = {2}> { y = Neg(w) }") == "duplicate-name");
  CHECK(lint_codes("g (float[1] w) => (float[1] y) <float[1] w = {1}> { y = Neg(w) }") == "");
}

TEST_CASE("a function needs its own imports") {
  const std::string graph = R"(g (float[1] x) => (float[1] y) { y = local.F(x) } <domain: "local", opset_import: )";
  CHECK(lint_codes((graph + R"(["" : 17]> F (a) => (b) { b = Neg(a) })").c_str()) == "");
  CHECK(lint_codes((graph + R"(["local" : 1]> F (a) => (b) { b = Neg(a) })").c_str()) == "missing-opset");
}

TEST_CASE("a sparse initializer needs all its values, and indices within its shape") {
  onnx::ModelProto model = test::model_of("g () => (float[4] y) { y = Neg(s) }");
  onnx::SparseTensorProto& sparse = *model.mutable_graph()->add_sparse_initializer();
  sparse.add_dims(4);
  *sparse.mutable_values() = test::tensor_proto(onnx::TensorProto::FLOAT, {1}, "s");
  *sparse.mutable_indices() = test::tensor_proto(onnx::TensorProto::INT64, {1});
  sparse.mutable_indices()->add_int64_data(3);
  CHECK(lint_codes_of(op::lint(model)) == "bad-tensor");
  sparse.mutable_values()->add_float_data(1);
  CHECK(lint_codes_of(op::lint(model)) == "");
  sparse.mutable_indices()->set_int64_data(0, 4);
  CHECK_CONTAINS(op::lint(model).at(0).message, "index 4 is out of range");
}

TEST_CASE("the runtime's newest opset tells its limits in ONNX's other domains") {
  const auto codes = [](const char* domain, int version, int runtime_opset) {
    onnx::ModelProto model = test::model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }");
    model.mutable_opset_import(1)->set_domain(domain);
    model.mutable_opset_import(1)->set_version(version);
    return lint_codes_of(op::lint(model, {.runtime = {"R", runtime_opset}}));
  };
  CHECK(codes("ai.onnx.ml", 4, 19) == "opset");
  CHECK(codes("ai.onnx.ml", 4, 20) == "");
  CHECK(codes("ai.onnx.ml", 6, 25) == "opset");
  CHECK(codes("com.microsoft", 2, 25) == "opset");
  CHECK(codes("my.own", 99, 25) == "");
}

TEST_CASE("lint misses the external data of a file") {
  const test::TempFolder folder;
  std::filesystem::copy_file("examples/data/tiny-llm/model.onnx", folder / "model.onnx");
  const std::vector<op::Finding> findings = op::lint(folder / "model.onnx");
  REQUIRE(lint_codes_of(findings) == "bad-tensor");
  CHECK_CONTAINS(findings[0].message, "model.onnx.data is missing");
}

TEST_CASE("the lower of two limits on the opset decides, and the IR version has its own") {
  const auto model = test::model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  CHECK(op::lint(model, {.runtime = {"R", 17, 8}, .max_opset = 17}).empty());
  CHECK_CONTAINS(op::lint(model, {.runtime = {"R", 15, 8}, .max_opset = 16}).at(0).message, "R supports up to 15");
  CHECK_CONTAINS(op::lint(model, {.runtime = {"R", 20, 8}, .max_opset = 11}).at(0).message, "target supports up to 11");
  CHECK_CONTAINS(op::lint(model, {.runtime = {"R", 17, 7}}).at(0).message, "IR version 8");
}

TEST_CASE("lint and drawings survive nodes that break their operators' rules") {
  constexpr std::array ops{"Add",       "Cast",    "Concat",   "Constant", "ConstantOfShape", "Conv",    "Expand",
                           "Flatten",   "Gather",  "GatherND", "Gemm",     "MatMul",          "MaxPool", "Range",
                           "ReduceSum", "Reshape", "Shape",    "Slice",    "Split",           "Squeeze", "Transpose",
                           "Unsqueeze", "Where"};
  constexpr std::array attributes{"axis", "axes", "perm", "start", "end", "to", "value", "value_ints", "transA"};
  constexpr std::array<std::int64_t, 8> numbers{0, 1, 2, 7, -1, -2, INT64_MAX, INT64_MIN};
  std::mt19937 random(11);
  const auto any_of = [&](const auto& choices) { return choices[random() % choices.size()]; };
  onnx::ModelProto model = test::model_of(R"(g (float[N,3,M] x, int64[2] i, int64 s) => (float[1] y)
      <int64[2] c = {0,-1}, int64[1] d = {1}, float[1,2] w = {1,2}> { y = Neg(nowhere) })");
  std::vector<std::string> names{"", "x", "i", "s", "c", "d", "w"};
  for (int count = 0; count < 4000; ++count) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type(any_of(ops));
    names.resize(count % 8 == 0 ? 7 : names.size());
    for (auto inputs = random() % 5; inputs > 0; --inputs) node.add_input(any_of(names));
    if (count % 8 != 7) node.add_output(names.emplace_back(std::to_string(count)));
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(any_of(attributes));
    attribute.set_i(any_of(numbers));
    while (random() % 2 == 0) attribute.add_ints(any_of(numbers));
  }
  CHECK(op::lint(model).at(0).code == "undefined-value");
  CHECK(op::to_dot(model).ends_with("}\n"));
}
