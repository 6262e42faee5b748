#pragma once

// Runs a model on recorded calls, compares its outputs with the recorded ones, and explains what goes wrong.
//
// A call that cannot run is reported, and the rest go on. An output on one side only fails, unless a rule leaves it
// out.

#include <filesystem>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <vector>

namespace onnxprobe {

/// @throws Error if there is no recording, an option is wrong, or the model does not load although the runtime supports
/// its versions; never for a mismatch.
[[nodiscard]] CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                const std::vector<Recording>& recordings, const CheckOptions& options = {});

/// The same, for calls that are loaded one at a time.
[[nodiscard]] CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                const LazyRecordings& recordings, const CheckOptions& options = {});

/// For a model without external data.
[[nodiscard]] CheckReport check(const Runtime& runtime, const onnx::ModelProto& model,
                                const std::vector<Recording>& recordings, const CheckOptions& options = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/check/check_impl.hpp>
#endif
