#pragma once

// What a node is, by the table of operators.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/graph/operator_table.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

/// An operator that has no row computes, and nothing more is known of it.
inline const Operator& operator_of(const onnx::NodeProto& node) {
  using Table = std::unordered_map<std::string_view, Operator>;
  static const Operator unlisted{.is_listed = false};
  static const Operator adding_scatter{OpClass::keeps_shape, trait::accumulates};
  const auto table_of = [](const OperatorRows& rows, Table table) {
    for (auto [names, row] : rows) {
      while (!names.empty()) table[next_word(names)] = row;
    }
    return table;
  };
  static const Table standard = table_of(onnx_rows(), {});
  static const Table ml = table_of(ml_rows(), {});
  static const Table microsoft = table_of(microsoft_rows(), standard);
  const std::string& domain = node.domain();
  const Table* table = is_default_domain(domain) || domain == "ai.onnx.preview" ? &standard
                       : domain == "ai.onnx.ml"                                 ? &ml
                       : domain.starts_with("com.microsoft")                    ? &microsoft
                                                                                : nullptr;
  if (table == nullptr) return unlisted;
  const onnx::AttributeProto* reduction =
      node.op_type().starts_with("Scatter") ? find_attribute(node, "reduction") : nullptr;
  if (reduction != nullptr && is_among(reduction->s(), {"add", "mul"})) return adding_scatter;
  const auto found = table->find(node.op_type());
  return found != table->end() ? found->second : unlisted;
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

/// A reduction may add its terms one by one, so that its own rounding grows with their number.
inline bool is_running_sum(const onnx::NodeProto& node) {
  return class_of(node) == OpClass::reduces && has_trait(node, trait::sums);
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

/// The width of the codes among its operands.
inline unsigned code_bits(const onnx::NodeProto& node) {
  const std::int64_t given =
      integer_attribute(node, "expert_weight_bits", integer_attribute(node, "bits", operator_of(node).bits));
  return static_cast<unsigned>(std::clamp<std::int64_t>(given, 2, 8));
}

/// The trees of a forest.
inline std::int64_t tree_count(const onnx::NodeProto& node) {
  if (const onnx::AttributeProto* roots = find_attribute(node, "tree_roots")) return roots->ints_size();
  const onnx::AttributeProto* ids = find_attribute(node, "nodes_nodeids");
  return ids != nullptr ? std::ranges::count(ids->ints(), 0) : 1;
}

/// Whether any node, also within a body, has any of the `traits`.
inline bool has_trait(const onnx::ModelProto& model, unsigned traits) {
  bool found = false;
  for_each_model_node(model, [&](const onnx::NodeProto& node) { found = found || has_trait(node, traits); });
  return found;
}

inline bool has_quantization(const onnx::ModelProto& model) {
  return has_trait(model, trait::quantizes | trait::dequantizes | trait::computes_quantized);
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
