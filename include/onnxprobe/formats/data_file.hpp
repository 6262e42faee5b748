#pragma once

// Tells the format of a data file, and reads it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/formats/npy.hpp>
#include <onnxprobe/formats/npz.hpp>
#include <onnxprobe/formats/pb.hpp>
#include <onnxprobe/formats/safetensors.hpp>
#include <onnxprobe/formats/weights.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/outline.hpp>
#include <onnxprobe/store/tree_reader.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::formats {

enum class FileFormat : std::uint8_t { onnx, npy, npz, safetensors, pb };

inline constexpr std::array<std::string_view, 5> format_extensions{".onnx", ".npy", ".npz", ".safetensors", ".pb"};

inline std::optional<FileFormat> format_by_extension(const std::filesystem::path& file) {
  const auto* found =
      std::find(format_extensions.begin(), format_extensions.end(), ascii_lowercase(file.extension().string()));
  if (found == format_extensions.end()) return std::nullopt;
  return static_cast<FileFormat>(found - format_extensions.begin());
}

/// The extension counts only where the content does not tell.
inline FileFormat format_by_content(std::string_view bytes, const std::filesystem::path& file) {
  if (bytes.starts_with(store::npy_magic)) return FileFormat::npy;
  if (store::is_zip(bytes)) return FileFormat::npz;
  if (store::is_safetensors(bytes)) return FileFormat::safetensors;
  const FileFormat named = format_by_extension(file).value_or(FileFormat::onnx);
  const FieldCensus census(bytes);
  if (named != FileFormat::onnx && named != FileFormat::pb && !census.is_whole()) return named;
  return census.is_value() ? FileFormat::pb : census.is_model() ? FileFormat::onnx : named;
}

struct DataFile {
  FileFormat format = FileFormat::onnx;
  Value value = {};
  std::string name = {};                   ///< That a .pb file gives its value.
  std::optional<ModelOutline> model = {};  ///< Of an ordinary model, whose weights are the value.

  /// Whether the value is a dict whose keys may be dotted paths.
  [[nodiscard]] bool is_flat() const { return format == FileFormat::npz || format == FileFormat::safetensors || model; }
};

inline DataFile parse_onnx_file(const store::SharedBytes& contents, const std::filesystem::path& file) {
  if (store::StoredModel stored = index_model(contents, file); stored.holds_data()) return {.value = read_tree(stored)};
  store::ModelFile model = parse_model_file(contents, file);
  return {.value = weights_of(model), .model = store::outline_of(model.proto)};
}

/// `declared` says what a .pb file holds.
inline DataFile parse_data_file(const store::SharedBytes& contents, const std::filesystem::path& file,
                                const onnx::TypeProto* declared = nullptr) {
  // An OptionalProto with neither name nor value has no bytes.
  if (contents.bytes.empty() && declared != nullptr && declared->has_optional_type()) return {FileFormat::pb};
  store::refuse_foreign(contents.bytes);
  const FileFormat format = format_by_content(contents.bytes, file);
  if (format == FileFormat::npy) return {format, read_npy(contents)};
  if (format == FileFormat::npz) return {format, read_npz(contents.bytes)};
  if (format == FileFormat::safetensors) return {format, read_safetensors(contents)};
  if (format == FileFormat::onnx && declared == nullptr) return parse_onnx_file(contents, file);
  store::refuse_unless_protobuf(contents.bytes);
  NamedValue named = PbReader(contents, file).read(declared);
  return {FileFormat::pb, std::move(named.value), std::move(named.name)};
}

inline DataFile read_data_file(const std::filesystem::path& file, const onnx::TypeProto* declared = nullptr) {
  return at_place(file.string(), {}, [&] { return parse_data_file(store::map_file(file), file, declared); });
}

inline FileFormat format_to_write(const std::filesystem::path& file) {
  if (const std::optional<FileFormat> format = format_by_extension(file)) return *format;
  throw Error({.code = "wrong_format",
               .file = file.string(),
               .cause = "the extension names no format to write",
               .remedy = concat("use one of ", join(format_extensions, ", "))});
}

}  // namespace onnxprobe::detail::formats
