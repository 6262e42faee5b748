#pragma once

// Reads the interface of an ordinary model from its proto.

#include <cstdint>
#include <map>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::store {

inline std::string port_type_text(const onnx::TypeProto& type) {
  const auto element = [](std::int32_t number) {
    const std::optional<DType> dtype = dtype_from_onnx(number);
    return dtype ? to_string(*dtype) : "?";
  };
  if (type.has_sequence_type()) return concat("sequence(", port_type_text(type.sequence_type().elem_type()), ')');
  if (type.has_optional_type()) return concat("optional(", port_type_text(type.optional_type().elem_type()), ')');
  if (type.has_sparse_tensor_type()) return concat("sparse(", element(type.sparse_tensor_type().elem_type()), ')');
  if (!type.has_map_type()) return element(type.tensor_type().elem_type());
  return concat("map(", element(type.map_type().key_type()), ',', port_type_text(type.map_type().value_type()), ')');
}

inline ModelOutline::Port outline_of(const onnx::ValueInfoProto& value) {
  return {value.name(), port_type_text(value.type()), declared_shape(value.type().tensor_type())};
}

using OperatorCounts = std::map<std::pair<std::string_view, std::string_view>, std::size_t>;

template <class Body>
void count_operators(const Body& body, OperatorCounts& counts) {
  for (const onnx::NodeProto& node : body.node()) {
    ++counts[{node.domain() == "ai.onnx" ? std::string_view() : node.domain(), node.op_type()}];
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) count_operators(attribute.g(), counts);
      for (const onnx::GraphProto& graph : attribute.graphs()) count_operators(graph, counts);
    }
  }
}

inline std::vector<ModelOutline::Operator> operators_of(const onnx::ModelProto& model) {
  OperatorCounts counts;
  count_operators(model.graph(), counts);
  for (const onnx::FunctionProto& function : model.functions()) count_operators(function, counts);
  std::vector<ModelOutline::Operator> operators;
  for (const auto& [id, count] : counts) operators.push_back({std::string(id.first), std::string(id.second), count});
  sort_stably(operators, [](const auto& left, const auto& right) { return left.count > right.count; });
  return operators;
}

inline ModelOutline outline_of(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  ModelOutline outline{
      .producer = concat(model.producer_name(), model.producer_version().empty() ? "" : " ", model.producer_version()),
      .ir_version = model.ir_version(),
      .nodes = static_cast<std::size_t>(graph.node_size()),
      .operators = operators_of(model)};
  for (const auto& opset : model.opset_import()) outline.opsets.push_back({opset.domain(), opset.version()});
  std::unordered_set<std::string_view> weights;
  for (const auto& initializer : graph.initializer()) weights.insert(initializer.name());
  for (const auto& input : graph.input()) {
    if (!weights.contains(input.name())) outline.inputs.push_back(outline_of(input));
  }
  for (const auto& output : graph.output()) outline.outputs.push_back(outline_of(output));
  return outline;
}

}  // namespace onnxprobe::detail::store
