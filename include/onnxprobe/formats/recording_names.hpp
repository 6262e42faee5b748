#pragma once

// Which files of a folder are recordings, and which only look like them. Nothing here opens a file.

#include <algorithm>
#include <filesystem>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/formats/data_file.hpp>
#include <onnxprobe/store/call_files.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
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
    const std::string name = utf8_of(entry->path().filename());
    // Hidden files include the ._NAME twins that macOS leaves in archives.
    if (!name.starts_with('.')) sorted.emplace(std::pair(natural_order_key(name), name), entry->path());
  }
  if (error) platform::fail_on_file("list", folder, error);
  std::vector<std::filesystem::path> entries;
  entries.reserve(sorted.size());
  for (auto& [key, path] : sorted) entries.push_back(std::move(path));
  return entries;
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_recording(const std::filesystem::path& path,
                                                                const std::string& cause) {
  throw Error({.code = "no_recording",
               .file = utf8_of(path),
               .cause = cause,
               .remedy = "a recording is NAME.inputs.EXT beside NAME.outputs.EXT, or a test_data_set_N folder"});
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_directory(path, ignored);
}

/// The name may be "." or end with a slash.
inline bool is_test_data_set(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto is_named_so = [](const std::filesystem::path& folder) {
    return store::number_between(utf8_of(folder.filename()), "test_data_set_", "").has_value();
  };
  return is_folder(path) && (is_named_so(path) || is_named_so(canonical(path, ignored)));
}

/// A file's name around the word that gives its role: "call0." "Inputs" " (1)" ".onnx".
struct RoleName {
  std::string before;
  std::string word;
  std::string after;
  std::string extension;

  /// Finds the last word that is "inputs" or "outputs", in any case, singular or short.
  static std::optional<RoleName> of(const std::filesystem::path& file) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
    const std::string name = utf8_of(file.filename());
    const std::string lower = ascii_lowercase(name);
    std::optional<RoleName> found;
    for (std::size_t start = lower.find_first_of(letters), end = 0; start != std::string::npos;
         start = lower.find_first_of(letters, end)) {
      end = std::min(lower.find_first_not_of(letters, start), lower.size());
      const std::string word = lower.substr(start, end - start);
      const bool is_short = is_among(word, {"in", "out"}) && start > 0 && lower[start - 1] == '.';
      if (!is_short && !is_among(word, {"inputs", "input", "outputs", "output"})) continue;
      const std::size_t dot = name.find('.', end) == std::string::npos ? name.size() : name.rfind('.');
      found = {name.substr(0, start), name.substr(start, end - start), name.substr(end, dot - end), name.substr(dot)};
    }
    return found;
  }

  [[nodiscard]] bool is_inputs() const { return ascii_lowercase(word).starts_with("in"); }
  /// NAME.inputs.EXT or NAME.outputs.EXT, in any case.
  [[nodiscard]] bool is_regular() const {
    return before.ends_with('.') && after.empty() && is_among(ascii_lowercase(word), {"inputs", "outputs"});
  }
  /// Whether nothing follows the word but the mark that browsers and file managers give a copy, as in " (1)".
  [[nodiscard]] bool ends_with_word() const {
    return (after.empty() || after[0] == ' ' || after[0] == '(') && after.find('.') == std::string::npos;
  }
  /// Unlike "input_ids.npy" or "dynamic_input_only.onnx", where the word is part of a longer name.
  [[nodiscard]] bool looks_like_recording() const {
    const std::size_t next = after.find_first_not_of("_-");
    return before.ends_with('.') || ends_with_word() ||
           (next != std::string::npos && after[next] >= '0' && after[next] <= '9');
  }
};

/// The word in lower case, in upper case, and with a capital letter.
inline std::array<std::string, 3> spellings_of(std::string_view word) {
  std::string upper(word);
  for (char& letter : upper) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  const std::size_t capitals = word.starts_with('.') ? 2 : 1;
  return {std::string(word), upper, concat(upper.substr(0, capitals), word.substr(capitals))};
}

