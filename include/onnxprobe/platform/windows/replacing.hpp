#pragma once

// Windows neither replaces nor removes a file that is mapped, but lets it be renamed. So such a file steps aside, under
// a name that ends in ".old", and is removed when its last mapping goes.

#include <filesystem>
#include <mutex>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/platform/windows/api.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::platform {
namespace windows {

/// Virus scanners and indexers hold a new file for a moment, so a refusal is tried again for a second.
inline constexpr int replacement_tries = 20;
inline constexpr DWORD replacement_pause_ms = 50;

class OldFiles {
 public:
  /// Never destroyed, because a static Value may unmap its file at any moment of the program's end.
  static OldFiles& all() {
    static auto* const files = new OldFiles;
    return *files;
  }

  void remove_when_unmapped(const std::filesystem::path& file) {
    const std::lock_guard lock(mutex_);
    if (!try_removing(file)) waiting_.push_back(file);
  }

  void after_unmapping() {
    const std::lock_guard lock(mutex_);
    std::erase_if(waiting_, try_removing);
  }

 private:
  static bool try_removing(const std::filesystem::path& file) {
    return ::DeleteFileW(file.c_str()) != 0 || ::GetLastError() == ERROR_FILE_NOT_FOUND ||
           ::GetLastError() == ERROR_PATH_NOT_FOUND;
  }

  std::mutex mutex_;
  std::vector<std::filesystem::path> waiting_;
};

/// @return The file's new name, which is absolute since the program may change its folder.
inline std::optional<std::filesystem::path> step_aside(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::path aside = absolute(file, error).replace_filename(concat('.', random_name(), ".old"));
  if (error || ::MoveFileExW(file.c_str(), aside.c_str(), 0) == 0) return std::nullopt;
  return aside;
}

/// @return 0, or the number of the error, and then `target` is as it was.
inline DWORD try_replacing(const std::filesystem::path& staged, const std::filesystem::path& target, DWORD flags) {
  const DWORD attributes = ::GetFileAttributesW(target.c_str());
  const bool exists = attributes != INVALID_FILE_ATTRIBUTES;
  if (exists && (attributes & (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY)) != 0) return ERROR_ACCESS_DENIED;
  if (::MoveFileExW(staged.c_str(), target.c_str(), flags | MOVEFILE_REPLACE_EXISTING) != 0) return 0;
  if (!exists) return ::GetLastError();
  const std::optional<std::filesystem::path> old = step_aside(target);
  if (!old) return ::GetLastError();
  if (::MoveFileExW(staged.c_str(), target.c_str(), flags | MOVEFILE_REPLACE_EXISTING) == 0) {
    const DWORD failure = ::GetLastError();
    ::MoveFileExW(old->c_str(), target.c_str(), 0);
    return failure;
  }
  OldFiles::all().remove_when_unmapped(*old);
  return 0;
}

}  // namespace windows

inline void replace_file(const std::filesystem::path& staged, const std::filesystem::path& target, bool flush) {
  if (flush) OpenFile::for_overwriting(staged).flush();
  for (int tries = 1;; ++tries) {
    const DWORD error = windows::try_replacing(staged, target, flush ? MOVEFILE_WRITE_THROUGH : 0);
    if (error == 0) return;
    const bool may_pass = error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED;
    if (!may_pass || tries == windows::replacement_tries) fail_on_file("write", target, windows::error_of(error));
    ::Sleep(windows::replacement_pause_ms);
  }
}

/// The file steps aside first, so that its name is free at once and a later removal cannot hit a newer file.
inline void remove_file(const std::filesystem::path& file) {
  if (const auto old = windows::step_aside(file)) windows::OldFiles::all().remove_when_unmapped(*old);
}

}  // namespace onnxprobe::detail::platform
