#pragma once

// Infers dtypes and shapes, symbols included, through the common operators of one graph. It also follows the elements
// of size lists: the small int64 tensors in which exporters compute shapes, as in Shape, Gather, Concat, Reshape.
//
// ONNX's own inference is not used: in version 1.12 it reads newer operators by their old definitions, and a tool for
// broken models cannot rely on it to survive them.

#include <limits>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/shape_rules.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace onnxprobe::detail::graph {

class KnownValues {
 public:
  /// A size that is derived from a node's inputs replaces the declared one. A declared dtype or rank always stands.
  KnownValues(const onnx::GraphProto& graph, const Constants& constants) : constants_(constants) {
    values_.reserve(static_cast<std::size_t>(graph.node_size()));
    for (const auto& tensor : graph.initializer()) values_[tensor.name()] = value_info(tensor);
    for (const auto* list : {&graph.value_info(), &graph.output(), &graph.input()}) {
      for (const onnx::ValueInfoProto& value : *list) {
        if (value.has_type()) values_[value.name()] = value_info(value);
      }
    }
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.output().empty()) continue;
      merge_into(derive_type(node), values_[node.output(0)]);
      if (MaybeDims sizes = derive_size_list(node); sizes && sizes->size() <= max_rank)
        size_lists_[node.output(0)] = std::move(*sizes);
    }
  }

  /// An unknown name has neither a dtype nor a shape.
  [[nodiscard]] const ValueInfo& operator[](std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() || name.empty() ? unknown_ : found->second;
  }

 private:
  using Dims = shape_rules::Dims;
  using MaybeDims = shape_rules::MaybeDims;

  static bool may_be_size_list(const ValueInfo& value) {
    return value.dtype == DType::int64 && value.shape && value.shape->size() <= 1;
  }

  static void merge_into(ValueInfo derived, ValueInfo& known) {
    if (!known.dtype) known.dtype = derived.dtype;
    if (!derived.shape || derived.shape->size() > max_rank || !has_rank(known, derived.shape->size())) return;
    for (std::size_t axis = 0; known.shape && axis < known.shape->size(); ++axis) {
      if ((*derived.shape)[axis] == DeclaredDim{}) (*derived.shape)[axis] = (*known.shape)[axis];
    }
    known.shape = std::move(derived.shape);
  }

  [[nodiscard]] const ValueInfo& input(const onnx::NodeProto& node, int position) const {
    return position < node.input_size() ? (*this)[node.input(position)] : unknown_;
  }

  /// A list that older opsets give as an attribute, and newer ones as the second input; empty if it is not known.
  [[nodiscard]] shape_rules::Integers integer_list(const onnx::NodeProto& node, std::string_view name) const {
    if (const auto* attribute = find_attribute(node, name)) return {attribute->ints().begin(), attribute->ints().end()};
    return node.input_size() < 2 ? shape_rules::Integers()
                                 : constants_.integers(node.input(1)).value_or(shape_rules::Integers());
  }

  /// The elements of an input that is a size list, of which perhaps only the number is known. Those of a constant may
  /// be negative, as is Reshape's -1.
  [[nodiscard]] MaybeDims size_list_of_input(const onnx::NodeProto& node, int position) const {
    if (position >= node.input_size()) return std::nullopt;
    if (const auto found = size_lists_.find(node.input(position)); found != size_lists_.end()) return found->second;
    const ValueInfo& list = input(node, position);
    if (!may_be_size_list(list)) return std::nullopt;
    if (const auto numbers = constants_.integers(node.input(position))) return fixed_dims(*numbers);
    const std::optional<std::int64_t> length = list.shape->empty() ? 1 : list.shape->front().size;
    return length && *length >= 0 && std::cmp_less_equal(*length, max_rank)
               ? MaybeDims(static_cast<std::size_t>(*length))
               : std::nullopt;
  }

  /// The size list that a Shape node returns.
  [[nodiscard]] MaybeDims result_of_shape(const onnx::NodeProto& node) const {
    if (!input(node, 0).shape) return std::nullopt;
    return shape_rules::subrange(*input(node, 0).shape, integer_attribute(node, "start", 0),
                                 integer_attribute(node, "end", max_rank));
  }

  /// The elements of the node's first output, if that is a size list.
  [[nodiscard]] MaybeDims derive_size_list(const onnx::NodeProto& node) const {
    if (is_op(node, "Shape")) return result_of_shape(node);
    if (!may_be_size_list((*this)[node.output(0)])) return std::nullopt;
    if (is_any_op(node, {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"})) return size_list_of_input(node, 0);
    if (is_op(node, "Gather")) return shape_rules::pick(size_list_of_input(node, 0), integer_list(node, "indices"));
    if (!is_op(node, "Concat")) return std::nullopt;
    Dims joined;
    for (int position = 0; position < node.input_size(); ++position) {
      const MaybeDims sizes = size_list_of_input(node, position);
      if (!sizes) return std::nullopt;
      joined.insert(joined.end(), sizes->begin(), sizes->end());
    }
    return joined;
  }

  /// The dtype and the shape of the node's first output.
  [[nodiscard]] ValueInfo derive_type(const onnx::NodeProto& node) const {
    if (is_op(node, "Constant")) return constants_.info(node.output(0)).value_or(ValueInfo());
    if (is_op(node, "Shape")) {
      const MaybeDims taken = result_of_shape(node);
      return {.dtype = DType::int64, .shape = taken ? fixed_dims(Shape{taken->size()}) : Dims(1)};
    }
    if (is_op(node, "ConstantOfShape")) {
      const onnx::AttributeProto* value = find_attribute(node, "value");
      return {.dtype = value != nullptr ? dtype_from_onnx(value->t().data_type()) : DType::float32,
              .shape = size_list_of_input(node, 0)};
    }
    const OpClass op_class = class_of(node);
    const ValueInfo& first = input(node, 0);
    if (op_class == OpClass::unknown || first.kind != ValueInfo::Kind::tensor || first.is_optional) return {};
    ValueInfo result{.dtype = input(node, is_op(node, "Where") ? 1 : 0).dtype, .shape = derive_shape(node, op_class)};
    if (op_class == OpClass::compares) result.dtype = DType::boolean;
    if (is_op(node, "Cast")) result.dtype = dtype_from_onnx(integer_attribute(node, "to", 0));
    return result;
  }

  [[nodiscard]] MaybeDims derive_shape(const onnx::NodeProto& node, OpClass op_class) const {
    MaybeDims dims = input(node, 0).shape;
    if (is_op(node, "Range")) return Dims(1);
    if (is_any_op(node, {"Reshape", "Expand"})) {
      const MaybeDims target = size_list_of_input(node, 1);
      if (!target) return std::nullopt;
      if (is_op(node, "Expand")) return dims ? MaybeDims(shape_rules::broadcast(*dims, *target)) : std::nullopt;
      return shape_rules::reshape(dims, *target, integer_attribute(node, "allowzero", 0) == 0);
    }
    if (!dims || op_class == OpClass::keeps_shape) return dims;
    if (op_class == OpClass::reduces) {
      return shape_rules::reduce(*dims, integer_list(node, "axes"), integer_attribute(node, "keepdims", 1) != 0);
    }
    if (op_class == OpClass::keeps_dtype) return shape_by_operator(node, *dims, input(node, 1).shape);
    for (int position = 1; position < node.input_size(); ++position) {
      if (!input(node, position).shape) return std::nullopt;
      dims = shape_rules::broadcast(*dims, *input(node, position).shape);
    }
    return dims;
  }

  /// For the operators that each have a rule of their own. `first` and `second` are the shapes of their first inputs.
  [[nodiscard]] MaybeDims shape_by_operator(const onnx::NodeProto& node, const Dims& first,
                                            const MaybeDims& second) const {
    using namespace shape_rules;
    const std::string& op = node.op_type();
    const std::int64_t axis = integer_attribute(node, "axis", op == "Flatten" ? 1 : 0);
    if (op == "Transpose") return transpose(first, integer_list(node, "perm"));
    if (op == "Unsqueeze") return unsqueeze(first, integer_list(node, "axes"));
    if (op == "Squeeze") return reduce(first, integer_list(node, "axes"), false);
    if (op == "Slice") return shape_of_slice(node, first);
    if (op == "Concat") return replace_axis(first, axis, {concatenated_size(node, axis)});
    if (op == "Split") return replace_axis(first, axis, Dims(1));
    if (op == "Flatten") return Dims{axis == 1 && !first.empty() ? first[0] : DeclaredDim{}, {}};
    if (op.ends_with("Pool") && first.size() > 2) {
      return conv_or_pool(first, first[1], op.starts_with("Global") ? DeclaredDim{.size = 1} : DeclaredDim{});
    }
    if (!second) return std::nullopt;
    if (op == "Conv" && !second->empty()) return conv_or_pool(first, second->front(), {});
    if (op == "GatherElements") return second;
    if (op == "GatherND" && integer_attribute(node, "batch_dims", 0) == 0) return gather_nd(first, *second);
    if (op == "Gather") return replace_axis(first, axis, *second);
    if (op == "MatMul") return matmul(first, *second);
    if (op != "Gemm" || first.size() != 2 || second->size() != 2) return std::nullopt;
    return Dims{first[integer_attribute(node, "transA", 0) != 0 ? 1 : 0],
                (*second)[integer_attribute(node, "transB", 0) != 0 ? 0 : 1]};
  }

  [[nodiscard]] DeclaredDim concatenated_size(const onnx::NodeProto& node, std::int64_t axis) const {
    std::int64_t total = 0;
    for (int position = 0; position < node.input_size(); ++position) {
      const MaybeDims dim = shape_rules::pick(input(node, position).shape, {axis});
      if (!dim || !dim->front().size) return {};
      const std::int64_t size = *dim->front().size;
      if (size < 0 || size > std::numeric_limits<std::int64_t>::max() - total) return {};
      total += size;
    }
    return {.size = total};
  }

  /// The axes that are not sliced keep their sizes. Unless the node's `axes` are constant, only the rank is known.
  [[nodiscard]] MaybeDims shape_of_slice(const onnx::NodeProto& node, Dims dims) const {
    const auto axes = node.input_size() > 3 ? constants_.integers(node.input(3)) : std::nullopt;
    const auto flags = axes ? shape_rules::axis_flags(*axes, dims.size()) : std::nullopt;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (!flags || (*flags)[axis]) dims[axis] = {};
    }
    return dims;
  }

  const Constants& constants_;
  std::unordered_map<std::string_view, Dims> size_lists_;
  std::unordered_map<std::string_view, ValueInfo> values_;
  ValueInfo unknown_;
};

}  // namespace onnxprobe::detail::graph
