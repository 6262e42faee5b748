#pragma once

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/formats/python_signature.hpp>
#include <onnxprobe/formats/recorded_values.hpp>
#include <onnxprobe/formats/recordings.hpp>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/store/structure.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::formats {

/// Adds the path; or, for Polygraphy's JSON of several calls, a path for each.
inline void add_calls(const std::filesystem::path& path, std::vector<std::filesystem::path>& found) {
  std::error_code ignored;
  // A pipe can be read only once.
  const bool is_json = lowercase_extension(path) == ".json" && is_regular_file(path, ignored);
  const std::vector<PolygraphyRun> runs = is_json ? read_data_file(path).runs : std::vector<PolygraphyRun>();
  if (runs.empty() || runs.front().calls.size() == 1) return found.push_back(path);
  for (std::size_t call = 0; call < runs.front().calls.size(); ++call) found.push_back(CallInFile{path, call}.path());
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_folder(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& stray : strays_in(folder)) names.push_back(printable(utf8_of(stray.filename())));
  refuse_recording(folder, concat("the folder holds no recordings",
                                  names.empty() ? "" : ", only names that come near: ", first_few(names, ", ")));
}

/// The files of one call each in a folder that has no recordings by name; or in its folder "inputs", beside "outputs".
inline std::vector<std::filesystem::path> unnamed_calls_in(const std::filesystem::path& folder, bool takes_samples) {
  for (const std::filesystem::path& entry : folder_entries(folder)) {
    if (outputs_folder_of(entry)) return samples_in(entry);
  }
  return takes_samples || outputs_folder_of(folder) ? samples_in(folder) : std::vector<std::filesystem::path>();
}

inline std::vector<std::filesystem::path> calls_in(const std::vector<std::filesystem::path>& paths,
                                                   bool takes_samples) {
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& path : paths) {
    if (std::error_code error; !exists(CallInFile::named(path).file, error))
      platform::fail_on_file("open", path, error ? error : make_error_code(std::errc::no_such_file_or_directory));
    if (!is_folder(path) || is_test_data_set(path)) {
      add_calls(path, found);
      continue;
    }
    std::vector<std::filesystem::path> calls = folder_entries(path);
    std::erase_if(
        calls, [](const std::filesystem::path& entry) { return !is_inputs_file(entry) && !is_test_data_set(entry); });
    if (calls.empty()) calls = unnamed_calls_in(path, takes_samples);
    if (calls.empty()) refuse_folder(path);
    for (const std::filesystem::path& call : calls) add_calls(call, found);
  }
  return found;
}

}  // namespace onnxprobe::detail::formats

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<std::filesystem::path> find_recordings(
    const std::vector<std::filesystem::path>& paths) {
  return detail::formats::calls_in(paths, /*takes_samples=*/false);
}

ONNXPROBE_DETAIL_DEFINE std::vector<std::filesystem::path> find_inputs(
    const std::vector<std::filesystem::path>& paths) {
  return detail::formats::calls_in(paths, /*takes_samples=*/true);
}

ONNXPROBE_DETAIL_DEFINE std::vector<std::filesystem::path> find_recorded_files(const std::filesystem::path& folder) {
  using namespace detail::formats;
  if (!is_folder(folder)) return {};
  std::vector<std::filesystem::path> files = recorded_files_in(folder);
  for (const std::filesystem::path& entry : folder_entries(folder)) {
    if (!is_test_data_set(entry)) continue;
    for (std::filesystem::path& file : recorded_files_in(entry)) files.push_back(std::move(file));
  }
  return files;
}

ONNXPROBE_DETAIL_DEFINE std::vector<std::filesystem::path> find_stray_files(
    const std::vector<std::filesystem::path>& paths) {
  std::vector<std::filesystem::path> strays;
  for (const std::filesystem::path& path : paths) {
    if (!detail::formats::is_folder(path)) continue;
    for (std::filesystem::path& stray : detail::formats::strays_in(path)) strays.push_back(std::move(stray));
  }
  return strays;
}

ONNXPROBE_DETAIL_DEFINE Value load_inputs(const std::filesystem::path& path, const onnx::ModelProto* model) {
  return detail::formats::RecordingReader(model).inputs(path);
}

ONNXPROBE_DETAIL_DEFINE PythonSignature load_python_signature(const std::filesystem::path& path) {
  std::error_code ignored;
  if (detail::formats::lowercase_extension(path) != ".onnx" || !is_regular_file(path, ignored)) return {};
  const onnx::ModelProto structure = load_structure(path);
  for (const onnx::StringStringEntryProto& entry : structure.metadata_props()) {
    if (entry.key() == "onnxprobe.signature") return detail::formats::parse_python_signature(entry.value(), path);
  }
  return {};
}

ONNXPROBE_DETAIL_DEFINE Recording load_recording(const std::filesystem::path& path, const onnx::ModelProto* model) {
  detail::formats::RecordingReader reader(model);
  Recording recording{.name = detail::utf8_of(path), .inputs = reader.inputs(path)};
  recording.training_modules = reader.training;
  recording.outputs = reader.outputs(path);
  recording.unshaped_outputs = reader.unshaped_outputs();
  recording.unfetched_outputs = reader.unfetched;
  recording.failure =
      detail::at_place(recording.name, {}, [&] { return detail::store::failure_in(recording.outputs); });
  if (!recording.failure.empty()) recording.outputs = {};
  return recording;
}

ONNXPROBE_DETAIL_DEFINE std::vector<Recording> load_recordings(const std::vector<std::filesystem::path>& paths,
                                                               const onnx::ModelProto* model) {
  std::vector<Recording> recordings;
  for (const std::filesystem::path& path : find_recordings(paths)) recordings.push_back(load_recording(path, model));
  return recordings;
}

}  // namespace onnxprobe
