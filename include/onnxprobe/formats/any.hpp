#pragma once

// Data files of every supported format: nested .onnx, .npy, .npz, .safetensors and .pb. These are only read:
// the index of a sharded safetensors checkpoint, Polygraphy's JSON, and raw dumps.

#include <filesystem>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <string_view>

namespace onnxprobe {

struct ConvertOptions {
  /// Lets the input be an ordinary model, of which only the weights are written.
  bool weights = false;
  SaveOptions save = {};
};

/// Reads a data file of any format, which is told by its content where possible. Tensors are mapped as by `load`.
///
/// A .npy file or a .pb tensor gives a bare tensor, and a .pb sequence a list. An .npz or .safetensors file gives a
/// dict by name, and so does an ordinary model, of its weights, or the index of a sharded checkpoint. Polygraphy's JSON
/// gives a dict for one call and a list for several, of which "inputs.json#0" is the first; the results of several
/// runners are a dict by runner. @throws Error, naming the file and the cause.
[[nodiscard]] Value load_any(const std::filesystem::path& file, const LoadOptions& options = {});

/// Maps a raw dump: row-major little-endian elements without a header. `type` is such as "float32[2,8]", where -1 may
/// stand for one dimension; a dtype alone gives a flat tensor.
/// @throws Error if the file's size does not fit, or if it is in another format.
[[nodiscard]] Tensor load_raw(const std::filesystem::path& file, std::string_view type);

/// Writes a tree, atomically, in the format that the extension names. Flat formats name each leaf by its dotted path.
///
/// @throws Error, and writes nothing, if the file would not compare equal to the tree: for a None, an empty container,
/// a dtype that the format lacks, two leaves of one dotted path, or several tensors where the format holds one.
void save_any(const std::filesystem::path& file, const Value& tree, const SaveOptions& options = {});

/// `load_any`, then `save_any`. A named .pb tensor keeps its name in the formats that name tensors.
/// @return What was written, but with its real values if it was randomized.
/// @throws Error as those do, for an ordinary model, whose graph would be lost, and for randomizing a file in place.
Value convert_file(const std::filesystem::path& from, const std::filesystem::path& to,
                   const ConvertOptions& options = {});

/// Whether the file is an ordinary model, and not stored data. @throws Error as `load_any` does.
[[nodiscard]] bool is_model_file(const std::filesystem::path& file);

/// What a file of any format holds. It reads every element, in constant memory.
[[nodiscard]] Inventory inventory_of_file(const std::filesystem::path& file);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/formats/any_impl.hpp>
#endif
