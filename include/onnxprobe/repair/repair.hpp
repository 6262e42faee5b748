#pragma once

// Writes a model that is right on an engine, with the fewest edits that were found.

#include <filesystem>
#include <onnxprobe/core/pasting.hpp>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/repair/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// Edits `model` until it passes on `runtime`, and writes it to `output`. Without `calls`, some are generated.
///
/// The file is read back and run whole, also on variations of the calls. If it does not pass, nothing is written.
/// @throws Error if the reference does not run, or if `output` is a file of either model.
[[nodiscard]] RepairReport repair(const Runtime& runtime, const std::filesystem::path& model,
                                  const std::filesystem::path& output, const std::vector<Recording>& calls = {},
                                  const RepairOptions& options = {});

/// The same, for calls that are loaded one at a time.
[[nodiscard]] RepairReport repair(const Runtime& runtime, const std::filesystem::path& model,
                                  const std::filesystem::path& output, const LazyRecordings& calls,
                                  const RepairOptions& options = {});

/// The words as one line for a POSIX shell, each quoted if it needs that.
[[nodiscard]] inline std::string command_line(const std::vector<std::string>& words) {
  return detail::join(words, " ", [](const std::string& word) { return detail::shell_word(word); });
}

std::string to_string(const RepairReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const RepairReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/repair/repair_impl.hpp>
#include <onnxprobe/repair/text_impl.hpp>
#endif
