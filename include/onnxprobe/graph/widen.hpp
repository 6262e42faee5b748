#pragma once

// Computes some nodes of a float16 model in float32, with Casts only where they meet the others.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/in_file.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <set>
#include <string>
#include <tuple>
#include <utility>

namespace onnxprobe::detail::graph {

/// `narrow` are the graph's float16 values.
inline bool can_widen(const Graph& graph, Id id, const std::set<Id>& narrow) {
  const Node& node = graph.nodes[id];
  const auto is_narrow = [&](Id value) { return narrow.contains(value); };
  const auto names_dtype = [](const onnx::AttributeProto& attribute) {
    return attribute.has_t() || attribute.name() == "dtype";
  };
  return is_in_file(node) && !has_subgraph(*node.proto) &&
         function_called_by(*node.proto, graph.original()) == nullptr && !reads_shape(*node.proto) &&
         node.op().find("Sequence") == std::string::npos &&
         std::ranges::none_of(node.proto->attribute(), names_dtype) &&
         (std::ranges::any_of(node.inputs, is_narrow) || std::ranges::any_of(node.outputs, is_narrow));
}

/// A patch of the file. Weights stay float16 there, so it hardly grows.
inline Patch widened(const Graph& graph, const Ids& nodes, const std::set<Id>& narrow) {
  std::map<const onnx::NodeProto*, Id> chosen;
  for (const Id node : nodes) chosen.emplace(graph.nodes[node].site.node, node);
  const auto to = [](DType dtype) { return int_attribute("to", static_cast<int>(dtype)); };
  Patch patch;
  // By the body that reads a tensor, and its name.
  std::map<std::tuple<const onnx::NodeProto*, std::string, std::string>, std::string> casts;
  for (const Id id : std::set(nodes.begin(), nodes.end())) {
    const Node& node = graph.nodes[id];
    const onnx::NodeProto& stored = *node.site.node;
    if (chosen.at(&stored) != id) continue;
    Graft& graft = patch.replace(stored);
    onnx::NodeProto wide = cast_target(stored) == DType::float16 ? with_attribute(stored, to(DType::float32)) : stored;
    for (int i = 0; i < stored.input_size(); ++i) {
      const Id input = node.inputs[static_cast<std::size_t>(i)];
      if (!narrow.contains(input)) continue;
      const Site maker = graph.values[input].maker == no_id ? Site() : graph.nodes[graph.values[input].maker].site;
      const bool is_wide = chosen.contains(maker.node) && are_neighbours(maker, node.site) &&
                           std::ranges::count(maker.node->output(), stored.input(i)) > 0;
      std::string& name = casts[{node.site.outer ? node.site.outer->node : nullptr, node.site.part, stored.input(i)}];
      if (name.empty())
        name = is_wide ? wide_name(stored.input(i)) : graft.step("Cast", {stored.input(i)}, {to(DType::float32)});
      wide.set_input(i, name);
    }
    const std::size_t position = graft.nodes.size();
    graft.nodes.push_back(std::move(wide));
    for (int i = 0; i < stored.output_size(); ++i) {
      if (!narrow.contains(graph.find(node.proto->output(i)))) continue;
      graft.nodes[position].set_output(i, wide_name(stored.output(i)));
      graft.make(stored.output(i), "Cast", {wide_name(stored.output(i))}, {to(DType::float16)});
    }
  }
  return patch;
}

}  // namespace onnxprobe::detail::graph
