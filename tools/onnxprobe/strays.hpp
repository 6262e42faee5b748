#pragma once

#include <string>
#include <vector>

namespace onnxprobe::cli {

/// Names on standard error the files that will not be used, although they lie in folders among the `sources` and are
/// named like recordings. It is called before every command runs.
void warn_of_stray_files(const std::vector<std::string>& sources);

}  // namespace onnxprobe::cli
