#pragma once

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/self_test/suite.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE AuditReport audit(const Runtime& runtime, const std::filesystem::path& model,
                                          const AuditOptions& options) {
  return audit(runtime, model, detail::store::recordings_in(options.calls), options);
}

ONNXPROBE_DETAIL_DEFINE AuditReport audit(const Runtime& runtime, const std::filesystem::path& model,
                                          const LazyRecordings& calls, const AuditOptions& options) {
  return detail::self_test::Suite(runtime, model, calls, options).run();
}

}  // namespace onnxprobe
