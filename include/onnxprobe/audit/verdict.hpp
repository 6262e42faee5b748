#pragma once

#include <onnxprobe/self_test/report.hpp>
#include <string>

namespace onnxprobe::detail::audit {

/// Such as "PASSED: 6 tests passed, 3 skipped; 1 warning".
inline graph::Headline headline_of(const AuditReport& report) {
  using Status = AuditTest::Status;
  const auto count = [&](Status status) { return std::ranges::count(report.tests, status, &AuditTest::status); };
  std::string text = counted(count(Status::passed), "test") + " passed";
  for (const Status status : {Status::failed, Status::undecided, Status::skipped}) {
    if (count(status) > 0) append(text, ", ", count(status), ' ', to_string(status));
  }
  return graph::Headline::of(report.verdict(), "PASSED", "FAILED", text + graph::remarks_count_text(report));
}

}  // namespace onnxprobe::detail::audit
