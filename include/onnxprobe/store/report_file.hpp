#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace onnxprobe {

namespace detail::store {
class AtomicFile;
std::shared_ptr<AtomicFile> open_atomic_file(const std::filesystem::path& file);
}  // namespace detail::store

/// A report on its way to a file. The file is replaced whole by `write`, and untouched without it.
class ReportFile {
 public:
  /// @throws Error if the file cannot be written, so that a long job can fail before it starts.
  explicit ReportFile(const std::filesystem::path& file) : file_(detail::store::open_atomic_file(file)) {}
  ReportFile(const ReportFile&) = delete;
  ReportFile& operator=(const ReportFile&) = delete;

  /// Call it once.
  void write(std::string_view text);

 private:
  std::shared_ptr<detail::store::AtomicFile> file_;
};

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/report_file_impl.hpp>
#endif
