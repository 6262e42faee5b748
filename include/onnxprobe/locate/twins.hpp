#pragma once

// Lays a node of the candidate beside its twin, the reference's node in the same place, and tells how they differ.

#include <algorithm>
#include <onnxprobe/locate/attributes.hpp>
#include <onnxprobe/locate/error_propagation.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

/// Inputs of a node and of its twin that should hold the same values.
struct InputPair {
  std::size_t position;
  graph::Id actual;
  graph::Id expected;
};

struct Twins {
  graph::Id node = graph::no_id;
  graph::Id twin = graph::no_id;
  /// The same operator, though one may have more fused into it.
  bool same_op = false;
  std::vector<AttributeDifference> attributes = {};
  std::vector<InputPair> constants = {};
  std::vector<InputPair> inputs = {};
  bool swapped = false;

  /// Whether the node itself differs, whatever it is fed.
  [[nodiscard]] bool differ_in_themselves() const {
    return !same_op || swapped || !attributes.empty() || !constants.empty();
  }
  [[nodiscard]] bool differ() const { return differ_in_themselves() || !inputs.empty(); }
};

class TwinFinder {
 public:
  /// Tensors count as the same up to an error of `threshold`.
  TwinFinder(Matching& matching, double threshold)
      : matching_(matching), own_(matching.candidate.flow), other_(matching.reference.flow), threshold_(threshold) {}

  /// Whether the candidate lacks this value of the reference.
  [[nodiscard]] bool is_missing(graph::Id id) const {
    return !other_.values[id].is_constant && matching_.reference_errors[id] > threshold_;
  }

  /// The reference's node that reads what `node` reads, and makes something that the candidate lacks.
  Twins find(graph::Id node, graph::Id known_twin = graph::no_id) {
    const graph::FlowNode& own = own_.nodes[node];
    const bool has_run = own.outputs.empty() || matching_.candidate.is_known(own.outputs[0]);
    graph::Ids choices = neighbours(node);
    const graph::Ids successors = successors_like(own, choices);
    for (const graph::Id twin : successors) graph::add_id(choices, twin);
    graph::add_id(choices, known_twin);
    graph::Id best = graph::no_id;
    double best_score = 0;
    for (const graph::Id twin : choices) {
      const graph::Ids& outputs = other_.nodes[twin].outputs;
      const bool same_op = base_op(own.op()) == base_op(other_.nodes[twin].op());
      const bool lacks_output =
          std::any_of(outputs.begin(), outputs.end(), [&](graph::Id id) { return is_missing(id); });
      // A node that did not run tells nothing by its outputs, and a Cast stands for no other operator.
      if (has_run ? !lacks_output || (own.op() == "Cast" && !same_op) : !same_op || outputs.empty()) continue;
      const double score = likeness(node, twin, graph::has_id(successors, twin)) + (twin == known_twin ? 8 : 0);
      if (score > best_score) std::tie(best, best_score) = std::pair(twin, score);
    }
    return best == graph::no_id ? Twins{.node = node} : compare(node, best);
  }

