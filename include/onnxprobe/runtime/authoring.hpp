#pragma once

// Helpers for whoever writes an engine.

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/onnx_names.hpp>

namespace onnxprobe {

/// A row-major tensor whose dtype and shape are known only at run time, for an engine to write its output into.
class WritableTensor {
 public:
  /// @throws Error if the shape is invalid, or memory runs out.
  WritableTensor(DType dtype, const Shape& shape) : made_(detail::allocate_tensor(dtype, shape)) {}

  /// Aligned to 64 bytes, and not initialised. For strings, an array of empty `std::string`.
  [[nodiscard]] void* data() const { return made_.data; }
  [[nodiscard]] std::size_t bytes() const { return detail::byte_size(made_.tensor.dtype(), made_.tensor.count()); }

  /// It shares the data, and keeps it alive. Write nothing once it has been handed on.
  [[nodiscard]] const Tensor& tensor() const { return made_.tensor; }

 private:
  detail::NewTensor made_;
};

/// The model with its external data copied in, for an engine that takes only bytes.
/// @throws Error if the data is missing, lies outside `data_folder`, or makes the model exceed protobuf's 2 GiB.
[[nodiscard]] onnx::ModelProto with_inline_data(onnx::ModelProto model, const std::filesystem::path& data_folder);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/authoring_impl.hpp>
#endif
