#pragma once

// Puts every local function before its callers, as some runtimes and converters need.

#include <filesystem>
#include <onnxprobe/store/onnx_names.hpp>

namespace onnxprobe {

/// Moves a function only to just before its first caller; calls inside subgraphs count.
/// @return Whether anything moved. @throws Error for a cycle, and then changes nothing.
bool reorder_functions_in_proto(onnx::ModelProto& model);

/// The same on a file, which is replaced atomically if anything moves. All else is copied byte for byte, unparsed.
bool reorder_functions_in_proto(const std::filesystem::path& file);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/reorder_impl.hpp>
#endif
