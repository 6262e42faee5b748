#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/tree_reader.hpp>

namespace onnxprobe {

struct LoadOptions {
  /// Copies every tensor into aligned row-major memory, so that the value no longer depends on the file.
  bool copy = false;
};

namespace detail {

inline StoredModel index_model(const SharedBytes& contents, const std::filesystem::path& file) {
  refuse_unless_protobuf(contents.bytes);
  StoredModel model(contents, ExternalData::beside(file));
  // Protobuf writes the opsets after the graph.
  if (!model.has_opset()) refuse_truncated("the model ends before its opset_import");
  return model;
}

}  // namespace detail

/// Reads a file that `save`, MiniOnnxBuilder or their Python counterparts wrote. A builder's outputs come as a dict.
///
/// The file is mapped, and its tensors keep the mapping alive. It may be replaced or removed meanwhile, but not changed
/// in place. Randomized tensors are drawn on first use, the same each time.
/// @throws Error, naming the file and the cause, if it is damaged, exceeds a limit or is an ordinary model.
[[nodiscard]] inline Value load(const std::filesystem::path& file, const LoadOptions& options = {}) {
  return detail::at_place(file.string(), {}, [&] {
    detail::StoredModel model = detail::index_model(detail::map_file(file), file);
    const Value tree = detail::read_tree(model);
    return options.copy ? tree.clone() : tree;
  });
}

/// Loads a file into a C++ object. @throws Error, naming the file and the path, for a wrong structure, dtype or shape.
template <class T>
[[nodiscard]] T load(const std::filesystem::path& file) {
  return detail::at_place(file.string(), {}, [&] { return load(file).as<T>(); });
}

}  // namespace onnxprobe
