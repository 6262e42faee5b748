#pragma once

#include <unistd.h>

#include "system.hpp"

namespace onnxprobe::cli {

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

inline std::vector<std::string> shell_command(const std::string& line) { return {"/bin/sh", "-c", line}; }

}  // namespace onnxprobe::cli
