#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace onnxprobe {

/// What an engine is called, and what it supports.
struct RuntimeInfo {
  std::string name = "the runtime";
  /// The newest opset of the default domain, and the newest IR version, that the engine supports, if known.
  std::optional<std::int64_t> max_opset = {};
  std::optional<std::int64_t> max_ir_version = {};
};

}  // namespace onnxprobe
