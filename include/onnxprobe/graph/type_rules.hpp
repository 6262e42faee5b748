#pragma once

// The dtype and rank of each standard operator's outputs, given those of its inputs.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/shape_rules.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// A count, such as a rank. Arithmetic on one that is unknown gives one that is unknown.
struct Count {
  std::int64_t value = -1;

  Count() = default;
  Count(std::int64_t known) : value(known) {}

  [[nodiscard]] bool is_known() const { return value >= 0; }
  friend Count operator+(Count left, Count right) {
    return left.is_known() && right.is_known() ? left.value + right.value : -1;
  }
  friend Count operator-(Count left, Count right) {
    return left.is_known() && right.is_known() ? left.value - right.value : -1;
  }
  friend Count larger(Count left, Count right) {
    return left.is_known() && right.is_known() ? std::max(left.value, right.value) : -1;
  }
};

/// For a sequence, the dtype and shape are those of its items.
struct ValueType {
  /// As ONNX numbers it; 0 if it is unknown.
  int dtype = 0;
  shape_rules::MaybeDims shape = {};
  /// For a short list of integers, such as those in which exporters compute shapes: its elements.
  shape_rules::MaybeDims elements = {};
  bool is_sequence = false;
  bool is_optional = false;
  /// Rules led to it, and no hint or guess.
  bool is_certain = true;

  [[nodiscard]] Count rank() const { return shape ? std::ssize(*shape) : -1; }
  [[nodiscard]] bool is_complete() const { return dtype != 0 && (is_sequence || shape); }

  /// Forgets the sizes and the elements.
  void set_rank(Count count) {
    const bool is_valid = count.is_known() && std::cmp_less_equal(count.value, max_rank);
    shape = is_valid ? shape_rules::MaybeDims(static_cast<std::size_t>(count.value)) : std::nullopt;
    elements.reset();
  }
};

class TypeRules {
 public:
  /// An omitted input has an empty type.
  TypeRules(const onnx::NodeProto& node, const std::vector<ValueType>& inputs) : node_(node), inputs_(inputs) {}

  [[nodiscard]] ValueType output(int position) const {
    if (is({"Identity", "SequenceErase"})) return input(0);
    ValueType type{.dtype = position == 0 ? first_dtype() : later_dtype(position)};
    type.set_rank(position == 0 ? first_rank() : later_rank());
    type.is_sequence = is({"SequenceConstruct", "SequenceEmpty", "SequenceInsert", "SplitToSequence"}) ||
                       (is({"Optional", "OptionalGetElement"}) && input(0).is_sequence);
    type.is_optional = is({"Optional"});
    return type;
  }

 private:
  using Proto = onnx::TensorProto;

  [[nodiscard]] bool is(std::initializer_list<std::string_view> ops) const { return is_among(node_.op_type(), ops); }

  [[nodiscard]] const ValueType& input(std::size_t position) const {
    static const ValueType omitted;
    return position < inputs_.size() ? inputs_[position] : omitted;
  }

  [[nodiscard]] bool has_input(int position) const {
    return position < node_.input_size() && !node_.input(position).empty();
  }
  [[nodiscard]] int dtype(std::size_t position) const { return input(position).dtype; }
  [[nodiscard]] Count rank(std::size_t position) const { return input(position).rank(); }
  [[nodiscard]] bool has(const char* attribute) const { return find_attribute(node_, attribute) != nullptr; }

  /// The length of an input's last axis.
  [[nodiscard]] Count length(std::size_t position) const {
    return !input(position).shape      ? -1
           : rank(position).value == 0 ? 1
                                       : input(position).shape->back().size.value_or(-1);
  }

  /// The length of a list that older opsets hold in an attribute, and newer ones take as the second input.
  [[nodiscard]] Count list_length(const char* attribute) const {
    return has(attribute) ? find_attribute(node_, attribute)->ints_size() : has_input(1) ? length(1) : 0;
  }

