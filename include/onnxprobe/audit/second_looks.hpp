#pragma once

// Edits of a model after which a test can decide what it could not on the model as it is.

#include <onnxprobe/audit/bench.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/holds.hpp>
#include <onnxprobe/trace/origin.hpp>
#include <set>

namespace onnxprobe::detail::audit {

/// Holds each dynamic quantiser at the scale that it takes in the first call.
inline graph::Patch with_scales_held(const Bench& bench) {
  // For a quantiser that the call does not show, as in a body: room for normalised activations.
  constexpr graph::Range usual_range{-8, 8};
  const trace::Lab& lab = bench.lab;
  std::map<const onnx::NodeProto*, graph::Range> ranges;
  const auto note_range = [&](Id node, const std::vector<trace::Values>& inputs) {
    const graph::FlowNode& own = lab.flow.nodes[node];
    const Value input = graph::quantizes(*own.proto) ? lab.value_in(inputs[0], own.inputs.at(0)) : Value();
    const Summary values = input.is_tensor() ? summarize(input.tensor().view()) : Summary{};
    if (is_finite(values.max - values.min) && values.max > values.min) ranges[own.proto] = {values.min, values.max};
    return lab.isolate(node, inputs);
  };
  if (bench.is_quantized)
    trace::run_together(lab, {trace::run_from(lab.flow, bench.calls[0].feeds)}, lab.flow.outputs(), note_range);
  return graph::hold_dynamic_scales(lab.flow.model.proto, [&](const onnx::NodeProto& node) {
    return ranges.contains(&node) ? ranges.at(&node) : usual_range;
  });
}

/// Finds the last tensors that can show a fault, for each output that cannot.
class TellingTensors {
 public:
  explicit TellingTensors(const Bench& bench)
      : bench_(bench), flow_(bench.flow), holds_data_(trace::data_dependence(flow_)), facts_(flow_.values.size()) {
    const trace::JitterOptions options{.runs = 1, .quantizers = trace::Quantizers::rounding};
    trace::JitterStep noisy(bench.lab, options);
    const trace::Run start = trace::run_from(flow_, bench.calls[0].feeds);
    trace::run_together(bench.lab, {start, start}, flow_.outputs(),
                        [&](Id node, const std::vector<trace::Values>& inputs) {
                          std::vector<trace::Values> outputs = noisy(node, inputs);
                          note(node, outputs);
                          return outputs;
                        });
  }

  /// Makes those tensors the outputs; empty if there are none.
  graph::Patch as_outputs() && {
    std::vector<onnx::ValueInfoProto> outputs;
    std::set<Id> kept;
    for (const onnx::ValueInfoProto& output : flow_.model.proto.graph().output()) {
      const Id id = flow_.find(output.name());
      const bool is_cache = std::ranges::count(bench_.plan.inputs, output.name(), &inputs::Input::present) > 0;
      if (!facts_[id].tells && !is_cache) go_back_from(id);
      if ((facts_[id].tells || is_cache) && kept.insert(id).second) outputs.push_back(output);
    }
    std::erase_if(found_, [&](Id id) { return kept.contains(id); });
    for (const Id id : found_) {
      outputs.emplace_back().set_name(flow_.values[id].name);
      *outputs.back().mutable_type() = facts_[id].type;
    }
    return found_.empty() ? graph::Patch() : graph::Patch{.outputs = std::move(outputs)};
  }

 private:
  struct Facts {
    /// It holds floats that rounding moves little, and whose number no threshold decides.
    bool tells = false;
    bool is_selected = false;
    /// The mean size of its elements; 0 unless they are floats.
    double magnitude = 0;
    onnx::TypeProto type = {};
  };

  void note(Id node, const std::vector<trace::Values>& runs) {
    const graph::FlowNode& own = flow_.nodes[node];
    const bool is_selected = std::ranges::any_of(own.inputs, [&](Id id) {
      return id != no_id && (facts_[id].is_selected || (holds_data_[id] && graph::selects_items(*own.proto)));
    });
    const double limit = trace::plainly_wrong(bench_.is_quantized || trace::is_coarse(bench_.dtype));
    for (const auto& [id, value] : runs[0]) {
      Facts& facts = facts_[id] = {.is_selected = is_selected};
      if (!trace::takes_noise(value) || value.tensor().count() == 0 || is_selected || !runs[1].contains(id)) continue;
      facts.tells = trace::distance(value, runs[1].at(id)) * trace::floor_margin < limit;
      facts.magnitude = trace::fingerprint_of(value.tensor().view()).magnitude;
      trace::declare_tensor(facts.type, value.tensor(), trace::Sizes::open);
    }
  }

  void go_back_from(Id output) {
    // A tensor that is this much larger than what is made of it may hold an offset, which absorbs a fault before it.
    constexpr double absorbing_factor = 100;
    // With each tensor goes the magnitude of the nearest one after it that cannot tell.
    for (std::vector<std::pair<Id, double>> pending{{output, 0}}; !pending.empty();) {
      const auto [id, later] = pending.back();
      pending.pop_back();
      const Id maker = flow_.values[id].maker;
      if (maker == no_id || !holds_data_[id] || !visited_.insert(id).second) continue;
      const Facts& facts = facts_[id];
      if (facts.tells) found_.insert(id);
      if (facts.tells && !(later > 0 && facts.magnitude > absorbing_factor * later)) continue;
      for (const Id input : flow_.varying_inputs(maker))
        pending.emplace_back(input, facts.tells ? later : facts.magnitude);
    }
  }

  const Bench& bench_;
  const graph::Flow& flow_;
  const std::vector<bool> holds_data_;
  std::vector<Facts> facts_;
  std::set<Id> visited_;
  std::set<Id> found_;
};

}  // namespace onnxprobe::detail::audit
