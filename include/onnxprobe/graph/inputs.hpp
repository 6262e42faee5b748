#pragma once

// What a model takes. Given a path, these functions leave the weights unread.

#include <filesystem>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/declared_value.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <vector>

namespace onnxprobe {

/// What `inputs_from_onnx_model` lists.
struct InputsOptions {
  /// List the initializers too, after the inputs.
  bool init = false;
};

/// The inputs that a model needs. One that has a default counts as an initializer.
[[nodiscard]] std::vector<ValueInfo> inputs_from_onnx_model(const onnx::ModelProto& model,
                                                            const InputsOptions& options = {});

[[nodiscard]] std::vector<ValueInfo> inputs_from_onnx_model(const std::filesystem::path& model,
                                                            const InputsOptions& options = {});

/// The graph's name and those of its inputs, for ModelInputs.
[[nodiscard]] Signature signature_of(const onnx::ModelProto& model);

[[nodiscard]] Signature signature_of(const std::filesystem::path& model);

/// Turns the feeds of `first` into feeds for `second`, another export of the same thing.
///
/// Names decide, then the words and indices in names, then order; a match always has the declared dtype and a
/// compatible shape. The initializers of `first` are candidates too, after its inputs.
/// @throws Error, listing the candidates, if an input of `second` is left over.
[[nodiscard]] Value build_matching_inputs(const onnx::ModelProto& first, const Value& feeds,
                                          const onnx::ModelProto& second);

[[nodiscard]] Value build_matching_inputs(const std::filesystem::path& first, const Value& feeds,
                                          const std::filesystem::path& second);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/inputs_impl.hpp>
#endif
