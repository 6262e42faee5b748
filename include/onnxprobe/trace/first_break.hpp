#pragma once

// Follows a property that an output lacks back to the node at which it is first lost.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <onnxprobe/trace/bodies.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

enum class Health : std::uint8_t { unknown, sound, broken };

/// What is asked of a value, which is given as it is in each run.
using Examine = std::function<Health(const Graph&, Id, const std::vector<Value>&)>;

/// A node of an unfolded graph, or none.
struct Found {
  std::shared_ptr<const Executor> executor = {};
  Id node = no_id;

  explicit operator bool() const { return node != no_id; }
  [[nodiscard]] const graph::Node& operator*() const { return executor->graph.nodes[node]; }
  [[nodiscard]] graph::Site site() const { return node == no_id ? graph::Site() : (**this).site; }
};

/// Runs the model on each of the feeds. @return The earliest node that makes a broken value which `output` depends on
/// through no sound one. So a break that heals, like an infinity that a Softmax swallows, is passed over.
inline Found first_break(const Executor& folded, const std::vector<Value>& feeds, const std::string& output,
                         const Examine& examine) {
  Found found{unfolded(folded, feeds).executor};
  const Executor& executor = *found.executor;
  const Graph& graph = executor.graph;
  const Id last = graph.find(output);
  if (last == no_id) return found;
  std::vector<Health> health(graph.values.size());
  std::vector<Trace> starts;
  starts.reserve(feeds.size());
  for (const Value& call : feeds) starts.push_back(trace_of(graph, call));
  run_together(executor, std::move(starts), {last}, [&](Id node, std::vector<Values> inputs) {
    std::vector<Values> outputs = executor.isolate(node, std::move(inputs));
    for (const auto& entry : outputs[0]) {
      std::vector<Value> versions;
      versions.reserve(outputs.size());
      for (const Values& run : outputs) versions.push_back(run.contains(entry.first) ? run.at(entry.first) : Value());
      health[entry.first] = examine(graph, entry.first, versions);
    }
    return outputs;
  });
  const auto is_broken = [&](Id id) { return health[id] == Health::broken; };
  for (const Id node : graph.cut({last}, [&](Id id) { return health[id] == Health::sound; }).nodes) {
    if (std::ranges::any_of(graph.nodes[node].outputs, is_broken)) found.node = std::min(found.node, node);
  }
  return found;
}

}  // namespace onnxprobe::detail::trace
