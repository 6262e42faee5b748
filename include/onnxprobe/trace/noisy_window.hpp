#pragma once

// Takes the runs of `jitter` through many nodes in one session.
//
// A window holds ordinary nodes on float32 and integers. It ends before a node that needs the host: a choice, a random
// or a quantised node, one on 16-bit floats, or one whose dtypes no rule gives.

#include <algorithm>
#include <onnxprobe/trace/noisy_graph.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::trace {

class NoisyWindows {
 public:
  NoisyWindows(const Executor& executor, const JitterOptions& options)
      : executor_(executor), graph_(executor.graph), options_(options) {}

  /// Runs the next steps together, if they can be. @return Whether it did.
  bool advance(Walk& walk) {
    // Fewer nodes are quicker one by one, in the sessions that they share with their like.
    constexpr std::size_t fewest_nodes = 4;
    if (walk.steps_left()[0] < first_to_try_) return false;
    const Window window = next_window(walk);
    if (window.nodes.empty()) return false;
    first_to_try_ = window.nodes.back() + 1;
    std::vector<Trace> results;
    if (window.nodes.size() >= fewest_nodes) runtime::engine_failure([&] { results = run(window, walk.traces.runs); });
    if (results.empty()) return false;
    for (std::size_t i = 0; i < results.size(); ++i) walk.traces.runs[i].merge(results[i]);
    walk.pass(window.nodes.size());
    return true;
  }

 private:
  static bool is_ordinary(DType dtype) { return dtype == DType::float32 || roundoff(dtype) == 0; }

  [[nodiscard]] std::optional<DType> dtype_of(Id id, const Window& window, const Trace& known) const {
    if (window.dtypes.contains(id)) return window.dtypes.at(id);
    if (known.contains(id)) return known.at(id).is_tensor() ? std::optional(known.at(id).dtype()) : std::nullopt;
    return graph_.values[id].stored != nullptr ? dtype_from_onnx(graph_.values[id].stored->data_type()) : std::nullopt;
  }

  /// Adds the node if it can join. @return Whether it can.
  bool join(Id id, Window& window, const Trace& known) const {
    const graph::Node& node = graph_.nodes[id];
    if (graph::may_draw(*node.proto) || graph::has_trait(*node.proto, graph::trait::accumulates) ||
        !graph::operator_of(*node.proto).is_listed || graph::is_quantized(*node.proto))
      return false;
    std::vector<std::optional<DType>> inputs;
    for (const Id input : node.inputs) {
      inputs.push_back(input == no_id ? std::nullopt : dtype_of(input, window, known));
      if (input != no_id && !(inputs.back() && is_ordinary(*inputs.back()))) return false;
    }
    if (graph::may_choose(*node.proto) && !inputs.empty() && inputs[0] == DType::float32) return false;
    const std::optional<std::vector<DType>> outputs = graph::output_dtypes(*node.proto, inputs);
    if (!outputs || !std::ranges::all_of(*outputs, is_ordinary)) return false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) window.dtypes[node.inputs[i]] = *inputs[i];
    }
    for (std::size_t i = 0; i < outputs->size(); ++i) window.dtypes[node.outputs[i]] = (*outputs)[i];
    window.nodes.push_back(id);
    return true;
  }

  [[nodiscard]] Window next_window(const Walk& walk) const {
    // Where sizes are unknown, the time that ONNX Runtime takes to plan its memory grows with the square of this.
    constexpr std::size_t most_nodes = 128;
    Window window;
    std::size_t weights = 0;
    for (const Id node : walk.steps_left().first(std::min(walk.steps_left().size(), most_nodes))) {
      for (const Id id : executor_.reads(node)) weights += window.dtypes.contains(id) ? 0 : executor_.weight_bytes(id);
      if (weights > executor_.workspace.session_budget || !join(node, window, walk.traces.runs[0])) break;
    }
    for (const Id node : window.nodes) {
      for (const Id id : graph_.nodes[node].outputs) {
        if (walk.is_needed_after(id, window.nodes.back())) window.wanted.push_back(id);
      }
    }
    return window;
  }

  /// Nothing if the noise broke something, as it does an infinity or a float that gives a size.
  [[nodiscard]] std::vector<Trace> run(const Window& window, const std::vector<Trace>& runs) const {
    Ids sources;
    for (const auto& [id, dtype] : window.dtypes) {
      if (runs[0].contains(id)) sources.push_back(id);
    }
    Values inputs = values_in(runs[0], sources);
    const NoisyGraph noisy(executor_, window, inputs, options_.least_roundoff);
    const Part part = executor_.part(window.wanted, inputs, {graph::Sizes::named, &noisy.patch});
    std::vector<Trace> results(runs.size());
    Values plain;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      bool is_alike = i > 0 && !noisy.has_noise;
      for (const Id id : sources) {
        if (!runs[i].contains(id)) return {};
        if (i > 0 && runs[i].at(id) != runs[i - 1].at(id)) inputs[id] = runs[i].at(id).get();
        is_alike = is_alike && runs[i].at(id) == runs[0].at(id);
      }
      if (is_alike) {
        results[i] = results[0];
        continue;
      }
      for (const auto& [id, value] : part.run(inputs, noise_feeds(i))) {
        const Tensor& tensor = value.tensor();
        if (i > 0 && tensor.shape() != results[0].at(id).shape()) return {};
        if (i == 0 && takes_noise(value) && fingerprint_of(tensor.view()).non_finite > 0) return {};
        if (i == 0) plain[id] = value;
        results[i][id] =
            i > 0 && is_copy(tensor, plain.at(id).tensor()) ? results[0].at(id) : executor_.store.keep(value);
      }
    }
    return results;
  }

  const Executor& executor_;
  const Graph& graph_;
  const JitterOptions& options_;
  /// The nodes before it have had their chance.
  Id first_to_try_ = 0;
};

}  // namespace onnxprobe::detail::trace
