#include "outputs.hpp"

#include <fstream>
#include <onnxprobe/formats.hpp>

namespace onnxprobe::cli {
namespace {

bool holds_model(const std::string& file) {
  try {
    // The structure comes first, since it can be read even where the model's external data is missing.
    return load_structure(file).graph().input_size() > 0 || is_model_file(file);
  } catch (const Error&) {
    return false;
  }
}

/// Models and data files have control characters among their first bytes, or are weights, which soon have some.
bool holds_text(const std::string& file) {
  std::string start(4096, ' ');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  constexpr std::string_view usual_controls = "\t\n\r\x1b";
  return std::ranges::all_of(start, [&](char byte) {
    return static_cast<unsigned char>(byte) >= ' ' || usual_controls.find(byte) != std::string_view::npos;
  });
}

}  // namespace

void protect_output(const std::string& output, Writes writes, const std::vector<std::string>& sources, bool force) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(output, ignored)) return;
  const bool is_model = holds_model(output);
  // A data file may be converted in place.
  if (is_model || writes == Writes::text) refuse_overwriting(output, sources);
  if (force || (!is_model && (writes == Writes::data || holds_text(output)))) return;
  throw Error({.code = "would_lose_data",
               .file = output,
               .cause = is_model ? "the output would replace a model" : "text would replace a binary file",
               .remedy = "name another file, or give --force"});
}

}  // namespace onnxprobe::cli
