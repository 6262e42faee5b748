#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/structure_parser.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::store {

ONNXPROBE_DETAIL_DEFINE Tensor ModelFile::tensor(const onnx::TensorProto& stored) {
  return at_place(utf8_of(file), {}, [&] { return tensor_from_proto(stored, external); });
}

ONNXPROBE_DETAIL_DEFINE ModelFile parse_model_file(const SharedBytes& contents, const std::filesystem::path& file) {
  ModelFile model{.file = file, .external = ExternalData::beside(file)};
  std::error_code ignored;
  // A pipe cannot be opened a second time.
  const std::string location = is_regular_file(file, ignored) ? utf8_of(file.filename()) : std::string();
  if (!location.empty()) model.external.provide(location, contents);
  at_place(utf8_of(file), {}, [&] {
    refuse_unless_protobuf(contents.bytes);
    StructureParser(contents.bytes, location).parse(model.proto);
    require_graph(model.proto);
  });
  return model;
}

ONNXPROBE_DETAIL_DEFINE ModelFile read_model_file(const std::filesystem::path& file) {
  return parse_model_file(map_file(file), file);
}

ONNXPROBE_DETAIL_DEFINE void inline_external_data(onnx::ModelProto& model, ExternalData& external) {
  std::size_t size = model.ByteSizeLong();
  const auto copy_in = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    const Tensor tensor = borrow_tensor_proto(stored, external);
    check_proto_size(size += elements_size(tensor));
    stored.mutable_raw_data()->assign(static_cast<const char*>(tensor.view().data()), elements_size(tensor));
    stored.clear_external_data();
    stored.clear_data_location();
  };
  for_each_tensor_of(model, copy_in);
}

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto read_whole_model(const std::filesystem::path& file) {
  ModelFile model = read_model_file(file);
  at_place(utf8_of(file), {}, [&] { inline_external_data(model.proto, model.external); });
  return std::move(model.proto);
}

}  // namespace onnxprobe::detail::store
