#pragma once

// Our texts are UTF-8. Microsoft's std::filesystem::path takes and gives plain strings in the system's code page.

#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace onnxprobe::detail::inline core {

inline std::string utf8_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// @throws Error on Windows, for bytes that are not UTF-8. Elsewhere any bytes are a name.
inline std::filesystem::path path_of(std::string_view utf8) {
  try {
    return std::u8string(utf8.begin(), utf8.end());
  } catch (const std::system_error&) {
    fail("malformed", concat("the name '", printable(utf8), "' is not UTF-8"));
  }
}

inline std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

}  // namespace onnxprobe::detail::inline core
