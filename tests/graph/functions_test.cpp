#include <doctest/doctest.h>

#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <random>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;

onnx::FunctionProto& add_function(onnx::ModelProto& model, const std::string& name,
                                  const std::vector<std::string>& callees, bool in_subgraph = false) {
  onnx::FunctionProto& function = *model.add_functions();
  function.set_name(name);
  function.set_domain("local");
  for (const std::string& callee : callees) {
    onnx::NodeProto* node = function.add_node();
    if (in_subgraph) node = node->add_attribute()->mutable_g()->add_node();
    node->set_op_type(callee);
    node->set_domain("local");
  }
  return function;
}

std::string function_names(const onnx::ModelProto& model) {
  return op::detail::join(model.functions(), " ", [](const onnx::FunctionProto& function) { return function.name(); });
}

}  // namespace

TEST_CASE("a function moves before its first caller, even one that calls from a subgraph, and the rest stay") {
  onnx::ModelProto model;
  add_function(model, "z", {});
  add_function(model, "a", {"c", "b"}, true);
  add_function(model, "y", {"Relu"});
  add_function(model, "b", {});
  add_function(model, "c", {});
  CHECK(op::reorder_functions_in_proto(model));
  CHECK(function_names(model) == "z b c a y");
  CHECK_FALSE(op::reorder_functions_in_proto(model));
}

TEST_CASE("in any shuffled graph of calls, every callee comes first") {
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    onnx::ModelProto model;
    for (unsigned i = 0; i < 12; ++i) {
      std::vector<std::string> callees;
      while (i > 0 && random() % 3 != 0) callees.push_back(std::to_string(random() % i));
      add_function(model, std::to_string(i), callees);
    }
    std::shuffle(model.mutable_functions()->pointer_begin(), model.mutable_functions()->pointer_end(), random);
    op::reorder_functions_in_proto(model);
    std::set<std::string> defined;
    for (const onnx::FunctionProto& function : model.functions()) {
      for (const onnx::NodeProto& node : function.node()) CHECK(defined.contains(node.op_type()));
      defined.insert(function.name());
    }
    CHECK(defined.size() == 12);
  }
}

TEST_CASE("a cycle of functions is an error that spells it, and changes nothing") {
  onnx::ModelProto model;
  add_function(model, "top", {"a"});
  add_function(model, "a", {"b"});
  add_function(model, "b", {"a"});
  CHECK_CONTAINS(test::error_of([&] { return op::reorder_functions_in_proto(model); }).cause, ": a -> b -> a");
  CHECK(function_names(model) == "top a b");
}

TEST_CASE("a function that calls another overload of itself is no cycle") {
  onnx::ModelProto model;
  op::detail::store::merge_message(*add_function(model, "f", {"f"}).mutable_node(0), "\x42\x01v");
  op::detail::store::merge_message(add_function(model, "f", {}), "\x6a\x01v");
  CHECK(op::reorder_functions_in_proto(model));
  CHECK(model.functions(0).node_size() == 0);
}

TEST_CASE("reordering a file gives the bytes that reordering its proto does") {
  onnx::ModelProto model = test::model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  *model.mutable_graph()->add_initializer() =
      op::detail::store::tensor_to_proto(op::Tensor(std::vector(9000, 1.5F), {9000}), "w");
  add_function(model, "a", {"b"});
  add_function(model, "b", {});
  const test::TempFolder folder;
  const auto file = test::written(folder / "model.onnx", model);
  CHECK(op::reorder_functions_in_proto(file));
  op::reorder_functions_in_proto(model);
  CHECK(function_names(model) == "b a");
  CHECK(test::read_file(file) == model.SerializeAsString());
}