  Twins compare(graph::Id node, graph::Id twin) {
    const graph::FlowNode& own = own_.nodes[node];
    const graph::FlowNode& other = other_.nodes[twin];
    Twins twins{node, twin, base_op(own.op()) == base_op(other.op())};
    if (!twins.same_op) return twins;
    const bool has_rank = !own.inputs.empty() && matching_.candidate.has(own.inputs[0]);
    const auto rank = has_rank ? static_cast<std::int64_t>(matching_.candidate.shape(own.inputs[0]).size()) : 0;
    twins.attributes = attribute_differences(*own.proto, *other.proto, rank);
    // One model may compute in float16 what the other does in float32.
    if (own.op() == "Cast" && is_float(matching_.candidate, own) && is_float(matching_.reference, other))
      twins.attributes.clear();

    graph::Ids expected = other.inputs;
    expected.resize(std::max(expected.size(), own.inputs.size()), graph::no_id);
    std::vector<InputPair> unequal = unequal_inputs(own, expected);
    if (!unequal.empty() && expected.size() == 2) {
      std::vector<InputPair> crosswise = unequal_inputs(own, {expected[1], expected[0]});
      const bool commutes = is_among(own.op(), {"Add", "Mul", "And", "Or", "Max", "Min", "Equal", "Sum"});
      twins.swapped = crosswise.empty() && !commutes;
      if (twins.swapped || (commutes && crosswise.size() < unequal.size())) unequal = std::move(crosswise);
    }
    if (own.is_layout() && !unequal.empty()) {
      // Shapes are spelled in many ways, so one counts only if the data is right and the result is not.
      const bool is_same_result = !own.outputs.empty() && !other.outputs.empty() &&
                                  matching_.candidate.has(own.outputs[0]) && are_same(own.outputs[0], other.outputs[0]);
      if (unequal[0].position == 0 || is_same_result)
        std::erase_if(unequal, [](const InputPair& pair) { return pair.position > 0; });
    }
    for (const InputPair& pair : unequal) {
      const bool is_constant =
          pair.actual == graph::no_id || pair.expected == graph::no_id || own_.values[pair.actual].is_constant;
      (is_constant ? twins.constants : twins.inputs).push_back(pair);
    }
    return twins;
  }

  /// A wrong Transpose, or a bias of zeros, makes values that the reference has too, so the error shows only later.
  /// Goes back along the inputs that differ from the twin's, for as long as their makers are twins as well.
  std::vector<Twins> trail(const Twins& start) {
    constexpr std::size_t longest = 24;
    std::vector<Twins> trail{start};
    while (trail.size() < longest && trail.back().twin != graph::no_id) {
      const Twins& last = trail.back();
      if (!last.same_op || last.swapped || !last.attributes.empty()) break;
      std::optional<Twins> next;
      for (const InputPair& pair : last.constants.empty() ? last.inputs : last.constants) {
        if (!next) next = makers_of(pair);
      }
      if (!next) break;
      trail.push_back(std::move(*next));
    }
    return trail;
  }

  /// Whether the reference has a node that does just what this one does.
  bool is_faithful(graph::Id node) {
    const graph::Ids choices = neighbours(node);
    return std::any_of(choices.begin(), choices.end(), [&](graph::Id twin) { return !compare(node, twin).differ(); });
  }

  bool are_same(graph::Id actual, graph::Id expected) {
    if (actual == graph::no_id || expected == graph::no_id) return actual == expected;
    const trace::Trace& own = matching_.candidate;
    const trace::Trace& other = matching_.reference;
    if (!own.has(actual) || !other.has(expected)) return own.has(actual) == other.has(expected);
    if (!own_.values[actual].is_constant) return matching_.error_as_laid_out(actual, expected) <= threshold_;
    if (own.count(actual) == 1 && other.count(expected) == 1)
      return matching_.measure(actual, expected).error <= rounding(actual, expected);
    return matching_.error_as_laid_out(actual, expected) <= rounding(actual, expected);
  }

  /// The error up to which two weights are the same.
  [[nodiscard]] double rounding(graph::Id actual, graph::Id expected) const {
    // float16 holds a number as small as a typical epsilon only in steps of 6e-8.
    const bool is_half = matching_.candidate.dtype(actual) == DType::float16;
    const double step = is_half ? 3e-8 / std::max(matching_.reference.fingerprint(expected).magnitude, 1e-7) : 0;
    return step + 2 * std::max(trace::rounding_of(matching_.candidate.dtype(actual)),
                               trace::rounding_of(matching_.reference.dtype(expected)));
  }

 private:
  static bool is_float(const trace::Trace& trace, const graph::FlowNode& node) {
    return !node.outputs.empty() && trace.is_float(node.outputs[0]);
  }

  [[nodiscard]] bool is_weight(graph::Id id) const {
    return id != graph::no_id && own_.values[id].is_constant && matching_.candidate.count(id) >= 8;
  }

