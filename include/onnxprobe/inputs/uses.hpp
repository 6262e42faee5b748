#pragma once

// What a graph does with an input, which tells what values it accepts.

#include <algorithm>
#include <list>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <optional>
#include <string>
#include <unordered_map>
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

/// Subgraphs and functions are read as if they were part of the main graph, which at worst shows a use too many.
class UseReader {
 public:
  explicit UseReader(const onnx::ModelProto& model) : model_(model) {
    constants_.emplace_back(model.graph(), false);
    graph::for_each_model_node(model, [&](const onnx::NodeProto& node) {
      for (int i = 0; i < node.input_size(); ++i) readers_[node.input(i)].emplace_back(&node, i);
      for (const std::string& name : node.output()) makers_.emplace(name, &node);
      graph::for_each_subgraph(
          node, [&](const auto&, const onnx::GraphProto& body) { constants_.emplace_back(body, false); });
      const onnx::FunctionProto* function = graph::function_called_by(node, model_);
      for (int i = 0; function != nullptr && i < std::min(node.input_size(), function->input_size()); ++i)
        arguments_.emplace(function->input(i), node.input(i));
    });
  }

  [[nodiscard]] Uses of(const std::string& input) const {
    Uses uses;
    graph::NameSet seen;
    for (std::vector<Trail> pending{{input}}; !pending.empty();) {
      const Trail trail = pending.back();
      pending.pop_back();
      const auto readers = readers_.find(trail.name);
      if (trail.name.empty() || !seen.insert(trail.name).second || readers == readers_.end()) continue;
      for (const auto& [node, position] : readers->second) {
        if (const onnx::FunctionProto* function = graph::function_called_by(*node, model_);
            function != nullptr && position < function->input_size()) {
          pending.emplace_back(trail).name = function->input(position);
        } else if (const std::optional<Trail> next = passed_on(*node, position, trail)) {
          for (const std::string& output : node->output()) pending.emplace_back(*next).name = output;
        }
        if (trail.name == input) note_growth(*node, position, uses);
        note_index(*node, position, trail, uses);
        note_mask(*node, position, trail, uses);
        note_domain(*node, position, uses);
      }
    }
    return uses;
  }

