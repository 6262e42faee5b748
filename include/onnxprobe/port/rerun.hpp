#pragma once

// Runs the reference again from an edit or a splice on, with everything else as it was.

#include <onnxprobe/port/lineage.hpp>

namespace onnxprobe::detail::port {

/// What differs from the reference's own run.
struct Variation {
  /// The patch edits these nodes.
  Ids nodes = {};
  graph::Patch patch = {};
  /// Values that take the place of the reference's.
  graph::Values spliced = {};
};

struct Rerun {
  /// Those of the wanted values that depend on the variation, and that could be computed.
  graph::Values values;
  std::size_t nodes_run = 0;
};

inline Rerun rerun(Reference& reference, const Variation& variation, Ids wanted) {
  const trace::Executor& executor = *reference.executor;
  const Graph& graph = reference.graph;
  Ids changed;
  trace::Trace start;
  for (const auto& [id, value] : variation.spliced) {
    changed.push_back(id);
    start[id] = trace::Kept::borrowed(value);
  }
  for (const Id node : variation.nodes)
    changed.insert(changed.end(), graph.nodes[node].outputs.begin(), graph.nodes[node].outputs.end());
  NodeSet stale = nodes_after(graph, changed);
  for (const Id node : variation.nodes) stale[node] = true;
  std::erase_if(wanted, [&](Id id) { return !is_made_in(stale, graph, id); });
  const auto is_known = [&](Id id) { return start.contains(id) || !is_made_in(stale, graph, id); };
  const Ids steps = executor.steps_for(wanted, is_known);
  for (const Id node : steps) {
    for (const Id id : executor.reads(node)) {
      if (is_known(id) && graph.values[id].stored == nullptr && reference.value(id))
        start.try_emplace(id, reference.value(id));
    }
  }
  // A graft may read an earlier value than its node does.
  graph::Values further;
  for (const auto& [proto, graft] : variation.patch.grafts) {
    for (const onnx::NodeProto& node : graft.nodes) {
      for (const std::string& name : node.input()) {
        const Id id = graph.find(name);
        if (id != no_id && graph.values[id].stored == nullptr) further[id] = reference.value(id).get();
      }
    }
  }
  const trace::Traces traces =
      trace::run_together(executor, {std::move(start)}, wanted, [&](Id node, std::vector<graph::Values> inputs) {
        if (graph::has_id(variation.nodes, node)) inputs[0].insert(further.begin(), further.end());
        std::vector<graph::Values> results = executor.isolate(node, std::move(inputs), &variation.patch);
        for (const auto& [id, value] : results[0]) {
          if (further.contains(id)) further[id] = value;
        }
        return results;
      });
  Rerun result{trace::values_in(traces.runs[0], wanted), steps.size()};
  std::erase_if(result.values, [&](const auto& entry) {
    return !entry.second.is_tensor() || entry.second.tensor().shape() != reference.value(entry.first).shape();
  });
  return result;
}

}  // namespace onnxprobe::detail::port
