#pragma once

// Starts Python on a function of the package onnxprobe.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/system.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::runtime {

/// The share/onnxprobe that was installed with the running program, if it holds the package. Otherwise empty.
inline std::filesystem::path bundled_package_folder() {
  const std::filesystem::path program = platform::executable_path().parent_path();
  for (const std::filesystem::path& folder : {program / "share/onnxprobe", program / "../share/onnxprobe"}) {
    if (platform::file_exists(folder / "onnxprobe/__init__.py")) return std::filesystem::absolute(folder);
  }
  return {};
}

/// `named`, or else ONNXPROBE_PYTHON, or else python3.
inline std::string python_program(const std::string& named) {
  const std::string python = named.empty() ? platform::environment_variable("ONNXPROBE_PYTHON").value_or("") : named;
  return python.empty() ? "python3" : python;
}

/// The command that calls `serve` of one of the package's modules, with any words that are appended to it.
///
/// The bundled package comes before the interpreter's, because its version is the program's. The current folder, which
/// is "" in `sys.path`, is left out: a user's onnx.py there would hide the real one.
inline std::vector<std::string> python_command(const std::string& python, const std::string& module) {
  const std::string code = "import sys; sys.path[:] = filter(None, [sys.argv[1], *sys.path]); from onnxprobe." +
                           module + " import serve; serve(*sys.argv[2:])";
  // -B, for the package's folder is not ours to write in.
  return {python_program(python), "-B", "-c", code, utf8_of(bundled_package_folder())};
}

/// `remedy`, with where to get the package if none is bundled.
inline std::string python_remedy(const std::string& remedy) {
  if (!bundled_package_folder().empty()) return remedy;
  return remedy + "; it needs onnxprobe's wheel, or onnxprobe's folder python or share/onnxprobe on PYTHONPATH";
}

}  // namespace onnxprobe::detail::runtime
