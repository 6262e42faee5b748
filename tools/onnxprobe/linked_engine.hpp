#pragma once

// The ONNX Runtime that the tool may be linked with. The tool runs it by starting itself as a worker.

#include <onnxprobe/graph/runtime_info.hpp>

namespace onnxprobe::cli {

inline constexpr const char* worker_flag = "--worker";

bool has_linked_engine();

/// No limits if there is none.
RuntimeInfo linked_engine_info();

/// @return The exit status.
int serve_linked_engine();

}  // namespace onnxprobe::cli
