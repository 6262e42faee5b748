#pragma once

// All that the library asks of the operating system. These three headers declare it without naming a system, and each
// ends by including its definitions from posix/ or windows/.

#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/platform/processes.hpp>
