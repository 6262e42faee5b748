#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/graph/mapping/supplied.hpp>
#include <onnxprobe/graph/mapping/tree_matcher.hpp>
#include <onnxprobe/graph/mapping/unmatched.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

/// As for a mask that `np.ones` has made.
inline bool is_whole_for(const Tensor& tensor, DType wanted) {
  bool is_whole = is_floating(tensor.dtype()) && (is_integer(wanted) || wanted == DType::boolean);
  for (std::int64_t i = 0; is_whole && i < tensor.count(); ++i) {
    const double number = element_as(tensor.view(), i);
    is_whole = is_finite(number) && number == std::trunc(number) && (is_integer(wanted) || number == 0 || number == 1);
  }
  return is_whole;
}

inline Value converted_feed(const Value& value, const ValueInfo& slot, Link& link) {
  if (value.is_none() || is_container(value)) return value;
  const Tensor& tensor = value.tensor();
  const DType wanted = slot.dtype.value_or(tensor.dtype());
  if (!value.is_tensor()) return cast(has_rank(slot, 0) ? tensor : reshaped(tensor, {1}), wanted);
  if (wanted == tensor.dtype()) return value;
  if (!matching::is_castable(tensor.dtype(), wanted) && !is_whole_for(tensor, wanted))
    fail("unmatched_input",
         concat("it is ", describe(value), ", but the input ", quoted_name(slot.name), " takes ", to_string(wanted)),
         "convert it, or name another item with --map NAME=PATH");
  link.cast_from = tensor.dtype();
  return cast(tensor, wanted);
}

inline MappedInputs gather_feeds(const std::vector<ValueInfo>& slots, const Value& tree, Mapping mapping) {
  std::vector<Entry> feeds;
  auto slot = slots.begin();
  for (Link& link : mapping.links) {
    while (slot->name != link.name) ++slot;
    feeds.push_back({link.name, at_place({}, place_text(link.path),
                                         [&] { return converted_feed(tree.at(link.path), *slot, link); })});
  }
  supply_inputs(slots, feeds, mapping);
  require_every_input(slots, tree, mapping, "record that input, or name its item with --map NAME=PATH");
  return {Value::dict(std::move(feeds)), std::move(mapping)};
}

/// What a value that a model returned would be declared as.
inline ValueInfo observed_info(const std::string& name, const Value& value) {
  if (value.is_none()) return {.name = name, .is_optional = true};
  if (value.is_mapping()) return {.name = name, .kind = ValueInfo::Kind::map};
  if (value.is_sequence()) return {.name = name, .kind = ValueInfo::Kind::sequence};
  return {.name = name, .dtype = value.tensor().dtype(), .shape = fixed_dims(value.tensor().shape())};
}

ONNXPROBE_DETAIL_DEFINE Mapping map_declared(const std::vector<ValueInfo>& declared, const Value& tree, bool is_call,
                                             const MapOptions& options) {
  return TreeMatcher(tree, is_call, options).match(declared);
}

inline bool has_item_spelled(const Value& tree, Path& path, const std::string& text) {
  bool found = is_spelled(path, text);
  for (std::size_t i = 0; !found && i < tree.size(); ++i) {
    path.keys.push_back(tree.key(i));
    found = has_item_spelled(tree.items()[i], path, text);
    path.keys.pop_back();
  }
  return found;
}

ONNXPROBE_DETAIL_DEFINE MapOptions options_for_inputs(MapOptions options, const Value& outputs) {
  if (outputs.is_none()) return options;
  Path root;
  std::erase_if(options.rules,
                [&](const MapRule& rule) { return rule.name.empty() && has_item_spelled(outputs, root, rule.path); });
  return options;
}

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE MappedInputs map_inputs(const onnx::ModelProto& model, const Value& inputs,
                                                const MapOptions& options) {
  const std::vector<ValueInfo> slots = detail::graph::feedable_inputs(model);
  Mapping mapping = detail::graph::TreeMatcher(inputs, true, options).match(slots);

  return detail::graph::gather_feeds(slots, inputs, std::move(mapping));
}

ONNXPROBE_DETAIL_DEFINE MappedInputs map_inputs(const std::filesystem::path& model, const Value& inputs,
                                                const MapOptions& options) {
  return map_inputs(detail::store::read_model_file(model).proto, inputs, options);
}

ONNXPROBE_DETAIL_DEFINE Mapping map_outputs(const Value& outputs, const Value& recorded, const MapOptions& options) {
  std::vector<ValueInfo> slots;
  slots.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    slots.push_back(detail::graph::observed_info(outputs.key(i).str(), outputs.items()[i]));
  }
  return detail::graph::TreeMatcher(recorded, false, options).match(slots);
}

ONNXPROBE_DETAIL_DEFINE MapRule parse_map_rule(const onnx::ModelProto& model, const std::string& text) {
  using namespace detail;
  std::vector<ValueInfo> values = graph::feedable_inputs(model);
  for (ValueInfo& output : graph::declared_outputs(model.graph())) values.push_back(std::move(output));
  std::size_t length = 0;
  for (const ValueInfo& value : values) {
    if (text.starts_with(value.name + '=')) length = std::max(length, value.name.size());
  }
  if (length > 0 || (text.size() > 1 && text[0] == '=')) return {text.substr(0, length), text.substr(length + 1)};
  fail(
      "bad_map", concat("'", printable(text), "' is not NAME=PATH for an input or output of the model"),
      concat("NAME is one of ", printable(join(values, ", ", [](const ValueInfo& value) { return value.name; }), 600)));
}

}  // namespace onnxprobe
