#pragma once

#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::cli {

/// @throws Error if `output` is one of the files that the command reads.
inline void refuse_overwriting(const std::optional<std::string>& output, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    std::error_code ignored;
    if (!output || !std::filesystem::equivalent(source, *output, ignored)) continue;
    throw Error({.code = "would_lose_data",
                 .file = *output,
                 .cause = "the output would replace a file that is being read",
                 .remedy = "name another file"});
  }
}

}  // namespace onnxprobe::cli
