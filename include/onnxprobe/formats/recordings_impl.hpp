#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/formats/any.hpp>
#include <onnxprobe/formats/data_file.hpp>
#include <onnxprobe/formats/recordings.hpp>
#include <onnxprobe/store/recording.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::formats {

/// A text whose order is the natural one: each number is preceded by its length, so call2 comes before call10.
inline std::string natural_order_key(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::string key;
  while (!name.empty()) {
    const std::size_t length = std::min(name.find_first_not_of(digits), name.size());
    const std::size_t zeros = std::min(name.find_first_not_of('0'), length);
    if (length == 0) key.push_back(name.front());
    if (length > 0) append(key, '0', static_cast<char>(length - zeros), name.substr(zeros, length - zeros));
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return key;
}

/// In natural order.
inline std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder) {
  std::map<std::pair<std::string, std::string>, std::filesystem::path> sorted;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    // Hidden files include the ._NAME twins that macOS leaves in archives.
    if (!name.starts_with('.')) sorted.emplace(std::pair(natural_order_key(name), name), entry->path());
  }
  if (error) platform::fail_on_file("list", folder, error);
  std::vector<std::filesystem::path> entries;
  entries.reserve(sorted.size());
  for (auto& [key, path] : sorted) entries.push_back(std::move(path));
  return entries;
}

[[noreturn, gnu::cold]] inline void refuse_recording(const std::filesystem::path& path, const std::string& cause) {
  throw Error({.code = "no_recording",
               .file = path.string(),
               .cause = cause,
               .remedy = "a recording is NAME.inputs.EXT beside NAME.outputs.EXT, or a test_data_set_N folder"});
}

/// The N of a name `PREFIX` N `SUFFIX`.
inline std::optional<std::size_t> number_between(std::string_view name, std::string_view prefix,
                                                 std::string_view suffix) {
  if (name.size() < prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix)) return {};
  return store::whole_decimal<std::size_t>(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_directory(path, ignored);
}

/// The name may be "." or end with a slash.
inline bool is_test_data_set(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto is_named_so = [](const std::filesystem::path& folder) {
    return number_between(folder.filename().string(), "test_data_set_", "").has_value();
  };
  return is_folder(path) && (is_named_so(path) || is_named_so(canonical(path, ignored)));
}

inline bool is_inputs_file(const std::filesystem::path& path) { return path.stem().extension() == ".inputs"; }

inline std::filesystem::path outputs_file_of(const std::filesystem::path& inputs) {
  if (!is_inputs_file(inputs)) refuse_recording(inputs, "its name is not NAME.inputs.EXT, so it has no outputs file");
  const std::string stem = inputs.stem().stem().string() + ".outputs";
  std::filesystem::path twin = inputs.parent_path() / (stem + inputs.extension().string());
  std::error_code ignored;
  if (exists(twin, ignored)) return twin;
  std::vector<std::filesystem::path> others = folder_entries(store::folder_of(inputs));
  std::erase_if(others,
                [&](const std::filesystem::path& file) { return file.stem() != stem || !format_by_extension(file); });
  if (others.size() == 1) return others.front();
  refuse_recording(inputs, others.empty() ? concat("its outputs file, ", twin.filename().string(), ", is missing")
                                          : concat("several files could be its outputs, ", stem, ".*"));
}

using DeclaredValues = std::vector<const onnx::ValueInfoProto*>;

