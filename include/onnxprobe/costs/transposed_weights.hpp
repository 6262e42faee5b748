#pragma once

// Transposes a model's weights once. An unoptimised engine does so in every call, and for a tied embedding that takes
// as long as the rest of the model.

#include <cstddef>
#include <onnxprobe/trace/executor.hpp>

namespace onnxprobe::detail::costs {

/// It changes no value. The executor's own engine does the transposing.
inline graph::Patch transposed_weights(const trace::Executor& executor) {
  // They lie within the model's message, which protobuf limits to twice as much.
  constexpr std::size_t most_bytes = std::size_t{1} << 30U;
  const graph::Graph& graph = executor.graph;
  graph::Patch patch;
  std::size_t bytes = 0;
  for (const graph::Node& node : graph.nodes) {
    if (!graph::is_op(*node.proto, "Transpose") || !graph::rearranges(*node.proto) || node.outputs.empty()) continue;
    const std::size_t size = executor.weight_bytes(node.inputs[0]);
    const graph::Edge& result = graph.values[node.outputs[0]];
    // A call may feed a weight that is an input too.
    const bool is_fixed = size > 0 && graph.values[node.inputs[0]].declared == nullptr;
    if (!is_fixed || result.is_output || bytes + size > most_bytes) continue;
    const auto failure = runtime::engine_failure([&] {
      patch.weights.emplace(result.name, executor.part(node.outputs, {}).run({}).at(node.outputs[0]).tensor());
    });
    if (failure) continue;
    patch.replace(*node.proto);
    bytes += size;
  }
  return patch;
}

}  // namespace onnxprobe::detail::costs
