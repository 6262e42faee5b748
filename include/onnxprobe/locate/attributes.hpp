#pragma once

// Which attributes of two nodes differ, in words.

#include <algorithm>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

/// "Conv" for ONNX Runtime's FusedConv, which is a Conv and what follows it.
inline std::string_view base_op(const std::string& op) {
  return std::string_view(op).substr(op.starts_with("Fused") ? 5 : 0);
}

/// A digest of a tensor's bytes. Data in a file is left out, since its place says nothing of its values.
inline std::size_t stored_digest(onnx::TensorProto tensor) {
  tensor.clear_name();
  tensor.clear_external_data();
  return std::hash<std::string>{}(tensor.SerializeAsString());
}

inline std::string attribute_value_text(const onnx::AttributeProto& attribute) {
  const auto number = [](float value) { return number_text(value); };
  if (attribute.has_f()) return number(attribute.f());
  if (attribute.has_i()) return concat(attribute.i());
  if (attribute.has_s()) return concat('"', attribute.s(), '"');
  if (attribute.has_t()) return concat("a tensor with the digest ", stored_digest(attribute.t()) % 100000);
  if (attribute.has_g()) {
    // Neither names nor the order of nodes count.
    std::size_t digest = 0;
    for (const onnx::TensorProto& tensor : attribute.g().initializer()) digest += stored_digest(tensor);
    for (const onnx::NodeProto& node : attribute.g().node()) {
      digest += std::hash<std::string>{}(node.op_type() + join(node.attribute(), ",", attribute_value_text));
    }
    return concat("a graph of ", counted(attribute.g().node_size(), "node"), " with the digest ", digest % 100000);
  }
  if (attribute.type() == onnx::AttributeProto::INT || attribute.type() == onnx::AttributeProto::FLOAT) return "0";
  return concat('[', join(attribute.ints(), ","), join(attribute.floats(), ",", number), join(attribute.strings(), ","),
                ']');
}

/// Whether leaving the attribute out would mean the same. Runtimes spell out the defaults when they save a model.
inline bool is_default(const onnx::NodeProto& node, const onnx::AttributeProto& attribute, std::int64_t rank) {
  const std::string& name = attribute.name();
  const std::string text = attribute_value_text(attribute);
  const auto all_are = [&](std::int64_t value) {
    return std::all_of(attribute.ints().begin(), attribute.ints().end(),
                       [&](std::int64_t item) { return item == value; });
  };
  if (is_among(name, {"kernel_shape", "momentum", "allowzero"})) return true;
  if (is_among(name, {"strides", "dilations", "pads"})) return all_are(name == "pads" ? 0 : 1);
  if (is_among(name, {"group", "alpha", "beta", "keepdims", "stash_type", "saturate", "upper"})) return text == "1";
  if (name == "epsilon") return attribute.f() == 1e-5F;
  if (name == "axis" && is_among(node.op_type(), {"Softmax", "LogSoftmax", "LayerNormalization", "TopK"})) {
    return attribute.i() == -1 || attribute.i() == rank - 1;
  }
  return is_among(text, {"0", "\"NOTSET\"", "\"none\"", "\"constant\""});
}

struct AttributeDifference {
  std::string name;
  std::string actual;
  std::string expected;
};

/// `rank` is that of the first input. Between different operators, only the attributes that both have are compared.
inline std::vector<AttributeDifference> attribute_differences(const onnx::NodeProto& actual,
                                                              const onnx::NodeProto& expected, std::int64_t rank) {
  const bool same_op = actual.op_type() == expected.op_type();
  std::vector<AttributeDifference> found;
  for (const onnx::AttributeProto& own : actual.attribute()) {
    // Exporters differ in this, and it matters only for empty tensors.
    if (own.name() == "allowzero") continue;
    const onnx::AttributeProto* other = graph::find_attribute(expected, own.name());
    if (other == nullptr) {
      if (same_op && !is_default(actual, own, rank))
        found.push_back({own.name(), attribute_value_text(own), "not set"});
      continue;
    }
    const bool same_axis = own.name() == "axis" && (!same_op || std::abs(own.i() - other->i()) == rank);
    if (same_axis || attribute_value_text(own) == attribute_value_text(*other)) continue;
    found.push_back({own.name(), attribute_value_text(own), attribute_value_text(*other)});
  }
  for (const onnx::AttributeProto& other : expected.attribute()) {
    if (!same_op || graph::find_attribute(actual, other.name()) != nullptr || is_default(expected, other, rank))
      continue;
    found.push_back({other.name(), "not set", attribute_value_text(other)});
  }
  return found;
}

}  // namespace onnxprobe::detail::locate