  /// The reference's nodes that read some input of `node`, or that have the name of its output.
  graph::Ids neighbours(graph::Id node) {
    constexpr std::size_t most = 200;
    graph::Ids found;
    for (const graph::Id id : own_.nodes[node].outputs) {
      if (const graph::Id namesake = other_.find(own_.values[id].name); namesake != graph::no_id)
        graph::add_id(found, other_.values[namesake].maker);
    }
    for (const graph::Id id : own_.nodes[node].inputs) {
      if (!matching_.candidate.can_feed(id) && !is_weight(id)) continue;
      const Match& match = matching_.of(id);
      for (const graph::Id same : matching_.kin(match.error <= threshold_ ? match.reference : graph::no_id)) {
        for (const graph::Id reader : other_.values[same].readers) {
          if (found.size() < most) graph::add_id(found, reader);
        }
      }
    }
    return found;
  }

  /// Nodes of the same operator one step further on. They are the twins if the candidate leaves a step out.
  [[nodiscard]] graph::Ids successors_like(const graph::FlowNode& own, const graph::Ids& nodes) const {
    graph::Ids found;
    for (const graph::Id node : nodes) {
      for (const graph::Id id : other_.nodes[node].outputs) {
        for (const graph::Id reader : is_missing(id) ? other_.values[id].readers : graph::Ids{}) {
          if (other_.nodes[reader].op() == own.op() && other_.varying_inputs(reader).size() == 1)
            graph::add_id(found, reader);
        }
      }
    }
    return found;
  }

  /// 0 for a node that is wrong only because its inputs are.
  double likeness(graph::Id node, graph::Id twin, bool is_successor) {
    const graph::FlowNode& own = own_.nodes[node];
    const graph::FlowNode& other = other_.nodes[twin];
    const bool same_op = base_op(own.op()) == base_op(other.op());
    int shared = 0;
    bool shares_weight = false;
    for (const graph::Id id : own.inputs) {
      if (id == graph::no_id ||
          std::none_of(other.inputs.begin(), other.inputs.end(), [&](graph::Id its) { return are_same(id, its); }))
        continue;
      shares_weight = shares_weight || is_weight(id);
      shared += is_weight(id) ? 4 : own_.values[id].is_constant ? 1 : 3;
    }
    const auto is_namesake = [&](graph::Id id) {
      return graph::has_id(other.outputs, other_.find(own_.values[id].name));
    };
    const bool same_name = std::any_of(own.outputs.begin(), own.outputs.end(), is_namesake);
    const graph::Ids inputs = other_.varying_inputs(twin);
    const auto missing = std::count_if(inputs.begin(), inputs.end(), [&](graph::Id id) { return is_missing(id); });
    if (missing > 0 && !(same_op && (shares_weight || shared >= 3 || is_successor))) return 0;
    const bool same_shape = !own.outputs.empty() && matching_.candidate.has(own.outputs[0]) &&
                            matching_.reference.has(other.outputs[0]) &&
                            matching_.candidate.shape(own.outputs[0]) == matching_.reference.shape(other.outputs[0]);
    const double nearness =
        same_shape ? 2 + 8 * (1 - matching_.error_as_laid_out(own.outputs[0], other.outputs[0])) : 0;
    return 1 + shared + nearness + (same_op ? 8 : 0) + (same_name ? 2 : 0) + (missing == 0 ? 2 : 0);
  }

