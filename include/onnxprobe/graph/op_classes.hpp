#pragma once

// Sorts the common operators by what they do to dtypes and shapes.

#include <array>
#include <cstdint>
#include <onnxprobe/graph/walk.hpp>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace onnxprobe::detail::graph {

enum class OpClass : std::uint8_t { unknown, keeps_shape, broadcasts, compares, reduces, keeps_dtype };

inline OpClass class_of(const onnx::NodeProto& node) {
  static const auto classes = [] {
    const std::array<std::pair<OpClass, std::string_view>, 5> lists{
        {{OpClass::keeps_shape,
          "Abs BatchNormalization Cast Ceil Celu Clip Cos CumSum Dropout Elu Erf Exp Floor Gelu GroupNormalization "
          "HardSigmoid HardSwish Identity InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax Mish "
          "Neg Not PRelu RMSNormalization Reciprocal Relu Round ScatterElements ScatterND Selu Sigmoid Sign Sin "
          "Softmax "
          "Softplus Softsign Sqrt Tan Tanh Trilu "},
         {OpClass::broadcasts, "Add And Div Max Mean Min Mod Mul Or Pow Sub Sum Where Xor "},
         {OpClass::compares, "Equal Greater GreaterOrEqual Less LessOrEqual "},
         {OpClass::reduces, "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "},
         {OpClass::keeps_dtype,
          "AveragePool Concat Conv ConvTranspose Einsum Expand Flatten Gather GatherElements GatherND Gemm "
          "GlobalAveragePool GlobalMaxPool MatMul MaxPool Pad Range Reshape Resize Slice Split Squeeze Tile Transpose "
          "Unsqueeze "}}};
    std::unordered_map<std::string_view, OpClass> table;
    for (auto [op_class, names] : lists) {
      for (; !names.empty(); names.remove_prefix(names.find(' ') + 1))
        table[names.substr(0, names.find(' '))] = op_class;
    }
    return table;
  }();
  const auto found = classes.find(node.op_type());
  // Before opset 7, the attribute `broadcast` follows other rules.
  const bool is_standard = is_default_domain(node.domain()) && find_attribute(node, "broadcast") == nullptr;
  return found != classes.end() && is_standard ? found->second : OpClass::unknown;
}

inline std::int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name, std::int64_t otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

}  // namespace onnxprobe::detail::graph
