#include "strays.hpp"

#include <iostream>
#include <onnxprobe/formats.hpp>

namespace onnxprobe::cli {

void warn_of_stray_files(const std::vector<std::string>& sources) {
  constexpr std::size_t most_named = 20;
  const std::vector<std::filesystem::path> strays = find_stray_files({sources.begin(), sources.end()});
  if (strays.empty()) return;
  std::cerr << "warning[stray-file]: these are named like recordings, but belong to none and are not used:\n";
  for (std::size_t i = 0; i < std::min(most_named, strays.size()); ++i) {
    std::cerr << "  " << printable(strays[i].string(), 1000) << '\n';
  }
  if (strays.size() > most_named) std::cerr << "  ... and " << strays.size() - most_named << " more\n";
  std::cerr << "  remedy: name a call's files NAME.inputs.EXT and NAME.outputs.EXT, or move these away\n";
}

}  // namespace onnxprobe::cli
