#pragma once

// Open files and scratch folders. A failure is an Error that names the file and the system's reason.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/platform/temporary_paths.hpp>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace onnxprobe::detail::platform {

/// `action` is a verb, such as "open".
[[noreturn]] ONNXPROBE_DETAIL_COLD inline void fail_on_file(const char* action, const std::filesystem::path& file,
                                                            std::error_code reason) {
  throw Error({.code = reason == std::errc::no_such_file_or_directory ? "not_found"
                       : reason == std::errc::not_enough_memory       ? "out_of_memory"
                                                                      : "io_error",
               .file = utf8_of(file),
               .cause = concat("cannot ", action, " it: ", reason.message())});
}

/// For a number from <cerrno>.
[[noreturn]] ONNXPROBE_DETAIL_COLD inline void fail_on_file(const char* action, const std::filesystem::path& file,
                                                            int number) {
  fail_on_file(action, file, std::error_code(number, std::generic_category()));
}

/// False, too, where the system does not let us see.
inline bool file_exists(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::exists(file, ignored);
}

/// Creates an empty file, unless the name is taken. Of all threads and processes that try one name, one gets true.
inline bool claim_file(const std::filesystem::path& file);

/// Gives `staged` the name `target`, in place of any file that has it. Mappings of that file stay valid.
/// With `flush`, returns only when the contents and the new name are on the disk.
inline void replace_file(const std::filesystem::path& staged, const std::filesystem::path& target, bool flush);

/// Mappings of the file stay valid. A failure is ignored.
inline void remove_file(const std::filesystem::path& file);

/// A name that no other program will choose.
inline std::string random_name() { return concat("onnxprobe-", std::random_device{}(), '-', std::random_device{}()); }

/// An open file. Its errors name `name`, which for a temporary file is the file that it will become.
class OpenFile {
 public:
  static OpenFile for_reading(const std::filesystem::path& file);

  /// A device or a pipe.
  static OpenFile for_writing(const std::filesystem::path& file);

  /// From its start, and without shortening it. It is created if need be.
  static OpenFile for_overwriting(const std::filesystem::path& file);

  /// A file that must not exist yet.
  static OpenFile create(const std::filesystem::path& file, const std::filesystem::path& name);

  /// A file in `folder` that vanishes with the process unless `link` names it; none where the system lacks those.
  static std::optional<OpenFile> create_unnamed(const std::filesystem::path& folder, const std::filesystem::path& name);

  /// An unnamed file in the folder for temporary files; none if it cannot be had.
  static std::optional<OpenFile> create_scratch();

  OpenFile(OpenFile&& other) noexcept : handle_(std::exchange(other.handle_, closed)), name_(std::move(other.name_)) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  /// The size of a regular file; none for a pipe or a device.
  [[nodiscard]] std::optional<std::size_t> size() const;

  /// Reads until `size` bytes have come or the file ends. @return The number of bytes read.
  std::size_t read(char* out, std::size_t size) const;

  void write(std::string_view bytes) const;

  /// Maps `size` bytes for reading, from a multiple of `mapping_unit` on. The mapping outlives this object.
  [[nodiscard]] std::shared_ptr<const void> map(std::size_t size, std::uint64_t offset = 0) const;
  static constexpr std::size_t mapping_unit = std::size_t{1} << 16U;

  /// Reserves `size` bytes of the disk and maps them for writing; null if that fails.
  [[nodiscard]] std::shared_ptr<void> map_reserved(std::size_t size) const;

  /// Never fails: some file systems have no permissions, which is no reason to lose the file.
  void set_permissions(std::filesystem::perms permissions) const;

  /// Waits until the contents are on the disk. Some file systems cannot do that for a folder, which is no failure.
  void flush() const;

  /// Gives a name to a file from `create_unnamed`.
  void link(const std::filesystem::path& file) const;

  /// Call it after writing: network file systems report a full disk only here.
  void close();

 private:
  static constexpr std::intptr_t closed = -1;

  OpenFile(std::intptr_t handle, std::filesystem::path name) : handle_(handle), name_(std::move(name)) {}

  /// Unless the last system call `succeeded`, throws its reason.
  void require(bool succeeded, const char* action) const;

  /// What the system calls the file: a descriptor or a handle.
  std::intptr_t handle_;
  std::filesystem::path name_;
};

/// A new private folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { TemporaryPaths::all().remove(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace onnxprobe::detail::platform

#ifdef _WIN32
#include <onnxprobe/platform/windows/files.hpp>
#else
#include <onnxprobe/platform/posix/files.hpp>
#endif
