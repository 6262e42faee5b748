#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>

namespace onnxprobe {

struct LoadOptions {
  /// Copies every tensor into aligned row-major memory, so that the value no longer depends on the file.
  bool copy = false;
};

namespace detail::store {

/// Memory for one message after another. Fresh pages would cost more than the copy into them.
using MessageBuffer = std::shared_ptr<const NewTensor>;

/// The tree that `save_in_place` left in the first `size` bytes. It is copied into the `buffer`, or into a new one if
/// that is still in use. Without a buffer, the file must not be written while the tree is in use.
Value load_in_place(const std::filesystem::path& file, std::size_t size, MessageBuffer* buffer);

}  // namespace detail::store

/// Reads a file that `save`, MiniOnnxBuilder or their Python counterparts wrote. A builder's outputs come as a dict.
///
/// The file is mapped, and its tensors keep the mapping alive. It may be replaced or removed meanwhile, but not changed
/// in place. Randomized tensors are drawn on first use, the same each time.
/// @throws Error, naming the file and the cause, if it is damaged, exceeds a limit or is an ordinary model.
[[nodiscard]] Value load(const std::filesystem::path& file, const LoadOptions& options = {});

/// Loads a file into a C++ object. @throws Error, naming the file and the path, for a wrong structure, dtype or shape.
template <class T>
[[nodiscard]] T load(const std::filesystem::path& file) {
  return detail::at_place(detail::utf8_of(file), {}, [&] { return load(file).as<T>(); });
}

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/load_impl.hpp>
#endif
