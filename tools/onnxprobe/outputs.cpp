#include "outputs.hpp"

#include <fstream>
#include <onnxprobe/formats.hpp>

namespace onnxprobe::cli {
namespace {

bool holds_model(const std::string& file) {
  try {
    // The structure comes first, since it can be read even where the model's external data is missing.
    return load_structure(file).graph().input_size() > 0 || is_model_file(file);
  } catch (const Error& error) {
    if (error.info().code == "out_of_memory") throw;
    return false;
  }
}

/// Models and data files have control characters among their first bytes, or are weights, which soon have some.
bool holds_text(const std::filesystem::path& file) {
  std::string start(4096, ' ');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  constexpr std::string_view usual_controls = "\t\n\r\x1b";
  return std::ranges::all_of(start, [&](char byte) {
    return static_cast<unsigned char>(byte) >= ' ' || usual_controls.find(byte) != std::string_view::npos;
  });
}

bool is_recorded(const std::filesystem::path& file) {
  // Writing follows a link, so the recording may be where the link is or where it leads.
  for (const std::filesystem::path& name : {absolute(file), canonical(file)}) {
    for (const std::filesystem::path& recorded : find_recorded_files(name.parent_path())) {
      if (std::error_code ignored; equivalent(recorded, file, ignored)) return true;
    }
  }
  return false;
}

[[noreturn]] void refuse_unforced(const std::string& output, const char* cause) {
  throw Error(
      {.code = "would_lose_data", .file = output, .cause = cause, .remedy = "name another file, or give --force"});
}

}  // namespace

void protect_output(const std::string& output, Writes writes, const std::vector<std::string>& sources, bool force) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(output, ignored)) return;
  const bool is_model = holds_model(output);
  // A data file may be converted in place.
  if (is_model || writes == Writes::text) refuse_overwriting(output, sources);
  if (force) return;
  if (is_model) refuse_unforced(output, "the output would replace a model");
  if (is_recorded(output)) refuse_unforced(output, "the output would replace a part of a recording");
  if (writes == Writes::text && !holds_text(output)) refuse_unforced(output, "text would replace a binary file");
}

void refuse_folder_of_recordings(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> held = find_recorded_files(folder);
  if (held.empty()) held = find_stray_files({folder});
  if (held.empty()) return;
  throw Error({.code = "folder_in_use",
               .file = folder.string(),
               .cause = "it holds recordings, such as " + as_typed(held.front().lexically_relative(folder).string()),
               .remedy = "name a new folder"});
}

}  // namespace onnxprobe::cli
