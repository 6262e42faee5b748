#pragma once

// Follows dtypes and shapes, symbols included, through the common operators of one graph.
//
// ONNX's own inference is not used: in version 1.12 it reads newer operators by their old definitions, and a tool for
// broken models cannot rely on it to survive them.

#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/shape_rules.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace onnxprobe::detail {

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

class KnownValues {
 public:
  /// What is derived wins over what is declared, which only fills the gaps.
  KnownValues(const onnx::GraphProto& graph, const Constants& constants) : constants_(constants) {
    values_.reserve(static_cast<std::size_t>(graph.node_size()));
    for (const auto& tensor : graph.initializer()) values_[tensor.name()] = value_info(tensor);
    for (const auto* list : {&graph.value_info(), &graph.output(), &graph.input()}) {
      for (const onnx::ValueInfoProto& value : *list) {
        if (value.has_type()) values_[value.name()] = value_info(value);
      }
    }
    for (const onnx::NodeProto& node : graph.node()) {
      if (!node.output().empty()) merge(derive(node), values_[node.output(0)]);
    }
  }

  [[nodiscard]] const ValueInfo& operator[](std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() || name.empty() ? nothing_ : found->second;
  }

 private:
  using Dims = shape_rules::Dims;
  using MaybeDims = shape_rules::MaybeDims;

  static void merge(ValueInfo derived, ValueInfo& known) {
    if (!known.dtype) known.dtype = derived.dtype;
    if (!derived.shape || derived.shape->size() > max_rank || !has_rank(known, derived.shape->size())) return;
    for (std::size_t axis = 0; known.shape && axis < known.shape->size(); ++axis) {
      if ((*derived.shape)[axis] == DeclaredDim{}) (*derived.shape)[axis] = (*known.shape)[axis];
    }
    known.shape = std::move(derived.shape);
  }

  [[nodiscard]] const ValueInfo& input(const onnx::NodeProto& node, int position) const {
    return position < node.input_size() ? (*this)[node.input(position)] : nothing_;
  }

  /// A list that older opsets give as an attribute, and newer ones as the second input; empty if it is not known.
  [[nodiscard]] shape_rules::Integers listed(const onnx::NodeProto& node, std::string_view name) const {
    if (const auto* attribute = find_attribute(node, name)) return {attribute->ints().begin(), attribute->ints().end()};
    return node.input_size() < 2 ? shape_rules::Integers()
                                 : constants_.integers(node.input(1)).value_or(shape_rules::Integers());
  }

  [[nodiscard]] ValueInfo derive(const onnx::NodeProto& node) const {
    if (is_op(node, "Constant")) return constants_.info(node.output(0)).value_or(ValueInfo());
    if (is_op(node, "Shape")) return {.dtype = DType::int64, .shape = Dims(1)};
    const OpClass op_class = class_of(node);
    const ValueInfo& first = input(node, 0);
    if (op_class == OpClass::unknown || first.kind != ValueInfo::Kind::tensor || first.is_optional) return {};
    ValueInfo result{.dtype = input(node, is_op(node, "Where") ? 1 : 0).dtype, .shape = shape_of(node, op_class)};
    if (op_class == OpClass::compares) result.dtype = DType::boolean;
    if (is_op(node, "Cast")) result.dtype = dtype_from_onnx(integer_attribute(node, "to", 0));
    return result;
  }

  [[nodiscard]] MaybeDims shape_of(const onnx::NodeProto& node, OpClass op_class) const {
    MaybeDims dims = input(node, 0).shape;
    if (is_op(node, "Reshape")) {
      const shape_rules::Integers target = listed(node, "shape");
      if (target.empty()) return std::nullopt;
      return shape_rules::reshape(dims, target, integer_attribute(node, "allowzero", 0) == 0);
    }
    if (!dims || op_class == OpClass::keeps_shape) return dims;
    if (op_class == OpClass::reduces) {
      return shape_rules::reduce(*dims, listed(node, "axes"), integer_attribute(node, "keepdims", 1) != 0);
    }
    if (op_class == OpClass::keeps_dtype) return rearranged(node, *dims, input(node, 1).shape);
    for (int position = 1; position < node.input_size(); ++position) {
      if (!input(node, position).shape) return std::nullopt;
      dims = shape_rules::broadcast(*dims, *input(node, position).shape);
    }
    return dims;
  }

  [[nodiscard]] MaybeDims rearranged(const onnx::NodeProto& node, const Dims& first, const MaybeDims& second) const {
    using namespace shape_rules;
    const std::string& op = node.op_type();
    const std::int64_t axis = integer_attribute(node, "axis", op == "Flatten" ? 1 : 0);
    if (op == "Transpose") return transpose(first, listed(node, "perm"));
    if (op == "Unsqueeze") return unsqueeze(first, listed(node, "axes"));
    if (op == "Squeeze") return reduce(first, listed(node, "axes"), false);
    if (op == "Concat" || op == "Split") return replace_axis(first, axis, Dims(1));
    if (op == "Flatten") return Dims{axis == 1 && !first.empty() ? first[0] : DeclaredDim{}, {}};
    if (op.ends_with("Pool") && first.size() > 2) {
      return spatial(first, first[1], op.starts_with("Global") ? DeclaredDim{.size = 1} : DeclaredDim{});
    }
    if (!second) return std::nullopt;
    if (op == "Conv" && !second->empty()) return spatial(first, second->front(), {});
    if (op == "Gather") return replace_axis(first, axis, *second);
    if (op == "MatMul") return matmul(first, *second);
    if (op != "Gemm" || first.size() != 2 || second->size() != 2) return std::nullopt;
    return Dims{first[integer_attribute(node, "transA", 0) != 0 ? 1 : 0],
                (*second)[integer_attribute(node, "transB", 0) != 0 ? 0 : 1]};
  }

  const Constants& constants_;
  std::unordered_map<std::string_view, ValueInfo> values_;
  ValueInfo nothing_;
};

}  // namespace onnxprobe::detail
