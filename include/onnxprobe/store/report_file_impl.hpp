#pragma once

#include <filesystem>
#include <memory>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/report_file.hpp>
#include <string_view>

namespace onnxprobe {

namespace detail::store {

ONNXPROBE_DETAIL_DEFINE std::shared_ptr<AtomicFile> open_atomic_file(const std::filesystem::path& file) {
  return std::make_shared<AtomicFile>(file);
}

}  // namespace detail::store

ONNXPROBE_DETAIL_DEFINE void ReportFile::write(std::string_view text) {
  file_->write(text);
  file_->commit();
}

}  // namespace onnxprobe
