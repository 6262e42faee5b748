#pragma once

#include <onnxprobe/audit/report.hpp>
#include <string>

namespace onnxprobe::detail::audit {

/// "6 tests passed, 3 skipped; 1 warning", which follows the word PASSED or FAILED.
inline std::string verdict_text(const AuditReport& report) {
  using Status = AuditTest::Status;
  const auto count = [&](Status status) { return std::ranges::count(report.tests, status, &AuditTest::status); };
  std::string text = counted(count(Status::passed), "test") + " passed";
  if (count(Status::failed) > 0) append(text, ", ", count(Status::failed), " failed");
  if (count(Status::skipped) > 0) append(text, ", ", count(Status::skipped), " skipped");
  if (!report.findings.empty()) append(text, "; ", counted(report.findings.size(), "finding"));
  if (!report.warnings.empty()) append(text, "; ", counted(report.warnings.size(), "warning"));
  return text;
}

}  // namespace onnxprobe::detail::audit
