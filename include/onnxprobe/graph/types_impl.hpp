#pragma once

#include <array>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/size_rules.hpp>
#include <onnxprobe/graph/types.hpp>
#include <unordered_map>

namespace onnxprobe::detail::graph {

inline ValueType type_of(const ValueInfo& info) {
  return {.dtype = info.dtype ? static_cast<int>(*info.dtype) : 0,
          .shape = info.shape,
          .is_sequence = info.kind == ValueInfo::Kind::sequence,
          .is_optional = info.is_optional};
}

inline ValueType type_of(const onnx::TensorProto& stored) {
  ValueType type = type_of(value_info(stored));
  const bool is_list =
      stored.dims_size() <= 1 && (type.dtype == onnx::TensorProto::INT64 || type.dtype == onnx::TensorProto::INT32);
  if (const std::optional<Tensor> tiny = is_list ? Constants::tiny_tensor(stored) : std::nullopt) {
    type.elements.emplace();
    for (std::int64_t i = 0; i < tiny->count(); ++i)
      type.elements->push_back({.size = element_as<std::int64_t>(tiny->view(), i)});
  }
  return type;
}

inline ValueType type_of(const onnx::TypeProto& proto) {
  onnx::ValueInfoProto value;
  *value.mutable_type() = proto;
  return type_of(value_info(value));
}

inline ValueType constant_type(const onnx::AttributeProto& value) {
  if (value.has_t()) return type_of(value.t());
  if (value.has_sparse_tensor()) return type_of(value_info(value.sparse_tensor()));
  const std::string& name = value.name();
  const int dtype = name.starts_with("value_int")     ? onnx::TensorProto::INT64
                    : name.starts_with("value_float") ? onnx::TensorProto::FLOAT
                                                      : onnx::TensorProto::STRING;
  const bool is_list = name.ends_with('s');
  ValueType type{
      .dtype = dtype,
      .shape = fixed_dims(is_list ? Shape{value.ints_size() + value.floats_size() + value.strings_size()} : Shape{})};
  if (dtype == onnx::TensorProto::INT64 && std::cmp_less_equal(value.ints_size(), max_rank))
    type.elements = is_list ? fixed_dims(value.ints()) : fixed_dims(std::array{value.i()});
  return type;
}

/// The types that a graph declares for its values and its outputs.
inline TypeHints hints_in(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, const onnx::TypeProto*> declared;
  for (const auto* infos : {&graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto& info : *infos) {
      if (info.has_type()) declared[info.name()] = &info.type();
    }
  }
  return [declared = std::move(declared)](const std::string& name) {
    return declared.contains(name) ? declared.at(name) : nullptr;
  };
}

/// The sizes stay open, since they may be what is wrong.
inline void write_type(const ValueType& type, onnx::TypeProto* proto) {
  if (type.is_optional) proto = proto->mutable_optional_type()->mutable_elem_type();
  if (type.is_sequence) proto = proto->mutable_sequence_type()->mutable_elem_type();
  proto->mutable_tensor_type()->set_elem_type(type.dtype);
  if (type.is_sequence) return;
  onnx::TensorShapeProto& shape = *proto->mutable_tensor_type()->mutable_shape();
  for (std::int64_t axis = 0; axis < type.rank().value; ++axis) shape.add_dim();
}

/// The types in one graph or function.
class TypeScope {
 public:
  /// To describe a model, its declared sizes are believed. To run a part of it, they may be stale, and a guess is
  /// better than no type.
  enum class Purpose : std::uint8_t { describing, running };

  TypeScope(const onnx::ModelProto& model, Purpose purpose, const TypeScope* outer = nullptr, int depth = 0)
      : model_(model), purpose_(purpose), outer_(outer), depth_(depth) {}

  [[nodiscard]] ValueType at(const std::string& name) const {
    const auto found = types_.find(name);
    return found != types_.end() ? found->second : outer_ != nullptr ? outer_->at(name) : ValueType();
  }

  /// `arguments` give the types of the first inputs, where the graph declares none.
  void follow(const onnx::GraphProto& graph, const std::vector<ValueType>& arguments, const TypeHints& hints) {
    for (const onnx::TensorProto& tensor : graph.initializer()) types_[tensor.name()] = type_of(tensor);
    for (const auto& tensor : graph.sparse_initializer()) types_[tensor.values().name()] = type_of(value_info(tensor));
    for (std::size_t i = 0; const onnx::ValueInfoProto& input : graph.input()) {
      const bool is_given = i < arguments.size() && arguments[i].is_complete();
      if (model_.ir_version() >= first_ir_with_plain_weights || !types_.contains(input.name()))
        types_[input.name()] = is_given ? arguments[i] : type_of(value_info(input));
      ++i;
    }
    for (const onnx::NodeProto& node : graph.node()) follow(node, hints);
  }

