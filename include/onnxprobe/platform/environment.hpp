#pragma once

// The surroundings of the running program.

#include <cstddef>
#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <system_error>

namespace onnxprobe::detail::platform {

inline std::optional<std::string> environment_variable(const std::string& name);

/// Sets the variable, or removes it when there is no value.
inline void set_environment_variable(const std::string& name, const std::optional<std::string>& value);

/// The running program; empty where the system does not tell.
inline std::filesystem::path executable_path();

/// The folder for temporary files, as an absolute path. @throws Error if there is none.
inline std::filesystem::path temporary_folder() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  // The standard library takes an empty TMPDIR for the name of a folder, and other programs for none.
  if (std::error_code ignored;
      error && environment_variable("TMPDIR").value_or("").empty() && std::filesystem::is_directory("/tmp", ignored))
    return "/tmp";
  if (error)
    fail("write_failed", concat("there is no folder for temporary files: ", error.message()),
         "check TMPDIR, or TMP on Windows");
  return std::filesystem::absolute(folder, error);
}

/// Asks for large pages, of which the first touch costs far less, within a block that is about to be filled.
inline void prefer_large_pages(void* block, std::size_t size);

/// Hands freed memory back to the system, where the allocator would keep it.
inline void return_free_memory();

}  // namespace onnxprobe::detail::platform

#ifdef _WIN32
#include <onnxprobe/platform/windows/environment.hpp>
#else
#include <onnxprobe/platform/posix/environment.hpp>
#endif
