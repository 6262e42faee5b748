#pragma once

// What a graph does with an input, which tells what values it accepts.

#include <algorithm>
#include <memory>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/unfold.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::inputs {

struct Uses {
  /// It indexes tables, and may be at most this.
  std::optional<std::int64_t> highest_index = {};
  std::string table = {};
  /// It hides scores from a Softmax. This is the value, 0 or 1, that hides nothing.
  std::optional<int> keeps_with = {};
  /// It is added to something as it is, as an additive mask would be.
  bool is_added = false;
  /// It is summed, so a mask stands for a length, and can have no holes.
  bool is_summed = false;
  bool is_length = false;
  /// The node that needs it above 0.
  std::string positive_for = {};
  /// The output in which it comes back with more appended along `grown_axis`.
  std::string grown_output = {};
  std::int64_t grown_axis = 0;
};

using graph::Id;
using graph::Ids;
using graph::no_id;

class UseReader {
 public:
  explicit UseReader(const onnx::ModelProto& model)
      : outline_(graph::outline(std::make_shared<const graph::Graph>(store::ModelFile{.proto = model}))),
        graph_(*outline_),
        constants_(graph_.model.proto.graph(), false) {}

  [[nodiscard]] Uses of(const std::string& input) const {
    Uses uses;
    std::set<Id> seen;
    for (std::vector<Trail> pending{{graph_.find(input)}}; !pending.empty();) {
      const Trail trail = pending.back();
      pending.pop_back();
      if (!seen.insert(trail.value).second) continue;
      for (const Id reader : graph_.values[trail.value].readers) {
        const graph::Node& node = graph_.nodes[reader];
        for (int position = 0; position < node.proto->input_size(); ++position) {
          if (input_of(node, position) != trail.value) continue;
          if (const std::optional<Trail> next = passed_on(node, position, trail)) {
            for (const Id output : node.outputs) pending.emplace_back(*next).value = output;
          }
          if (graph_.values[trail.value].name == input) note_growth(node, position, uses);
          note_index(node, position, trail, uses);
          note_mask(node, position, trail, uses);
          note_domain(node, position, uses);
        }
      }
    }
    return uses;
  }

