#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto with_inline_data(onnx::ModelProto model,
                                                          const std::filesystem::path& data_folder) {
  auto external = detail::store::ExternalData::in_folder(data_folder);
  detail::store::inline_external_data(model, external);
  return model;
}

}  // namespace onnxprobe
