#pragma once

// What decides the verdict of the commands that give findings and warnings.

#include "command.hpp"

namespace onnxprobe::cli {

inline Argument strict_flag(bool& strict) { return {"--strict", &strict, "Exit with status 1 on a warning too"}; }

inline Argument auto_flag(bool& automatic) {
  return {"--auto", &automatic, "Need no tolerance: an output passes when rounding explains its error"};
}

template <class Report>
int exit_status(const Report& report, bool strict) {
  return report.findings.empty() && (!strict || report.warnings.empty()) ? exit_fine : exit_different;
}

}  // namespace onnxprobe::cli