  /// The sizes that the constants and weights just before a node hold, as those of the example that it was traced with.
  [[nodiscard]] std::vector<std::int64_t> sizes_near(const std::string& node_name) const {
    constexpr std::size_t most_nodes = 12;
    std::vector<const onnx::NodeProto*> nodes;
    graph::for_each_model_node(model_, [&](const onnx::NodeProto& node) {
      if (!node_name.empty() && node.name() == node_name) nodes.push_back(&node);
    });
    std::vector<std::int64_t> sizes;
    for (std::size_t i = 0; i < std::min(nodes.size(), most_nodes); ++i) {
      for (const std::string& name : nodes[i]->input()) {
        const Shape shape = constant_shape(name).value_or(Shape());
        std::vector<std::int64_t> found(shape.begin(), shape.end());
        for (const graph::Constants& known : constants_) found = known.integers(name).value_or(found);
        for (const std::int64_t size : found) {
          if (size > 0 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
        }
        if (makers_.contains(name)) nodes.push_back(makers_.at(name));
      }
    }
    return sizes;
  }

 private:
  /// The input, as it arrives at a later value.
  struct Trail {
    std::string_view name;
    double offset = 0;
    /// Zeros and ones have changed places.
    bool is_flipped = false;
    /// It is still the input plus `offset`.
    bool is_linear = true;
  };

  /// Scores at or below this vanish in a Softmax.
  static constexpr double hides_below = -1000;

  /// The value that `name` is a converted or repeated copy of; empty if there is none.
  [[nodiscard]] std::string_view source_of(std::string_view name,
                                           std::initializer_list<std::string_view> through) const {
    const auto maker = makers_.find(name);
    if (maker != makers_.end() && maker->second->input_size() > 0 && is_among(maker->second->op_type(), through))
      return maker->second->input(0);
    return arguments_.contains(name) && arguments_.at(name) != name ? arguments_.at(name) : std::string_view();
  }

  static constexpr int longest_way_back = 8;

  [[nodiscard]] std::optional<Shape> constant_shape(std::string_view name) const {
    for (int step = 0; step < longest_way_back && !name.empty(); ++step) {
      for (const graph::Constants& known : constants_) {
        const std::optional<ValueInfo> info = known.info(name);
        if (!info) continue;
        Shape shape;
        for (const DeclaredDim& dim : *info->shape) shape.push_back(*dim.size);
        return shape;
      }
      name = source_of(name, {"Cast", "CastLike", "DequantizeLinear", "Identity", "Mul", "QuantizeLinear"});
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<double> scalar(const onnx::NodeProto& node, int position) const {
    std::string_view name = position < node.input_size() ? node.input(position) : std::string_view();
    for (int step = 0; step < longest_way_back && !name.empty(); ++step) {
      std::optional<Tensor> value;
      for (const graph::Constants& known : constants_) value = value ? value : known.tiny(name);
      const onnx::AttributeProto* fill = makers_.contains(name) && graph::is_op(*makers_.at(name), "ConstantOfShape")
                                             ? graph::find_attribute(*makers_.at(name), "value")
                                             : nullptr;
      if (fill != nullptr) value = graph::Constants::tiny_tensor(fill->t());
      if (value) return value->count() == 1 ? std::optional(element_as(value->view(), 0)) : std::nullopt;
      name = source_of(name, {"Cast", "CastLike", "Expand", "Identity", "Reshape", "Unsqueeze"});
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Trail> passed_on(const onnx::NodeProto& node, int position, Trail trail) const {
    const std::string& op = node.op_type();
    const bool is_moved =
        position == 0 &&
        is_among(op, {"Cast", "CastLike", "Clip", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",
                      "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
    if (is_moved || is_among(op, {"And", "Concat", "Min"}) || (op == "Where" && position > 0)) return trail;
    const std::optional<double> other = node.input_size() == 2 ? scalar(node, 1 - position) : std::nullopt;
    if (other && (op == "Add" || (op == "Sub" && position == 0))) {
      trail.offset += op == "Add" ? *other : -*other;
      return trail;
    }
    trail.is_linear = false;
    const bool flips = op == "Not" || (op == "Equal" && other == 0) || (op == "Sub" && other == 1);
    trail.is_flipped ^= flips;
    return flips || (op == "Equal" && other == 1) || (op == "Mul" && other > 0) ? std::optional(trail) : std::nullopt;
  }

  void note_index(const onnx::NodeProto& node, int position, const Trail& trail, Uses& uses) const {
    const std::string& op = node.op_type();
    std::optional<double> size;
    if (position == 1 && is_among(op, {"Gather", "GatherBlockQuantized", "GatherElements", "GatherND"})) {
      const std::optional<Shape> table = constant_shape(node.input(0));
      const std::int64_t axis =
          graph::integer_attribute(node, op == "GatherBlockQuantized" ? "gather_axis" : "axis", 0);
      const std::int64_t rank = table ? std::ssize(*table) : 0;
      if (axis >= -rank && axis < rank)
        size = static_cast<double>((*table)[static_cast<std::size_t>((axis + rank) % rank)]);
    } else if (op.ends_with("EmbedLayerNormalization") && position < 2 && node.input_size() > 4) {
      const std::optional<Shape> table = constant_shape(node.input(2 + 2 * position));
      if (table && !table->empty()) size = static_cast<double>((*table)[0]);
    } else if (op == "OneHot" && position == 0) {
      size = scalar(node, 1);
    }
    if (!size || !trail.is_linear) return;
    const auto highest = static_cast<std::int64_t>(std::clamp(*size - 1 - trail.offset, 0.0, 0x1p52));
    if (uses.highest_index && *uses.highest_index <= highest) return;
    uses.highest_index = highest;
    uses.table = graph::describe_node(node);
  }

  void note_mask(const onnx::NodeProto& node, int position, const Trail& trail, Uses& uses) const {
    const std::string& op = node.op_type();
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

  static void note_domain(const onnx::NodeProto& node, int position, Uses& uses) {
    const std::string& op = node.op_type();
    uses.is_length |=
        (position == 4 && is_among(op, {"GRU", "LSTM", "RNN"})) || (position == 1 && op == "ReverseSequence");
    const bool needs_positive =
        is_among(op, {"ConstantOfShape", "Log", "Reciprocal", "Sqrt"}) ||
        (position > 0 && is_among(op, {"Div", "Expand", "Mod", "Range", "Reshape", "Resize", "Tile", "TopK"}));
    if (needs_positive && uses.positive_for.empty()) uses.positive_for = graph::describe_node(node);
  }

  void note_growth(const onnx::NodeProto& node, int position, Uses& uses) const {
    const bool is_fused =
        node.op_type() == "GroupQueryAttention" && (position == 3 || position == 4) && node.output_size() > 2;
    if (!is_fused && !(node.op_type() == "Concat" && position == 0 && node.output_size() == 1)) return;
    const std::string& grown = node.output(is_fused ? position - 2 : 0);
    for (const onnx::ValueInfoProto& output : model_.graph().output()) {
      std::string_view name = output.name();
      for (int step = 0; step < longest_way_back && !name.empty() && name != grown; ++step)
        name = source_of(name, {"Cast", "Div", "Identity", "Mul"});
      if (name != grown) continue;
      uses.grown_output = output.name();
      uses.grown_axis = is_fused ? 2 : graph::integer_attribute(node, "axis", 0);
    }
  }

  const onnx::ModelProto& model_;
  std::list<graph::Constants> constants_;
  std::unordered_map<std::string_view, std::vector<std::pair<const onnx::NodeProto*, int>>> readers_;
  std::unordered_map<std::string_view, const onnx::NodeProto*> makers_;
  /// For a function's parameter, what some call passes.
  std::unordered_map<std::string_view, std::string_view> arguments_;
};

}  // namespace onnxprobe::detail::inputs
