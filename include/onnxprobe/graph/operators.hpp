#pragma once

// The one table of what each operator is: exact, a choice, random, a sum, or quantised.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/graph/walk.hpp>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

/// What an operator does to dtypes and shapes.
enum class OpClass : std::uint8_t { unknown, keeps_shape, broadcasts, compares, reduces, keeps_dtype };

namespace trait {

enum : unsigned {
  /// Only moves or selects elements, so it adds no rounding.
  exact = 1U << 0U,
  /// Gives all the elements of its first input again, perhaps in another shape or order.
  rearranges = 1U << 1U,
  commutes = 1U << 2U,
  reads_shape = 1U << 3U,
  /// Its result jumps when a float input crosses a boundary, however slightly.
  chooses = 1U << 4U,
  /// Picks the largest or smallest elements. Among equal ones, engines pick differently.
  ranks = 1U << 5U,
  /// How many elements it gives depends on the values of its inputs.
  selects_items = 1U << 6U,
  random = 1U << 7U,
  /// A relative error of an input is at most as large in its result.
  steady = 1U << 8U,
  /// Adds or subtracts about 1 within, so its small results are no more exact than its large ones.
  offsets = 1U << 9U,
  /// Adds up elements of its first input: a few, those of its last axis, or as many as one of its filters has.
  sums = 1U << 10U,
  sums_last_axis = 1U << 11U,
  sums_filter = 1U << 12U,
  /// Rounds floats to codes, whether it gives those or goes on to compute with them.
  quantizes = 1U << 13U,
  dequantizes = 1U << 14U,
  /// Turns 8-bit or 4-bit operands into a result.
  computes_quantized = 1U << 15U,
  /// ONNX Runtime has it in the domain com.microsoft.
  contributed = 1U << 16U,
};

}  // namespace trait

/// Positions among a node's inputs: an operand that was rounded to 8 bits or fewer, and its zero point.
using Operands = std::vector<std::pair<std::size_t, std::size_t>>;

struct Operator {
  OpClass op_class = OpClass::unknown;
  unsigned traits = 0;
  Operands operands = {};
  /// The position of the scale of the codes that it makes or dequantises. The zero point follows it.
  std::optional<std::size_t> scale = {};
};

/// Each row holds for all the operators that it names.
inline std::vector<std::pair<std::string_view, Operator>> operator_rows() {
  using enum OpClass;
  using namespace trait;
  constexpr unsigned integer = computes_quantized | contributed;
  return {
      {"Identity", {keeps_shape, exact | rearranges | steady}},
      {"Flatten Reshape Squeeze Transpose Unsqueeze", {keeps_dtype, exact | rearranges | steady}},
      {"Abs Neg Relu", {keeps_shape, exact | steady}},
      {"Clip Dropout ScatterElements ScatterND Trilu", {keeps_shape, exact}},
      {"Concat Expand Gather GatherElements GatherND GlobalMaxPool MaxPool Pad Slice Split Tile", {keeps_dtype, exact}},
      {"ConcatFromSequence Constant ConstantOfShape DepthToSpace OneHot OptionalGetElement ReverseSequence SequenceAt "
       "SpaceToDepth",
       {unknown, exact}},
      {"Where", {broadcasts, exact}},
      {"Max Min", {broadcasts, exact | commutes}},
      {"ReduceMax ReduceMin", {reduces, exact}},
      {"Shape Size", {unknown, reads_shape}},
      {"Add And Or Sum Xor", {broadcasts, commutes}},
      {"Mul", {broadcasts, commutes | steady}},
      {"Div", {broadcasts, steady}},
      {"Mean Mod Pow Sub", {broadcasts}},
      {"Erf LeakyRelu PRelu Reciprocal Softsign Sqrt Tanh", {keeps_shape, steady}},
      {"Celu Elu Selu Sigmoid Softplus", {keeps_shape, offsets}},
      {"BatchNormalization Cast Cos Exp Gelu HardSigmoid HardSwish LRN Log Mish Not RMSNormalization Sin Tan",
       {keeps_shape}},
      {"Range Resize", {keeps_dtype}},
      {"ReduceL1 ReduceL2 ReduceLogSumExp ReduceProd", {reduces}},
      {"ReduceMean ReduceSum", {reduces, sums}},
      {"CumSum GroupNormalization InstanceNormalization LayerNormalization LogSoftmax Softmax", {keeps_shape, sums}},
      {"AveragePool GlobalAveragePool", {keeps_dtype, sums}},
      {"DFT GRU LSTM RNN STFT", {unknown, sums}},
      {"Einsum Gemm MatMul", {keeps_dtype, sums | sums_last_axis}},
      {"Conv ConvTranspose", {keeps_dtype, sums | sums_filter}},
      {"Ceil Floor Round Sign", {keeps_shape, chooses}},
      {"Equal", {compares, chooses | commutes}},
      {"Greater GreaterOrEqual Less LessOrEqual", {compares, chooses}},
      {"ArgMax ArgMin Hardmax", {unknown, chooses | trait::ranks}},
      {"TopK", {unknown, chooses | trait::ranks | exact}},
      {"NonMaxSuppression", {unknown, chooses | trait::ranks | selects_items}},
      {"NonZero Unique", {unknown, chooses | selects_items}},
      {"Compress", {unknown, exact | selects_items}},
      {"Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", {unknown, trait::random}},
      {"QuantizeLinear", {unknown, quantizes | contributed, {}, 1}},
      {"DynamicQuantizeLinear", {unknown, quantizes}},
      {"DequantizeLinear", {unknown, dequantizes | contributed, {{0, 2}}, 1}},
      {"ConvInteger MatMulInteger", {unknown, integer, {{0, 2}, {1, 3}}}},
      {"MatMulIntegerToFloat", {unknown, integer, {{0, 4}, {1, 5}}}},
      {"MatMulNBits", {unknown, integer, {{1, 3}}}},
      {"DynamicQuantizeMatMul", {unknown, integer | quantizes, {{1, 3}}}},
      {"DynamicQuantizeLSTM", {unknown, integer | quantizes, {{1, 9}, {2, 11}}}},
      {"QAttention", {unknown, integer, {{0, 6}, {1, 7}}}},
      {"QGemm", {unknown, integer, {{0, 2}, {3, 5}}, 7}},
      {"QLinearAdd QLinearConv QLinearConvTranspose QLinearMatMul QLinearMul", {unknown, integer, {{0, 2}, {3, 5}}, 6}},
      {"QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearReduceMean QLinearSigmoid QLinearSoftmax",
       {unknown, integer, {{0, 2}}, 3}},
      {"QLinearWhere", {unknown, integer, {{1, 3}, {4, 6}}, 7}},
      {"QLinearConcat", {unknown, integer, {}, 0}},
  };
}

