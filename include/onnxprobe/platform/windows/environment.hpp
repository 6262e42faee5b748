#pragma once

#include <cstdlib>
#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/platform/windows/api.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::platform {
namespace windows {

/// No path and no variable is longer, in UTF-16 units.
inline constexpr DWORD longest_text = 32768;

}  // namespace windows

inline std::optional<std::string> environment_variable(const std::string& name) {
  const std::filesystem::path wide_name = path_of(name);
  const DWORD size = ::GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0);
  if (size == 0) return std::nullopt;
  std::wstring value(windows::longest_text, L'\0');
  value.resize(::GetEnvironmentVariableW(wide_name.c_str(), value.data(), windows::longest_text));
  return utf8_of(value);
}

/// The C runtime keeps a copy of the environment, and this sets both. To it, an empty value is none.
inline void set_environment_variable(const std::string& name, const std::optional<std::string>& value) {
  if (::_wputenv_s(path_of(name).c_str(), path_of(value.value_or("")).c_str()) != 0) {
    fail("bad_argument", concat("cannot set the environment variable '", printable(name), "'"));
  }
}

inline std::filesystem::path executable_path() {
  std::wstring path(windows::longest_text, L'\0');
  path.resize(::GetModuleFileNameW(nullptr, path.data(), windows::longest_text));
  return path;
}

/// They would need a privilege.
inline void prefer_large_pages(void* /*block*/, std::size_t /*size*/) {}

/// The heap gives large blocks back by itself.
inline void return_free_memory() {}

}  // namespace onnxprobe::detail::platform
