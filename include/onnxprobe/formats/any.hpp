#pragma once

// Data files of every supported format: nested .onnx, .npy, .npz, .safetensors and .pb.

#include <array>
#include <filesystem>
#include <onnxprobe/formats/npy.hpp>
#include <onnxprobe/formats/npz.hpp>
#include <onnxprobe/formats/pb.hpp>
#include <onnxprobe/formats/safetensors.hpp>
#include <onnxprobe/formats/weights.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <optional>

namespace onnxprobe {

struct ConvertOptions {
  /// Lets the input be an ordinary model, of which only the weights are written.
  bool weights = false;
  SaveOptions save = {};
};

namespace detail {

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
  if (bytes.starts_with(npy_magic)) return FileFormat::npy;
  if (is_zip(bytes)) return FileFormat::npz;
  if (is_safetensors(bytes)) return FileFormat::safetensors;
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

inline DataFile parse_onnx_file(const SharedBytes& contents, const std::filesystem::path& file) {
  if (StoredModel stored = index_model(contents, file); stored.holds_data()) return {.value = read_tree(stored)};
  ModelFile model = parse_model_file(contents, file);
  return {.value = weights_of(model), .model = outline_of(model.proto)};
}

/// `declared` says what a .pb file holds.
inline DataFile parse_data_file(const SharedBytes& contents, const std::filesystem::path& file,
                                const onnx::TypeProto* declared = nullptr) {
  // An OptionalProto with neither name nor value has no bytes.
  if (contents.bytes.empty() && declared != nullptr && declared->has_optional_type()) return {FileFormat::pb};
  refuse_foreign(contents.bytes);
  const FileFormat format = format_by_content(contents.bytes, file);
  if (format == FileFormat::npy) return {format, read_npy(contents)};
  if (format == FileFormat::npz) return {format, read_npz(contents.bytes)};
  if (format == FileFormat::safetensors) return {format, read_safetensors(contents)};
  if (format == FileFormat::onnx && declared == nullptr) return parse_onnx_file(contents, file);
  refuse_unless_protobuf(contents.bytes);
  NamedValue named = PbReader(contents, file).read(declared);
  return {FileFormat::pb, std::move(named.value), std::move(named.name)};
}

inline DataFile read_data_file(const std::filesystem::path& file, const onnx::TypeProto* declared = nullptr) {
  return at_place(file.string(), {}, [&] { return parse_data_file(map_file(file), file, declared); });
}

inline FileFormat format_to_write(const std::filesystem::path& file) {
  if (const std::optional<FileFormat> format = format_by_extension(file)) return *format;
  throw Error({.code = "wrong_format",
               .file = file.string(),
               .cause = "the extension names no format to write",
               .remedy = concat("use one of ", join(format_extensions, ", "))});
}

}  // namespace detail

/// Reads a data file of any format, which is told by its content where possible. Tensors are mapped as by `load`.
///
/// A .npy file or a .pb tensor gives a bare tensor, and a .pb sequence a list. An .npz or .safetensors file gives a
/// dict by name, and so does an ordinary model, of its weights. @throws Error, naming the file and the cause.
[[nodiscard]] inline Value load_any(const std::filesystem::path& file, const LoadOptions& options = {}) {
  const Value value = detail::read_data_file(file).value;
  return options.copy ? detail::at_place(file.string(), {}, [&] { return value.clone(); }) : value;
}

/// Writes a tree, atomically, in the format that the extension names. Flat formats name each leaf by its dotted path.
///
/// @throws Error, and writes nothing, if the file would not compare equal to the tree: for a None, an empty container,
/// a dtype that the format lacks, two leaves of one dotted path, or several tensors where the format holds one.
inline void save_any(const std::filesystem::path& file, const Value& tree, const SaveOptions& options = {}) {
  using detail::FileFormat;
  const FileFormat format = detail::format_to_write(file);
  if (format == FileFormat::onnx) return save(file, tree, options);
  detail::at_place(file.string(), {}, [&] {
    if (options.randomize) detail::fail("bad_argument", "only .onnx files can be randomized");
    if (format == FileFormat::npy) detail::write_npy(file, tree, options.flush);
    if (format == FileFormat::npz) detail::write_npz(file, tree, options.flush);
    if (format == FileFormat::safetensors) detail::write_safetensors(file, tree, options.flush);
    if (format == FileFormat::pb) detail::write_pb(file, tree, options.flush);
  });
}

/// `load_any`, then `save_any`. A named .pb tensor keeps its name in the formats that name tensors.
/// @return What was written. @throws Error as those do, and for an ordinary model, whose graph would be lost.
inline Value convert_file(const std::filesystem::path& from, const std::filesystem::path& to,
                          const ConvertOptions& options = {}) {
  const bool names_tensors = detail::format_to_write(to) != detail::FileFormat::npy;
  const detail::DataFile data = detail::read_data_file(from);
  if (data.model && !options.weights) {
    throw Error({.code = "would_lose_data",
                 .file = from.string(),
                 .cause = "it is an ordinary model, and its graph would be lost",
                 .remedy = "ask for its weights alone, with --weights"});
  }
  if (std::error_code ignored; data.model && std::filesystem::equivalent(from, to, ignored)) {
    throw Error({.code = "would_lose_data",
                 .file = to.string(),
                 .cause = "the weights would replace the model that they come from",
                 .remedy = "name another file"});
  }
  const bool keeps_name = names_tensors && !data.name.empty() && data.value.is_tensor();
  Value tree = keeps_name ? dict(kw(data.name, data.value)) : data.value;
  save_any(to, tree, options.save);
  return tree;
}

/// What a file of any format holds. It reads every element, in constant memory.
[[nodiscard]] inline Inventory inventory_of_file(const std::filesystem::path& file) {
  const detail::DataFile data = detail::read_data_file(file);
  Inventory found = detail::at_place(file.string(), {}, [&] { return inventory(data.value); });
  found.model = data.model;
  return found;
}

}  // namespace onnxprobe
