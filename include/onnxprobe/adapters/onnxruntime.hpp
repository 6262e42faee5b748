#pragma once

// ONNX Runtime as an Engine: `op::Runtime runtime = op::OnnxRuntime({.threads = 1});`. Link onnxprobe::onnxruntime.
//
// It needs version 1.17 or later. It prints nothing, and its outputs outlive the session and the feeds. A session may
// run on several threads at once.

#include <onnxprobe/core/enter.hpp>

#include <filesystem>
#include <onnxprobe/adapters/onnxruntime/options.hpp>
#include <onnxprobe/adapters/onnxruntime/record.hpp>
#include <onnxprobe/adapters/onnxruntime/service_recorder.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/declarations.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

namespace detail::adapters {

/// The provider's full name. @throws Error if the library lacks it.
std::string available_provider(const OnnxRuntimeOptions& options);

/// @throws Error if ONNX Runtime refuses the provider, an option or a library of operators.
void try_ort_options(const OnnxRuntimeOptions& options);

}  // namespace detail::adapters

/// ONNX Runtime as an Engine.
class OnnxRuntime {
 public:
  /// @throws Error if the library lacks the provider, or refuses an option.
  explicit OnnxRuntime(OnnxRuntimeOptions options = {}) : options_(std::move(options)) {
    options_.provider = detail::adapters::available_provider(options_);
    detail::adapters::try_ort_options(options_);
  }

  [[nodiscard]] static RuntimeInfo info();

  /// This engine at each level below its own, down to "none".
  [[nodiscard]] std::vector<std::pair<std::string, OnnxRuntime>> lower_optimization_levels() const;

  [[nodiscard]] std::optional<OnnxRuntime> without_passes(const std::vector<std::string>& names) const;

  [[nodiscard]] detail::runtime::Loaded load(const std::filesystem::path& file) const;
  [[nodiscard]] detail::runtime::Loaded load(const onnx::ModelProto& model,
                                             const std::filesystem::path& data_folder) const;

 private:
  friend struct detail::runtime::EngineAccess;

  /// Adds the provider, and whether it uses TF32.
  void complete_info(RuntimeInfo& info) const;

  OnnxRuntimeOptions options_;
  std::optional<std::vector<std::string>> without_passes_;
};

}  // namespace onnxprobe

// An installed library may have been compiled for another ONNX Runtime, or for none. Its engine is then not used.
#if !defined(ONNXPROBE_DETAIL_PREBUILT) || \
    (defined(ONNXPROBE_DETAIL_PREBUILT_ORT) && ONNXPROBE_DETAIL_PREBUILT_ORT != ORT_API_VERSION)
#include <onnxprobe/adapters/onnxruntime/engine.hpp>
#include <onnxprobe/adapters/onnxruntime/record_impl.hpp>
#include <onnxprobe/adapters/onnxruntime/service_recorder_impl.hpp>
#else
extern template std::shared_ptr<const onnxprobe::Runtime::Interface> onnxprobe::Runtime::hold(onnxprobe::OnnxRuntime&&);
#endif

#include <onnxprobe/core/leave.hpp>
