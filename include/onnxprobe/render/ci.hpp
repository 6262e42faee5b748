#pragma once

// Each result that has a verdict, for a test runner and for a pull request.

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/search/report.hpp>
#include <string>

namespace onnxprobe {

/// JUnit XML with a case for each call, test or leaf, one for each finding, and one for the verdict. What is
/// inconclusive is an error, since runners show a skipped case as green.
std::string to_junit(const Report& report);
std::string to_junit(const LintReport& report);
std::string to_junit(const CheckReport& report);
std::string to_junit(const LocateReport& report);
std::string to_junit(const DecodeReport& report);
std::string to_junit(const AuditReport& report);
std::string to_junit(const PrecisionReport& report);
std::string to_junit(const RepairReport& report);
std::string to_junit(const ErrorInfo& error);

/// The verdict, the same cases, and the report's text folded away, in GitHub's Markdown.
std::string to_markdown(const Report& report);
std::string to_markdown(const LintReport& report);
std::string to_markdown(const CheckReport& report);
std::string to_markdown(const LocateReport& report);
std::string to_markdown(const DecodeReport& report);
std::string to_markdown(const AuditReport& report);
std::string to_markdown(const PrecisionReport& report);
std::string to_markdown(const RepairReport& report);
std::string to_markdown(const ErrorInfo& error);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/render/ci/ci_impl.hpp>
#endif
