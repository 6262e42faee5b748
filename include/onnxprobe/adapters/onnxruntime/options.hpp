#pragma once

// The options of OnnxRuntime.

#include <cstdint>
#include <filesystem>
#include <onnxprobe/runtime/runtime.hpp>
#include <string>

namespace onnxprobe {

/// How ONNX Runtime's sessions are set up.
struct OnnxRuntimeOptions {
  enum class Optimization : std::uint8_t { none, basic, extended, all };

  Optimization optimization = Optimization::all;
  /// Threads within an operator; 0 is one for each core.
  unsigned threads = 0;
  /// An execution provider that the library was built with, such as "cpu", "cuda" or "XnnpackExecutionProvider".
  std::string provider = "cpu";
  /// A key with a dot, such as "session.disable_prepacking", configures the session. `custom_ops` names a library of
  /// custom operators. Any other key goes to the provider.
  EngineOptions options = {};
  /// The library of a plugin provider, such as WebGPU's, which `provider` names. It needs ONNX Runtime 1.23 or later.
  std::filesystem::path provider_library = {};
};

}  // namespace onnxprobe
