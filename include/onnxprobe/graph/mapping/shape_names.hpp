#pragma once

#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/shapes/infer.hpp>
#include <vector>

namespace onnxprobe {
namespace detail::graph {

inline std::vector<TensorNames> lent_names(const std::vector<ValueInfo>& declared, const Mapping& mapping) {
  std::vector<TensorNames> names;
  for (const Link& link : mapping.links) {
    TensorNames& lent = names.emplace_back(TensorNames{link.path, link.name});
    for (const ValueInfo& value : declared) {
      if (value.name != link.name || !value.shape) continue;
      for (const DeclaredDim& dim : *value.shape) lent.axes.push_back(dim.symbol);
    }
  }
  return names;
}

}  // namespace detail::graph

/// `guess_symbolic_shapes`, with the names that an exported model gives its inputs, outputs and axes.
///
/// They are tied to the first call as `map_inputs` and `map_outputs` tie them. What the model lacks keeps its path.
[[nodiscard]] inline SymbolicShapes guess_symbolic_shapes(const onnx::ModelProto& model,
                                                          const std::vector<Value>& inputs,
                                                          SymbolicShapeOptions options = {},
                                                          const MapOptions& map = {}) {
  if (!inputs.empty()) {
    const std::vector<ValueInfo> declared = detail::graph::feedable_inputs(model);
    const MapOptions for_inputs =
        detail::graph::options_for_inputs(map, options.outputs.empty() ? Value() : options.outputs[0]);
    options.input_names =
        detail::graph::lent_names(declared, detail::graph::map_declared(declared, inputs[0], true, for_inputs));
    if (options.signature.parameters.empty()) {
      for (const ValueInfo& input : declared) options.signature.parameters.push_back(input.name);
    }
  }
  if (!options.outputs.empty()) {
    const std::vector<ValueInfo> declared = detail::graph::declared_outputs(model.graph());
    options.output_names =
        detail::graph::lent_names(declared, detail::graph::map_declared(declared, options.outputs[0], false, map));
  }
  return guess_symbolic_shapes(inputs, options);
}

}  // namespace onnxprobe
