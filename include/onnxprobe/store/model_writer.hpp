#pragma once

// Writes a model whose tensors may lie in other files.

#include <filesystem>
#include <functional>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace onnxprobe::detail::store {

/// The model's own file and its data files, with every link followed.
inline std::set<std::filesystem::path> files_of(ModelFile model) {
  std::set<std::string> locations;
  for_each_tensor_of(model.proto, [&](const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") locations.insert(entry.value());
    }
  });
  std::set<std::filesystem::path> files{std::filesystem::weakly_canonical(model.file)};
  for (const std::string& location : locations)
    files.insert(at_place(utf8_of(model.file), {}, [&] { return model.external.find(location); }));
  return files;
}

inline std::filesystem::path data_file_beside(std::filesystem::path model) { return model += ".data"; }

/// Its large tensors go to `data_file_beside(file)` if that `is_wanted`, or if protobuf could not hold them.
inline void write_model(ModelFile model, const std::filesystem::path& file, bool is_wanted) {
  // As in ONNX's own writer. Engines read smaller tensors, such as shapes, before they open any data file.
  constexpr std::size_t smallest_external = 1024;
  // A large tensor can be mapped where it lies, on any system.
  constexpr std::size_t smallest_mapped = std::size_t{1} << 20U;
  const auto bytes_of = [&](const onnx::TensorProto& stored) -> std::string_view {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return stored.raw_data();
    const Tensor mapped = borrow_tensor_proto(stored, model.external);
    return {static_cast<const char*>(mapped.view().data()), elements_size(mapped)};
  };
  std::size_t size = model.proto.ByteSizeLong();
  for_each_tensor_of(model.proto, [&](const onnx::TensorProto& stored) {
    size += stored.has_raw_data() ? 0 : bytes_of(stored).size();
  });

  onnx::ModelProto written = std::move(model.proto);
  std::optional<AtomicFile> data;
  std::size_t offset = 0;
  for_each_tensor_of(written, [&](onnx::TensorProto& stored) {
    const std::string_view bytes = bytes_of(stored);
    if (bytes.size() < smallest_external || (!is_wanted && size <= max_proto_bytes)) {
      if (stored.data_location() == onnx::TensorProto::EXTERNAL) stored.set_raw_data(std::string(bytes));
      stored.clear_external_data();
      return stored.clear_data_location();
    }
    if (!data) data.emplace(data_file_beside(file));
    const std::size_t unit = bytes.size() < smallest_mapped ? 64 : platform::OpenFile::mapping_unit;
    const std::string gap((unit - offset % unit) % unit, '\0');
    data->write(gap);
    data->write(bytes);
    refer_to_external_data(stored, utf8_of(data_file_beside(file.filename())), offset + gap.size(), bytes.size());
    offset += gap.size() + bytes.size();
    stored.clear_raw_data();
  });
  if (data) data->commit();
  write_file_atomically(file, proto_bytes(written));
}

}  // namespace onnxprobe::detail::store
