#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/limits.hpp>

namespace onnxprobe {

struct SaveOptions {
  /// Replaces floats by a random node of their spread, and integers by others of their range. Masks, positions, sizes,
  /// text and single numbers are kept; `randomization_of` names them.
  bool randomize = false;
  /// Returns only when the file is on the disk, so that it outlasts a power cut too.
  bool flush = false;
  /// A file that would be larger keeps its tensors in ONNX external data. Protobuf's 2 GiB always apply.
  std::size_t external_above = detail::store::max_proto_bytes;
};

namespace detail::store {

class ModelPlan;
void save_plan(const std::filesystem::path& target, const ModelPlan& plan, const SaveOptions& options);

/// Writes over the start of a file and leaves the rest, which is far quicker than replacing it. For a file that no one
/// reads meanwhile. @return The number of bytes that hold the tree.
std::size_t save_in_place(const std::filesystem::path& file, const Value& tree);

}  // namespace detail::store

/// Writes a tree as an ONNX model, streaming from the tensors' own memory.
///
/// Past 2 GiB the tensors go to a data file beside it. Until the new file is whole the previous one and its data stay,
/// and tensors that were loaded from them remain valid afterwards. Equal trees saved afresh give equal bytes.
/// @throws Error if the file cannot be written, or the tree is nested deeper than 256.
void save(const std::filesystem::path& file, const Value& tree, const SaveOptions& options = {});

// A misuse picks this. The compiler's one error then quotes its line, and with that the advice.
// clang-format off
template <class = void> void save(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass the file, then one tree, such as onnxprobe::dict(...) or onnxprobe::view(pointer, shape). For a class, specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/save_impl.hpp>
#endif
