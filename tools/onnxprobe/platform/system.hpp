#pragma once

// What the tool asks of the operating system, and the library does not.

#include <cstdio>
#include <string>
#include <vector>

namespace onnxprobe::cli {

/// `stream` is stdout or stderr.
inline bool is_terminal(std::FILE* stream);

/// The program and arguments that make the system's shell run `line`.
inline std::vector<std::string> shell_command(const std::string& line);

/// A path by which this program can start itself.
inline std::string own_program();

}  // namespace onnxprobe::cli

#include "posix.hpp"
