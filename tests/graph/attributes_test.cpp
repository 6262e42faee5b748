#include <doctest/doctest.h>

#include <onnxprobe/graph.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/source_line.hpp>

#include "support/models.hpp"

namespace op = onnxprobe;

namespace {

onnx::NodeProto node_of(const std::string& call) {
  return test::model_of("g (float x) => (float y) { y = " + call + " }").graph().node(0);
}

std::string differences_between(const char* candidate, std::int64_t candidate_opset, const char* reference,
                                std::int64_t reference_opset) {
  std::string text;
  for (const auto& [name, ours, theirs] : op::detail::graph::attribute_differences(
           {node_of(candidate), candidate_opset}, {node_of(reference), reference_opset}, 3)) {
    text.append(name).append(": ").append(ours).append(" / ").append(theirs);
  }
  return text;
}

}  // namespace

TEST_CASE("an attribute that is left out has the default of its operator and opset") {
  CHECK(differences_between("LeakyRelu(x)", 17, "LeakyRelu<alpha = 1.0>(x)", 17) == "alpha: 0.01 by default / 1");
  CHECK(differences_between("Elu(x)", 17, "Elu<alpha = 1.0>(x)", 17).empty());
  CHECK(differences_between("Softmax(x)", 11, "Softmax(x)", 13) == "axis: 1 by default / -1 by default");
  CHECK(differences_between("Softmax(x)", 13, "Softmax<axis = 2>(x)", 13).empty());
  CHECK(differences_between("Conv<pads = [0, 0], strides = [1], kernel_shape = [3]>(x, x)", 17, "Conv(x, x)", 17)
            .empty());
  CHECK(differences_between("Conv<pads = [1, 0]>(x, x)", 17, "Conv(x, x)", 17) == "pads: [1,0] / not set");
}

TEST_CASE("a node's line of source is the innermost one outside PyTorch") {
  onnx::NodeProto node = node_of("Neg(x)");
  CHECK(op::detail::graph::source_line(node).empty());
  node.set_doc_string(
      "/lib/torch/nn/functional.py(1500): relu\n/my models/net.py(12): forward\n/my models/main.py(3): <module>\n");
  CHECK(op::detail::graph::source_line(node) == "/my models/net.py:12");

  onnx::StringStringEntryProto entry;
  entry.set_key("pkg.torch.onnx.stack_trace");
  entry.set_value("File \"a.py\", line 3, in f\n  g()\n  File \"b.py\", line 40, in g\n  File \"/torch/c.py\", line 9");
  const std::string bytes = entry.SerializeAsString();
  REQUIRE(bytes.size() < 128);
  // Field 9, metadata_props, which older onnx headers lack.
  REQUIRE(node.ParseFromString(node.SerializeAsString() + '\x4A' + static_cast<char>(bytes.size()) + bytes));
  CHECK(op::detail::graph::source_line(node) == "b.py:40");
}

TEST_CASE("lint warns of random nodes and of those that train, and finds no mistake in them") {
  const auto warnings = [](const std::string& body) {
    const onnx::ModelProto model = test::model_of(
        "g (float[2] x) => (float[2] y) <bool yes = {1}, bool no = {0}, float half = {0.5}, float none = {0.0}> {" +
        body + "}");
    CHECK(op::lint(model).empty());
    std::string text;
    for (const op::Finding& warning : op::lint_warnings(model))
      text.append(warning.code).append(" at ").append(warning.place);
    return text;
  };
  CHECK(warnings("y = Dropout(x, half, yes)") == "training-mode at make_y");
  CHECK(warnings("y = Dropout(x, half, no)").empty());
  CHECK(warnings("y = Dropout(x, none, yes)").empty());
  CHECK(warnings("y, m, v = BatchNormalization<training_mode = 1>(x, x, x, x, x)") == "training-mode at make_y");
  CHECK(warnings("y = If(yes) <then_branch = t () => (float[2] u) { u = Bernoulli(x) }, else_branch = e () => "
                 "(float[2] v) { v = Neg(x) }>") == "random at u");
}

TEST_CASE("uneven padding is tried on both sides alike, and on the other side") {
  const auto other_pads = [](const std::string& pads) {
    std::string text;
    const onnx::NodeProto pool = node_of("MaxPool<kernel_shape = [3, 3], pads = " + pads + ">(x)");
    for (const onnx::AttributeProto& other : op::detail::graph::other_attribute_values({pool, 17}, 4)) {
      if (other.name() == "pads") text += op::detail::graph::attribute_value_text(other);
    }
    return text;
  };
  CHECK(other_pads("[0, 0, 2, 2]") == "[1,1,1,1][2,2,0,0]");
  CHECK(other_pads("[1, 2, 1, 2]").empty());
}
