#pragma once

#include <unistd.h>

#include <filesystem>

#include "system.hpp"

namespace onnxprobe::cli {

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

inline std::vector<std::string> shell_command(const std::string& line) { return {"/bin/sh", "-c", line}; }

inline std::string own_program() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  return error ? "onnxprobe" : path.string();
}

}  // namespace onnxprobe::cli
