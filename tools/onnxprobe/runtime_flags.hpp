#pragma once

#include <algorithm>
#include <onnxprobe/runtime/runtime.hpp>
#include <string>
#include <vector>

#ifdef ONNXPROBE_WITH_ONNXRUNTIME
#include <onnxprobe/adapters/onnxruntime.hpp>
#endif

#include "command.hpp"

namespace onnxprobe::cli {

/// The flags of every command that runs a model.
class RuntimeFlags {
 public:
  static std::vector<std::string> levels() { return {"none", "basic", "extended", "all"}; }

  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    arguments.insert(
        arguments.end(),
        {{"--optimize", &level_, "How far ONNX Runtime optimises the graph; all by default", "LEVEL", false, levels()},
         {"--runtime-threads", &threads_, "Threads for ONNX Runtime; 0, the default, is one for each core", "N"},
         {"--provider", &provider_, "ONNX Runtime's execution provider; cpu by default", "NAME"}});
    return arguments;
  }

  /// @throws Error, saying how to get ONNX Runtime, if the tool was built without it.
  [[nodiscard]] Runtime runtime() const { return make(level_, provider_); }

  /// The same, at one of the `levels()`.
  [[nodiscard]] Runtime runtime(const std::string& level) const { return make(level, provider_); }

  /// The same, whatever provider was asked for.
  [[nodiscard]] Runtime on_cpu(const std::string& level) const { return make(level, "cpu"); }

  /// What the tool's runtime supports; no limits if it has none.
  static RuntimeInfo info() {
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
    return OnnxRuntime::info();
#else
    return {};
#endif
  }

 private:
  [[nodiscard]] Runtime make([[maybe_unused]] const std::string& level,
                             [[maybe_unused]] const std::string& provider) const {
    if (threads_ < 0 || threads_ > 1024) refuse_argument("--runtime-threads must be from 0 to 1024");
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
    const std::vector<std::string> names = levels();
    const auto position = std::find(names.begin(), names.end(), level) - names.begin();
    return OnnxRuntime({.optimization = static_cast<OnnxRuntimeOptions::Optimization>(position),
                        .threads = static_cast<unsigned>(threads_),
                        .provider = provider});
#else
    throw Error({.code = "no_runtime",
                 .cause = "this command runs a model, but the tool was built without ONNX Runtime",
                 .remedy =
                     "install it (conda-forge's onnxruntime-cpp, or vcpkg's onnxruntime), then configure again with "
                     "-Donnxruntime_ROOT=PREFIX and rebuild; in a checkout, ./dev does all that"});
#endif
  }

  std::string level_ = "all";
  std::int64_t threads_ = 0;
  std::string provider_ = "cpu";
};

inline Argument max_opset_flag(std::optional<std::int64_t>& limit) {
  return {"--max-opset", &limit, "Report an opset above this, even if ONNX Runtime supports it", "N"};
}

}  // namespace onnxprobe::cli