 private:
  /// Functions that call one another in a ring would never end.
  static constexpr int deepest_call = 32;

  /// A size that the rules derive stands. So do the dtype and the rank, if they are certain.
  void take_hint(ValueType hinted, ValueType& type) const {
    const bool has_same_rank = type.shape && hinted.rank().value == type.rank().value;
    for (std::size_t axis = 0; purpose_ == Purpose::describing && has_same_rank && axis < type.shape->size(); ++axis) {
      if ((*type.shape)[axis] == DeclaredDim{}) (*type.shape)[axis] = (*hinted.shape)[axis];
    }
    if (type.is_certain || hinted.dtype == 0 || (purpose_ == Purpose::running && !hinted.is_complete())) return;
    if (purpose_ == Purpose::describing && (has_same_rank || !hinted.shape))
      std::tie(hinted.shape, hinted.elements) = std::pair(type.shape, type.elements);
    (type = std::move(hinted)).is_certain = false;
  }

  void follow(const onnx::NodeProto& node, const TypeHints& hints) {
    std::vector<ValueType> inputs;
    for (const std::string& name : node.input()) inputs.push_back(at(name));
    std::vector<ValueType> outputs = outputs_of(node, inputs);
    outputs.resize(static_cast<std::size_t>(node.output_size()));
    for (std::size_t i = 0; const std::string& name : node.output()) {
      ValueType& type = outputs[i++];
      type.is_certain &= type.is_complete() && std::ranges::all_of(inputs, &ValueType::is_certain);
      const onnx::TypeProto* hint = type.is_certain && purpose_ == Purpose::running ? nullptr : hints(name);
      if (hint != nullptr) take_hint(type_of(*hint), type);
      if (purpose_ == Purpose::running && !inputs.empty() && type.dtype == 0) type.dtype = inputs[0].dtype;
      if (purpose_ == Purpose::running && !type.is_sequence && !type.shape)
        type.set_rank(inputs.empty() || !inputs[0].shape ? 1 : inputs[0].rank());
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
    if (!outputs.empty()) SizeRules(node, inputs).refine(outputs[0]);
    return outputs;
  }

  [[nodiscard]] std::vector<ValueType> call(const onnx::FunctionProto& function, const onnx::NodeProto& caller,
                                            const std::vector<ValueType>& inputs) const {
    if (depth_ >= deepest_call) return {};
    TypeScope body(model_, purpose_, nullptr, depth_ + 1);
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
    TypeScope body(model_, purpose_, this, depth_);
    body.follow(graph, arguments, hints_in(graph));
    std::vector<ValueType> results;
    for (const onnx::ValueInfoProto& output : graph.output()) {
      ValueType& result = results.emplace_back(body.at(output.name()));
      result.set_rank(result.rank());
    }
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
      argument.set_rank(argument.rank());
      argument.is_sequence &= !is_op(node, "SequenceMap");
      if (i++ >= carried && scanned > 0) argument.set_rank(argument.rank() - 1);
    }
    if (is_op(node, "Loop") && arguments.size() >= 2) {
      arguments[0] = {.dtype = onnx::TensorProto::INT64, .shape = shape_rules::Dims()};
      arguments[1] = {.dtype = onnx::TensorProto::BOOL, .shape = shape_rules::Dims()};
    }
    std::vector<ValueType> results = results_of(body->g(), arguments);
    if (is_op(node, "Loop") && !results.empty()) results.erase(results.begin());
    for (std::int64_t i = 0; ValueType & result : results) {
      result.is_sequence |= is_op(node, "SequenceMap");
      if (i++ >= carried && !is_op(node, "SequenceMap")) result.set_rank(result.rank() + 1);
    }
    return results;
  }

  const onnx::ModelProto& model_;
  Purpose purpose_;
  const TypeScope* outer_;
  int depth_;
  std::unordered_map<std::string, ValueType> types_;
};

ONNXPROBE_DETAIL_DEFINE void KnownValues::infer(const onnx::GraphProto& graph, std::int64_t ir_version) {
  // Functions are left out: calls within calls may multiply without bound.
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  TypeScope scope(model, TypeScope::Purpose::describing);
  const TypeHints hints = hints_in(graph);
  scope.follow(graph, {}, hints);
  const auto note = [&](const std::string& name) {
    const ValueType type = scope.at(name);
    values_[name] = {name, dtype_from_onnx(type.dtype), type.shape,
                     type.is_sequence ? ValueInfo::Kind::sequence : ValueInfo::Kind::tensor, type.is_optional};
  };
  for (const onnx::NodeProto& node : graph.node()) std::ranges::for_each(node.output(), note);
  for (const std::string_view name : initializer_names(graph)) note(std::string(name));
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (input.has_type()) values_[input.name()] = value_info(input);
  }
  values_.erase("");
}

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
  TypeScope scope(model, TypeScope::Purpose::running);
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
