#pragma once

// Follows the errors back from the wrong outputs, to see how much each node adds to them.

#include <algorithm>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/locate/matching.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

/// An output that fails the tolerance, and the reference's value that it should equal, if that is in the trace.
struct WrongOutput {
  graph::Id candidate;
  graph::Id reference;
  double error;
};

/// What one node does to the error.
struct Step {
  graph::Id node = graph::no_id;
  /// The node's worst output.
  graph::Id output = graph::no_id;
  double before = 0;
  double after = 0;
  /// What rounding alone would add here.
  double rounding = 0;

  [[nodiscard]] double ratio() const { return after / (before + rounding); }
  /// Divides the tensors that are still right at this point from those that are wrong.
  [[nodiscard]] double threshold() const { return std::min(std::sqrt(after * (before + rounding)), 0.02); }
};

inline bool is_quantized(const graph::FlowNode& node) {
  const auto has = [&](std::string_view part) { return node.op().find(part) != std::string::npos; };
  return has("uantize") || has("Integer") || has("QLinear") || has("NBits") ||
         is_among(node.op(), {"QGemm", "QAttention"});
}

/// A tensor's *lasting* error is the part that reaches a wrong output: the least error along the worst path there. So a
/// tensor that differs only because one model fuses or splits an operator has none, once the two agree again.
class ErrorFlow {
 public:
  ErrorFlow(Matching& matching, const std::vector<WrongOutput>& wrong)
      : matching_(matching),
        trace_(matching.candidate),
        flow_(trace_.flow),
        errors_(flow_.values.size()),
        lasting_(errors_.size()) {
    for (graph::Id id = 0; id < errors_.size(); ++id) {
      if (!flow_.values[id].is_constant) errors_[id] = trace_.has(id) ? matching.of(id).error : trace::unrelated;
    }
    clear_by_readers();
    for (const WrongOutput& output : wrong) {
      lasting_[output.candidate] = errors_[output.candidate] = std::max(errors_[output.candidate], output.error);
      if (output.reference != graph::no_id) matching.reference_errors[output.reference] = errors_[output.candidate];
    }
    follow_back();
  }

  [[nodiscard]] double lasting(graph::Id id) const { return lasting_[id]; }

  /// Whether the tensor has more NaNs or positive infinities than its counterpart.
  [[nodiscard]] bool is_blown(graph::Id id) const {
    if (!trace_.is_float(id) || flow_.values[id].is_constant) return false;
    const graph::Id counterpart = matching_.of(id).reference;
    return trace_.fingerprint(id).blown >
           (counterpart == graph::no_id ? 0 : matching_.reference.fingerprint(counterpart).blown);
  }

  /// One for each node that has a part in a wrong output. `weight_rounding` is the error that all weights carry.
  [[nodiscard]] std::vector<Step> steps(double weight_rounding) const {
    std::vector<Step> found;
    for (graph::Id node = 0; node < flow_.nodes.size(); ++node) {
      Step step = step_of(node, weight_rounding);
      if (step.after > 0 && (!flow_.nodes[node].is_constant || flow_.values[step.output].is_output))
        found.push_back(step);
    }
    return found;
  }

  [[nodiscard]] Step step_of(graph::Id node, double weight_rounding = 0) const {
    Step step{.node = node,
              .rounding = is_quantized(flow_.nodes[node]) ? trace::quantization : trace::rounding_of(DType::float32)};
    const auto round_like = [&](const trace::Trace& trace, graph::Id id) {
      if (trace.has(id)) step.rounding = std::max(step.rounding, trace::rounding_of(trace.dtype(id)));
    };
    for (const graph::Id id : flow_.nodes[node].outputs) {
      if (step.output == graph::no_id || lasting_[id] > step.after)
        std::tie(step.output, step.after) = std::pair(id, lasting_[id]);
      round_like(trace_, id);
      if (trace_.can_feed(id)) round_like(matching_.reference, matching_.of(id).reference);
    }
    for (const graph::Id id : flow_.nodes[node].inputs) {
      if (id == graph::no_id) continue;
      round_like(trace_, id);
      const graph::FlowValue& input = flow_.values[id];
      if (input.is_constant) {
        if (trace_.count(id) > 1) step.rounding = std::max(step.rounding, weight_rounding);
        if (input.maker != graph::no_id) step.rounding = std::max(step.rounding, constant_rounding(input.maker));
      } else if (!is_bookkeeping(id) || !trace_.is_float(step.output) || is_quantized(flow_.nodes[node])) {
        step.before = std::max(step.before, lasting_[id]);
      }
    }
    return step;
  }

