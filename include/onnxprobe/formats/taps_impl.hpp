#pragma once

#include <charconv>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/formats/any.hpp>
#include <onnxprobe/formats/taps.hpp>

namespace onnxprobe {
namespace detail::formats {

/// By the number with which each name begins. Times of files would not do, since copying changes them.
inline std::map<std::uint64_t, std::filesystem::path> numbered_npy_files(const std::filesystem::path& folder) {
  constexpr const char* remedy = "number the files in the order of the taps, as in 0_embedding.npy and 1_norm.npy";
  std::map<std::uint64_t, std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = utf8_of(entry->path().filename());
    if (name.starts_with('.') || !ascii_lowercase(name).ends_with(".npy")) continue;
    std::uint64_t number = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), number).ec != std::errc())
      fail("bad_argument", concat("the name ", quoted_name(name), " does not begin with a number"), remedy);
    if (const auto [other, is_new] = files.emplace(number, entry->path()); !is_new) {
      fail("bad_argument",
           concat(quoted_name(name), " and ", quoted_name(utf8_of(other->second.filename())), " have one number"),
           remedy);
    }
  }
  if (error) fail("not_found", "cannot list it: " + error.message());
  if (files.empty()) fail("not_found", "the folder holds no .npy file", remedy);
  return files;
}

}  // namespace detail::formats

ONNXPROBE_DETAIL_DEFINE Taps load_taps(const std::filesystem::path& path) {
  // A process may have about 65,000 mappings, so the many small files of a long run are copied.
  constexpr std::uintmax_t smallest_mapped = 1U << 16U;
  return detail::at_place(detail::utf8_of(path), {}, [&] {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) return Taps::of(load_any(path));
    std::vector<Entry> entries;
    for (const auto& [number, file] : detail::formats::numbered_npy_files(path)) {
      const bool is_small = std::filesystem::file_size(file, ignored) < smallest_mapped;
      entries.push_back({detail::utf8_of(file.stem()), load_any(file, {.copy = is_small})});
    }
    return Taps::of(Value::dict(std::move(entries)));
  });
}

}  // namespace onnxprobe
