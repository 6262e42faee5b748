#pragma once

// Tells the format of a data file, and reads it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/formats/npy.hpp>
#include <onnxprobe/formats/npz.hpp>
#include <onnxprobe/formats/pb.hpp>
#include <onnxprobe/formats/polygraphy.hpp>
#include <onnxprobe/formats/raw.hpp>
#include <onnxprobe/formats/safetensors.hpp>
#include <onnxprobe/formats/shards.hpp>
#include <onnxprobe/formats/weights.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/outline.hpp>
#include <onnxprobe/store/tree_reader.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace onnxprobe::detail::formats {

enum class FileFormat : std::uint8_t { onnx, npy, npz, safetensors, pb, json, raw };

/// Of the formats that are written as well as read, in the order of FileFormat.
inline constexpr std::array<std::string_view, 5> format_extensions{".onnx", ".npy", ".npz", ".safetensors", ".pb"};

inline constexpr std::array<std::string_view, 3> read_only_extensions{".json", ".bin", ".raw"};

inline std::string lowercase_extension(const std::filesystem::path& file) {
  return ascii_lowercase(utf8_of(file.extension()));
}

inline bool has_read_only_extension(const std::filesystem::path& file) {
  return std::ranges::find(read_only_extensions, lowercase_extension(file)) != read_only_extensions.end();
}

inline bool has_raw_extension(const std::filesystem::path& file) {
  return is_among(lowercase_extension(file), {".bin", ".raw"});
}

inline std::optional<FileFormat> format_by_extension(const std::filesystem::path& file) {
  const auto* found = std::find(format_extensions.begin(), format_extensions.end(), lowercase_extension(file));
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
  std::vector<PolygraphyRun> runs = {};    ///< Of Polygraphy's JSON.
  store::SharedBytes dump = {};            ///< Of a raw dump, which has no value until it is given a type.
  std::vector<std::string> training = {};  ///< The submodules that the Python recorder found in training mode.

  /// Whether the value is a dict whose keys may be dotted paths.
  [[nodiscard]] bool is_flat() const {
    return format == FileFormat::npz || format == FileFormat::safetensors || model ||
           (format == FileFormat::json && is_dict_of_tensors(value));
  }
};

inline std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty())
    text.remove_prefix(std::min(lines.emplace_back(text.substr(0, text.find('\n'))).size() + 1, text.size()));
  return lines;
}

inline DataFile parse_onnx_file(const store::SharedBytes& contents, const std::filesystem::path& file) {
  if (store::StoredModel stored = index_model(contents, file); stored.holds_data()) {
    return {.value = read_tree(stored), .training = lines_of(stored.metadata("onnxprobe.training").value_or(""))};
  }
  store::ModelFile model = parse_model_file(contents, file);
  return {.value = weights_of(model), .model = store::outline_of(model.proto)};
}

inline DataFile parse_json_file(std::string_view text, const std::filesystem::path& file) {
  const Value tree = JsonTree::parse(text, decode_polygraphy_object);
  if (const Value* weight_map = weight_map_of(tree)) return {FileFormat::json, read_shards(*weight_map, file)};
  std::vector<PolygraphyRun> runs = polygraphy_runs(tree);
  if (!runs.empty()) return {.format = FileFormat::json, .value = polygraphy_value(runs, {}), .runs = std::move(runs)};
  if (tree.find("graph") != nullptr && (tree.find("opset_import") != nullptr || tree.find("opsetImport") != nullptr)) {
    store::refuse_text_model("json");
  }
  fail("wrong_format",
       concat("the file is JSON text, but neither Polygraphy's inputs or outputs nor a safetensors index: \"",
              printable(text, 40), '"'),
       "JSON's numbers have no dtype: load it in Python, and save its arrays with numpy.savez");
}

