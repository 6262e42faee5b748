#pragma once

#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/shapes/emit.hpp>
#include <onnxprobe/shapes/infer.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// `guess_symbolic_shapes`, with the names that an exported model gives its inputs, outputs and axes.
///
/// They are tied to the first call as `map_inputs` and `map_outputs` tie them. What the model lacks keeps its path.
[[nodiscard]] SymbolicShapes guess_symbolic_shapes(const onnx::ModelProto& model, const std::vector<Value>& inputs,
                                                   SymbolicShapeOptions options = {}, const MapOptions& map = {});

/// `to_trtexec` for exactly the inputs that `model` declares dynamic, whether or not the calls varied them; empty if
/// there are none. `shapes` must have that model's names. @throws Error if it lacks one of those inputs.
[[nodiscard]] std::string to_trtexec(const SymbolicShapes& shapes, const onnx::ModelProto& model);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/mapping/shape_names_impl.hpp>
#endif