/// An operator that has no row computes, and nothing more is known of it.
inline const Operator& operator_of(const onnx::NodeProto& node) {
  static const Operator unlisted;
  static const auto table = [] {
    std::unordered_map<std::string_view, Operator> by_name;
    for (auto [names, row] : operator_rows()) {
      while (!names.empty()) by_name[next_word(names)] = row;
    }
    return by_name;
  }();
  const auto found = table.find(node.op_type());
  if (found == table.end()) return unlisted;
  const bool is_contributed = node.domain() == "com.microsoft" && (found->second.traits & trait::contributed) != 0;
  return is_default_domain(node.domain()) || is_contributed ? found->second : unlisted;
}

/// Whether it has any of the `traits`.
inline bool has_trait(const onnx::NodeProto& node, unsigned traits) { return (operator_of(node).traits & traits) != 0; }

inline OpClass class_of(const onnx::NodeProto& node) {
  // Before opset 7, the attribute `broadcast` follows other rules.
  return find_attribute(node, "broadcast") == nullptr ? operator_of(node).op_class : OpClass::unknown;
}

inline bool rearranges(const onnx::NodeProto& node) {
  return has_trait(node, trait::rearranges) && !node.input().empty() && !node.input(0).empty();
}

inline bool is_exact(const onnx::NodeProto& node) { return has_trait(node, trait::exact); }
inline bool reads_shape(const onnx::NodeProto& node) { return has_trait(node, trait::reads_shape); }
inline bool is_random(const onnx::NodeProto& node) { return has_trait(node, trait::random); }
inline bool computes_quantized(const onnx::NodeProto& node) { return has_trait(node, trait::computes_quantized); }

/// Quantises, dequantises, or computes in between.
inline bool is_quantized(const onnx::NodeProto& node) {
  return has_trait(node, trait::quantizes | trait::dequantizes | trait::computes_quantized);
}

inline std::optional<DType> cast_target(const onnx::NodeProto& node) {
  return is_op(node, "Cast") ? dtype_from_onnx(integer_attribute(node, "to", 0)) : std::nullopt;
}

/// Whether it makes a choice if its first input holds floats, as a Cast to an integer does too.
inline bool may_choose(const onnx::NodeProto& node) {
  const std::optional<DType> dtype = cast_target(node);
  return has_trait(node, trait::chooses) || (dtype && (is_integer(*dtype) || dtype == DType::boolean));
}

/// Whether it can draw random numbers, itself, in a body, or as a Dropout that is told whether to train.
inline bool may_draw(const onnx::NodeProto& node) {
  bool draws = is_random(node) || (is_op(node, "Dropout") && node.input_size() > 2);
  for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) {
    draws = draws || std::any_of(body.node().begin(), body.node().end(), may_draw);
  });
  return draws;
}

inline Operands quantized_operands(const onnx::NodeProto& node) {
  Operands operands = operator_of(node).operands;
  // It takes any number of triples of codes, scale and zero point, after those two of its result.
  for (std::size_t codes = 2; node.op_type() == "QLinearConcat" && std::cmp_less(codes, node.input_size()); codes += 3)
    operands.emplace_back(codes, codes + 2);
  return operands;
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
