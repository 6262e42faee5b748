#pragma once

// What the experiments need to know of operators: which of them round, choose, or draw random numbers.

#include <onnxprobe/graph/walk.hpp>
#include <string_view>

namespace onnxprobe::detail::graph {

/// Gives all the elements of its first input again, perhaps in another shape or order.
inline bool rearranges(const onnx::NodeProto& node) {
  return is_any_op(node, {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}) &&
         !node.input().empty() && !node.input(0).empty();
}

/// Only moves or selects elements, so it adds no rounding.
inline bool is_exact(const onnx::NodeProto& node) {
  return rearranges(node) || is_any_op(node, {"Abs",
                                              "Clip",
                                              "Compress",
                                              "Concat",
                                              "ConcatFromSequence",
                                              "Constant",
                                              "ConstantOfShape",
                                              "DepthToSpace",
                                              "Dropout",
                                              "Expand",
                                              "Gather",
                                              "GatherElements",
                                              "GatherND",
                                              "GlobalMaxPool",
                                              "Max",
                                              "MaxPool",
                                              "Min",
                                              "Neg",
                                              "OneHot",
                                              "OptionalGetElement",
                                              "Pad",
                                              "ReduceMax",
                                              "ReduceMin",
                                              "Relu",
                                              "ReverseSequence",
                                              "ScatterElements",
                                              "ScatterND",
                                              "SequenceAt",
                                              "Slice",
                                              "SpaceToDepth",
                                              "Split",
                                              "Tile",
                                              "TopK",
                                              "Trilu",
                                              "Where"});
}

/// Reads only the shape of its input.
inline bool reads_shape(const onnx::NodeProto& node) { return is_any_op(node, {"Shape", "Size"}); }

/// Picks the largest or smallest elements. Among equal ones, engines pick differently.
inline bool ranks(const onnx::NodeProto& node) {
  return is_any_op(node, {"ArgMax", "ArgMin", "Hardmax", "NonMaxSuppression", "TopK"});
}

/// Its result jumps when a float input crosses a boundary, however slightly. So does a Cast to an integer.
inline bool chooses(const onnx::NodeProto& node) {
  return ranks(node) || is_any_op(node, {"Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                                         "NonZero", "Round", "Sign", "Unique"});
}

inline bool is_random(const onnx::NodeProto& node) {
  return is_any_op(
      node, {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"});
}

/// Turns 8-bit or 4-bit operands into a result, as MatMulInteger, QLinearConv and MatMulNBits do.
inline bool computes_quantized(const onnx::NodeProto& node) {
  const std::string_view op = node.op_type();
  return op.starts_with("QLinear") || op.find("Integer") != std::string_view::npos ||
         is_among(op, {"DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "MatMulNBits", "QAttention", "QGemm"});
}

/// Quantises, dequantises, or computes in between.
inline bool is_quantized(const onnx::NodeProto& node) {
  return computes_quantized(node) || node.op_type().ends_with("uantizeLinear");
}

}  // namespace onnxprobe::detail::graph
