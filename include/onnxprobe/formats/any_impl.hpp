#pragma once

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/formats/any.hpp>
#include <onnxprobe/formats/data_file.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE Value load_any(const std::filesystem::path& file, const LoadOptions& options) {
  const Value value = detail::formats::read_data_file(file).value;
  return options.copy ? detail::at_place(detail::utf8_of(file), {}, [&] { return value.clone(); }) : value;
}

ONNXPROBE_DETAIL_DEFINE Tensor load_raw(const std::filesystem::path& file, std::string_view type) {
  const detail::formats::RawType given = detail::formats::parse_raw_type(type);
  const detail::formats::DataFile data = detail::formats::read_file_or_dump(file, nullptr, true);
  return detail::at_place(detail::utf8_of(file), {}, [&] {
    if (data.format != detail::formats::FileFormat::raw) detail::formats::refuse_needless_type();
    return detail::formats::read_raw(data.dump, given, "the type given");
  });
}

ONNXPROBE_DETAIL_DEFINE void save_any(const std::filesystem::path& file, const Value& tree,
                                      const SaveOptions& options) {
  using detail::formats::FileFormat;
  const FileFormat format = detail::formats::format_to_write(file);
  if (format == FileFormat::onnx) return save(file, tree, options);
  detail::at_place(detail::utf8_of(file), {}, [&] {
    if (options.randomize) detail::fail("bad_argument", "only .onnx files can be randomized");
    if (format == FileFormat::npy) detail::formats::write_npy(file, tree, options.flush);
    if (format == FileFormat::npz) detail::formats::write_npz(file, tree, options.flush);
    if (format == FileFormat::safetensors) detail::formats::write_safetensors(file, tree, options.flush);
    if (format == FileFormat::pb) detail::formats::write_pb(file, tree, options.flush);
  });
}

ONNXPROBE_DETAIL_DEFINE Value convert_file(const std::filesystem::path& from, const std::filesystem::path& to,
                                           const ConvertOptions& options) {
  const bool names_tensors = detail::formats::format_to_write(to) != detail::formats::FileFormat::npy;
  const detail::formats::DataFile data = detail::formats::read_data_file(from);
  if (data.model && !options.weights) {
    throw Error({.code = "would_lose_data",
                 .file = detail::utf8_of(from),
                 .cause = "it is an ordinary model, and its graph would be lost",
                 .remedy = "ask for its weights alone, with --weights"});
  }
  if (std::error_code ignored; data.model && std::filesystem::equivalent(from, to, ignored)) {
    throw Error({.code = "would_lose_data",
                 .file = detail::utf8_of(to),
                 .cause = "the weights would replace the model that they come from",
                 .remedy = "name another file"});
  }
  if (std::error_code ignored; options.save.randomize && std::filesystem::equivalent(from, to, ignored)) {
    throw Error({.code = "would_lose_data",
                 .file = detail::utf8_of(to),
                 .cause = "random values would replace the real ones that they stand for",
                 .remedy = "name another file"});
  }
  const bool keeps_name = names_tensors && !data.name.empty() && data.value.is_tensor();
  Value tree = keeps_name ? dict(kw(data.name, data.value)) : data.value;
  save_any(to, tree, options.save);
  return tree;
}

ONNXPROBE_DETAIL_DEFINE bool is_model_file(const std::filesystem::path& file) {
  return detail::formats::read_file_or_dump(file).model.has_value();
}

ONNXPROBE_DETAIL_DEFINE Inventory inventory_of_file(const std::filesystem::path& file) {
  const detail::formats::DataFile data = detail::formats::read_data_file(file);
  Inventory found = detail::at_place(detail::utf8_of(file), {}, [&] { return inventory(data.value); });
  found.model = data.model;
  return found;
}

}  // namespace onnxprobe