/// The files that have this path and one of the extensions. Listing the folder for each call would take quadratic time.
template <class Extensions>
std::vector<std::filesystem::path> files_with_stem(const std::string& stem, const Extensions& extensions) {
  std::vector<std::filesystem::path> found;
  for (const std::string_view extension : extensions) {
    for (const std::string& spelled : spellings_of(extension)) {
      std::error_code ignored;
      const std::filesystem::path file = path_of(stem + spelled);
      // Where the file system ignores case, all spellings are one file.
      if (exists(file, ignored) && (found.empty() || !equivalent(found.back(), file, ignored))) found.push_back(file);
    }
  }
  return found;
}

/// The files that could hold the outputs for these inputs. The nearest spelling and the same extension are preferred.
inline std::vector<std::filesystem::path> outputs_files_of(const std::filesystem::path& inputs, const RoleName& name) {
  const std::string same_form = concat("out", ascii_lowercase(name.word).substr(2));
  for (const std::string& word : {same_form, std::string(same_form == "outputs" ? "output" : "outputs")}) {
    for (const std::string& spelled : spellings_of(word)) {
      const std::string stem = utf8_of(inputs.parent_path() / path_of(concat(name.before, spelled, name.after)));
      if (const std::filesystem::path same = path_of(stem + name.extension); platform::file_exists(same)) return {same};
      std::vector<std::filesystem::path> found = files_with_stem(stem, format_extensions);
      if (found.empty()) found = files_with_stem(stem, read_only_extensions);
      if (!found.empty()) return found;
    }
  }
  return {};
}

/// For a folder such as "inputs", with a file for each call as Polygraphy writes it: the folder "outputs" beside it.
inline std::optional<std::filesystem::path> outputs_folder_of(const std::filesystem::path& folder) {
  std::error_code ignored;
  const std::filesystem::path named = folder.empty() || folder.filename().empty() || folder.filename() == "."
                                          ? canonical(folder.empty() ? "." : folder, ignored)
                                          : folder;
  const std::optional<RoleName> name = RoleName::of(named);
  if (!name || !name->is_inputs() || !name->ends_with_word() || !is_folder(named)) return std::nullopt;
  for (const std::filesystem::path& other : outputs_files_of(named, *name)) {
    if (is_folder(other)) return other;
  }
  return std::nullopt;
}

/// The files of a folder that may each hold the inputs of a call. Models are no samples, and neither are outputs.
inline std::vector<std::filesystem::path> samples_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> typed;
  std::vector<std::filesystem::path> others;
  for (const std::filesystem::path& entry : folder_entries(folder)) {
    const std::optional<RoleName> name = RoleName::of(entry);
    if (is_folder(entry) || lowercase_extension(entry) == ".onnx" ||
        (name && !name->is_inputs() && name->looks_like_recording()))
      continue;
    if (format_by_extension(entry)) typed.push_back(entry);
    if (has_read_only_extension(entry)) others.push_back(entry);
  }
  // Beside data files, JSON is a note, and a dump is a copy for some device.
  return typed.empty() ? others : typed;
}

inline std::filesystem::path outputs_file_of(const std::filesystem::path& inputs) {
  const std::optional<RoleName> name = RoleName::of(inputs);
  if (!name || !name->is_inputs() || !name->ends_with_word()) {
    const std::optional<std::filesystem::path> folder = outputs_folder_of(inputs.parent_path());
    if (folder && platform::file_exists(*folder / inputs.filename())) return *folder / inputs.filename();
    if (folder)
      refuse_recording(inputs, concat("its outputs file, ", utf8_of(*folder / inputs.filename()), ", is missing"));
    refuse_recording(inputs, "its name is not NAME.inputs.EXT, so it has no outputs file");
  }
  const std::vector<std::filesystem::path> found = outputs_files_of(inputs, *name);
  if (found.size() == 1) return found.front();
  const std::string stem = concat(name->before, "outputs", name->after);
  refuse_recording(inputs, found.empty() ? concat("its outputs file, ", stem, name->extension, ", is missing")
                                         : concat("several files could be its outputs, ", stem, ".*"));
}

