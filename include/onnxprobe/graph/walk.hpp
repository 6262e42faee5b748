#pragma once

// Walks over graphs. The names that these functions return point into the proto.

#include <algorithm>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace onnxprobe::detail::graph {

using NameSet = std::unordered_set<std::string_view>;

/// Before IR 4, every initializer had to be an input too.
inline constexpr std::int64_t first_ir_with_plain_weights = 4;

/// Takes the text up to the first space off `text`.
inline std::string_view next_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

inline bool is_op(const onnx::NodeProto& node, std::string_view op) {
  return node.op_type() == op && is_default_domain(node.domain());
}

inline bool is_any_op(const onnx::NodeProto& node, std::initializer_list<std::string_view> ops) {
  return std::any_of(ops.begin(), ops.end(), [&](std::string_view op) { return is_op(node, op); });
}

inline const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

inline std::int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, std::int64_t otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

/// A node's name, or else that of its first output.
inline std::string place_of(const onnx::NodeProto& node) {
  return node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
}

/// "Reshape 'node_view_7'", or "the Reshape that makes 'view_7'" for a node without a name.
inline std::string describe_node(const onnx::NodeProto& node) {
  const std::string op = printable(node.op_type());
  if (!node.name().empty()) return concat(op, " '", printable(node.name()), "'");
  return node.output().empty() ? concat("a nameless ", op)
                               : concat("the ", op, " that makes '", printable(node.output(0)), "'");
}

/// Calls `visit(attribute, graph)` for each graph that is an attribute of the node.
template <class Visit>
void for_each_subgraph(const onnx::NodeProto& node, const Visit& visit) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) visit(attribute, attribute.g());
    for (const onnx::GraphProto& graph : attribute.graphs()) visit(attribute, graph);
  }
}

inline bool has_subgraph(const onnx::NodeProto& node) {
  return std::any_of(node.attribute().begin(), node.attribute().end(), [](const onnx::AttributeProto& attribute) {
    return attribute.has_g() || attribute.graphs_size() > 0;
  });
}

/// Calls `visit(node)` for each node of a graph or a function, and of its subgraphs at any depth.
template <class Body, class Visit>
void for_each_node(const Body& body, const Visit& visit) {
  for (const onnx::NodeProto& node : body.node()) {
    visit(node);
    for_each_subgraph(node,
                      [&](const onnx::AttributeProto&, const onnx::GraphProto& graph) { for_each_node(graph, visit); });
  }
}

/// The same for the model's graph, and then for its functions.
template <class Visit>
void for_each_model_node(const onnx::ModelProto& model, const Visit& visit) {
  for_each_node(model.graph(), visit);
  for (const onnx::FunctionProto& function : model.functions()) for_each_node(function, visit);
}

inline NameSet initializer_names(const onnx::GraphProto& graph) {
  NameSet names;
  for (const onnx::TensorProto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) names.insert(tensor.values().name());
  return names;
}

inline std::vector<std::string_view> values_read(const onnx::NodeProto& node);

/// The values that a subgraph takes from the graphs around it, each once.
inline std::vector<std::string_view> captured_values(const onnx::GraphProto& graph) {
  NameSet known = initializer_names(graph);
  for (const onnx::ValueInfoProto& input : graph.input()) known.insert(input.name());
  for (const onnx::NodeProto& node : graph.node()) known.insert(node.output().begin(), node.output().end());
  std::vector<std::string_view> captured;
  const auto read = [&](std::string_view name) {
    if (known.insert(name).second) captured.push_back(name);
  };
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string_view name : values_read(node)) read(name);
  }
  for (const onnx::ValueInfoProto& output : graph.output()) read(output.name());
  return captured;
}

/// A node's inputs, without the omitted ones, and then what its subgraphs capture. A name may repeat.
inline std::vector<std::string_view> values_read(const onnx::NodeProto& node) {
  std::vector<std::string_view> names;
  for (const std::string& name : node.input()) {
    if (!name.empty()) names.emplace_back(name);
  }
  for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& graph) {
    for (const std::string_view name : captured_values(graph)) names.push_back(name);
  });
  return names;
}

/// For each value that a node of this graph makes, the index of that node.
inline std::unordered_map<std::string_view, int> producers(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> made_by;
  made_by.reserve(static_cast<std::size_t>(graph.node_size()));
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& name : graph.node(index).output()) {
      if (!name.empty()) made_by.emplace(name, index);
    }
  }
  return made_by;
}

}  // namespace onnxprobe::detail::graph
