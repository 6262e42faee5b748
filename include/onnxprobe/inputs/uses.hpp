#pragma once

// What a graph does with an input, which tells what values it accepts.

#include <algorithm>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/inputs/outline.hpp>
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
  /// It is the shape of a result, which is declared with these sizes.
  std::optional<std::vector<DeclaredDim>> shape = {};
  /// How many nodes look it up, compare it or wrap it around, and how many compute with it.
  int as_code = 0;
  int as_number = 0;

  /// Whether no value is too large to try: the worst that it can do is to miss a table.
  [[nodiscard]] bool is_code() const { return as_code > 0 && as_number == 0; }
};

class UseReader {
 public:
  explicit UseReader(const Outline& outline) : outline_(outline), graph_(outline.graph) {}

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
          const std::optional<Trail> next = passed_on(node, position, trail);
          for (std::size_t i = 0; next && i < node.outputs.size(); ++i)
            pending.emplace_back(*next).value = node.outputs[i];
          if (!next || !next->is_linear) note_reading(node, position, uses);
          if (graph_.values[trail.value].name == input) note_growth(node, position, uses);
          if (graph_.values[trail.value].name == input) note_shape(node, position, uses);
          note_index(node, position, trail, uses);
          note_mask(node, position, trail, uses);
          note_domain(node, position, uses);
        }
      }
    }
    return uses;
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

  [[nodiscard]] std::optional<Trail> passed_on(const graph::Node& node, int position, Trail trail) const {
    const std::string& op = node.op();
    const bool is_moved =
        position == 0 &&
        is_among(op, {"Cast", "CastLike", "Clip", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",
                      "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
    if (is_moved || is_among(op, {"And", "Concat", "Min"}) || (is_among(op, {"If", "Where"}) && position > 0))
      return trail;
    const std::optional<double> other =
        node.proto->input_size() == 2 ? outline_.scalar(node, 1 - position) : std::nullopt;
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
      const std::optional<Shape> table = outline_.constant_shape(input_of(node, 0));
      const std::int64_t axis =
          graph::integer_attribute(*node.proto, op == "GatherBlockQuantized" ? "gather_axis" : "axis", 0);
      const std::int64_t rank = table ? std::ssize(*table) : 0;
      if (axis >= -rank && axis < rank)
        size = static_cast<double>((*table)[static_cast<std::size_t>((axis + rank) % rank)]);
    } else if (op.ends_with("EmbedLayerNormalization") && position < 2 && node.proto->input_size() > 4) {
      const std::optional<Shape> table = outline_.constant_shape(input_of(node, 2 + 2 * position));
      if (table && !table->empty()) size = static_cast<double>((*table)[0]);
    } else if (op == "RotaryEmbedding" && position == (graph::is_default_domain(node.proto->domain()) ? 3 : 1)) {
      const std::optional<Shape> table = outline_.constant_shape(input_of(node, 2));
      if (table && !table->empty()) size = static_cast<double>((*table)[0]);
    } else if (op == "OneHot" && position == 0) {
      size = outline_.scalar(node, 1);
    }
    if (!size || !trail.is_linear) return;
    const auto highest = static_cast<std::int64_t>(std::clamp(*size - 1 - trail.offset, 0.0, 0x1p52));
    if (uses.highest_index && *uses.highest_index <= highest) return;
    uses.highest_index = highest;
    uses.table = graph::describe_node(node.site);
  }

  void note_mask(const graph::Node& node, int position, const Trail& trail, Uses& uses) const {
    const std::string& op = node.op();
    const auto hides = [&](int other) { return outline_.scalar(node, other).value_or(0) <= hides_below; };
    const bool is_condition = op == "Where" && position == 0;
    const std::optional<graph::Attention>& attention = graph::operator_of(*node.proto).attention;
    const bool is_float = is_floating(outline_.known(input_of(node, position)).dtype.value_or(DType::boolean));
    const bool is_fused_mask =
        attention ? position == attention->mask : op.ends_with("EmbedLayerNormalization") && position == 7;
    uses.is_added |= trail.is_linear && ((is_fused_mask && is_float) || (attention && position == attention->bias));
    if (is_fused_mask && !is_float && trail.offset == 0 && !uses.keeps_with) uses.keeps_with = trail.is_flipped ? 0 : 1;
    // Adding a number may have turned 1 into 0, and then nothing is known.
    if (trail.offset == 0 && !uses.keeps_with) {
      if ((op == "Mul" && position < 2 && hides(1 - position)) || (is_condition && hides(1)))
        uses.keeps_with = trail.is_flipped ? 1 : 0;
      if (is_condition && hides(2)) uses.keeps_with = trail.is_flipped ? 0 : 1;
    }
    uses.is_added |= op == "Add" && trail.is_linear && !outline_.scalar(node, position == 0 ? 1 : 0);
    uses.is_summed |= op == "ReduceSum" || (is_fused_mask && !attention);
  }

  static void note_reading(const graph::Node& node, int position, Uses& uses) {
    if (graph::reads_shape(*node.proto)) return;
    const bool is_code = graph::class_of(*node.proto) == graph::OpClass::compares ||
                         (position == 1 && node.op().starts_with("Gather")) ||
                         (position == 0 && is_among(node.op(), {"BitwiseAnd", "CategoryMapper", "LabelEncoder", "Mod",
                                                                "MurmurHash3", "OneHot"}));
    ++(is_code ? uses.as_code : uses.as_number);
  }

  void note_shape(const graph::Node& node, int position, Uses& uses) const {
    const bool is_shape = position == 0
                              ? node.op() == "ConstantOfShape"
                              : is_among(node.op(), {"Expand", "Reshape"}) || (position == 3 && node.op() == "Resize");
    if (is_shape && !uses.shape) uses.shape = outline_.known(node.outputs.at(0)).shape;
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
    const std::optional<graph::Attention>& attention = graph::operator_of(*node.proto).attention;
    const int output = attention ? position - attention->past + 1 : 0;
    const bool is_fused = attention && attention->past >= 0 && output >= 1 && output <= attention->pasts &&
                          output < node.proto->output_size() && !node.proto->output(output).empty();
    if (!is_fused && !(node.op() == "Concat" && position == 0 && node.outputs.size() == 1)) return;
    for (Ids pending{graph_.find(node.proto->output(output))}; !pending.empty();) {
      const graph::Edge& grown = graph_.values[pending.back()];
      const Id id = pending.back();
      pending.pop_back();
      if (grown.is_output) {
        uses.grown_output = grown.name;
        uses.grown_axis = is_fused ? -2 : graph::integer_attribute(*node.proto, "axis", 0);
        return;
      }
      for (const Id reader : grown.readers) {
        const graph::Node& next = graph_.nodes[reader];
        if (next.op() == "If" || (is_among(next.op(), {"Cast", "Div", "Identity", "Mul"}) && next.inputs[0] == id))
          graph::add_id(pending, next.outputs.at(0));
      }
    }
  }

  const Outline& outline_;
  const graph::Graph& graph_;
};

}  // namespace onnxprobe::detail::inputs
