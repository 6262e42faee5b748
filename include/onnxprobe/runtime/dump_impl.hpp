#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::runtime {

ONNXPROBE_DETAIL_DEFINE void prepare_dump_folder(const std::filesystem::path& folder, bool clean) {
  try {
    std::filesystem::create_directories(folder);
    if (!clean) return;
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (std::filesystem::is_regular_file(entry.symlink_status())) files.push_back(entry.path());
    }
    for (const std::filesystem::path& file : files) std::filesystem::remove(file);
  } catch (const std::filesystem::filesystem_error& error) {
    platform::fail_on_file("write", error.path1(), error.code());
  }
}

ONNXPROBE_DETAIL_DEFINE std::optional<std::string> exchange_dump_prefix(const std::optional<std::string>& value) {
  std::optional<std::string> earlier = platform::environment_variable(dump_variable);
  platform::set_environment_variable(dump_variable, value);
  return earlier;
}

}  // namespace onnxprobe::detail::runtime
