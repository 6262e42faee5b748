#pragma once

// All that the library asks of the operating system. These three headers declare it without naming a system, and each
// ends by including its definitions from posix/. Another system needs a folder beside that one, and no change to a
// caller.

#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/platform/processes.hpp>
