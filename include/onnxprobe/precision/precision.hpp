#pragma once

// Says how good a quantised or float16 model is, and which of its layers must stay precise.

#include <filesystem>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// Runs both models on the inputs of `calls`. @throws Error if either does not run, or they have no output in common.
[[nodiscard]] PrecisionReport precision(const Runtime& runtime, const std::filesystem::path& reference,
                                        const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                        const PrecisionOptions& options = {});

/// The same, for calls that are loaded one at a time.
[[nodiscard]] PrecisionReport precision(const Runtime& runtime, const std::filesystem::path& reference,
                                        const std::filesystem::path& candidate, const LazyRecordings& calls,
                                        const PrecisionOptions& options = {});

std::string to_string(const PrecisionReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const PrecisionReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/precision/precision_impl.hpp>
#include <onnxprobe/precision/text_impl.hpp>
#endif
