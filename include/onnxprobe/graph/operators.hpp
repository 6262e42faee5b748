#pragma once

// What the experiments need to know of operators: which of them round, choose, or draw random numbers.

#include <algorithm>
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

inline bool commutes(const onnx::NodeProto& node) {
  return is_any_op(node, {"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Sum", "Xor"});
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

/// Rounds floats to codes, whether it gives those or goes on to compute with them.
inline bool quantizes(const onnx::NodeProto& node) {
  return node.op_type() == "QuantizeLinear" || node.op_type().starts_with("DynamicQuantize");
}

/// How many elements it gives depends on the values of its inputs.
inline bool selects_items(const onnx::NodeProto& node) {
  return is_any_op(node, {"Compress", "NonMaxSuppression", "NonZero", "Unique"});
}

/// Quantises, dequantises, or computes in between.
inline bool is_quantized(const onnx::NodeProto& node) {
  return computes_quantized(node) || node.op_type().ends_with("uantizeLinear");
}

inline bool has_quantization(const onnx::ModelProto& model) {
  bool found = false;
  for_each_model_node(model, [&](const onnx::NodeProto& node) { found = found || is_quantized(node); });
  return found;
}

inline bool has_float16(const onnx::ModelProto& model) {
  constexpr auto half = onnx::TensorProto::FLOAT16;
  const onnx::GraphProto& main = model.graph();
  bool found = std::ranges::any_of(main.initializer(), [](const auto& tensor) { return tensor.data_type() == half; }) ||
               std::ranges::any_of(main.input(),
                                   [](const auto& input) { return input.type().tensor_type().elem_type() == half; });
  for_each_model_node(model, [&](const onnx::NodeProto& node) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      found = found || (attribute.name() == "to" && attribute.i() == half) || attribute.t().data_type() == half;
    }
  });
  return found;
}

}  // namespace onnxprobe::detail::graph
