#pragma once

#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"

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

/// Refuses to destroy what a slip of the hand may have named: nothing replaces a model or a file of a recording, and
/// text replaces only text. `force` lifts that, but never for one of the `sources`. It is called before a command runs,
/// for each argument that `writes`.
void protect_output(const std::string& output, Writes writes, const std::vector<std::string>& sources, bool force);

/// @throws Error if the folder holds a recording, or half of one. New calls would replace it, or pass for its fellows.
void refuse_folder_of_recordings(const std::filesystem::path& folder);

}  // namespace onnxprobe::cli
