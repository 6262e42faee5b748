#pragma once

// An edit of a model, as a value. It may reach any node: in the main graph, in a body or in a local function.

#include <map>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

inline onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const char* name, onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

inline onnx::AttributeProto int_attribute(const char* name, std::int64_t value) {
  onnx::AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

/// The nodes that take the place of one node, in order. Together they must make its outputs.
class Graft {
 public:
  explicit Graft(const onnx::NodeProto& original)
      : prefix_(concat(original.output().empty() ? "" : original.output(0), "/onnxprobe/")) {}

  /// Adds a step on the way. @return The name of its result.
  std::string step(const char* op, const std::vector<std::string>& inputs,
                   const std::vector<onnx::AttributeProto>& attributes = {}) {
    return make(fresh_name(), op, inputs, attributes).output(0);
  }

  std::string constant(const Tensor& value) { return step("Constant", {}, {tensor_attribute(value)}); }

  /// Adds the node that makes `output`. The reference holds until the next node is added.
  onnx::NodeProto& make(const std::string& output, const char* op, const std::vector<std::string>& inputs,
                        const std::vector<onnx::AttributeProto>& attributes = {}) {
    onnx::NodeProto& node = nodes.emplace_back();
    node.set_op_type(op);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    for (const onnx::AttributeProto& attribute : attributes) *node.add_attribute() = attribute;
    return node;
  }

  std::string fresh_name() { return concat(prefix_, names_++); }

  /// The attribute `value` of a Constant or a ConstantOfShape.
  static onnx::AttributeProto tensor_attribute(const Tensor& value) {
    onnx::AttributeProto attribute;
    attribute.set_name("value");
    attribute.set_type(onnx::AttributeProto::TENSOR);
    *attribute.mutable_t() = store::tensor_to_proto(value);
    return attribute;
  }

  std::vector<onnx::NodeProto> nodes;

 private:
  std::string prefix_;
  int names_ = 0;
};

/// It points at the nodes of one model, which must outlive it.
struct Patch {
  std::map<const onnx::NodeProto*, Graft> grafts = {};
  /// If set, the model has these outputs in place of its own.
  std::optional<std::vector<onnx::ValueInfoProto>> outputs = {};

  /// What stands in the node's place. It is empty at first, which removes the node.
  Graft& replace(const onnx::NodeProto& node) { return grafts.try_emplace(&node, node).first->second; }

  /// Gives the node another constant to read. Other readers of the old one keep it.
  void set_constant(const onnx::NodeProto& node, int input, const Tensor& value) {
    Graft& graft = replace(node);
    onnx::NodeProto reader = graft.nodes.empty() ? node : graft.nodes.back();
    if (!graft.nodes.empty()) graft.nodes.pop_back();
    reader.set_input(input, graft.constant(value));
    graft.nodes.push_back(std::move(reader));
  }

  [[nodiscard]] bool empty() const { return grafts.empty() && !outputs; }
};

/// `target` is a copy of `source`, a graph or a function.
template <class Body>
void apply_grafts(const Body& source, const Patch& patch, Body& target) {
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  for (int i = 0; i < source.node_size(); ++i) {
    const onnx::NodeProto& node = source.node(i);
    if (const auto graft = patch.grafts.find(&node); graft != patch.grafts.end()) {
      for (const onnx::NodeProto& added : graft->second.nodes) *nodes.Add() = added;
      continue;
    }
    onnx::NodeProto& kept = *nodes.Add();
    kept.Swap(target.mutable_node(i));
    for (int k = 0; k < node.attribute_size(); ++k) {
      if (node.attribute(k).has_g())
        apply_grafts(node.attribute(k).g(), patch, *kept.mutable_attribute(k)->mutable_g());
    }
  }
  target.mutable_node()->Swap(&nodes);
}

inline onnx::ModelProto apply(const onnx::ModelProto& model, const Patch& patch) {
  onnx::ModelProto patched = model;
  apply_grafts(model.graph(), patch, *patched.mutable_graph());
  for (int i = 0; i < model.functions_size(); ++i)
    apply_grafts(model.functions(i), patch, *patched.mutable_functions(i));
  if (patch.outputs) {
    patched.mutable_graph()->clear_output();
    for (const onnx::ValueInfoProto& output : *patch.outputs) *patched.mutable_graph()->add_output() = output;
  }
  return patched;
}

}  // namespace onnxprobe::detail::graph
