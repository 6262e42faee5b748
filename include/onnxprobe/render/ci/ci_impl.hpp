#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/ci.hpp>
#include <onnxprobe/render/ci/write.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const Report& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const LintReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const CheckReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const LocateReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const DecodeReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const AuditReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const PrecisionReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const RepairReport& report) {
  return detail::render::junit_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const Report& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const LintReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const CheckReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const LocateReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const DecodeReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const AuditReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const PrecisionReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const RepairReport& report) {
  return detail::render::summary_text(detail::render::suite_of(report));
}

ONNXPROBE_DETAIL_DEFINE std::string to_junit(const ErrorInfo& error) {
  return detail::render::junit_text(detail::render::suite_of(error));
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const ErrorInfo& error) {
  return detail::render::summary_text(detail::render::suite_of(error));
}

}  // namespace onnxprobe
