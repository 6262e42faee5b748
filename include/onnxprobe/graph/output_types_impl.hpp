#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/output_types.hpp>
#include <onnxprobe/graph/type_rules.hpp>
#include <unordered_map>

namespace onnxprobe::detail::graph {

inline ValueType type_of(const ValueInfo& info) {
  ValueType type{.dtype = info.dtype ? static_cast<int>(*info.dtype) : 0,
                 .is_sequence = info.kind == ValueInfo::Kind::sequence,
                 .is_optional = info.is_optional};
  if (!info.shape) return type;
  type.rank = std::ssize(*info.shape);
  for (const DeclaredDim& dim : *info.shape) type.sizes.emplace_back(dim.size.value_or(-1));
  return type;
}

inline ValueType type_of(const onnx::TypeProto& proto) {
  onnx::ValueInfoProto value;
  *value.mutable_type() = proto;
  return type_of(value_info(value));
}

inline ValueType constant_type(const onnx::AttributeProto& value) {
  if (value.has_t()) return type_of(value_info(value.t()));
  if (value.has_sparse_tensor()) return type_of(value_info(value.sparse_tensor()));
  const std::string& name = value.name();
  const int dtype = name.starts_with("value_int")     ? onnx::TensorProto::INT64
                    : name.starts_with("value_float") ? onnx::TensorProto::FLOAT
                                                      : onnx::TensorProto::STRING;
  if (!name.ends_with('s')) return {.dtype = dtype, .rank = 0};
  return {.dtype = dtype, .rank = 1, .sizes = {value.ints_size() + value.floats_size() + value.strings_size()}};
}

/// The sizes stay open, since they may be what is wrong.
inline void write_type(const ValueType& type, onnx::TypeProto* proto) {
  if (type.is_optional) proto = proto->mutable_optional_type()->mutable_elem_type();
  if (type.is_sequence) proto = proto->mutable_sequence_type()->mutable_elem_type();
  proto->mutable_tensor_type()->set_elem_type(type.dtype);
  if (type.is_sequence) return;
  onnx::TensorShapeProto& shape = *proto->mutable_tensor_type()->mutable_shape();
  for (std::int64_t axis = 0; axis < std::min<std::int64_t>(type.rank.value, max_rank); ++axis) shape.add_dim();
}

/// The types in one graph or function.
class TypeScope {
 public:
  TypeScope(const onnx::ModelProto& model, const TypeScope* outer, int depth)
      : model_(model), outer_(outer), depth_(depth) {}

  [[nodiscard]] ValueType at(const std::string& name) const {
    const auto found = types_.find(name);
    return found != types_.end() ? found->second : outer_ != nullptr ? outer_->at(name) : ValueType();
  }

  /// `arguments` give the types of the first inputs, where the graph declares none.
  void follow(const onnx::GraphProto& graph, const std::vector<ValueType>& arguments, const TypeHints& hints) {
    for (const onnx::TensorProto& tensor : graph.initializer()) types_[tensor.name()] = type_of(value_info(tensor));
    for (const auto& tensor : graph.sparse_initializer()) types_[tensor.values().name()] = type_of(value_info(tensor));
    for (std::size_t i = 0; const onnx::ValueInfoProto& input : graph.input()) {
      const bool is_given = i < arguments.size() && arguments[i].is_complete();
      types_[input.name()] = is_given ? arguments[i] : type_of(value_info(input));
      ++i;
    }
    for (const onnx::NodeProto& node : graph.node()) follow(node, hints);
  }

 private:
  /// Functions that call one another in a ring would never end.
  static constexpr int deepest_call = 32;

  void follow(const onnx::NodeProto& node, const TypeHints& hints) {
    std::vector<ValueType> inputs;
    for (const std::string& name : node.input()) inputs.push_back(at(name));
    std::vector<ValueType> outputs = outputs_of(node, inputs);
    outputs.resize(static_cast<std::size_t>(node.output_size()));
    for (std::size_t i = 0; const std::string& name : node.output()) {
      ValueType& type = outputs[i++];
      type.is_certain &= type.is_complete() && std::ranges::all_of(inputs, &ValueType::is_certain);
      const onnx::TypeProto* hint = type.is_certain ? nullptr : hints(name);
      if (const ValueType hinted = hint != nullptr ? type_of(*hint) : ValueType(); hinted.is_complete()) {
        type = hinted;
        type.is_certain = false;
      }
      if (type.dtype == 0 && !inputs.empty()) type.dtype = inputs[0].dtype;
      if (!type.is_complete()) type.rank = inputs.empty() || !inputs[0].rank.is_known() ? 1 : inputs[0].rank;
      if (!name.empty()) types_[name] = std::move(type);
    }
  }

  [[nodiscard]] std::vector<ValueType> outputs_of(const onnx::NodeProto& node,
                                                  const std::vector<ValueType>& inputs) const {
    if (const onnx::FunctionProto* function = function_called_by(node, model_)) return call(*function, node, inputs);
    if (!is_default_domain(node.domain())) return {};
    if (is_op(node, "Constant") && node.attribute_size() == 1) return {constant_type(node.attribute(0))};
    if (is_any_op(node, {"If", "Loop", "Scan", "SequenceMap"})) return outputs_of_body(node, inputs);
    if (const onnx::AttributeProto* empty = is_op(node, "Optional") ? find_attribute(node, "type") : nullptr) {
      ValueType type = type_of(empty->tp());
      type.is_optional = true;
      return {type};
    }
    std::vector<ValueType> outputs;
    outputs.reserve(static_cast<std::size_t>(node.output_size()));
    for (int i = 0; i < node.output_size(); ++i) outputs.push_back(TypeRules(node, inputs).output(i));
    return outputs;
  }