 private:
  /// Exporters compute shapes, indices and masks in so many ways that these say little by having no counterpart.
  [[nodiscard]] bool is_bookkeeping(graph::Id id) const {
    const graph::Id maker = flow_.values[id].maker;
    return trace_.has(id) && !trace_.is_float(id) && (maker == graph::no_id || !is_quantized(flow_.nodes[maker]));
  }

  /// A weight that is stored in a narrow type, and widened when the model runs.
  [[nodiscard]] double constant_rounding(graph::Id maker) const {
    const graph::FlowNode& node = flow_.nodes[maker];
    if (is_quantized(node)) return trace::quantization;
    return node.op() == "Cast" && !node.inputs.empty() && trace_.has(node.inputs[0])
               ? trace::rounding_of(trace_.dtype(node.inputs[0]))
               : 0;
  }

  /// A tensor without a counterpart is right if a right one is computed from all of it.
  void clear_by_readers() {
    for (graph::Id node = flow_.nodes.size(); node-- > 0;) {
      const graph::FlowNode& reader = flow_.nodes[node];
      if (reader.outputs.empty() || is_among(reader.op(), {"Shape", "Size", "Where", "IsNaN", "IsInf"})) continue;
      const graph::Id output = reader.outputs[0];
      if (!trace_.is_float(output) || !trace_.can_feed(output) || trace_.fingerprint(output).magnitude == 0) continue;
      if (errors_[output] > 10 * trace::rounding_of(trace_.dtype(output))) continue;
      for (const graph::Id id : flow_.varying_inputs(node)) {
        if (errors_[id] > 0.02 && trace_.count(id) <= trace_.count(output) && !is_blown(id))
          errors_[id] = errors_[output];
      }
    }
  }

  void follow_back() {
    std::vector<bool> matters(errors_.size());
    for (graph::Id id = 0; id < errors_.size(); ++id) matters[id] = lasting_[id] > 0;
    for (graph::Id node = flow_.nodes.size(); node-- > 0;) {
      const graph::FlowNode& maker = flow_.nodes[node];
      const bool is_relevant =
          std::any_of(maker.outputs.begin(), maker.outputs.end(), [&](graph::Id id) { return matters[id]; });
      if (!is_relevant || is_among(maker.op(), {"Shape", "Size"})) continue;
      graph::Ids inputs = flow_.varying_inputs(node);
      if (maker.is_layout()) std::erase_if(inputs, [&](graph::Id id) { return id != maker.inputs[0]; });
      // An infinity may come out as an innocent number, as 1/inf does, so it counts however things go on.
      const bool reads_blown = std::any_of(inputs.begin(), inputs.end(), [&](graph::Id id) { return is_blown(id); });
      double after = 0;
      for (const graph::Id id : maker.outputs) {
        if (matters[id] && (reads_blown || is_blown(id))) lasting_[id] = trace::unrelated;
        after = std::max(after, lasting_[id]);
      }
      for (const graph::Id id : inputs) {
        matters[id] = true;
        lasting_[id] = std::max(lasting_[id], std::min(errors_[id], after));
      }
    }
  }

  Matching& matching_;
  trace::Trace& trace_;
  const graph::Flow& flow_;
  std::vector<double> errors_;
  std::vector<double> lasting_;
};

/// The error that most of the candidate's weights carry, as after rounding them; 0 if most are exact or unrelated.
inline double weight_rounding(Matching& matching) {
  constexpr std::size_t examined = 9;
  const trace::Trace& trace = matching.candidate;
  graph::Ids weights;
  for (graph::Id id = 0; id < trace.flow.values.size(); ++id) {
    const bool is_matrix = trace.is_float(id) && trace.shape(id).size() > 1 && trace.count(id) >= 16;
    if (trace.flow.values[id].stored != nullptr && is_matrix) weights.push_back(id);
  }
  if (weights.size() < 3) return 0;
  sort_stably(weights, [&](graph::Id left, graph::Id right) { return trace.count(left) < trace.count(right); });
  std::vector<double> errors;
  for (const graph::Id id : std::span(weights).first(std::min(examined, weights.size()))) {
    const double error = matching.of(id).error;
    errors.push_back(error > 2e-5 && error < 0.02 ? error : 0);
  }
  std::sort(errors.begin(), errors.end());
  return errors[errors.size() / 3];
}

}  // namespace onnxprobe::detail::locate
