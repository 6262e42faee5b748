#pragma once

// Recordings on disk: NAME.inputs.EXT beside NAME.outputs.EXT, or one of ONNX's test_data_set_N folders.

#include <filesystem>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/recording.hpp>
#include <vector>

namespace onnxprobe {

/// The recordings that the paths stand for. An inputs file or a test_data_set_N folder is one recording, and any other
/// folder stands for those directly in it, in natural order. @throws Error for a missing path or a folder with none.
[[nodiscard]] std::vector<std::filesystem::path> find_recordings(const std::vector<std::filesystem::path>& paths);

/// The inputs in a data file or a test_data_set_N folder. `model` says whether a .pb is a tensor, sequence or optional.
[[nodiscard]] Value load_inputs(const std::filesystem::path& path, const onnx::ModelProto* model = nullptr);

/// One of the paths that `find_recordings` gives. @throws Error if the outputs are missing, or a file is damaged.
[[nodiscard]] Recording load_recording(const std::filesystem::path& path, const onnx::ModelProto* model = nullptr);

/// Every recording that the paths stand for. Their files are mapped, so many take little memory.
[[nodiscard]] std::vector<Recording> load_recordings(const std::vector<std::filesystem::path>& paths,
                                                     const onnx::ModelProto* model = nullptr);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/formats/recordings_impl.hpp>
#endif
