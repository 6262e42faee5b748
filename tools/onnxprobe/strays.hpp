#pragma once

#include <onnxprobe/graph/finding.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::cli {

/// Names on standard error the files that will not be used, although they lie in folders among the `sources` and are
/// named like recordings. It is called before every command runs.
void warn_of_stray_files(const std::vector<std::string>& sources);

/// The same as a warning, if there are any.
std::vector<Finding> stray_file_warnings(const std::vector<std::string>& sources);

/// Standard error has named them already, so a report gains the warning only for its JSON and its exit status.
template <class Report>
Report with_stray_files(Report report, const std::vector<std::string>& sources) {
  for (Finding& warning : stray_file_warnings(sources)) report.warnings.push_back(std::move(warning));
  return report;
}

}  // namespace onnxprobe::cli
