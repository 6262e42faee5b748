#pragma once

// What the tool asks of the operating system, and the library does not. posix.cpp or windows.cpp defines it.

#include <cstdio>
#include <string>
#include <vector>

namespace onnxprobe::cli {

/// The words after the program's name, from the parameters of `main`.
std::vector<std::string> arguments_in_utf8(int argc, char** argv);

/// Makes a terminal show UTF-8, until the program ends.
void prepare_terminal();

/// Whether it takes escape codes. `stream` is stdout or stderr.
bool is_terminal(std::FILE* stream);

/// The program and arguments that make the system's shell run `line`.
std::vector<std::string> shell_command(const std::string& line);

/// A path by which this program can start itself.
std::string own_program();

/// If ONNXPROBE_LIFELINE numbers an open pipe, terminates this program once that pipe's other end is closed. The Python
/// package holds that end, since a caller that is killed can send no signal.
void leave_with_caller();

/// A write beyond the limit on a file's size then fails as one to a full disk does, and does not kill this program.
void survive_file_size_limit();

/// Lets the heap keep what one call frees for the next, since fresh pages cost more than the work on them.
void keep_freed_memory();

}  // namespace onnxprobe::cli
