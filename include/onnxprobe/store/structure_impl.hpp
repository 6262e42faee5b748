#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/structure.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto load_structure(const std::filesystem::path& file) {
  return detail::store::read_model_file(file).proto;
}

}  // namespace onnxprobe
