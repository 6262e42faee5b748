#pragma once

// While ONNXRT_DUMP_PATH holds a prefix, a Runtime writes each model that it loads as PREFIX<n>.onnx, and each call as
// the recording PREFIX<n>.call<k>.inputs.onnx and .outputs.onnx. The model is written before it loads, and the inputs
// before it runs, so that a crash leaves both behind. The model has no doc strings and no metadata, where exporters
// keep stack traces.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <optional>
#include <string>

namespace onnxprobe {

/// Where sessions leave their dumps.
struct DumpOptions {
  /// Created if need be. Without one, the prefix stands alone.
  std::filesystem::path folder = {};
  /// First remove the regular files directly in `folder`, if one is named.
  bool clean = false;
};

}  // namespace onnxprobe

namespace onnxprobe::detail::runtime {

inline constexpr const char* dump_variable = "ONNXRT_DUMP_PATH";

void prepare_dump_folder(const std::filesystem::path& folder, bool clean);

/// Without a value, the variable is unset. @return Its earlier value.
std::optional<std::string> exchange_dump_prefix(const std::optional<std::string>& value);

}  // namespace onnxprobe::detail::runtime

namespace onnxprobe {

/// Holds ONNXRT_DUMP_PATH, and gives it back its earlier value, or none, when it ends.
///
/// The environment belongs to the whole process: begin and end a scope while no other thread reads it.
class [[nodiscard]] DumpScope {
 public:
  DumpScope(const DumpScope&) = delete;
  DumpScope& operator=(const DumpScope&) = delete;
  ~DumpScope() { detail::runtime::exchange_dump_prefix(earlier_); }

 private:
  friend DumpScope dump_onnx(const std::string& prefix, const DumpOptions& options);

  explicit DumpScope(const std::string& path) : earlier_(detail::runtime::exchange_dump_prefix(path)) {}

  std::optional<std::string> earlier_;
};

/// Sets ONNXRT_DUMP_PATH to `folder/prefix_` for the life of the scope.
inline DumpScope dump_onnx(const std::string& prefix, const DumpOptions& options = {}) {
  if (!options.folder.empty()) detail::runtime::prepare_dump_folder(options.folder, options.clean);
  return DumpScope(detail::utf8_of(options.folder / "") + prefix + "_");
}

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/dump_impl.hpp>
#endif
