#pragma once

// What `locate` finds, as text.

#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/search/report.hpp>
#include <ostream>
#include <string>

namespace onnxprobe {

std::string to_string(const LocateReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const LocateReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/text_impl.hpp>
#endif
