#pragma once

// Edits of a model after which a test can decide what it could not on the model as it is.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/holds.hpp>
#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/first_break.hpp>
#include <set>

namespace onnxprobe::detail::self_test {

using graph::Id;
using graph::no_id;
using probes::Bench;

/// Holds each dynamic quantiser at the scale that it takes in the first call.
inline graph::Patch with_scales_held(const Bench& bench) {
  // For a quantiser that the call does not pass: room for normalised activations.
  constexpr graph::Range usual_range{-8, 8};
  if (!bench.subject.is_quantized) return {};
  const Value feeds = bench.calls[0].feeds.get();
  const trace::Unfolded flat = trace::unfolded(bench.subject.executor(), {feeds});
  const trace::Executor& executor = *flat.executor;
  std::map<const onnx::NodeProto*, graph::Range> ranges;
  const auto note_range = [&](Id node, const std::vector<trace::Values>& inputs) {
    const graph::Node& current = executor.graph.nodes[node];
    const Value input = graph::has_trait(*current.proto, graph::trait::quantizes)
                            ? executor.value_in(inputs[0], current.inputs.at(0))
                            : Value();
    const Summary values = input.is_tensor() ? summarize(input.tensor().view()) : Summary{};
    if (is_finite(values.max - values.min) && values.max > values.min) {
      graph::Range& range = ranges[current.site.node];
      range = {std::min(range.low, values.min), std::max(range.high, values.max)};
    }
    return executor.isolate(node, inputs);
  };
  trace::run_together(executor, {trace::trace_of(executor.graph, feeds)}, executor.graph.outputs(), note_range);
  return graph::hold_dynamic_scales(executor.graph.original(), [&](const onnx::NodeProto& node) {
    return ranges.contains(&node) ? ranges.at(&node) : usual_range;
  });
}

/// Finds the last tensors that can show a fault, for each output that cannot.
class TellingTensors {
 public:
  explicit TellingTensors(const Bench& bench)
      : bench_(bench),
        graph_(bench.subject.graph()),
        holds_data_(graph::data_dependence(graph_)),
        facts_(graph_.values.size()) {
    const trace::JitterOptions options{.runs = 1, .quantizers = trace::Quantizers::rounding};
    trace::JitterStep noisy(bench.subject.executor(), options);
    const trace::Trace start = trace::trace_of(graph_, bench.calls[0].feeds.get());
    trace::run_together(bench.subject.executor(), {start, start}, graph_.outputs(),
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
    for (const onnx::ValueInfoProto& output : graph_.model.proto.graph().output()) {
      const Id id = graph_.find(output.name());
      const bool is_cache = std::ranges::count(bench_.plan.inputs, output.name(), &inputs::Input::present) > 0;
      if (!facts_[id].tells && !is_cache) go_back_from(id);
      if ((facts_[id].tells || is_cache) && kept.insert(id).second) outputs.push_back(output);
    }
    std::erase_if(found_, [&](Id id) { return kept.contains(id); });
    for (const Id id : found_) outputs.push_back(facts_[id].declaration);
    return found_.empty() ? graph::Patch() : graph::Patch{.outputs = std::move(outputs)};
  }

 private:
  struct Facts {
    /// It holds floats that rounding moves little, and whose number no threshold decides.
    bool tells = false;
    bool is_selected = false;
    /// The mean size of its elements; 0 unless they are floats.
    double magnitude = 0;
    onnx::ValueInfoProto declaration = {};
  };

  void note(Id node, const std::vector<trace::Values>& runs) {
    const graph::Node& current = graph_.nodes[node];
    const bool is_selected = std::ranges::any_of(current.inputs, [&](Id id) {
      return id != no_id && (facts_[id].is_selected ||
                             (holds_data_[id] && graph::has_trait(*current.proto, graph::trait::selects_items)));
    });
    const double limit = trace::plainly_wrong(bench_.subject.is_quantized || trace::is_coarse(bench_.subject.dtype));
    for (const auto& [id, value] : runs[0]) {
      Facts& facts = facts_[id] = {.is_selected = is_selected};
      if (!trace::takes_noise(value) || value.tensor().count() == 0 || is_selected || !runs[1].contains(id)) continue;
      facts.tells = trace::distance(value, runs[1].at(id)) * trace::floor_margin < limit;
      facts.magnitude = trace::fingerprint_of(value.tensor().view()).magnitude;
      facts.declaration = graph::declaration_of(graph_.values[id].name, value.tensor(), graph::Sizes::open);
    }
  }

  void go_back_from(Id output) {
    // A tensor that is this much larger than what is made of it may hold an offset, which absorbs a fault before it.
    constexpr double absorbing_factor = 100;
    // With each tensor goes the magnitude of the nearest one after it that cannot tell.
    for (std::vector<std::pair<Id, double>> pending{{output, 0}}; !pending.empty();) {
      const auto [id, later] = pending.back();
      pending.pop_back();
      const Id maker = graph_.values[id].maker;
      if (maker == no_id || !holds_data_[id] || !visited_.insert(id).second) continue;
      const Facts& facts = facts_[id];
      if (facts.tells) found_.insert(id);
      if (facts.tells && !(later > 0 && facts.magnitude > absorbing_factor * later)) continue;
      for (const Id input : graph_.varying_inputs(maker))
        pending.emplace_back(input, facts.tells ? later : facts.magnitude);
    }
  }

  const Bench& bench_;
  const graph::Graph& graph_;
  const std::vector<bool> holds_data_;
  std::vector<Facts> facts_;
  std::set<Id> visited_;
  std::set<Id> found_;
};

}  // namespace onnxprobe::detail::self_test
