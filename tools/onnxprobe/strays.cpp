#include "strays.hpp"

#include <iostream>
#include <onnxprobe/formats.hpp>

namespace onnxprobe::cli {

std::vector<Finding> stray_file_warnings(const std::vector<std::string>& sources) {
  constexpr std::size_t most_named = 20;
  const std::vector<std::filesystem::path> strays = find_stray_files({sources.begin(), sources.end()});
  if (strays.empty()) return {};
  std::string message = "these are named like recordings, but belong to none and are not used:";
  for (std::size_t i = 0; i < std::min(most_named, strays.size()); ++i)
    message.append("\n  ").append(printable(strays[i].string(), 1000));
  if (strays.size() > most_named)
    message.append("\n  ... and ").append(std::to_string(strays.size() - most_named)).append(" more");
  return {{.code = "stray-file",
           .place = strays[0].string(),
           .message = message,
           .remedy = "name a call's files NAME.inputs.EXT and NAME.outputs.EXT, or move these away"}};
}

void warn_of_stray_files(const std::vector<std::string>& sources) {
  for (const Finding& warning : stray_file_warnings(sources)) {
    std::cerr << "warning[" << warning.code << "]: " << warning.message << "\n  remedy: " << warning.remedy << '\n';
  }
}

}  // namespace onnxprobe::cli