  /// The sizes that the constants and weights just before a node hold, as those of the example that it was traced with.
  [[nodiscard]] std::vector<std::int64_t> sizes_near(const std::string& node_name) const {
    constexpr std::size_t most_nodes = 12;
    Ids nodes = graph_.with_ancestors(nodes_named(node_name));
    nodes.resize(std::min(nodes.size(), most_nodes));
    std::vector<std::int64_t> sizes;
    for (const Id node : nodes) {
      for (const Id id : graph_.nodes[node].inputs) {
        if (id == no_id) continue;
        const Shape shape = constant_shape(id).value_or(Shape());
        for (const std::int64_t size :
             constants_.integers(graph_.values[id].name).value_or(std::vector(shape.begin(), shape.end()))) {
          if (size > 0 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
        }
      }
    }
    return sizes;
  }

  /// The inputs that a node depends on, the nearest first; empty if no node has the name.
  [[nodiscard]] std::vector<std::string> inputs_before(const std::string& node_name) const {
    Ids found;
    for (const Id node : graph_.with_ancestors(nodes_named(node_name))) {
      for (const Id id : graph_.varying_inputs(node))
        graph::add_id(found, graph_.values[id].maker == no_id ? id : no_id);
    }
    std::vector<std::string> names;
    for (const Id id : found) names.push_back(graph_.values[id].name);
    return names;
  }

 private:
  /// The input, as it arrives at a later value.
  struct Trail {
    Id value;
    double offset = 0;
    /// Zeros and ones have changed places.
    bool is_flipped = false;
    /// It is still the input plus `offset`.
    bool is_linear = true;
  };

  /// Scores at or below this vanish in a Softmax.
  static constexpr double hides_below = -1000;

  [[nodiscard]] Ids nodes_named(const std::string& name) const {
    Ids found;
    for (Id node = 0; node < graph_.nodes.size() && !name.empty(); ++node) {
      if (graph_.nodes[node].site.node->name() == name) found.push_back(node);
    }
    return found;
  }

  static Id input_of(const graph::Node& node, int position) {
    return position >= 0 && position < node.proto->input_size() ? node.inputs[static_cast<std::size_t>(position)]
                                                                : no_id;
  }

  /// The value that `id` is a converted or repeated copy of, if there is one.
  [[nodiscard]] Id source_of(Id id, std::initializer_list<std::string_view> through) const {
    const Id maker = graph_.values[id].maker;
    return maker != no_id && is_among(graph_.nodes[maker].op(), through) ? input_of(graph_.nodes[maker], 0) : no_id;
  }

  [[nodiscard]] std::optional<Shape> constant_shape(Id id) const {
    for (; id != no_id;
         id = source_of(id, {"Cast", "CastLike", "DequantizeLinear", "Identity", "Mul", "QuantizeLinear"})) {
      const std::optional<ValueInfo> info = constants_.info(graph_.values[id].name);
      if (!info) continue;
      Shape shape;
      for (const DeclaredDim& dim : *info->shape) shape.push_back(*dim.size);
      return shape;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<double> scalar(const graph::Node& node, int position) const {
    for (Id id = input_of(node, position); id != no_id;
         id = source_of(id, {"Cast", "CastLike", "Expand", "Identity", "Reshape", "Unsqueeze"})) {
      const Id maker = graph_.values[id].maker;
      const onnx::AttributeProto* fill = maker != no_id && graph_.nodes[maker].op() == "ConstantOfShape"
                                             ? graph::find_attribute(*graph_.nodes[maker].proto, "value")
                                             : nullptr;
      const std::optional<Tensor> value =
          fill != nullptr ? graph::Constants::tiny_tensor(fill->t()) : constants_.tiny(graph_.values[id].name);
      if (value) return value->count() == 1 ? std::optional(element_as(value->view(), 0)) : std::nullopt;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Trail> passed_on(const graph::Node& node, int position, Trail trail) const {
    const std::string& op = node.op();
    const bool is_moved =
        position == 0 &&
        is_among(op, {"Cast", "CastLike", "Clip", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",
                      "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
    if (is_moved || is_among(op, {"And", "Concat", "Min"}) || (is_among(op, {"If", "Where"}) && position > 0))
      return trail;
    const std::optional<double> other = node.proto->input_size() == 2 ? scalar(node, 1 - position) : std::nullopt;
    if (other && (op == "Add" || (op == "Sub" && position == 0))) {
      trail.offset += op == "Add" ? *other : -*other;
      return trail;
    }
    trail.is_linear = false;
    const bool flips = op == "Not" || (op == "Equal" && other == 0) || (op == "Sub" && other == 1);
    trail.is_flipped ^= flips;
    return flips || (op == "Equal" && other == 1) || (op == "Mul" && other > 0) ? std::optional(trail) : std::nullopt;
  }

  void note_index(const graph::Node& node, int position, const Trail& trail, Uses& uses) const {
    const std::string& op = node.op();
    std::optional<double> size;
    if (position == 1 && is_among(op, {"Gather", "GatherBlockQuantized", "GatherElements", "GatherND"})) {
      const std::optional<Shape> table = constant_shape(input_of(node, 0));
      const std::int64_t axis =
          graph::integer_attribute(*node.proto, op == "GatherBlockQuantized" ? "gather_axis" : "axis", 0);
      const std::int64_t rank = table ? std::ssize(*table) : 0;
      if (axis >= -rank && axis < rank)
        size = static_cast<double>((*table)[static_cast<std::size_t>((axis + rank) % rank)]);
    } else if (op.ends_with("EmbedLayerNormalization") && position < 2 && node.proto->input_size() > 4) {
      const std::optional<Shape> table = constant_shape(input_of(node, 2 + 2 * position));
      if (table && !table->empty()) size = static_cast<double>((*table)[0]);
    } else if (op == "OneHot" && position == 0) {
      size = scalar(node, 1);
    }
    if (!size || !trail.is_linear) return;
    const auto highest = static_cast<std::int64_t>(std::clamp(*size - 1 - trail.offset, 0.0, 0x1p52));
    if (uses.highest_index && *uses.highest_index <= highest) return;
    uses.highest_index = highest;
    uses.table = graph::describe_node(node.site);
  }

  void note_mask(const graph::Node& node, int position, const Trail& trail, Uses& uses) const {
    const std::string& op = node.op();
    const auto hides = [&](int other) { return scalar(node, other).value_or(0) <= hides_below; };
    const bool is_condition = op == "Where" && position == 0;
    // Adding a number may have turned 1 into 0, and then nothing is known.
    if (trail.offset == 0 && !uses.keeps_with) {
      if ((op == "Mul" && position < 2 && hides(1 - position)) || (is_condition && hides(1)))
        uses.keeps_with = trail.is_flipped ? 1 : 0;
      if (is_condition && hides(2)) uses.keeps_with = trail.is_flipped ? 0 : 1;
    }
    uses.is_added |= op == "Add" && trail.is_linear && !scalar(node, position == 0 ? 1 : 0);
    uses.is_summed |= op == "ReduceSum" || op.ends_with("EmbedLayerNormalization");
  }

  static void note_domain(const graph::Node& node, int position, Uses& uses) {
    const std::string& op = node.op();
    uses.is_length |=
        (position == 4 && is_among(op, {"GRU", "LSTM", "RNN"})) || (position == 1 && op == "ReverseSequence");
    const bool needs_positive =
        is_among(op, {"ConstantOfShape", "Log", "Reciprocal", "Sqrt"}) ||
        (position > 0 && is_among(op, {"Div", "Expand", "Mod", "Range", "Reshape", "Resize", "Tile", "TopK"}));
    if (needs_positive && uses.positive_for.empty()) uses.positive_for = graph::describe_node(node.site);
  }

  void note_growth(const graph::Node& node, int position, Uses& uses) const {
    const bool is_fused =
        node.op() == "GroupQueryAttention" && (position == 3 || position == 4) && node.outputs.size() > 2;
    if (!is_fused && !(node.op() == "Concat" && position == 0 && node.outputs.size() == 1)) return;
    for (Ids pending{node.outputs[static_cast<std::size_t>(is_fused ? position - 2 : 0)]}; !pending.empty();) {
      const graph::Edge& grown = graph_.values[pending.back()];
      const Id id = pending.back();
      pending.pop_back();
      if (grown.is_output) {
        uses.grown_output = grown.name;
        uses.grown_axis = is_fused ? 2 : graph::integer_attribute(*node.proto, "axis", 0);
        return;
      }
      for (const Id reader : grown.readers) {
        const graph::Node& next = graph_.nodes[reader];
        if (next.op() == "If" || (is_among(next.op(), {"Cast", "Div", "Identity", "Mul"}) && next.inputs[0] == id))
          graph::add_id(pending, next.outputs.at(0));
      }
    }
  }

  std::shared_ptr<const graph::Graph> outline_;
  const graph::Graph& graph_;
  graph::Constants constants_;
};

}  // namespace onnxprobe::detail::inputs
