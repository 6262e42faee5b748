#pragma once

#include <filesystem>
#include <onnxprobe/store/onnx_names.hpp>

namespace onnxprobe {

/// A model's graph, inputs and outputs, with its large weights left unread.
///
/// Those weights become external data that points into the file. So the result is a valid model wherever external data
/// is looked for in the file's folder, as by `Runtime::load(model, folder)`. @throws Error if the file is no model.
[[nodiscard]] onnx::ModelProto load_structure(const std::filesystem::path& file);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/structure_impl.hpp>
#endif
