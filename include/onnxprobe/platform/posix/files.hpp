#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/platform/files.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace onnxprobe::detail::platform {
namespace posix {

/// Some systems refuse to read or write 2 GiB at once.
inline constexpr std::size_t largest_transfer = std::size_t{1} << 30U;

/// The user's umask narrows it.
inline constexpr mode_t new_file_mode = 0666;

inline int descriptor(std::intptr_t handle) { return static_cast<int>(handle); }

inline int open_file(const std::filesystem::path& file, int flags, const std::filesystem::path& name,
                     const char* action) {
  const int opened = ::open(file.c_str(), flags | O_CLOEXEC, new_file_mode);
  if (opened < 0) fail_on_file(action, name, errno);
  return opened;
}

inline std::shared_ptr<void> try_map(std::intptr_t handle, std::size_t size, int protection, int flags,
                                     std::uint64_t offset = 0) {
  void* address = ::mmap(nullptr, size, protection, flags, descriptor(handle), static_cast<off_t>(offset));
  if (address == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
  return {address, [size](void* mapped) { ::munmap(mapped, size); }};
}

}  // namespace posix

inline OpenFile OpenFile::for_reading(const std::filesystem::path& file) {
  return {posix::open_file(file, O_RDONLY, file, "open"), file};
}

inline OpenFile OpenFile::for_writing(const std::filesystem::path& file) {
  return {posix::open_file(file, O_WRONLY, file, "write"), file};
}

inline OpenFile OpenFile::for_overwriting(const std::filesystem::path& file) {
  return {posix::open_file(file, O_WRONLY | O_CREAT, file, "write"), file};
}

inline OpenFile OpenFile::create(const std::filesystem::path& file, const std::filesystem::path& name) {
  return {posix::open_file(file, O_RDWR | O_CREAT | O_EXCL, name, "write"), name};
}

inline std::optional<OpenFile> OpenFile::create_unnamed([[maybe_unused]] const std::filesystem::path& folder,
                                                        [[maybe_unused]] const std::filesystem::path& name) {
#ifdef O_TMPFILE
  // `link` needs this folder.
  if (::access("/proc/self/fd", X_OK) != 0) return std::nullopt;
  const int opened = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, posix::new_file_mode);
  if (opened >= 0) return OpenFile(opened, name);
#endif
  return std::nullopt;
}

inline std::optional<OpenFile> OpenFile::create_scratch() {
  const std::filesystem::path folder = environment_variable("TMPDIR").value_or("/tmp");
  return create_unnamed(folder, folder);
}

inline OpenFile::~OpenFile() {
  if (handle_ != closed) ::close(posix::descriptor(handle_));
}

inline std::optional<std::size_t> OpenFile::size() const {
  struct stat status{};
  require(::fstat(posix::descriptor(handle_), &status) == 0, "read");
  return S_ISREG(status.st_mode) ? std::optional(static_cast<std::size_t>(status.st_size)) : std::nullopt;
}

inline std::size_t OpenFile::read(char* out, std::size_t size) const {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count =
        ::read(posix::descriptor(handle_), out + done, std::min(size - done, posix::largest_transfer));
    if (count == 0) break;
    require(count > 0 || errno == EINTR, "read");
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return done;
}

inline void OpenFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::write(posix::descriptor(handle_), bytes.data(), std::min(bytes.size(), posix::largest_transfer));
    require(count >= 0 || errno == EINTR, "write");
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

inline std::shared_ptr<const void> OpenFile::map(std::size_t size, std::uint64_t offset) const {
  std::shared_ptr<void> mapping = posix::try_map(handle_, size, PROT_READ, MAP_PRIVATE, offset);
  require(mapping != nullptr, "map");
  return mapping;
}

inline std::shared_ptr<void> OpenFile::map_reserved([[maybe_unused]] std::size_t size) const {
#ifdef __linux__
  if (::posix_fallocate(posix::descriptor(handle_), 0, static_cast<off_t>(size)) == 0) {
    return posix::try_map(handle_, size, PROT_READ | PROT_WRITE, MAP_SHARED);
  }
#endif
  return nullptr;
}

inline void OpenFile::set_permissions(std::filesystem::perms permissions) const {
  static_cast<void>(::fchmod(posix::descriptor(handle_), static_cast<mode_t>(permissions)));
}

inline void OpenFile::flush() const {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the contents in the drive's cache.
  if (::fcntl(posix::descriptor(handle_), F_FULLFSYNC) == 0) return;
#endif
  require(::fsync(posix::descriptor(handle_)) == 0 || errno == EINVAL, "flush");
}

inline void OpenFile::link(const std::filesystem::path& file) const {
  const std::string self = concat("/proc/self/fd/", handle_);
  require(::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, file.c_str(), AT_SYMLINK_FOLLOW) == 0, "write");
}

inline void OpenFile::close() {
  require(::close(posix::descriptor(std::exchange(handle_, closed))) == 0 || errno == EINTR, "write");
}

inline void OpenFile::require(bool succeeded, const char* action) const {
  if (!succeeded) fail_on_file(action, name_, errno);
}

inline bool claim_file(const std::filesystem::path& file) {
  const int created = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, posix::new_file_mode);
  if (created < 0 && errno != EEXIST) fail_on_file("write", file, errno);
  if (created >= 0) ::close(created);
  return created >= 0;
}

inline void replace_file(const std::filesystem::path& staged, const std::filesystem::path& target, bool flush) {
  if (flush) OpenFile::for_reading(staged).flush();
  std::error_code error;
  std::filesystem::rename(staged, target, error);
  if (error) fail_on_file("write", target, error);
  if (flush) OpenFile::for_reading(folder_of(target)).flush();
}

inline void remove_file(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::remove(file, ignored);
}

inline ScratchFolder::ScratchFolder() {
  std::string name = temporary_folder() / "onnxprobe-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw Error({.code = "write_failed", .file = name, .cause = std::generic_category().message(errno)});
  }
  path_ = name;
  TemporaryPaths::all().add(path_);
}

}  // namespace onnxprobe::detail::platform
