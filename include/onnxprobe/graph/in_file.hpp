#pragma once

// Carries a patch of an unfolded graph over to the model as the file has it.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <string>
#include <utility>

namespace onnxprobe::detail::graph {

/// Whether the node is in the file, and is no step that unfolding has added.
inline bool is_in_file(const Node& node) { return node.site.node->op_type() == node.op(); }

/// A function sees no name of its caller.
inline bool is_in_function(const Site& site) {
  return site.outer && (!has_subgraph(*site.outer->node) || is_in_function(*site.outer));
}

/// Whether two nodes stand in the same graph, and in the same turn of it.
inline bool are_neighbours(const Site& site, const Site& other) {
  if (!site.outer || !other.outer) return !site.outer && !other.outer;
  return site.part == other.part && site.outer->node == other.outer->node && are_neighbours(*site.outer, *other.outer);
}

/// Whether a node at `site` may read what one at `other` reads or makes.
inline bool shares_names(const Site& site, const Site& other) {
  if (!site.outer || !other.outer) return !other.outer && !is_in_function(site);
  const bool is_beside =
      site.part == other.part && site.outer->node == other.outer->node && shares_names(*site.outer, *other.outer);
  return is_beside || (has_subgraph(*site.outer->node) && shares_names(*site.outer, other));
}

/// What the values that a node may read are called in the file.
inline std::map<std::string, std::string> names_in_file(const Graph& graph, const Node& node) {
  std::map<std::string, std::string> names;
  const auto add = [&](const Node& other) {
    const onnx::NodeProto& stored = *other.site.node;
    for (int i = 0; i < stored.input_size(); ++i) names.emplace(other.proto->input(i), stored.input(i));
    for (int i = 0; i < stored.output_size(); ++i) names.emplace(other.proto->output(i), stored.output(i));
  };
  // Two names of a body may stand for one value in some turn, so the node's own come first.
  add(node);
  for (const Node& other : graph.nodes) {
    if (is_in_file(other) && shares_names(node.site, other.site)) add(other);
  }
  return names;
}

/// Turns the weights of a patch into nodes of its graft, under names that no other graft has.
inline void hold_weights_within(Patch& patch, Graft& graft) {
  for (const auto& [name, value] : std::exchange(patch.weights, {})) {
    const std::string own = graft.fresh_name();
    for (onnx::NodeProto& reader : graft.nodes) std::ranges::replace(*reader.mutable_input(), name, own);
    graft.nodes.insert(graft.nodes.begin(), Graft(own).make(own, "Constant", {}, {Graft::tensor_attribute(value)}));
  }
}

/// `patch` edits that one node. The result is empty if it reads a value that the file has no name for there.
inline Patch in_file(const Graph& graph, Id id, Patch patch) {
  const Node& node = graph.nodes[id];
  if (!is_in_file(node)) return {};
  Graft graft = std::move(patch.grafts.at(node.proto));
  const std::map<std::string, std::string> names =
      node.site.outer ? names_in_file(graph, node) : std::map<std::string, std::string>();
  bool has_names = true;
  for (onnx::NodeProto& added : graft.nodes) {
    if (added.name() == node.proto->name()) added.set_name(node.site.node->name());
    if (!node.site.outer) continue;
    rename_values(added, [&](const std::string& name) {
      has_names = has_names && (names.contains(name) || graph.find(name) == no_id);
      return names.contains(name) ? names.at(name) : name;
    });
  }
  if (is_in_function(node.site)) hold_weights_within(patch, graft);
  patch.grafts = {{node.site.node, std::move(graft)}};
  return has_names ? patch : Patch();
}

/// The place at which the file gives a node its weight. A function serves many calls, so that may be the call.
inline Site site_of_weight(const Graph& graph, Id node, Id weight) {
  for (auto outer = graph.nodes[node].site.outer; outer; outer = outer->outer) {
    if (!has_subgraph(*outer->node) && std::ranges::count(outer->node->input(), graph.values[weight].name) > 0)
      return *outer;
  }
  return graph.nodes[node].site;
}

/// Gives a node, in the file, other values for some weights. Other readers keep the old ones.
inline Patch with_weights(const Graph& graph, Id node, const std::map<Id, Tensor>& weights) {
  const Site site = site_of_weight(graph, node, weights.begin()->first);
  const onnx::NodeProto& reader = site.node == graph.nodes[node].site.node ? *graph.nodes[node].proto : *site.node;
  Patch patch;
  for (int i = 0; i < reader.input_size(); ++i) {
    const auto weight = weights.find(graph.find(reader.input(i)));
    if (weight != weights.end())
      patch.edit(reader).set_input(
          i, patch.weights.emplace(concat(reader.input(i), mended_mark), weight->second).first->first);
  }
  return patch.empty() || &reader == site.node ? patch : in_file(graph, node, std::move(patch));
}

}  // namespace onnxprobe::detail::graph
