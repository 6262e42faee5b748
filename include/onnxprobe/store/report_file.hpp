#pragma once

#include <filesystem>
#include <onnxprobe/store/files.hpp>
#include <string_view>

namespace onnxprobe {

/// A report on its way to a file. The file is replaced whole by `write`, and untouched without it.
class ReportFile {
 public:
  /// @throws Error if the file cannot be written, so that a long job can fail before it starts.
  explicit ReportFile(const std::filesystem::path& file) : file_(file) {}

  /// Call it once.
  void write(std::string_view text) {
    file_.write(text);
    file_.commit();
  }

 private:
  detail::store::AtomicFile file_;
};

}  // namespace onnxprobe
