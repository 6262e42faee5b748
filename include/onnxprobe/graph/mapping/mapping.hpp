#pragma once

// Ties nested inputs and outputs to a model's flat ones.

#include <filesystem>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/declared_value.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// Ties the `declared` inputs or outputs to the items of `tree`. With `is_call`, the tree may be the pair (args,
/// kwargs).
Mapping map_declared(const std::vector<ValueInfo>& declared, const Value& tree, bool is_call,
                     const MapOptions& options);

/// The `options` for the inputs of a call: without the rules that leave out an item of its recorded `outputs`.
MapOptions options_for_inputs(MapOptions options, const Value& outputs);

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

/// A model's feeds, and where each came from.
struct MappedInputs {
  /// A dict for `Session::run`, which shares the data of the inputs.
  Value feeds = {};
  Mapping mapping = {};
};

/// Turns nested `inputs` (a dict, a tuple, the pair (args, kwargs) or one tensor) into a model's feeds.
///
/// A number becomes a tensor of the input's dtype. A tensor is cast from float to float, or from integer to integer.
/// @throws Error, listing the candidates, if an input that the model needs is left over.
[[nodiscard]] MappedInputs map_inputs(const onnx::ModelProto& model, const Value& inputs,
                                      const MapOptions& options = {});

[[nodiscard]] MappedInputs map_inputs(const std::filesystem::path& model, const Value& inputs,
                                      const MapOptions& options = {});

/// Ties a model's `outputs`, as a session returns them, to the items of the `recorded` tree.
/// @throws Error if a rule names a path that the tree lacks.
[[nodiscard]] Mapping map_outputs(const Value& outputs, const Value& recorded, const MapOptions& options = {});

/// The rule that a user typed as "NAME=PATH".
/// Either side may hold a '=', so the longest name that the model has decides.
/// @throws Error if the model has no such input or output.
[[nodiscard]] MapRule parse_map_rule(const onnx::ModelProto& model, const std::string& text);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/mapping/mapping_impl.hpp>
#endif
