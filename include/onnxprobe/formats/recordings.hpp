#pragma once

// Recordings on disk: NAME.inputs.EXT beside NAME.outputs.EXT, or one of ONNX's test_data_set_N folders.

#include <filesystem>
#include <onnxprobe/core/python_signature.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/recording.hpp>
#include <vector>

namespace onnxprobe {

/// The recordings that the paths stand for. An inputs file or a test_data_set_N folder is one recording, and any other
/// folder stands for those directly in it, in natural order. Polygraphy's JSON of several calls gives "FILE#0",
/// "FILE#1" and so on.
///
/// A folder "inputs" beside a folder "outputs" holds a call in each file, and so does the folder around the two.
///
/// A name may be in upper case. It may also have "input" for "inputs", or the mark of a copy as in "a.inputs (1).npz",
/// if its outputs are named alike. @throws Error for a missing path or a folder with none.
[[nodiscard]] std::vector<std::filesystem::path> find_recordings(const std::vector<std::filesystem::path>& paths);

/// The same where no outputs are needed. A folder without recordings then stands for its data files, one for each call.
[[nodiscard]] std::vector<std::filesystem::path> find_inputs(const std::vector<std::filesystem::path>& paths);

/// Every file of the recordings in a folder, in any format. Inputs count even without outputs. It is empty for a folder
/// that holds none, or that does not exist.
[[nodiscard]] std::vector<std::filesystem::path> find_recorded_files(const std::filesystem::path& folder);

/// What `find_recordings` passes over in the folders among the paths, although it is named like part of a recording:
/// outputs without inputs, an unknown extension, or a name whose meaning is not plain.
[[nodiscard]] std::vector<std::filesystem::path> find_stray_files(const std::vector<std::filesystem::path>& paths);

/// The inputs in a data file or a test_data_set_N folder. `model` says whether a .pb is a tensor, sequence or optional,
/// and gives a raw dump its dtype and shape; the dump's size may settle one dynamic dimension.
[[nodiscard]] Value load_inputs(const std::filesystem::path& path, const onnx::ModelProto* model = nullptr);

/// What the Python recorder noted in a file of inputs. It is empty for any other file. @throws Error if it is damaged.
[[nodiscard]] PythonSignature load_python_signature(const std::filesystem::path& path);

/// One of the paths that `find_recordings` gives. A raw dump of an output is flat if neither the model nor the inputs
/// settle its shape. @throws Error if the outputs are missing, or a file is damaged.
[[nodiscard]] Recording load_recording(const std::filesystem::path& path, const onnx::ModelProto* model = nullptr);

/// Every recording that the paths stand for. To hold one at a time, call `load_recording` for each.
[[nodiscard]] std::vector<Recording> load_recordings(const std::vector<std::filesystem::path>& paths,
                                                     const onnx::ModelProto* model = nullptr);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/formats/recordings_impl.hpp>
#endif
