#pragma once

// Switches passes of ONNX Runtime's optimiser off, and hears which of the others change a model.

#include <algorithm>
#include <mutex>
#include <onnxprobe/adapters/onnxruntime/errors.hpp>
#include <onnxprobe/adapters/onnxruntime/options.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::adapters {

/// The options, with these passes off beside those that the user has switched off.
inline OnnxRuntimeOptions with_passes_off(OnnxRuntimeOptions wanted, const std::vector<std::string>& names) {
  constexpr const char* key = "optimization.disable_specified_optimizers";
  auto entry =
      std::ranges::find(wanted.options, key, [](const auto& option) { return std::string_view(option.first); });
  if (entry == wanted.options.end()) entry = wanted.options.emplace(entry, key, "");
  for (const std::string& name : names) append(entry->second, entry->second.empty() ? "" : ";", name);
  return wanted;
}

/// Only the log tells which passes did something. It must outlive the session.
class PassLog {
 public:
  explicit PassLog(Ort::SessionOptions& options) {
    options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
#if ORT_API_VERSION >= 17
    Ort::ThrowOnError(Ort::GetApi().SetUserLoggingFunction(options, hear, this));
#endif
  }

  [[nodiscard]] std::vector<std::string> passes() {
    const std::lock_guard lock(mutex_);
    return passes_;
  }

 private:
  static void ORT_API_CALL hear(void* self, OrtLoggingLevel /*severity*/, const char* /*category*/, const char* /*id*/,
                                const char* /*place*/, const char* message) {
    const std::string_view name = text_between(message, "GraphTransformer ", " modified: 1");
    PassLog& log = *static_cast<PassLog*>(self);
    const std::lock_guard lock(log.mutex_);
    if (!name.empty() && name.find(' ') == std::string_view::npos && std::ranges::count(log.passes_, name) == 0)
      log.passes_.emplace_back(name);
  }

  std::mutex mutex_;
  std::vector<std::string> passes_;
};

}  // namespace onnxprobe::detail::adapters
