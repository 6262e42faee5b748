#pragma once

// The part that each node and tensor plays, as far as the graph shows it.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::graph {

/// Hardly a tensor has more axes, so a longer vector is no shape.
inline constexpr std::int64_t most_sizes = 8;

class Roles {
 public:
  explicit Roles(const Graph& graph) : graph_(graph), from_shapes_(graph.values.size()), inner_(graph.values.size()) {
    std::vector<bool> sums(graph.values.size());
    for (const Node& node : graph.nodes) {
      const Ids inputs = graph.varying_inputs(static_cast<Id>(&node - graph.nodes.data()));
      const auto all_are = [&](const std::vector<bool>& flags) {
        return !inputs.empty() && std::ranges::all_of(inputs, [&](Id id) { return flags[id]; });
      };
      const bool makes_sums = is_any_op(*node.proto, {"ConvInteger", "MatMulInteger"});
      const bool quantizes = is_any_op(*node.proto, {"DynamicQuantizeLinear", "QuantizeLinear"});
      // What is computed from the sums, other than by a Cast, is the unit's result.
      const bool stays_inside = all_are(inner_) && !is_quantized(*node.proto) &&
                                (node.op() == "Cast" || std::ranges::none_of(inputs, [&](Id id) { return sums[id]; }));
      for (const Id id : node.outputs) {
        from_shapes_[id] = reads_shape(*node.proto) || all_are(from_shapes_);
        sums[id] = makes_sums || (node.op() == "Cast" && all_are(sums));
        inner_[id] = makes_sums || quantizes || stays_inside;
      }
      has_quantization = has_quantization || is_quantized(*node.proto);
    }
  }

  /// A few numbers that are computed from shapes alone. Exporters do that in many ways.
  [[nodiscard]] bool is_size(Id id, const Shape& shape) const {
    return from_shapes_[id] && shape.size() <= 1 && checked_count(shape) <= most_sizes;
  }

  /// Codes, sums or scales within a quantised unit, which a model of floats cannot have.
  [[nodiscard]] bool is_inner(Id id) const { return inner_[id]; }

  /// Whether the node only converts, within a unit or between precisions. It counts as a part of its neighbour.
  [[nodiscard]] bool converts(Id node) const {
    const Node& current = graph_.nodes[node];
    if (computes_quantized(*current.proto)) return false;
    const Ids inputs = graph_.varying_inputs(node);
    return is_quantized(*current.proto) || current.op() == "Cast" ||
           (!inputs.empty() && std::ranges::all_of(inputs, [&](Id id) { return inner_[id]; }));
  }

  bool has_quantization = false;

 private:
  const Graph& graph_;
  std::vector<bool> from_shapes_;
  std::vector<bool> inner_;
};

/// Whether each value depends on the inputs' elements, and not just on their sizes.
inline std::vector<bool> data_dependence(const Graph& graph) {
  std::vector<bool> depends(graph.values.size());
  for (Id id = 0; id < graph.values.size(); ++id)
    depends[id] = graph.values[id].maker == no_id && !graph.values[id].is_constant;
  for (const Node& node : graph.nodes) {
    const bool reads_data = !reads_shape(*node.proto) &&
                            std::ranges::any_of(node.inputs, [&](Id id) { return id != no_id && depends[id]; });
    for (const Id id : node.outputs) depends[id] = reads_data;
  }
  return depends;
}

/// The Casts to a 16-bit float, in order, whose result is only moved about until it is cast back. They lose digits,
/// and gain nothing.
inline Ids stray_casts(const Graph& graph) {
  std::vector<bool> is_only_cast_back(graph.values.size());
  Ids casts;
  for (Id node = graph.nodes.size(); node-- > 0;) {
    const auto passes_on = [&](Id reader) {
      const Node& next = graph.nodes[reader];
      if (const std::optional<DType> dtype = cast_target(*next.proto))
        return is_floating(*dtype) && facts(*dtype).bits > 16;
      return reads_shape(*next.proto) ||
             (is_exact(*next.proto) && std::ranges::all_of(next.outputs, [&](Id id) { return is_only_cast_back[id]; }));
    };
    for (const Id id : graph.nodes[node].outputs)
      is_only_cast_back[id] = !graph.values[id].is_output && std::ranges::all_of(graph.values[id].readers, passes_on);
    const std::optional<DType> dtype = cast_target(*graph.nodes[node].proto);
    const Ids& made = graph.nodes[node].outputs;
    if (dtype && is_floating(*dtype) && facts(*dtype).bits <= 16 && !made.empty() && is_only_cast_back[made[0]])
      casts.push_back(node);
  }
  return {casts.rbegin(), casts.rend()};
}

}  // namespace onnxprobe::detail::graph
