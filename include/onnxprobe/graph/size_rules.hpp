#pragma once

// The sizes, symbols included, that the common operators give. The rules also follow the elements of the short lists of
// integers in which exporters compute shapes, as in Shape, Gather, Concat, Reshape.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <onnxprobe/graph/type_rules.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

class SizeRules {
 public:
  SizeRules(const onnx::NodeProto& node, const std::vector<ValueType>& inputs) : node_(node), inputs_(inputs) {}

  /// Adds what is known of its sizes and elements to the type of the node's first output.
  void refine(ValueType& type) const {
    if (type.is_sequence || type.is_optional || input(0).is_sequence) return;
    if (MaybeDims dims = shape(); dims && dims->size() <= max_rank) type.shape = std::move(dims);
    if (MaybeDims list = is_list(type) ? elements() : std::nullopt; list && list->size() <= max_rank)
      type.elements = std::move(list);
  }

 private:
  using Dims = shape_rules::Dims;
  using MaybeDims = shape_rules::MaybeDims;

  static bool is_list(const ValueType& type) {
    return type.dtype == onnx::TensorProto::INT64 && type.shape && type.shape->size() <= 1;
  }

  [[nodiscard]] const ValueType& input(std::size_t position) const {
    static const ValueType omitted;
    return position < inputs_.size() ? inputs_[position] : omitted;
  }

  /// The elements of an input; empty unless all are numbers.
  [[nodiscard]] shape_rules::Integers integers(std::size_t position) const {
    shape_rules::Integers numbers;
    for (const DeclaredDim& element : input(position).elements.value_or(Dims())) {
      if (!element.size) return {};
      numbers.push_back(*element.size);
    }
    return numbers;
  }

  /// A list that older opsets give as an attribute, and newer ones as the second input; empty if it is not known.
  [[nodiscard]] shape_rules::Integers integer_list(std::string_view name) const {
    const onnx::AttributeProto* attribute = find_attribute(node_, name);
    return attribute != nullptr ? shape_rules::Integers(attribute->ints().begin(), attribute->ints().end())
                                : integers(1);
  }

  /// The elements of an input, of which perhaps only the number is known. They may be negative, as is Reshape's -1.
  [[nodiscard]] MaybeDims list(std::size_t position) const {
    const ValueType& type = input(position);
    if (type.elements || !is_list(type)) return type.elements;
    const std::int64_t length = type.shape->empty() ? 1 : type.shape->front().size.value_or(-1);
    return length >= 0 && std::cmp_less_equal(length, max_rank) ? MaybeDims(static_cast<std::size_t>(length))
                                                                : std::nullopt;
  }

  [[nodiscard]] MaybeDims elements() const {
    if (is_op(node_, "Shape") && input(0).shape)
      return shape_rules::subrange(*input(0).shape, integer_attribute(node_, "start", 0),
                                   integer_attribute(node_, "end", max_rank));
    if (is_any_op(node_, {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"})) return list(0);
    if (is_op(node_, "Gather")) return shape_rules::pick(list(0), integers(1));
    if (!is_op(node_, "Concat")) return std::nullopt;
    Dims joined;
    for (std::size_t position = 0; position < inputs_.size(); ++position) {
      const MaybeDims sizes = list(position);
      if (!sizes) return std::nullopt;
      joined.insert(joined.end(), sizes->begin(), sizes->end());
    }
    return joined;
  }

  [[nodiscard]] MaybeDims shape() const {
    const OpClass op_class = class_of(node_);
    MaybeDims dims = input(0).shape;
    if (is_op(node_, "Shape")) return dims ? MaybeDims(fixed_dims(Shape{elements()->size()})) : std::nullopt;
    if (is_op(node_, "ConstantOfShape")) return list(0);
    if (is_op(node_, "Reshape") && list(1))
      return shape_rules::reshape(dims, *list(1), integer_attribute(node_, "allowzero", 0) == 0);
    if (!dims || op_class == OpClass::unknown) return std::nullopt;
    if (op_class == OpClass::keeps_shape) return dims;
    if (op_class == OpClass::reduces)
      return shape_rules::reduce(*dims, integer_list("axes"), integer_attribute(node_, "keepdims", 1) != 0);
    if (op_class == OpClass::keeps_dtype) return shape_by_operator(*dims, input(1).shape);
    for (const ValueType& other : inputs_) {
      if (!other.shape) return std::nullopt;
      dims = shape_rules::broadcast(*dims, *other.shape);
    }
    return dims;
  }

  /// For the operators that each have a rule of their own. `first` and `second` are the shapes of their first inputs.
  [[nodiscard]] MaybeDims shape_by_operator(const Dims& first, const MaybeDims& second) const {
    using namespace shape_rules;
    const std::string& op = node_.op_type();
    const std::int64_t axis = integer_attribute(node_, "axis", op == "Flatten" ? 1 : 0);
    if (op == "Expand" && list(1)) return broadcast(first, *list(1));
    if (op == "Transpose") return transpose(first, integer_list("perm"));
    if (op == "Unsqueeze") return unsqueeze(first, integer_list("axes"));
    if (op == "Squeeze") return reduce(first, integer_list("axes"), false);
    if (op == "Slice") return shape_of_slice(first);
    if (op == "Concat") return replace_axis(first, axis, {concatenated_size(axis)});
    if (op == "Split") return replace_axis(first, axis, Dims(1));
    if (op == "Flatten") return Dims{axis == 1 && !first.empty() ? first[0] : DeclaredDim{}, {}};
    if (op.ends_with("Pool") && first.size() > 2)
      return conv_or_pool(first, first[1], op.starts_with("Global") ? DeclaredDim{.size = 1} : DeclaredDim{});
    if (!second) return std::nullopt;
    if (op == "Conv" && !second->empty()) return conv_or_pool(first, second->front(), {});
    if (op == "GatherElements") return second;
    if (op == "GatherND" && integer_attribute(node_, "batch_dims", 0) == 0) return gather_nd(first, *second);
    if (op == "Gather") return replace_axis(first, axis, *second);
    if (op == "MatMul") return matmul(first, *second);
    if (op != "Gemm" || first.size() != 2 || second->size() != 2) return std::nullopt;
    return Dims{first[integer_attribute(node_, "transA", 0) != 0 ? 1 : 0],
                (*second)[integer_attribute(node_, "transB", 0) != 0 ? 0 : 1]};
  }

  [[nodiscard]] DeclaredDim concatenated_size(std::int64_t axis) const {
    std::int64_t total = 0;
    for (const ValueType& part : inputs_) {
      const MaybeDims dim = shape_rules::pick(part.shape, {axis});
      const std::int64_t size = dim ? dim->front().size.value_or(-1) : -1;
      if (size < 0 || size > std::numeric_limits<std::int64_t>::max() - total) return {};
      total += size;
    }
    return {.size = total};
  }

  /// The axes that are not sliced keep their sizes. Unless the node's `axes` are known, only the rank is.
  [[nodiscard]] MaybeDims shape_of_slice(Dims dims) const {
    const auto flags = integers(3).empty() ? std::nullopt : shape_rules::axis_flags(integers(3), dims.size());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (!flags || (*flags)[axis]) dims[axis] = {};
    }
    return dims;
  }

  const onnx::NodeProto& node_;
  const std::vector<ValueType>& inputs_;
};

}  // namespace onnxprobe::detail::graph
