#pragma once

// Tests a model against itself. It needs no reference, no recording and no tolerance.

#include <filesystem>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/self_test/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>

namespace onnxprobe {

/// @throws Error if the model does not load, or no call runs, and `lint` does not say why; never for a failed test.
[[nodiscard]] AuditReport audit(const Runtime& runtime, const std::filesystem::path& model,
                                const AuditOptions& options = {});

/// The same on calls that are loaded one at a time, in the place of `options.calls`.
[[nodiscard]] AuditReport audit(const Runtime& runtime, const std::filesystem::path& model, const LazyRecordings& calls,
                                const AuditOptions& options);

std::string to_string(const AuditReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const AuditReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/audit/audit_impl.hpp>
#include <onnxprobe/audit/text_impl.hpp>
#endif