/// The inputs that have no initializer, which are those that test folders number.
inline DeclaredValues declared_inputs(const onnx::ModelProto* model) {
  DeclaredValues inputs;
  if (model == nullptr) return inputs;
  std::unordered_set<std::string_view> initialized;
  for (const auto& initializer : model->graph().initializer()) initialized.insert(initializer.name());
  for (const auto& input : model->graph().input()) {
    if (!initialized.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

inline DeclaredValues declared_outputs(const onnx::ModelProto* model) {
  DeclaredValues outputs;
  for (int i = 0; model != nullptr && i < model->graph().output_size(); ++i)
    outputs.push_back(&model->graph().output(i));
  return outputs;
}

/// Files are positional, so this is a tuple. It is a dict only if they carry the declared names in another order.
inline Value numbered_values(const std::filesystem::path& folder, std::string_view prefix,
                             const DeclaredValues& declared) {
  std::vector<Value> values;
  std::vector<Entry> named;
  std::unordered_set<std::string> unclaimed;
  for (const onnx::ValueInfoProto* value : declared) unclaimed.insert(value->name());
  bool is_in_order = true;
  for (const std::filesystem::path& file : folder_entries(folder)) {
    const std::optional<std::size_t> number = number_between(file.filename().string(), prefix, ".pb");
    if (!number) continue;
    if (*number != values.size()) refuse_recording(folder, concat(prefix, values.size(), ".pb is missing"));
    const onnx::ValueInfoProto* wanted = *number < declared.size() ? declared[*number] : nullptr;
    const DataFile data = read_data_file(file, wanted == nullptr ? nullptr : &wanted->type());
    values.push_back(data.value);
    if (unclaimed.erase(data.name) > 0) named.push_back({data.name, data.value});
    is_in_order = is_in_order && wanted != nullptr && wanted->name() == data.name;
  }
  return is_in_order || named.size() != values.size() ? Value::tuple(std::move(values)) : Value::dict(std::move(named));
}

/// Only a .pb file needs the declared type, and it holds one value.
inline Value recorded_values(const std::filesystem::path& file, const DeclaredValues& declared) {
  const bool is_typed = declared.size() == 1 && format_by_extension(file) == FileFormat::pb;
  const DataFile data = read_data_file(file, is_typed ? &declared.front()->type() : nullptr);
  if (data.model) refuse_recording(file, "it is an ordinary model, not recorded data");
  return is_typed && !data.value.is_tensor() && data.format == FileFormat::pb ? tuple(data.value) : data.value;
}

}  // namespace onnxprobe::detail::formats

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<std::filesystem::path> find_recordings(
    const std::vector<std::filesystem::path>& paths) {
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& path : paths) {
    if (std::error_code error; !exists(path, error))
      detail::platform::fail_on_file("open", path,
                                     error ? error : make_error_code(std::errc::no_such_file_or_directory));
    if (!detail::formats::is_folder(path) || detail::formats::is_test_data_set(path)) {
      found.push_back(path);
      continue;
    }
    const std::size_t before = found.size();
    for (const std::filesystem::path& entry : detail::formats::folder_entries(path)) {
      const bool is_data = detail::formats::is_inputs_file(entry) && detail::formats::format_by_extension(entry);
      if (is_data || detail::formats::is_test_data_set(entry)) found.push_back(entry);
    }
    if (found.size() == before) detail::formats::refuse_recording(path, "the folder holds no recordings");
  }
  return found;
}

ONNXPROBE_DETAIL_DEFINE Value load_inputs(const std::filesystem::path& path, const onnx::ModelProto* model) {
  const detail::formats::DeclaredValues declared = detail::formats::declared_inputs(model);
  if (detail::formats::is_test_data_set(path)) return detail::formats::numbered_values(path, "input_", declared);
  if (detail::formats::is_folder(path))
    detail::formats::refuse_recording(path, "it is a folder, where one recording's inputs are needed");
  return detail::formats::recorded_values(path, declared);
}

ONNXPROBE_DETAIL_DEFINE Recording load_recording(const std::filesystem::path& path, const onnx::ModelProto* model) {
  const detail::formats::DeclaredValues declared = detail::formats::declared_outputs(model);
  Recording recording{.name = path.string(), .inputs = load_inputs(path, model)};
  if (detail::formats::is_folder(path)) {
    recording.outputs = detail::formats::numbered_values(path, "output_", declared);
    if (recording.outputs.size() == 0) detail::formats::refuse_recording(path, "output_0.pb is missing");
  } else {
    recording.outputs = detail::formats::recorded_values(detail::formats::outputs_file_of(path), declared);
  }
  return recording;
}

ONNXPROBE_DETAIL_DEFINE std::vector<Recording> load_recordings(const std::vector<std::filesystem::path>& paths,
                                                               const onnx::ModelProto* model) {
  std::vector<Recording> recordings;
  for (const std::filesystem::path& path : find_recordings(paths)) recordings.push_back(load_recording(path, model));
  return recordings;
}

}  // namespace onnxprobe
