#pragma once

// Applies a patch for good: the result is valid ONNX, and holds nothing that the patch has made useless.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <onnxprobe/graph/apply.hpp>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace onnxprobe::detail::graph {

/// Unlike a NameSet, it outlives edits of the proto.
using OwnNames = std::unordered_set<std::string>;

template <class Body, class Visit>
void for_each_inner_graph(Body& body, const Visit& visit) {
  for (onnx::NodeProto& node : *body.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit(*attribute.mutable_g());
    }
  }
}

template <class Item, class Test>
void erase_from(google::protobuf::RepeatedPtrField<Item>& items, const Test& is_unwanted) {
  items.erase(std::remove_if(items.begin(), items.end(), is_unwanted), items.end());
}

inline void sort_nodes(onnx::GraphProto& graph) {
  NodeList sorted;
  for (const int position : sorted_nodes(graph, {})) *sorted.Add() = std::move(*graph.mutable_node(position));
  *graph.mutable_node() = std::move(sorted);
  for_each_inner_graph(graph, sort_nodes);
}

/// What a node reads, or a graph or a function gives out.
inline OwnNames names_in_use(const onnx::ModelProto& model) {
  OwnNames used;
  const auto add_outputs = [&](const onnx::GraphProto& graph) {
    for (const onnx::ValueInfoProto& output : graph.output()) used.insert(output.name());
  };
  add_outputs(model.graph());
  for (const onnx::FunctionProto& function : model.functions())
    used.insert(function.output().begin(), function.output().end());
  for_each_model_node(model, [&](const onnx::NodeProto& node) {
    used.insert(node.input().begin(), node.input().end());
    for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) { add_outputs(body); });
  });
  return used;
}

/// Removes the nodes and weights that nothing needs any more. What `was_never_used` is the model's own affair.
template <class Body>
void drop_unused(Body& body, const std::function<bool(const std::string&)>& was_never_used) {
  constexpr bool is_graph = std::same_as<Body, onnx::GraphProto>;
  OwnNames needed;
  for (const auto& output : body.output()) {
    if constexpr (is_graph) {
      needed.insert(output.name());
    } else {
      needed.insert(output);
    }
  }
  for_each_inner_graph(body, [&](onnx::GraphProto& inner) { drop_unused(inner, was_never_used); });
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  const auto is_kept = [&](const onnx::NodeProto& node) {
    return std::ranges::any_of(node.output(), is_needed) || std::ranges::all_of(node.output(), was_never_used);
  };
  for (auto node = body.node().rbegin(); node != body.node().rend(); ++node) {
    if (!is_kept(*node)) continue;
    for (const std::string_view name : values_read(*node)) needed.emplace(name);
  }
  erase_from(*body.mutable_node(), std::not_fn(is_kept));
  if constexpr (is_graph) {
    for (const onnx::ValueInfoProto& input : body.input()) needed.insert(input.name());
    for (const onnx::NodeProto& node : body.node()) needed.insert(node.output().begin(), node.output().end());
    const auto is_gone = [&](const auto& value) { return !is_needed(value.name()) && !was_never_used(value.name()); };
    erase_from(*body.mutable_initializer(), is_gone);
    erase_from(*body.mutable_value_info(), is_gone);
  }
}

/// Withdraws what is declared of the `changed` values, and of all that is computed from them.
inline void forget_types(onnx::GraphProto& graph, OwnNames changed) {
  for (const onnx::NodeProto& node : graph.node()) {
    const auto is_changed = [&](std::string_view name) { return changed.contains(std::string(name)); };
    if (has_subgraph(node) || std::ranges::any_of(values_read(node), is_changed))
      changed.insert(node.output().begin(), node.output().end());
  }
  erase_from(*graph.mutable_value_info(),
             [&](const onnx::ValueInfoProto& value) { return changed.contains(value.name()); });
  for_each_inner_graph(graph, [&](onnx::GraphProto& inner) { forget_types(inner, changed); });
}

/// Engines refuse two nodes of one name in a graph.
template <class Body>
void tell_nodes_apart(Body& body, const Renaming& renamed) {
  OwnNames taken;
  for (onnx::NodeProto& node : *body.mutable_node()) {
    if (node.name().empty()) continue;
    const std::string name = renamed(node.name());
    node.set_name(name);
    for (int copy = 2; !taken.insert(node.name()).second; ++copy) node.set_name(concat(name, '_', copy));
  }
  for_each_inner_graph(body, [&](onnx::GraphProto& inner) { tell_nodes_apart(inner, renamed); });
}

/// The node's name lives on in its graft, whose other nodes are named after their results.
inline void name_nodes(const onnx::NodeProto& original, Graft& graft) {
  if (original.name().empty() || graft.nodes.empty()) return;
  if (std::ranges::count(graft.nodes, original.name(), &onnx::NodeProto::name) == 0)
    graft.nodes.back().set_name(original.name());
  for (onnx::NodeProto& node : graft.nodes) {
    if (node.name().empty()) node.set_name(concat(node.output(0), '/', node.op_type()));
  }
}

/// Whether a patch may give a tensor another shape or dtype.
enum class Types : std::uint8_t { stay, may_change };

inline onnx::ModelProto finished(const onnx::ModelProto& model, Patch patch, Types types) {
  OwnNames changed;
  for (auto& [node, graft] : patch.grafts) {
    name_nodes(*node, graft);
    changed.insert(node->output().begin(), node->output().end());
  }
  onnx::ModelProto result = apply(model, patch);
  onnx::GraphProto& graph = *result.mutable_graph();
  sort_nodes(graph);
  const OwnNames used = names_in_use(model);
  const auto was_never_used = [&](const std::string& name) {
    return !used.contains(name) && name.find(mended_mark) == std::string::npos;
  };
  drop_unused(graph, was_never_used);
  if (types == Types::may_change) forget_types(graph, std::move(changed));

  // The next patch of the same node would choose the same names again.
  std::string mark;
  for (int number = 1;
       mark.empty() ||
       std::ranges::any_of(used, [&](const std::string& name) { return name.find(mark) != std::string::npos; });
       ++number)
    mark = concat("/mended", number, '/');
  const Renaming renamed = [&](std::string name) {
    for (std::size_t at = 0; (at = name.find(mended_mark)) != std::string::npos;)
      name.replace(at, mended_mark.size(), mark);
    return name;
  };
  rename_values(graph, renamed);
  tell_nodes_apart(graph, renamed);
  for (onnx::FunctionProto& function : *result.mutable_functions()) {
    drop_unused(function, was_never_used);
    for (onnx::NodeProto& node : *function.mutable_node()) rename_values(node, renamed);
    tell_nodes_apart(function, renamed);
  }
  return result;
}

}  // namespace onnxprobe::detail::graph