  [[nodiscard]] int dtype_in(const char* attribute, int otherwise) const {
    const auto given = static_cast<int>(integer_attribute(node_, attribute, 0));
    return given != 0 ? given : otherwise;
  }

  [[nodiscard]] int first_dtype() const {
    if (class_of(node_) == OpClass::compares || is({"IsInf", "IsNaN", "OptionalHasElement", "RegexFullMatch"}))
      return Proto::BOOL;
    if (is({"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "SequenceLength", "Shape", "Size"}))
      return Proto::INT64;
    if (is({"BitCast", "Cast"})) return dtype_in("to", 0);
    if (is({"CastLike", "RMSNormalization", "Where"})) return dtype(1);
    if (is({"Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"})) return dtype_in("dtype", dtype(0));
    if (is({"RandomNormal", "RandomUniform", "SequenceEmpty"})) return dtype_in("dtype", Proto::FLOAT);
    if (is({"BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"}))
      return dtype_in("output_datatype", Proto::FLOAT);
    if (is({"ConvInteger", "MatMulInteger"})) return Proto::INT32;
    if (is({"QLinearConv", "QLinearMatMul"})) return dtype(7);
    if (is({"DynamicQuantizeLinear", "ImageDecoder"})) return Proto::UINT8;
    if (is({"QuantizeLinear"})) return has_input(2) ? dtype(2) : dtype_in("output_dtype", Proto::UINT8);
    if (is({"DequantizeLinear"})) return dtype_in("output_dtype", dtype(1));
    if (is({"ConstantOfShape"})) return has("value") ? find_attribute(node_, "value")->t().data_type() : Proto::FLOAT;
    if (is({"Multinomial"})) return dtype_in("dtype", Proto::INT32);
    if (is({"EmbedLayerNormalization", "GatherBlockQuantized", "MatMulIntegerToFloat", "OneHot"})) return dtype(2);
    return is({"TfIdfVectorizer"}) ? Proto::FLOAT : dtype(0);
  }

  [[nodiscard]] int later_dtype(int position) const {
    if (is({"MaxPool", "StringSplit", "TopK", "Unique"})) return Proto::INT64;
    if (is({"Dropout"})) return Proto::BOOL;
    if (is({"EmbedLayerNormalization"})) return position == 1 ? Proto::INT32 : dtype(2);
    if (is({"LayerNormalization"})) return dtype_in("stash_type", Proto::FLOAT);
    if (is({"BatchNormalization"})) return dtype(3);
    if (is({"DynamicQuantizeLinear"})) return position == 1 ? Proto::FLOAT : Proto::UINT8;
    return is({"Attention"}) && position == 2 ? dtype(2) : dtype(0);
  }

  [[nodiscard]] Count fixed_rank() const {
    if (is({"OptionalHasElement", "SequenceLength", "Size"})) return 0;
    if (is({"BlackmanWindow", "HammingWindow", "HannWindow", "Range", "Shape"})) return 1;
    if (is({"Flatten", "Gemm", "MelWeightMatrix", "Multinomial", "NonMaxSuppression", "NonZero"})) return 2;
    if (is({"EmbedLayerNormalization", "ImageDecoder"})) return 3;
    return is({"GRU", "LSTM", "MaxRoiPool", "RNN", "RoiAlign", "STFT"}) ? 4 : -1;
  }

  [[nodiscard]] Count first_rank() const {
    if (fixed_rank().is_known()) return fixed_rank();
    if (class_of(node_) == OpClass::broadcasts || class_of(node_) == OpClass::compares ||
        is({"BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "StringConcat"})) {
      Count widest = 0;
      for (const ValueType& type : inputs_) widest = larger(widest, type.rank());
      return widest;
    }
    if (node_.op_type().starts_with("Reduce")) return reduced_rank();
    if (is({"MatMul", "MatMulInteger"})) return product_rank(rank(0), rank(1));
    if (is({"QLinearMatMul"})) return product_rank(rank(0), rank(3));
    if (is({"ArgMax", "ArgMin"})) return rank(0) - (integer_attribute(node_, "keepdims", 1) == 0 ? 1 : 0);
    if (is({"RandomNormal", "RandomUniform", "Reshape"})) return list_length("shape");
    if (is({"Unsqueeze"})) return rank(0) + list_length("axes");
    if (is({"Squeeze"})) return squeezed_rank();
    if (is({"Expand"})) return larger(rank(0), length(1));
    if (is({"ConstantOfShape"})) return length(0);
    if (is({"AffineGrid"})) return length(1);
    if (is({"Col2Im"})) return length(1) + 2;
    if (is({"Gather", "GatherBlockQuantized"})) return rank(0) + rank(1) - 1;
    if (is({"GatherND"})) return rank(0) + rank(1) - length(1) - 1 - integer_attribute(node_, "batch_dims", 0);
    if (is({"Compress", "Unique"})) return has("axis") ? rank(0) : 1;
    if (is({"OneHot", "StringSplit"})) return rank(0) + 1;
    if (is({"Det"})) return rank(0) - 2;
    if (is({"Einsum"})) return einsum_rank();
    if (is({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}))
      return has("reduction") && find_attribute(node_, "reduction")->s() == "none" ? rank(1) : 0;
    if (is({"ConcatFromSequence"})) return rank(0) + integer_attribute(node_, "new_axis", 0);
    if (is({"SplitToSequence"}))
      return rank(0) - (!has_input(1) && integer_attribute(node_, "keepdims", 1) == 0 ? 1 : 0);
    if (is({"SequenceInsert"})) return rank(1);
    return rank(0);
  }

  [[nodiscard]] Count later_rank() const {
    if (is({"DynamicQuantizeLinear"})) return 0;
    if (is({"BatchNormalization", "EmbedLayerNormalization", "Unique"})) return 1;
    if (is({"GRU", "LSTM", "RNN"})) return 3;
    return is({"Attention"}) ? 4 : rank(0);
  }

  /// A vector's axis is summed away, and none is put in its place.
  static Count product_rank(Count left, Count right) {
    return left.value == 1 || right.value == 1 ? left + right - 2 : larger(left, right);
  }

  [[nodiscard]] Count reduced_rank() const {
    if (integer_attribute(node_, "keepdims", 1) != 0) return rank(0);
    if (list_length("axes").value != 0) return rank(0) - list_length("axes");
    return integer_attribute(node_, "noop_with_empty_axes", 0) != 0 ? rank(0) : 0;
  }

  [[nodiscard]] Count squeezed_rank() const {
    if (list_length("axes").value != 0) return rank(0) - list_length("axes");
    const shape_rules::MaybeDims& dims = input(0).shape;
    if (!dims || std::ranges::any_of(*dims, [](const DeclaredDim& dim) { return !dim.size; })) return {};
    return rank(0) - std::ranges::count(*dims, DeclaredDim{.size = 1});
  }

  [[nodiscard]] Count einsum_rank() const {
    const std::string equation = has("equation") ? find_attribute(node_, "equation")->s() : "";
    const auto is_index = [](char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; };
    const std::size_t arrow = equation.find("->");
    const std::string terms = equation.substr(0, arrow);
    Count in_ellipsis = 0;
    for (std::size_t start = 0, position = 0; start <= terms.size(); ++position) {
      const std::string term = terms.substr(start, terms.find(',', start) - start);
      in_ellipsis = larger(in_ellipsis, rank(position) - std::ranges::count_if(term, is_index));
      start += term.size() + 1;
    }
    if (arrow == std::string::npos) {
      return in_ellipsis + std::ranges::count_if(terms, [&](char letter) {
               return is_index(letter) && std::ranges::count(terms, letter) == 1;
             });
    }
    const std::string result = equation.substr(arrow);
    return Count(std::ranges::count_if(result, is_index)) + (result.find("...") == std::string::npos ? 0 : in_ellipsis);
  }

  const onnx::NodeProto& node_;
  const std::vector<ValueType>& inputs_;
};

}  // namespace onnxprobe::detail::graph
