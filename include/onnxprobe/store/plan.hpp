#pragma once

// A model that is ready to be written: its structure as protobuf's bytes, and its tensors still where the user has
// them.

#include <onnxprobe/core/value.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::store {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

class ModelPlan {
 public:
  void add_tensor(const std::string& name, const Tensor& tensor, bool as_random_node);

  /// The tensors share one dtype.
  void add_sequence(const std::string& name, const std::vector<Tensor>& tensors);

  static std::string item_name(const std::string& sequence, std::size_t index) {
    return concat("seq_", sequence, '_', index);
  }

  void add_metadata(std::string_view key, std::string_view value);

  [[nodiscard]] const std::vector<NamedTensor>& initializers() const { return initializers_; }

  /// The fields of the ModelProto but its graph.
  [[nodiscard]] std::string model_fields() const;

  /// The fields of the GraphProto but its initializers.
  [[nodiscard]] const std::string& graph_fields() const { return graph_; }

  /// @throws Error, before it copies anything, if protobuf could not serialize the result.
  [[nodiscard]] onnx::ModelProto to_proto() const;

 private:
  static std::string metadata_field(std::string_view key, std::string_view value);

  static std::string named_graph();

  const std::string& add_initializer(std::string name, const Tensor& tensor);

  void add_output(const onnx::NodeProto& node, onnx::ValueInfoProto& output);

  std::string graph_ = named_graph();
  std::string metadata_;
  std::vector<NamedTensor> initializers_;
  int opset_ = 18;
};

}  // namespace onnxprobe::detail::store

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/plan_impl.hpp>
#endif