  std::vector<InputPair> unequal_inputs(const graph::FlowNode& node, const graph::Ids& expected) {
    std::vector<InputPair> unequal;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      InputPair pair{i, i < node.inputs.size() ? node.inputs[i] : graph::no_id, expected[i]};
      if (is_transposed_within(node, i)) {
        pair = {i, before_transpose(own_, pair.actual), before_transpose(other_, pair.expected)};
        const bool is_comparable = matching_.candidate.has(pair.actual) && matching_.reference.has(pair.expected) &&
                                   matching_.candidate.shape(pair.actual) == matching_.reference.shape(pair.expected);
        if (!is_comparable) continue;
      }
      if (!are_same(pair.actual, pair.expected)) unequal.push_back(pair);
    }
    return unequal;
  }

  static graph::Id before_transpose(const graph::Flow& flow, graph::Id id) {
    const graph::Id maker = id == graph::no_id ? graph::no_id : flow.values[id].maker;
    return maker != graph::no_id && flow.nodes[maker].op() == "Transpose" ? flow.nodes[maker].inputs.at(0) : id;
  }

  /// FusedMatMul takes in the Transpose before it.
  static bool is_transposed_within(const graph::FlowNode& node, std::size_t input) {
    const auto is_set = [&](const char* prefix) {
      const onnx::AttributeProto* flag = graph::find_attribute(*node.proto, concat(prefix, input == 0 ? 'A' : 'B'));
      return flag != nullptr && flag->i() != 0;
    };
    return node.op() == "FusedMatMul" && (is_set("trans") || is_set("transBatch"));
  }

  /// Whether another node of the same operator makes the same values. The right tensor is then that other one.
  bool is_repetition(graph::Id id) {
    if (!matching_.candidate.can_feed(id) || !matching_.candidate.is_float(id)) return false;
    const graph::FlowNode& maker = own_.nodes[own_.values[id].maker];
    const trace::Fingerprint& print = matching_.candidate.fingerprint(id);
    return std::any_of(own_.nodes.begin(), own_.nodes.end(), [&](const graph::FlowNode& node) {
      const graph::Id made =
          &node == &maker || node.op() != maker.op() || node.outputs.empty() ? graph::no_id : node.outputs[0];
      return made != graph::no_id && matching_.candidate.can_feed(made) &&
             matching_.candidate.shape(made) == matching_.candidate.shape(id) &&
             matching_.candidate.fingerprint(made).samples == print.samples &&
             matching_.candidate.fingerprint(made).mean == print.mean;
    });
  }

  /// Goes back from the last of the reference's nodes that are fused into `node` to the one that it is named after.
  [[nodiscard]] graph::Id first_fused(graph::Id node, graph::Id last) const {
    graph::Id twin = last;
    for (int step = 0; step < 4 && twin != graph::no_id; ++step) {
      if (base_op(other_.nodes[twin].op()) == base_op(own_.nodes[node].op())) return twin;
      const graph::Ids inputs = other_.varying_inputs(twin);
      twin = inputs.size() == 1 ? other_.values[inputs[0]].maker : graph::no_id;
    }
    return last;
  }

  std::optional<Twins> makers_of(const InputPair& pair) {
    if (pair.actual == graph::no_id || pair.expected == graph::no_id) return std::nullopt;
    const graph::FlowValue& actual = own_.values[pair.actual];
    graph::Id twin = other_.values[pair.expected].maker;
    if (actual.maker == graph::no_id || twin == graph::no_id || actual.stored != nullptr) return std::nullopt;
    if (own_.nodes[actual.maker].op().starts_with("Fused")) twin = first_fused(actual.maker, twin);
    const graph::Ids& twin_inputs = other_.nodes[twin].inputs;
    const auto twin_reads = [&](graph::Id id) {
      return id != graph::no_id &&
             std::any_of(twin_inputs.begin(), twin_inputs.end(), [&](graph::Id its) { return are_same(id, its); });
    };
    Twins makers = compare(actual.maker, twin);
    if (!makers.differ()) return std::nullopt;
    // A right tensor in the wrong place is the fault of the node that reads it.
    const bool serves_elsewhere = actual.readers.size() > 1 || actual.is_output;
    const graph::Ids inputs = own_.varying_inputs(actual.maker);
    const bool shares_input = std::any_of(inputs.begin(), inputs.end(), twin_reads);
    if (!makers.same_op && !shares_input) return std::nullopt;
    if ((serves_elsewhere || twin_reads(pair.actual) || !shares_input) && is_faithful(actual.maker) &&
        !is_repetition(pair.actual))
      return std::nullopt;
    return makers;
  }

  Matching& matching_;
  const graph::Flow& own_;
  const graph::Flow& other_;
  double threshold_;
};

}  // namespace onnxprobe::detail::locate
