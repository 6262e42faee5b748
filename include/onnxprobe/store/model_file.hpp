#pragma once

// Reads the structure of a model file, and leaves its weights in the file.

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <onnxprobe/store/external_data.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/protos.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

/// A model whose large tensors are external data that points into the model's own file.
///
/// So `proto` is small, may be changed, and is a valid model wherever external data is looked for in `folder()`.
struct ModelFile {
  onnx::ModelProto proto = {};
  std::filesystem::path file = {};
  ExternalData external = {};

  [[nodiscard]] std::filesystem::path folder() const { return folder_of(file); }

  /// Any tensor of the model, mapped if it is external. It outlives this object.
  Tensor tensor(const onnx::TensorProto& stored);
};

ModelFile parse_model_file(const SharedBytes& contents, const std::filesystem::path& file);

/// @throws Error, naming the file, if it is no ONNX model. External data is not opened.
ModelFile read_model_file(const std::filesystem::path& file);

/// Calls `visit` with every TensorProto in a graph or a function, subgraphs included.
template <class Body>
void for_each_tensor_proto(Body& body, const std::function<void(onnx::TensorProto&)>& visit) {
  if constexpr (std::same_as<Body, onnx::GraphProto>) {
    for (auto& tensor : *body.mutable_initializer()) visit(tensor);
    for (auto& sparse : *body.mutable_sparse_initializer()) {
      visit(*sparse.mutable_values());
      visit(*sparse.mutable_indices());
    }
  }
  for (auto& node : *body.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      for (auto& tensor : *attribute.mutable_tensors()) visit(tensor);
      if (attribute.has_g()) for_each_tensor_proto(*attribute.mutable_g(), visit);
      for (auto& graph : *attribute.mutable_graphs()) for_each_tensor_proto(graph, visit);
    }
  }
}

inline void for_each_tensor_of(onnx::ModelProto& model, const std::function<void(onnx::TensorProto&)>& visit) {
  for_each_tensor_proto(*model.mutable_graph(), visit);
  for (onnx::FunctionProto& function : *model.mutable_functions()) for_each_tensor_proto(function, visit);
}

/// Copies all external data into the proto. @throws Error if protobuf could not serialize the result.
void inline_external_data(onnx::ModelProto& model, ExternalData& external);

/// A model that needs no file any more.
onnx::ModelProto read_whole_model(const std::filesystem::path& file);

}  // namespace onnxprobe::detail::store

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/model_file_impl.hpp>
#endif
