#pragma once

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/audit/verdict.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const AuditReport& report, const TextOptions& options) {
  using namespace detail;
  std::string text = concat("engine: ", to_string(report.engine), '\n',
                            report.generated ? to_string(*report.generated) : "", "tests:\n");
  for (const AuditTest& test : report.tests) {
    std::string name = test.name;
    std::string status = to_string(test.status);
    name.resize(11, ' ');
    status.resize(11, ' ');
    const bool has_color = options.color && test.status != AuditTest::Status::skipped;
    const Color color = test.status == AuditTest::Status::passed   ? Color::green
                        : test.status == AuditTest::Status::failed ? Color::red
                                                                   : Color::yellow;
    append(text, "  ", name, painted(status, color, has_color), printable(test.reason, 240), '\n');
  }
  return concat(text, graph::findings_text(report.findings, report.warnings, options.color), '\n',
                detail::audit::headline_of(report).line(options.color));
}

}  // namespace onnxprobe
