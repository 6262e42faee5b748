#pragma once

// The options of a Worker.

#include <chrono>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>

namespace onnxprobe {

/// What a worker is told, and how long it may take.
struct WorkerOptions {
  /// The engines that come with the library know `optimize`, `threads` and `provider`, and each has keys of its own.
  EngineOptions options = {};
  /// For each load and each run.
  std::optional<std::chrono::duration<double>> timeout = {};
};

}  // namespace onnxprobe
