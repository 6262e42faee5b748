#pragma once

#include <onnxprobe/check/report.hpp>
#include <ostream>
#include <string>

namespace onnxprobe {

/// The mapping, a line for each call, the first failure in detail, the findings, and last the verdict.
std::string to_string(const CheckReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const CheckReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/check/text_impl.hpp>
#endif
