#pragma once

// A model with every way through its bodies written out, and what can be known of its values without a run.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/types.hpp>
#include <onnxprobe/graph/unfold.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

using graph::Id;
using graph::Ids;
using graph::no_id;

inline Id input_of(const graph::Node& node, int position) {
  return position >= 0 && position < node.proto->input_size() ? node.inputs[static_cast<std::size_t>(position)] : no_id;
}

class Outline {
  std::shared_ptr<const graph::Graph> owned_;

 public:
  explicit Outline(onnx::ModelProto model)
      : owned_(graph::outline(std::make_shared<const graph::Graph>(store::ModelFile{.proto = std::move(model)}))),
        graph(*owned_),
        constants_(graph.model.proto.graph(), false),
        known_(graph.model.proto.graph(), 0) {}

  const graph::Graph& graph;

  [[nodiscard]] std::optional<Shape> constant_shape(Id id) const {
    for (; id != no_id;
         id = source_of(id, {"Cast", "CastLike", "DequantizeLinear", "Identity", "Mul", "QuantizeLinear"})) {
      // A tied table is a transposed or reshaped weight, whose shape follows from the rules.
      const ValueInfo info =
          constants_.info(graph.values[id].name).value_or(graph.values[id].is_constant ? known(id) : ValueInfo());
      if (!info.shape || !std::ranges::all_of(*info.shape, [](const DeclaredDim& dim) { return dim.size.has_value(); }))
        continue;
      Shape shape;
      for (const DeclaredDim& dim : *info.shape) shape.push_back(*dim.size);
      return shape;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<double> scalar(const graph::Node& node, int position) const {
    for (Id id = input_of(node, position); id != no_id;
         id = source_of(id, {"Cast", "CastLike", "Expand", "Identity", "Reshape", "Unsqueeze"})) {
      const Id maker = graph.values[id].maker;
      const onnx::AttributeProto* fill = maker != no_id && graph.nodes[maker].op() == "ConstantOfShape"
                                             ? graph::find_attribute(*graph.nodes[maker].proto, "value")
                                             : nullptr;
      const std::optional<Tensor> value =
          fill != nullptr ? graph::Constants::tiny_tensor(fill->t()) : constants_.tiny(graph.values[id].name);
      if (value) return value->count() == 1 ? std::optional(element_as(value->view(), 0)) : std::nullopt;
    }
    return std::nullopt;
  }

  /// The sizes that the constants and weights just before a node hold, as those of the example that it was traced with.
  [[nodiscard]] std::vector<std::int64_t> sizes_near(const std::string& node_name) const {
    constexpr std::size_t most_nodes = 12;
    Ids nodes = graph.with_ancestors(nodes_named(node_name));
    nodes.resize(std::min(nodes.size(), most_nodes));
    std::vector<std::int64_t> sizes;
    for (const Id node : nodes) {
      for (const Id id : graph.nodes[node].inputs) {
        if (id == no_id) continue;
        const Shape shape = constant_shape(id).value_or(Shape());
        for (const std::int64_t size :
             constants_.integers(graph.values[id].name).value_or(std::vector(shape.begin(), shape.end()))) {
          if (size > 0 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
        }
      }
    }
    return sizes;
  }

  /// The inputs that a node depends on, the nearest first; empty if no node has the name.
  [[nodiscard]] std::vector<std::string> inputs_before(const std::string& node_name) const {
    Ids found;
    for (const Id node : graph.with_ancestors(nodes_named(node_name))) {
      for (const Id id : graph.varying_inputs(node)) graph::add_id(found, graph.values[id].maker == no_id ? id : no_id);
    }
    std::vector<std::string> names;
    for (const Id id : found) names.push_back(graph.values[id].name);
    return names;
  }

  /// What is declared or follows from the rules.
  [[nodiscard]] const ValueInfo& known(Id id) const { return known_[id == no_id ? "" : graph.values[id].name]; }

  /// Whether a fused attention has this name. Its kernel may refuse sizes that the model allows.
  [[nodiscard]] bool is_attention(const std::string& node_name) const {
    return std::ranges::any_of(nodes_named(node_name), [&](Id node) {
      return graph::operator_of(*graph.nodes[node].proto).attention.has_value();
    });
  }

 private:
  [[nodiscard]] Ids nodes_named(const std::string& name) const {
    Ids found;
    for (Id node = 0; node < graph.nodes.size() && !name.empty(); ++node) {
      if (graph.nodes[node].site.node->name() == name) found.push_back(node);
    }
    return found;
  }

  /// The value that `id` is a converted or repeated copy of, if there is one.
  [[nodiscard]] Id source_of(Id id, std::initializer_list<std::string_view> through) const {
    const Id maker = graph.values[id].maker;
    return maker != no_id && is_among(graph.nodes[maker].op(), through) ? input_of(graph.nodes[maker], 0) : no_id;
  }

  graph::Constants constants_;
  graph::KnownValues known_;
};

}  // namespace onnxprobe::detail::inputs
