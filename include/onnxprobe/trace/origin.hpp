#pragma once

// Follows a property that an output lacks back to the node at which it is first lost.

#include <functional>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/expose.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::trace {

enum class Health : std::uint8_t { unknown, sound, broken };

/// The earliest node that makes a broken value which `output` depends on through no sound one; `no_id` if there is
/// none. So a break that heals, like an infinity that a Softmax swallows, is passed over.
inline Id earliest_break(const Flow& flow, const std::vector<Health>& health, Id output) {
  Id earliest = no_id;
  for (const Id node : flow.cut({output}, [&](Id id) { return health[id] == Health::sound; }).nodes) {
    const auto is_broken = [&](Id id) { return health[id] == Health::broken; };
    if (std::ranges::any_of(flow.nodes[node].outputs, is_broken)) earliest = std::min(earliest, node);
  }
  return earliest;
}

/// Runs the model node by node on each of the feeds, and asks `judge` of each value, given as it is in each run.
inline std::vector<Health> health_of_values(const Lab& lab, const std::vector<Value>& feeds,
                                            const std::function<Health(Id, const std::vector<Value>&)>& judge) {
  std::vector<Health> health(lab.flow.values.size());
  std::vector<Run> starts;
  starts.reserve(feeds.size());
  for (const Value& own : feeds) starts.push_back(run_from(lab.flow, own));
  run_together(lab, std::move(starts), lab.flow.outputs(), [&](Id node, const std::vector<Values>& inputs) {
    std::vector<Values> outputs = lab.isolate(node, inputs);
    for (const auto& entry : outputs[0]) {
      std::vector<Value> versions;
      versions.reserve(outputs.size());
      for (const Values& run : outputs) versions.push_back(run.contains(entry.first) ? run.at(entry.first) : Value());
      health[entry.first] = judge(entry.first, versions);
    }
    return outputs;
  });
  return health;
}

/// Whether each value depends on the inputs' elements, and not just on their sizes.
inline std::vector<bool> data_dependence(const Flow& flow) {
  std::vector<bool> depends(flow.values.size());
  for (Id id = 0; id < flow.values.size(); ++id)
    depends[id] = flow.values[id].maker == no_id && !flow.values[id].is_constant;
  for (const graph::FlowNode& node : flow.nodes) {
    const bool reads_data = !graph::reads_shape(*node.proto) &&
                            std::ranges::any_of(node.inputs, [&](Id id) { return id != no_id && depends[id]; });
    for (const Id id : node.outputs) depends[id] = reads_data;
  }
  return depends;
}

}  // namespace onnxprobe::detail::trace