  [[nodiscard]] std::vector<ValueType> call(const onnx::FunctionProto& function, const onnx::NodeProto& caller,
                                            const std::vector<ValueType>& inputs) const {
    if (depth_ >= deepest_call) return {};
    TypeScope body(model_, nullptr, depth_ + 1);
    for (int i = 0; i < std::min(function.input_size(), caller.input_size()); ++i)
      body.types_[function.input(i)] = inputs[static_cast<std::size_t>(i)];
    for (onnx::NodeProto node : function.node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        const onnx::AttributeProto* given =
            attribute.has_ref_attr_name() ? find_attribute(caller, attribute.ref_attr_name()) : nullptr;
        if (given == nullptr) continue;
        const std::string name = attribute.name();
        (attribute = *given).set_name(name);
      }
      body.follow(node, [](const std::string&) { return nullptr; });
    }
    std::vector<ValueType> outputs;
    for (const std::string& name : function.output()) outputs.push_back(body.at(name));
    return outputs;
  }

  [[nodiscard]] std::vector<ValueType> results_of(const onnx::GraphProto& graph,
                                                  const std::vector<ValueType>& arguments) const {
    TypeScope body(model_, this, depth_);
    body.follow(graph, arguments, [&](const std::string& name) -> const onnx::TypeProto* {
      for (const auto* infos : {&graph.output(), &graph.value_info()}) {
        const auto info = std::ranges::find(
            *infos, name, [](const onnx::ValueInfoProto& one) { return std::string_view(one.name()); });
        if (info != infos->end()) return &info->type();
      }
      return nullptr;
    });
    std::vector<ValueType> results;
    for (const onnx::ValueInfoProto& output : graph.output())
      results.emplace_back(body.at(output.name())).sizes.clear();
    return results;
  }

  [[nodiscard]] std::vector<ValueType> outputs_of_body(const onnx::NodeProto& node,
                                                       std::vector<ValueType> arguments) const {
    const onnx::AttributeProto* body = find_attribute(node, is_op(node, "If") ? "then_branch" : "body");
    // The first Scan had a batch axis, which its body does not see.
    if (body == nullptr || (is_op(node, "Scan") && opset_of(model_) < 9)) return {};
    if (is_op(node, "If")) return results_of(body->g(), {});
    const std::int64_t scanned = integer_attribute(node, "num_scan_inputs", 0);
    const std::int64_t carried = std::ssize(arguments) - (is_op(node, "Loop") ? 2 : scanned);
    for (std::int64_t i = 0; ValueType & argument : arguments) {
      // What is carried may grow from one turn to the next.
      argument.sizes.clear();
      argument.is_sequence &= !is_op(node, "SequenceMap");
      if (i++ >= carried && scanned > 0) argument.rank = argument.rank - 1;
    }
    if (is_op(node, "Loop") && arguments.size() >= 2) {
      arguments[0] = {.dtype = onnx::TensorProto::INT64, .rank = 0};
      arguments[1] = {.dtype = onnx::TensorProto::BOOL, .rank = 0};
    }
    std::vector<ValueType> results = results_of(body->g(), arguments);
    if (is_op(node, "Loop") && !results.empty()) results.erase(results.begin());
    for (std::int64_t i = 0; ValueType & result : results) {
      result.is_sequence |= is_op(node, "SequenceMap");
      if (i++ >= carried && !is_op(node, "SequenceMap")) result.rank = result.rank + 1;
    }
    return results;
  }

  const onnx::ModelProto& model_;
  const TypeScope* outer_;
  int depth_;
  std::unordered_map<std::string, ValueType> types_;
};

ONNXPROBE_DETAIL_DEFINE std::optional<std::vector<DType>> output_dtypes(
    const onnx::NodeProto& node, const std::vector<std::optional<DType>>& inputs) {
  if (!is_default_domain(node.domain()) || has_subgraph(node)) return std::nullopt;
  std::vector<ValueType> types;
  types.reserve(inputs.size());
  for (const std::optional<DType>& dtype : inputs) types.push_back({.dtype = dtype ? static_cast<int>(*dtype) : 0});
  std::vector<DType> outputs;
  for (int i = 0; i < node.output_size(); ++i) {
    const bool is_constant = is_op(node, "Constant") && node.attribute_size() == 1;
    const ValueType type = is_constant ? constant_type(node.attribute(0)) : TypeRules(node, types).output(i);
    const std::optional<DType> dtype = dtype_from_onnx(type.dtype);
    if (!dtype || type.is_sequence || type.is_optional) return std::nullopt;
    if (!node.output(i).empty()) outputs.push_back(*dtype);
  }
  return outputs;
}

ONNXPROBE_DETAIL_DEFINE bool declare_output_types(onnx::ModelProto& model, const TypeHints& hints) {
  TypeScope scope(model, nullptr, 0);
  scope.follow(model.graph(), {}, hints);
  bool is_certain = true;
  for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) {
    const ValueType type = scope.at(output.name());
    const onnx::TypeProto* hint = type.is_certain ? nullptr : hints(output.name());
    // A map, as the classifiers of ai.onnx.ml give, has no dtype.
    if (hint != nullptr && !type_of(*hint).is_complete() && !hint->has_tensor_type()) {
      *output.mutable_type() = *hint;
    } else {
      output.clear_type();
      write_type(type, output.mutable_type());
    }
    is_certain &= type.is_certain;
  }
  return is_certain;
}

}  // namespace onnxprobe::detail::graph
