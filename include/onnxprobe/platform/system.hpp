#pragma once

// Files, processes and the environment, for the system that the program is built for.

#include <onnxprobe/platform/posix/system.hpp>
