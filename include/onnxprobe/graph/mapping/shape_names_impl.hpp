#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/mapping/shape_names.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/shapes/align.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe {

namespace detail::graph {

inline std::vector<TensorNames> lent_names(const std::vector<ValueInfo>& declared, const Mapping& mapping) {
  std::unordered_map<std::string_view, const ValueInfo*> by_name;
  for (const ValueInfo& value : declared) by_name.emplace(value.name, &value);
  std::vector<TensorNames> names;
  for (const Link& link : mapping.links) {
    TensorNames& lent = names.emplace_back(TensorNames{link.path, link.name});
    const auto& shape = by_name.at(link.name)->shape;
    for (std::size_t axis = 0; shape && axis < shape->size(); ++axis) lent.axes.push_back((*shape)[axis].symbol);
  }
  return names;
}

/// The first call's mapping. An input that it lacks, as a decoder's first call lacks its cache, is taken from later
/// ones.
inline Mapping map_across_calls(const std::vector<ValueInfo>& declared, const std::vector<Value>& calls,
                                const MapOptions& options) {
  std::unordered_map<std::string_view, const ValueInfo*> lacking;
  for (const ValueInfo& input : declared) lacking.emplace(input.name, &input);
  std::unordered_set<Key, KeyHash> taken;
  Mapping all;
  for (const Value& call : calls) {
    const Mapping mapping = map_declared(declared, call, true, options);
    bool is_complete = mapping.unmatched.empty();
    for (const Link& link : mapping.links) {
      const auto input = lacking.find(link.name);
      if (input == lacking.end()) continue;
      // Order alone gives the input whatever item is left over.
      const Value& item = call.at(link.path);
      if (link.by == MatchedBy::order && item.is_tensor() && !has_rank(*input->second, item.tensor().rank())) {
        is_complete = false;
      } else if (taken.insert(Key::tuple(link.path.keys)).second) {
        lacking.erase(input);
        all.links.push_back(link);
      }
    }
    if (is_complete) break;
  }
  return all;
}

/// A model's inputs that have no default, each with its tensor among the shapes, or null.
inline std::vector<std::pair<ValueInfo, const SymbolicTensor*>> with_tensors(const onnx::ModelProto& model,
                                                                             const SymbolicShapes& shapes) {
  std::unordered_map<std::string_view, const SymbolicTensor*> by_name;
  for (const SymbolicTensor& tensor : shapes.inputs) by_name.emplace(tensor.name, &tensor);
  std::vector<std::pair<ValueInfo, const SymbolicTensor*>> pairs;
  for (const ValueInfo& input : declared_inputs(model.graph())) {
    const auto found = by_name.find(input.name);
    if (!input.is_initializer) pairs.emplace_back(input, found == by_name.end() ? nullptr : found->second);
  }
  return pairs;
}

inline void warn_of_fixed_axes(const onnx::ModelProto& model, SymbolicShapes& shapes) {
  for (const auto& [input, tensor] : with_tensors(model, shapes)) {
    if (tensor == nullptr || !input.shape || input.shape->size() != tensor->dims.size()) continue;
    for (std::size_t axis = 0; axis < tensor->dims.size(); ++axis) {
      const std::optional<std::int64_t> fixed = (*input.shape)[axis].size;
      const Dimension& dim = tensor->dims[axis];
      if (!fixed || (dim.is_static() && dim.offset == *fixed)) continue;
      shapes.warnings.push_back(concat("the model fixes axis ", axis, " of ", printable(input.name), " at ", *fixed,
                                       ", where the calls have ", shapes.expression(dim)));
    }
  }
}

/// The tensor as a profile must give it: with the model's rank, and with the sizes that the model fixes.
inline SymbolicTensor profiled_tensor(const ValueInfo& input, const SymbolicTensor* recorded) {
  const auto refuse = [&](const char* code, const std::string& what) {
    throw Error({.code = code,
                 .place = printable(input.name),
                 .cause = concat("the model's input ", quoted_name(input.name), ", ", printable(type_text(input)),
                                 ", needs a profile, but the calls have ", what),
                 .remedy = "record that input, or name its item with --map NAME=PATH"});
  };
  if (recorded == nullptr) refuse("unmatched_input", "nothing for it");
  SymbolicTensor tensor = *recorded;
  // A number is fed as one element.
  if (tensor.dims.empty() && input.shape && input.shape->size() == 1) {
    tensor.dims = {{.offset = 1}};
    tensor.example = {1};
  }
  if (!has_rank(input, tensor.dims.size())) refuse("ranks_differ", describe(tensor.dtype, tensor.example));
  for (std::size_t axis = 0; input.shape && axis < tensor.dims.size(); ++axis) {
    if (const auto fixed = (*input.shape)[axis].size) tensor.dims[axis] = {.offset = tensor.example[axis] = *fixed};
  }
  return tensor;
}

}  // namespace detail::graph

ONNXPROBE_DETAIL_DEFINE SymbolicShapes guess_symbolic_shapes(const onnx::ModelProto& model,
                                                             const std::vector<Value>& inputs,
                                                             SymbolicShapeOptions options, const MapOptions& map) {
  if (!inputs.empty()) {
    const std::vector<ValueInfo> declared = detail::graph::feedable_inputs(model);
    const MapOptions for_inputs =
        detail::graph::options_for_inputs(map, options.outputs.empty() ? Value() : options.outputs[0]);
    options.input_names =
        detail::graph::lent_names(declared, detail::graph::map_across_calls(declared, inputs, for_inputs));
    if (options.signature.parameters.empty()) {
      for (const ValueInfo& input : declared) options.signature.parameters.push_back(input.name);
    }
  }
  if (!options.outputs.empty()) {
    const std::vector<ValueInfo> declared = detail::graph::declared_outputs(model.graph());
    options.output_names =
        detail::graph::lent_names(declared, detail::graph::map_declared(declared, options.outputs[0], false, map));
  }
  SymbolicShapes shapes = guess_symbolic_shapes(inputs, options);
  detail::graph::warn_of_fixed_axes(model, shapes);
  return shapes;
}

ONNXPROBE_DETAIL_DEFINE std::string to_trtexec(const SymbolicShapes& shapes, const onnx::ModelProto& model) {
  std::vector<SymbolicTensor> dynamic;
  for (const auto& [input, tensor] : detail::graph::with_tensors(model, shapes)) {
    const bool is_fixed =
        input.shape && std::ranges::all_of(*input.shape, [](const DeclaredDim& dim) { return dim.size.has_value(); });
    if (is_fixed || input.kind != ValueInfo::Kind::tensor || (input.is_optional && tensor == nullptr)) continue;
    SymbolicTensor profiled = detail::graph::profiled_tensor(input, tensor);
    if (!profiled.dims.empty()) dynamic.push_back(std::move(profiled));
  }
  return detail::shapes::trtexec_flags(dynamic, shapes.symbols);
}

}  // namespace onnxprobe