/// `declared` says what a .pb file holds.
inline DataFile parse_data_file(const store::SharedBytes& contents, const std::filesystem::path& file,
                                const onnx::TypeProto* declared = nullptr) {
  // An OptionalProto with neither name nor value has no bytes.
  if (contents.bytes.empty() && declared != nullptr && declared->has_optional_type()) return {FileFormat::pb};
  // Under the extension of a binary format, JSON is rather a server's error message, which `refuse_foreign` quotes.
  if (starts_like_json(contents.bytes) && !format_by_extension(file)) return parse_json_file(contents.bytes, file);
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

/// Whether the start of a file is too particular to be numbers that happen to look so.
inline bool has_long_signature(std::string_view bytes) {
  return bytes.empty() || bytes.starts_with(store::npy_magic) || store::is_zip(bytes) ||
         store::is_old_torch_file(bytes) || store::is_web_page(bytes) || bytes.starts_with("version https://");
}

/// A dump may start with any bytes, so a file is one unless it reads as another format, or has a long signature.
inline DataFile parse_possible_dump(const store::SharedBytes& contents, const std::filesystem::path& file) {
  if (has_long_signature(contents.bytes)) return parse_data_file(contents, file);
  try {
    // Two bytes can be an empty sequence.
    if (DataFile data = parse_data_file(contents, file); data.model || data.value.is_tensor() || data.value.size() > 0)
      return data;
  } catch (const Error& error) {
    if (error.info().code == "out_of_memory") throw;
  }
  return {.format = FileFormat::raw, .dump = contents};
}

/// "inputs.json#2" is the third call in that file, unless a file has this very name.
struct CallInFile {
  std::filesystem::path file;
  std::optional<std::size_t> call = {};

  static CallInFile named(const std::filesystem::path& path) {
    const std::string text = utf8_of(path);
    const std::size_t mark = text.rfind('#');
    if (mark == std::string::npos || !ascii_lowercase(text.substr(0, mark)).ends_with(".json")) return {path};
    const auto number = store::whole_decimal<std::size_t>(std::string_view(text).substr(mark + 1));
    return number && !platform::file_exists(path) ? CallInFile{path_of(text.substr(0, mark)), number}
                                                  : CallInFile{path};
  }

  [[nodiscard]] std::filesystem::path path() const { return call ? path_of(concat(utf8_of(file), '#', *call)) : file; }
};

/// One call of Polygraphy's JSON. Parsing the file for each call would take quadratic time, so the last two files, the
/// inputs and the outputs, are kept until their last call has been read or they change.
inline DataFile read_call(const std::filesystem::path& file, std::size_t call) {
  struct Kept {
    std::tuple<std::filesystem::path, std::uintmax_t, std::filesystem::file_time_type> version;
    DataFile data;
  };
  thread_local std::vector<Kept> kept;
  std::error_code ignored;
  const std::tuple version{absolute(file, ignored), file_size(file, ignored), last_write_time(file, ignored)};
  auto known = std::ranges::find(kept, version, &Kept::version);
  if (known == kept.end()) {
    if (kept.size() == 2) kept.erase(kept.begin());
    known = kept.insert(kept.end(), {version, parse_data_file(store::map_file(file), file)});
  }
  DataFile data = known->data;
  if (data.runs.empty() || call + 1 >= data.runs.front().calls.size()) kept.erase(known);
  if (data.runs.empty()) fail("wrong_format", "a call is asked for, but the file is not Polygraphy's");
  data.value = polygraphy_value(data.runs, call);
  return data;
}

/// Any file, a raw dump too. With `expects_dump`, every extension that names no other format may be a dump's.
inline DataFile read_file_or_dump(const std::filesystem::path& path, const onnx::TypeProto* declared = nullptr,
                                  bool expects_dump = false) {
  const CallInFile source = CallInFile::named(path);
  return at_place(utf8_of(path), {}, [&] {
    if (source.call) return read_call(source.file, *source.call);
    const bool may_be_dump = has_raw_extension(path) || (expects_dump && !format_by_extension(path));
    const store::SharedBytes contents = store::map_file(path);
    return may_be_dump ? parse_possible_dump(contents, path) : parse_data_file(contents, path, declared);
  });
}

inline DataFile read_data_file(const std::filesystem::path& file, const onnx::TypeProto* declared = nullptr) {
  DataFile data = read_file_or_dump(file, declared);
  if (data.format == FileFormat::raw) at_place(utf8_of(file), {}, [&] { refuse_raw(data.dump.bytes.size()); });
  return data;
}

inline FileFormat format_to_write(const std::filesystem::path& file) {
  if (const std::optional<FileFormat> format = format_by_extension(file)) return *format;
  throw Error({.code = "wrong_format",
               .file = utf8_of(file),
               .cause = "the extension names no format to write",
               .remedy = concat("use one of ", join(format_extensions, ", "))});
}

}  // namespace onnxprobe::detail::formats
