#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/graph/inputs.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/graph/mapping/tree_matcher.hpp>
#include <onnxprobe/graph/mapping/unmatched.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<ValueInfo> inputs_from_onnx_model(const onnx::ModelProto& model,
                                                                      const InputsOptions& options) {
  std::vector<ValueInfo> inputs = detail::graph::declared_inputs(model.graph());
  std::erase_if(inputs, [](const ValueInfo& input) { return input.is_initializer; });
  if (options.init) {
    for (const auto& tensor : model.graph().initializer()) inputs.push_back(detail::graph::value_info(tensor));
    for (const auto& tensor : model.graph().sparse_initializer()) inputs.push_back(detail::graph::value_info(tensor));
  }
  return inputs;
}

ONNXPROBE_DETAIL_DEFINE std::vector<ValueInfo> inputs_from_onnx_model(const std::filesystem::path& model,
                                                                      const InputsOptions& options) {
  return inputs_from_onnx_model(detail::store::read_model_file(model).proto, options);
}

ONNXPROBE_DETAIL_DEFINE Signature signature_of(const onnx::ModelProto& model) {
  Signature signature{.class_name = model.graph().name()};
  for (ValueInfo& input : inputs_from_onnx_model(model)) signature.parameters.push_back(std::move(input.name));
  return signature;
}

ONNXPROBE_DETAIL_DEFINE Signature signature_of(const std::filesystem::path& model) {
  return signature_of(detail::store::read_model_file(model).proto);
}

}  // namespace onnxprobe

namespace onnxprobe::detail::graph {

inline Value matching_inputs(const onnx::ModelProto& first, store::ExternalData& external, const Value& feeds,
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

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE Value build_matching_inputs(const onnx::ModelProto& first, const Value& feeds,
                                                    const onnx::ModelProto& second) {
  detail::store::ExternalData none_at_hand;
  return detail::graph::matching_inputs(first, none_at_hand, feeds, second);
}

ONNXPROBE_DETAIL_DEFINE Value build_matching_inputs(const std::filesystem::path& first, const Value& feeds,
                                                    const std::filesystem::path& second) {
  detail::store::ModelFile source = detail::store::read_model_file(first);
  return detail::graph::matching_inputs(source.proto, source.external, feeds,
                                        detail::store::read_model_file(second).proto);
}

}  // namespace onnxprobe
