#pragma once

// Files made by protobuf itself, as other programs make them.

#include <filesystem>
#include <map>
#include <onnxprobe/store/onnx.hpp>
#include <set>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace test {

inline onnx::TensorProto tensor_proto(int data_type, const std::vector<std::int64_t>& dims,
                                      const std::string& name = "w") {
  onnx::TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(data_type);
  for (const std::int64_t dim : dims) tensor.add_dims(dim);
  return tensor;
}

/// A model whose outputs are its initializers.
inline onnx::ModelProto model_holding(const std::vector<onnx::TensorProto>& tensors) {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  for (const onnx::TensorProto& tensor : tensors) {
    *model.mutable_graph()->add_initializer() = tensor;
    model.mutable_graph()->add_output()->set_name(tensor.name());
  }
  return model;
}

inline const std::string one_and_two("\0\0\x80\x3F\0\0\0\x40", 8);

inline onnx::ModelProto external_model(const std::map<std::string, std::string>& place) {
  onnx::TensorProto tensor = tensor_proto(onnx::TensorProto::FLOAT, {2});
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : place) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model_holding({tensor});
}

inline onnx::ModelProto parsed_model(const std::filesystem::path& file) {
  onnx::ModelProto model;
  if (!model.ParseFromString(read_file(file))) throw std::runtime_error("protobuf cannot parse " + file.string());
  return model;
}

inline std::filesystem::path written(const std::filesystem::path& file, std::string_view bytes) {
  std::filesystem::create_directories(file.parent_path());
  // Some file systems wait for the disk when a file is overwritten.
  std::filesystem::remove(file);
  write_file(file, bytes);
  return file;
}

inline std::filesystem::path written(const std::filesystem::path& file, const google::protobuf::MessageLite& message) {
  return written(file, message.SerializeAsString());
}

inline std::set<std::string> names_in(const TempFolder& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    names.insert(entry.path().filename().string());
  return names;
}

}  // namespace test
