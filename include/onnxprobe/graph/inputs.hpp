#pragma once

// What a model takes. Given a path, these functions leave the weights unread.

#include <filesystem>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/graph/feeds.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

struct InputsOptions {
  /// List the initializers too, after the inputs.
  bool init = false;
};

/// The inputs that a model needs. One that has a default counts as an initializer.
[[nodiscard]] inline std::vector<ValueInfo> inputs_from_onnx_model(const onnx::ModelProto& model,
                                                                   const InputsOptions& options = {}) {
  std::vector<ValueInfo> inputs = detail::declared_inputs(model.graph());
  std::erase_if(inputs, [](const ValueInfo& input) { return input.is_initializer; });
  if (options.init) {
    for (const auto& tensor : model.graph().initializer()) inputs.push_back(detail::value_info(tensor));
    for (const auto& tensor : model.graph().sparse_initializer()) inputs.push_back(detail::value_info(tensor));
  }
  return inputs;
}

[[nodiscard]] inline std::vector<ValueInfo> inputs_from_onnx_model(const std::filesystem::path& model,
                                                                   const InputsOptions& options = {}) {
  return inputs_from_onnx_model(detail::read_model_file(model).proto, options);
}

/// The graph's name and those of its inputs, for ModelInputs.
[[nodiscard]] inline Signature signature_of(const onnx::ModelProto& model) {
  Signature signature{.class_name = model.graph().name()};
  for (ValueInfo& input : inputs_from_onnx_model(model)) signature.parameters.push_back(std::move(input.name));
  return signature;
}

[[nodiscard]] inline Signature signature_of(const std::filesystem::path& model) {
  return signature_of(detail::read_model_file(model).proto);
}

namespace detail {

inline Value matching_inputs(const onnx::ModelProto& first, ExternalData& external, const Value& feeds,
                             const onnx::ModelProto& second) {
  const Value given = map_inputs(first, feeds).feeds;
  std::vector<Entry> offered;
  offered.reserve(given.size() + static_cast<std::size_t>(first.graph().initializer_size()));
  for (std::size_t i = 0; i < given.size(); ++i) offered.push_back({given.key(i), given.items()[i]});
  // Matching needs only dtypes and shapes, so a weight is read once it is chosen.
  std::unordered_map<std::string_view, const onnx::TensorProto*> weights;
  for (const onnx::TensorProto& weight : first.graph().initializer()) {
    const std::optional<DType> dtype = dtype_from_onnx(weight.data_type());
    if (!dtype || given.find(weight.name()) != nullptr || !weights.emplace(weight.name(), &weight).second) continue;
    offered.push_back({weight.name(), Tensor({nullptr, *dtype, Shape(weight.dims())})});
  }
  const Value tree = Value::dict(std::move(offered));

  std::vector<ValueInfo> slots = feedable_inputs(second);
  std::erase_if(slots, [&](const ValueInfo& slot) { return slot.is_initializer && given.find(slot.name) == nullptr; });
  const MapOptions options;
  const Mapping mapping = TreeMatcher(tree, false, options, matching::Fit::exact).match(slots);
  require_every_input(slots, tree, mapping, "give the two models inputs of the same dtypes and of compatible shapes");

  std::vector<Entry> matched;
  for (const Link& link : mapping.links) {
    const auto weight = weights.find(link.path.keys.front().text());
    matched.push_back({link.name, weight == weights.end() ? tree.at(link.path)
                                                          : Value(tensor_from_proto(*weight->second, external))});
  }
  return Value::dict(std::move(matched));
}

}  // namespace detail

/// Turns the feeds of `first` into feeds for `second`, another export of the same thing.
///
/// Names decide, then the words and indices in names, then order; a match always has the declared dtype and a
/// compatible shape. The initializers of `first` are candidates too, after its inputs.
/// @throws Error, listing the candidates, if an input of `second` is left over.
[[nodiscard]] inline Value build_matching_inputs(const onnx::ModelProto& first, const Value& feeds,
                                                 const onnx::ModelProto& second) {
  detail::ExternalData none_at_hand;
  return detail::matching_inputs(first, none_at_hand, feeds, second);
}

[[nodiscard]] inline Value build_matching_inputs(const std::filesystem::path& first, const Value& feeds,
                                                 const std::filesystem::path& second) {
  detail::ModelFile source = detail::read_model_file(first);
  return detail::matching_inputs(source.proto, source.external, feeds, detail::read_model_file(second).proto);
}

}  // namespace onnxprobe
