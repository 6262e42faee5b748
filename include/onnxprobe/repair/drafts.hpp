#pragma once

// Keeps the versions of a model in a hidden folder beside the output, until one of them has passed.

#include <filesystem>
#include <onnxprobe/store/model_writer.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::repair {

class Drafts {
 public:
  /// @throws Error if the output, or its data file, would replace a file of the `models` that are read.
  Drafts(const std::filesystem::path& output, const std::vector<std::filesystem::path>& models)
      : output_(store::link_target(output)), folder_(output) {
    const std::filesystem::path data = store::data_file_beside(output_);
    at_place(utf8_of(output), {}, [&] { store::refuse_special_file(output, "a repaired model"); });
    for (const std::filesystem::path& model : models) {
      const std::set<std::filesystem::path> files = store::files_of(store::read_model_file(model));
      for (const std::filesystem::path& read : files) {
        std::error_code ignored;
        if (equivalent(read, output_, ignored) || equivalent(read, data, ignored))
          refuse(read, "the output would replace a file that is being read");
      }
      if (&model == &models.front()) has_data_file_ = files.size() > 1;
    }
    if (platform::file_exists(data) && !platform::file_exists(output_))
      refuse(data, "the output's data would replace a file of another model");
    make_folder(folder_.path());
  }

  /// @return The file, which has the output's name.
  std::filesystem::path write(const store::ModelFile& model) {
    const std::filesystem::path folder = folder_.path() / concat(count_++);
    make_folder(folder);
    store::write_model(model, folder / output_.filename(), has_data_file_);
    return folder / output_.filename();
  }

  /// The data comes first, so that the model is never there without it.
  void publish(const std::filesystem::path& draft) const {
    if (platform::file_exists(store::data_file_beside(draft)))
      platform::replace_file(store::data_file_beside(draft), store::data_file_beside(output_), true);
    platform::replace_file(draft, output_, true);
  }

 private:
  [[noreturn]] static void refuse(const std::filesystem::path& file, const char* cause) {
    throw Error({.code = "would_lose_data", .file = utf8_of(file), .cause = cause, .remedy = "name another output"});
  }

  void make_folder(const std::filesystem::path& folder) const {
    std::error_code error;
    std::filesystem::create_directory(folder, error);
    if (error)
      throw Error(
          {.code = "io_error", .file = utf8_of(output_), .cause = "cannot write beside it: " + error.message()});
  }

  std::filesystem::path output_;
  store::StagedFile folder_;
  bool has_data_file_ = false;
  int count_ = 0;
};

inline std::size_t size_on_disk(const std::filesystem::path& model) {
  std::size_t bytes = 0;
  for (const std::filesystem::path& file : store::files_of(store::read_model_file(model))) bytes += file_size(file);
  return bytes;
}

}  // namespace onnxprobe::detail::repair
