#pragma once

#include <cstdint>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>

namespace onnxprobe {

/// What an engine is called, and what it supports.
struct RuntimeInfo {
  std::string name = "the runtime";
  /// The newest opset of the default domain, and the newest IR version, that the engine supports, if known.
  std::optional<std::int64_t> max_opset = {};
  std::optional<std::int64_t> max_ir_version = {};
  /// Empty if it is not known. `name` may end with it.
  std::string version = {};
  /// What the engine was asked to compute on, such as "cpu" or "cuda"; empty if it has no such choice.
  std::string provider = {};
  /// Whether products of float32 may round their factors to 10 bits, as NVIDIA's GPUs do by default.
  bool uses_tf32 = false;

  friend bool operator==(const RuntimeInfo&, const RuntimeInfo&) = default;
};

namespace detail::graph {

inline std::string name_without_version(const RuntimeInfo& engine) {
  const std::string ending = ' ' + engine.version;
  return engine.name.ends_with(ending) ? engine.name.substr(0, engine.name.size() - ending.size()) : engine.name;
}

}  // namespace detail::graph

/// Such as "OpenVINO 2026.5.1 on cpu".
inline std::string to_string(const RuntimeInfo& engine) {
  std::string text = detail::graph::name_without_version(engine);
  if (!engine.version.empty()) text.append(" ").append(engine.version);
  if (!engine.provider.empty()) text.append(" on ").append(engine.provider);
  return printable(text);
}

}  // namespace onnxprobe
