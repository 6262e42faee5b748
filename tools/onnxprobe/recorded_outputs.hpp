#pragma once

#include <filesystem>
#include <onnxprobe/formats.hpp>

namespace onnxprobe::cli {

/// The outputs that are recorded beside an inputs file; None if there are none.
inline Value load_outputs_if_any(const std::filesystem::path& inputs, const onnx::ModelProto* model) {
  try {
    return load_recording(inputs, model).outputs;
  } catch (const Error& error) {
    if (error.info().code != "no_recording") throw;
    return {};
  }
}

}  // namespace onnxprobe::cli
