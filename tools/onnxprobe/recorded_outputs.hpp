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

/// The tree of NAME.steps.onnx, if `file` is NAME`kind`.EXT and has one beside it; else None.
inline Value load_steps_beside(std::filesystem::path file, const char* kind) {
  if (file.stem().extension() != kind) return {};
  file.replace_extension().replace_extension(".steps.onnx");
  return std::filesystem::exists(file) ? load(file) : Value();
}

}  // namespace onnxprobe::cli
