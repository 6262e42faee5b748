#pragma once

// Finds Python, and the scripts that are installed with the library.

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/platform/system.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::runtime {

/// The script in the share/onnxprobe of the running program or of these headers. It may not exist.
inline std::filesystem::path installed_script(const char* name) {
  const std::filesystem::path program = platform::executable_path().parent_path();
  std::vector<std::filesystem::path> folders{program / "share/onnxprobe", program / "../share/onnxprobe"};
#ifdef ONNXPROBE_DETAIL_PREBUILT
  const char* const header = users_header;
#else
  const char* const header = __FILE__;
#endif
  if (header != nullptr) {
    const std::filesystem::path prefix = std::filesystem::path(header).parent_path() / "../../..";
    folders.insert(folders.end(), {prefix / "share/onnxprobe", prefix / "python"});
  }
  for (const std::filesystem::path& folder : folders) {
    if (platform::file_exists(folder / name)) return std::filesystem::absolute(folder / name);
  }
  return folders[1] / name;
}

/// `named`, or else ONNXPROBE_PYTHON, or else python3.
inline std::string python_program(const std::string& named) {
  const std::string python = named.empty() ? platform::environment_variable("ONNXPROBE_PYTHON").value_or("") : named;
  return python.empty() ? "python3" : python;
}

}  // namespace onnxprobe::detail::runtime
