#pragma once

// Finds a fault that vanishes when every tensor is exposed, because the runtime then fuses nothing.

#include <onnxprobe/trace/trace.hpp>
#include <optional>

namespace onnxprobe::detail::locate {

/// Runs stretches of the graph with their insides hidden, and compares what they give with the trace.
class FusionSearch {
 public:
  FusionSearch(const Runtime& runtime, trace::Trace& trace, double threshold)
      : runtime_(runtime), trace_(trace), threshold_(threshold) {}

  struct Found {
    /// Its one wanted value is wrong.
    graph::Cut part;
    double error;
  };

  /// The shortest stretch that goes wrong, if any does.
  std::optional<Found> shortest() {
    const graph::Id count = trace_.flow.nodes.size();
    std::optional<Found> found = probe(0, count);
    if (!found) return std::nullopt;
    graph::Id end = count;
    for (graph::Id fine = 0; end - fine > 1;)
      narrow(found, (fine + end) / 2, end, fine, [&](graph::Id middle) { return probe(0, middle); });
    graph::Id first = 0;
    for (graph::Id fine = end; fine - first > 1;)
      narrow(found, (first + fine) / 2, first, fine, [&](graph::Id middle) { return probe(middle, end); });
    return found;
  }

 private:
  template <class Probe>
  static void narrow(std::optional<Found>& found, graph::Id middle, graph::Id& wrong, graph::Id& fine,
                     const Probe& attempt) {
    std::optional<Found> result = attempt(middle);
    (result ? wrong : fine) = middle;
    if (result) found = std::move(result);
  }

  /// Exposes only what the nodes after the stretch need.
  std::optional<Found> probe(graph::Id first, graph::Id end) {
    const graph::Flow& flow = trace_.flow;
    graph::Ids wanted;
    for (graph::Id node = first; node < end; ++node) {
      for (const graph::Id id : flow.nodes[node].outputs) {
        const graph::FlowValue& value = flow.values[id];
        if (trace_.can_feed(id) && (value.is_output || (!value.readers.empty() && value.readers.back() >= end)))
          wanted.push_back(id);
      }
    }
    if (wanted.empty()) return std::nullopt;
    const auto is_earlier = [&](graph::Id id) { return flow.values[id].maker < first && trace_.can_feed(id); };
    const Value results = trace_.run(runtime_, flow.cut(wanted, is_earlier));
    for (const graph::Id id : wanted) {
      const Tensor actual = trace::as_real(results[flow.values[id].name].tensor());
      const double error =
          trace::relative_error(trace_.real(id).view(), actual.view(), trace_.fingerprint(id).magnitude);
      if (error > threshold_) return Found{flow.cut({id}, is_earlier), error};
    }
    return std::nullopt;
  }

  const Runtime& runtime_;
  trace::Trace& trace_;
  double threshold_;
};

}  // namespace onnxprobe::detail::locate
