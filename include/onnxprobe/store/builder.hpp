#pragma once

// Trees as ModelProtos in memory, under the names that Python's onnx-diagnostic gives these functions.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/store/plan.hpp>
#include <onnxprobe/store/save.hpp>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe {

struct BuildOptions {
  /// Replaces floats by a random node of their spread, and integers by others of their range. Masks, positions, sizes,
  /// text and single numbers are kept; `randomization_of` names them.
  bool randomize = false;
};

/// Builds a model without inputs whose outputs are the given tensors, which it copies.
///
/// Each `append` throws Error, and adds nothing, if its name is empty or taken, or its value is of the wrong kind.
class MiniOnnxBuilder {
 public:
  /// A tensor; a number or a string is a 0-d one.
  void append_output_initializer(const std::string& name, const Value& tensor, const BuildOptions& options = {});

  /// A list or tuple of tensors of one dtype.
  void append_output_sequence(const std::string& name, const Value& tensors);

  /// A dict from strings to tensors of one dtype, as the outputs `NAME___keys` and `NAME___values`.
  void append_output_dict(const std::string& name, const Value& tensors);

  // A misuse picks one of these. The compiler's one error then quotes its line, and with that the advice.
  // clang-format off
  template <class = void> void append_output_initializer(detail::Any, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  template <class = void> void append_output_sequence(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  template <class = void> void append_output_dict(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  // clang-format on

  /// @throws Error if protobuf could not serialize the model; `save` has no such limit.
  [[nodiscard]] onnx::ModelProto to_onnx() const;

  /// Writes the model as `onnxprobe::save` does. What is randomized was settled by each `append`.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;

 private:
  [[noreturn]] static void refuse_kind(const Value& value, const char* wanted) {
    detail::fail("wrong_kind", detail::concat("found ", detail::describe(value), ", not ", wanted));
  }

  static std::vector<std::string> sequence_names(const std::string& name, std::size_t count);

  static std::vector<Tensor> copy_items(const Value& container);

  static Tensor key_tensor(const Value& mapping);

  void require_free(const std::vector<std::string>& wanted) const;

  /// The first name is the output's.
  void take(const std::vector<std::string>& wanted);

  [[nodiscard]] detail::store::ModelPlan finished() const;

  detail::store::ModelPlan plan_;
  std::unordered_set<std::string> taken_;
  bool looks_nested_ = false;
};

/// The model that `save` would write. @throws Error if protobuf could not serialize it; `save` has no such limit.
[[nodiscard]] onnx::ModelProto create_onnx_model_from_input_tensors(const Value& tree,
                                                                    const BuildOptions& options = {});

// clang-format off
template <class = void> onnx::ModelProto create_onnx_model_from_input_tensors(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

/// The tree that `load` would read from this model. It owns its data. @throws Error as `load` does, and for external
/// data.
[[nodiscard]] Value create_input_tensors_from_onnx_model(const onnx::ModelProto& model);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/builder_impl.hpp>
#endif
