#pragma once

// Finds the Casts to a 16-bit float that nothing computes with: they lose digits, and gain nothing.

#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/op_classes.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

inline std::optional<DType> cast_target(const onnx::NodeProto& node) {
  return graph::is_op(node, "Cast") ? dtype_from_onnx(graph::integer_attribute(node, "to", 0)) : std::nullopt;
}

/// The nodes, in order, whose result is only moved about until it is cast back.
inline graph::Ids stray_casts(const graph::Flow& flow) {
  std::vector<bool> is_only_cast_back(flow.values.size());
  graph::Ids casts;
  for (graph::Id node = flow.nodes.size(); node-- > 0;) {
    const auto passes_on = [&](graph::Id reader) {
      const graph::FlowNode& next = flow.nodes[reader];
      if (const std::optional<DType> dtype = cast_target(*next.proto)) return takes_noise(*dtype) && !is_coarse(*dtype);
      return graph::reads_shape(*next.proto) ||
             (graph::is_exact(*next.proto) &&
              std::ranges::all_of(next.outputs, [&](graph::Id id) { return is_only_cast_back[id]; }));
    };
    for (const graph::Id id : flow.nodes[node].outputs)
      is_only_cast_back[id] = !flow.values[id].is_output && std::ranges::all_of(flow.values[id].readers, passes_on);
    const std::optional<DType> dtype = cast_target(*flow.nodes[node].proto);
    const graph::Ids& made = flow.nodes[node].outputs;
    if (dtype && is_coarse(*dtype) && !made.empty() && is_only_cast_back[made[0]]) casts.push_back(node);
  }
  return {casts.rbegin(), casts.rend()};
}

}  // namespace onnxprobe::detail::trace
