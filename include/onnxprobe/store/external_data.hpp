#pragma once

// ONNX's external data: finds the files that a model names, confined to its folder, and maps each once.

#include <algorithm>
#include <filesystem>
#include <map>
#include <onnxprobe/store/decimal.hpp>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/foreign.hpp>
#include <onnxprobe/store/limits.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::store {

/// The entries of a TensorProto's `external_data`, as written.
struct ExternalPlace {
  std::string_view location = {};
  std::string_view offset = {};
  std::string_view length = {};

  void set(std::string_view key, std::string_view value) {
    if (key == "location") location = value;
    if (key == "offset") offset = value;
    if (key == "length") length = value;
  }
};

/// The external data of one model. Not for several threads at once.
class ExternalData {
 public:
  /// For a model in memory that came from no file: any external tensor is an error.
  ExternalData() = default;

  static ExternalData in_folder(const std::filesystem::path& folder) {
    ExternalData data;
    data.folder_ = data.real_folder_ = folder.empty() ? "." : folder;
    return data;
  }

  /// If `model` is a symbolic link, its data may also lie where the link leads, as in a Hugging Face cache.
  static ExternalData beside(const std::filesystem::path& model) {
    ExternalData data = in_folder(folder_of(model));
    data.real_folder_ = folder_of(link_target(model));
    return data;
  }

  /// Supplies the contents of `location`, so that it is not opened again.
  void provide(std::string location, SharedBytes contents) { files_[std::move(location)] = std::move(contents); }

  /// The bytes of one tensor.
  SharedBytes bytes(const ExternalPlace& place, DType dtype, const Shape& shape) {
    const std::size_t size = byte_size(dtype, checked_count(shape));
    const std::uint64_t offset = place.offset.empty() ? 0 : number("offset", place.offset);
    const SharedBytes& file = contents(place.location);
    // Like ONNX's own readers, take a length of 0 for one that is not given.
    if (const std::uint64_t length = place.length.empty() ? 0 : number("length", place.length); length != 0) {
      check_data_size(dtype, shape, concat("its length in the external data ", printable(place.location)), length);
    }
    if (offset > file.bytes.size() || size > file.bytes.size() - offset) {
      fail("truncated",
           concat("the external data file ", printable(place.location), " is too short (truncated): its size is ",
                  file.bytes.size(), " bytes, and ", describe(dtype, shape), " needs ", size, " from offset ", offset,
                  ", past the end"),
           "copy it again, or save both files afresh");
    }
    return file.part(offset, size);
  }

  /// The file that `location` names, with every link followed. @throws Error if it lies outside the model's folder.
  [[nodiscard]] std::filesystem::path find(std::string_view location) const {
    const std::string name = printable(location);
    if (location.empty() || location.find('\0') != std::string_view::npos) {
      fail("malformed", "the external data has no valid location");
    }
    if (folder_.empty()) {
      fail("missing_data", concat("the tensor is in the external data file ", name, ", but the model has no folder"),
           "pass the model's path in place of its proto");
    }
    const std::filesystem::path relative = path_of(location).lexically_normal();
    if (relative.has_root_path()) refuse_outside(name, ": its path is absolute");
    if (*relative.begin() == "..") refuse_outside(name, ": its path escapes to a parent");
    std::error_code error;
    std::filesystem::path file = std::filesystem::canonical(folder_ / relative, error);
    if (error) file = std::filesystem::canonical(real_folder_ / relative, error);
    if (error) {
      fail("missing_data", concat("the external data file ", name, " is missing: ", error.message()),
           "copy it into the model's folder");
    }
    if (!is_inside(file, folder_) && !is_inside(file, real_folder_)) refuse_outside(name, ", behind a symbolic link");
    if (!is_regular_file(file, error)) fail("missing_data", concat("the external data ", name, " is not a file"));
    return file;
  }

 private:
  static std::uint64_t number(const char* key, std::string_view text) {
    if (const auto value = whole_decimal<std::uint64_t>(text)) return *value;
    fail("malformed", concat("the external data's ", key, ", '", printable(text), "', is negative or not a number"));
  }

  static bool is_inside(const std::filesystem::path& file, const std::filesystem::path& folder) {
    std::error_code error;
    const std::filesystem::path root = std::filesystem::canonical(folder, error);
    return !error && std::mismatch(root.begin(), root.end(), file.begin(), file.end()).first == root.end();
  }

  [[noreturn]] static void refuse_outside(const std::string& name, const char* how) {
    fail("outside_folder", concat("the external data ", name, " lies outside the model's folder", how),
         "put the data beside the model, and save the model with that location");
  }

  const SharedBytes& contents(std::string_view location) {
    if (const auto known = files_.find(location); known != files_.end()) return known->second;
    SharedBytes file = map_file(find(location));
    refuse_lfs_pointer(file.bytes, concat("the external data file ", printable(location)));
    return files_.emplace(location, std::move(file)).first->second;
  }

  std::filesystem::path folder_;
  std::filesystem::path real_folder_;
  std::map<std::string, SharedBytes, std::less<>> files_;
};

}  // namespace onnxprobe::detail::store