/// Whether a folder's entry holds a call's inputs. Where the name is only nearly regular, its outputs must confirm it.
inline bool is_inputs_file(const std::filesystem::path& file) {
  const std::optional<RoleName> name = RoleName::of(file);
  if (!name || !name->is_inputs() || !(name->before.empty() || name->before.ends_with('.')) || !name->ends_with_word())
    return false;
  if (format_by_extension(file)) return name->is_regular() || !outputs_files_of(file, *name).empty();
  // Beside a data file of the same name, JSON is a note on the call, and a dump is a copy for some device.
  return has_read_only_extension(file) && !outputs_files_of(file, *name).empty() &&
         files_with_stem(utf8_of(file.parent_path() / file.stem()), format_extensions).empty();
}

/// A test_data_set folder's files `PREFIX`N.EXT, by N. Where there are several for one N, the .pb file counts.
inline std::map<std::size_t, std::filesystem::path> numbered_files(const std::filesystem::path& folder,
                                                                   std::string_view prefix) {
  std::map<std::size_t, std::filesystem::path> files;
  for (const std::filesystem::path& file : folder_entries(folder)) {
    const std::optional<std::size_t> number = store::number_between(ascii_lowercase(utf8_of(file.stem())), prefix, "");
    if (!number || !(format_by_extension(file) || has_raw_extension(file))) continue;
    if (!files.emplace(*number, file).second && file.extension() == ".pb") files[*number] = file;
  }
  return files;
}

/// The files directly in a folder that hold the inputs or the outputs of its recordings, or the recorder's activations.
inline std::vector<std::filesystem::path> recorded_files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  if (is_test_data_set(folder)) {
    for (const char* prefix : {"input_", "output_"}) {
      for (const auto& [number, file] : numbered_files(folder, prefix)) files.push_back(file);
    }
    return files;
  }
  for (const std::filesystem::path& entry : folder_entries(folder)) {
    const std::optional<RoleName> name = RoleName::of(entry);
    if (!name || !is_inputs_file(entry)) continue;
    files.push_back(entry);
    for (const std::filesystem::path& outputs : outputs_files_of(entry, *name)) files.push_back(outputs);
    for (const char* ending : {"activations.onnx", "steps.onnx"}) {
      const std::filesystem::path file = folder / path_of(name->before + ending);
      if (platform::file_exists(file)) files.push_back(file);
    }
  }
  return files;
}

/// The entries of a folder that are named like parts of recordings, but that belong to none.
inline std::vector<std::filesystem::path> strays_in(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> entries = folder_entries(folder);
  // In lower case, since a file that was found by trying its name may be spelled otherwise in the folder.
  std::set<std::string> used;
  const auto key = [](const std::filesystem::path& file) { return ascii_lowercase(utf8_of(file.filename())); };
  const bool is_numbered = is_test_data_set(folder);
  for (const std::filesystem::path& file : recorded_files_in(folder)) used.insert(key(file));
  std::vector<std::filesystem::path> strays;
  for (const std::filesystem::path& entry : entries) {
    if (!is_numbered && is_test_data_set(entry)) {
      for (std::filesystem::path& inner : strays_in(entry)) strays.push_back(std::move(inner));
    } else if (is_folder(entry)) {
      if (key(entry).starts_with("test_data_set")) strays.push_back(entry);
    } else if (const std::optional<RoleName> name = RoleName::of(entry); name && name->looks_like_recording()) {
      const bool is_external_data = name->extension == ".data";
      if (!is_external_data && !used.contains(key(entry))) strays.push_back(entry);
    }
  }
  return strays;
}

}  // namespace onnxprobe::detail::formats
