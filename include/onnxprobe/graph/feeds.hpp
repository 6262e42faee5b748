#pragma once

#include <algorithm>
#include <filesystem>
#include <onnxprobe/graph/mapping.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

struct MappedInputs {
  /// A dict for `Session::run`, which shares the data of the inputs.
  Value feeds = {};
  Mapping mapping = {};
};

namespace detail {

/// The inputs that may be fed. Before IR 4 every initializer is listed as an input, though none can be overridden.
inline std::vector<ValueInfo> feedable_inputs(const onnx::ModelProto& model) {
  std::vector<ValueInfo> inputs = declared_inputs(model.graph());
  if (model.ir_version() < 4) std::erase_if(inputs, [](const ValueInfo& input) { return input.is_initializer; });
  return inputs;
}

inline std::string candidate_text(const Value& tree, const Path& path) {
  const Value& value = tree.at(path);
  const std::string type =
      value.is_tensor() ? describe(value.tensor().dtype(), value.tensor().shape()) : describe(value);
  return concat(place_text(path), " (", type, ')');
}

inline void require_every_input(const std::vector<ValueInfo>& slots, const Value& tree, const Mapping& mapping,
                                const char* remedy) {
  if (mapping.unmatched.empty()) return;
  const std::string& name = mapping.unmatched.front();
  const auto slot =
      std::find_if(slots.begin(), slots.end(), [&](const ValueInfo& input) { return input.name == name; });
  std::string cause = concat("nothing feeds the input '", printable(name), "' (", printable(type_text(*slot)), ')');
  if (mapping.unmatched.size() > 1) append(cause, " or ", counted(mapping.unmatched.size() - 1, "other"));
  const auto listed = [&](const auto& range, const auto& show) { return printable(join(range, ", ", show), 600); };
  if (!mapping.unused.empty()) {
    append(cause, "; the candidates left are ",
           listed(mapping.unused, [&](const Path& path) { return candidate_text(tree, path); }));
  } else if (!mapping.links.empty()) {
    append(cause, "; every candidate is taken: ", listed(mapping.links, [&](const Link& link) {
             return concat(candidate_text(tree, link.path), " by ", link.name);
           }));
  } else {
    cause.append("; there is no candidate");
  }
  throw Error({.code = "unmatched_input", .place = printable(name), .cause = std::move(cause), .remedy = remedy});
}

inline Value converted_feed(const Value& value, const ValueInfo& slot, Link& link) {
  if (value.is_none() || is_container(value)) return value;
  const Tensor& tensor = value.tensor();
  const DType wanted = slot.dtype.value_or(tensor.dtype());
  if (!value.is_tensor()) return cast(has_rank(slot, 0) ? tensor : reshaped(tensor, {1}), wanted);
  if (wanted == tensor.dtype() || !matching::is_castable(tensor.dtype(), wanted)) return value;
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
  return {Value::dict(std::move(feeds)), std::move(mapping)};
}

/// "NAME=PATH", as typed. Either side may hold a '=', so the longest name that the model has decides.
/// @throws Error if the model has no such input or output.
inline MapRule parse_map_rule(const onnx::ModelProto& model, const std::string& text) {
  std::vector<ValueInfo> values = feedable_inputs(model);
  for (ValueInfo& output : declared_outputs(model.graph())) values.push_back(std::move(output));
  std::size_t length = 0;
  for (const ValueInfo& value : values) {
    if (text.starts_with(value.name + '=')) length = std::max(length, value.name.size());
  }
  if (length > 0 || (text.size() > 1 && text[0] == '=')) return {text.substr(0, length), text.substr(length + 1)};
  fail(
      "bad_map", concat("'", printable(text), "' is not NAME=PATH for an input or output of the model"),
      concat("NAME is one of ", printable(join(values, ", ", [](const ValueInfo& value) { return value.name; }), 600)));
}

}  // namespace detail

/// Turns nested `inputs` (a dict, a tuple, the pair (args, kwargs) or one tensor) into a model's feeds.
///
/// A number becomes a tensor of the input's dtype. A tensor is cast from float to float, or from integer to integer.
/// @throws Error, listing the candidates, if an input that the model needs is left over.
[[nodiscard]] inline MappedInputs map_inputs(const onnx::ModelProto& model, const Value& inputs,
                                             const MapOptions& options = {}) {
  const std::vector<ValueInfo> slots = detail::feedable_inputs(model);
  Mapping mapping = detail::TreeMatcher(inputs, true, options).match(slots);
  detail::require_every_input(slots, inputs, mapping, "record that input, or name its item with --map NAME=PATH");
  return detail::gather_feeds(slots, inputs, std::move(mapping));
}

[[nodiscard]] inline MappedInputs map_inputs(const std::filesystem::path& model, const Value& inputs,
                                             const MapOptions& options = {}) {
  return map_inputs(detail::read_model_file(model).proto, inputs, options);
}

}  // namespace onnxprobe
