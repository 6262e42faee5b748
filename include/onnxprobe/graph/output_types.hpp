#pragma once

// Declares the dtype and rank of a model's outputs, which ONNX requires and most engines need.
//
// ONNX's own inference is not used: it would need all of libonnx, and knows no operator that is newer than itself.

#include <functional>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// What is believed of a value's type, by its name; null if nothing is.
using TypeHints = std::function<const onnx::TypeProto*(const std::string&)>;

/// Follows the types from the model's inputs through its nodes, which must be in order. Where no rule decides, as for a
/// custom operator, it takes the hint, or else the type of the node's first input.
/// @return Whether rules decided every output.
bool declare_output_types(onnx::ModelProto& model, const TypeHints& hints);

/// The dtype of each output of a standard operator without a body; nothing unless all are tensors of known dtypes.
std::optional<std::vector<DType>> output_dtypes(const onnx::NodeProto& node,
                                                const std::vector<std::optional<DType>>& inputs);

}  // namespace onnxprobe::detail::graph

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/output_types_impl.hpp>
#endif
