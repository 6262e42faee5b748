#pragma once

// Every POSIX call of the library, thinly wrapped. A failure is an Error that names the file and the system's reason.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace onnxprobe::detail {

[[noreturn, gnu::cold]] inline void fail_on_file(const char* action, const std::filesystem::path& file, int number) {
  throw Error({.code = number == ENOENT ? "not_found" : "io_error",
               .file = file.string(),
               .cause = concat("cannot ", action, " it: ", std::generic_category().message(number))});
}

inline std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

/// Sets the variable, or removes it when there is no value.
inline void set_environment_variable(const std::string& name, const std::optional<std::string>& value) {
  if ((value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str())) != 0) {
    fail("bad_argument", concat("cannot set the environment variable '", printable(name), "'"));
  }
}

/// An open file. Its errors name `name`, which for a temporary file is the file that it will become.
class OpenFile {
 public:
  static OpenFile for_reading(const std::filesystem::path& file) { return open(file, O_RDONLY, file, "open"); }

  /// A device or a pipe.
  static OpenFile for_writing(const std::filesystem::path& file) { return open(file, O_WRONLY, file, "write"); }

  /// A file that must not exist yet.
  static OpenFile create(const std::filesystem::path& file, const std::filesystem::path& name) {
    return open(file, O_RDWR | O_CREAT | O_EXCL, name, "write");
  }

  /// A file in `folder` that vanishes with the process unless `link` names it; none where the system lacks those.
  static std::optional<OpenFile> create_unnamed([[maybe_unused]] const std::filesystem::path& folder,
                                                [[maybe_unused]] const std::filesystem::path& name) {
#ifdef O_TMPFILE
    if (::access("/proc/self/fd", X_OK) != 0) return std::nullopt;
    const int descriptor = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor >= 0) return OpenFile(descriptor, name);
#endif
    return std::nullopt;
  }

  OpenFile(OpenFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  /// The size of a regular file; none for a pipe or a device.
  [[nodiscard]] std::optional<std::size_t> size() const {
    struct stat status{};
    require(::fstat(descriptor_, &status) == 0, "read");
    return S_ISREG(status.st_mode) ? std::optional(static_cast<std::size_t>(status.st_size)) : std::nullopt;
  }

  /// Reads until `size` bytes have come or the file ends. @return The number of bytes read.
  std::size_t read(char* out, std::size_t size) const {
    std::size_t done = 0;
    while (done < size) {
      const ssize_t count = ::read(descriptor_, out + done, std::min(size - done, largest_transfer));
      if (count == 0) break;
      require(count > 0 || errno == EINTR, "read");
      done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    return done;
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), largest_transfer));
      require(count >= 0 || errno == EINTR, "write");
      bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }

  /// Maps the first `size` bytes for reading. The mapping outlives this object.
  [[nodiscard]] std::shared_ptr<const void> map(std::size_t size) const {
    std::shared_ptr<void> mapping = try_map(size, PROT_READ, MAP_PRIVATE);
    require(mapping != nullptr, "map");
    return mapping;
  }

  /// Reserves `size` bytes of the disk and maps them for writing; null if that fails.
  [[nodiscard]] std::shared_ptr<void> map_reserved([[maybe_unused]] std::size_t size) const {
#ifdef __linux__
    if (::posix_fallocate(descriptor_, 0, static_cast<off_t>(size)) == 0) {
      return try_map(size, PROT_READ | PROT_WRITE, MAP_SHARED);
    }
#endif
    return nullptr;
  }

  void set_permissions(std::filesystem::perms permissions) const {
    // Some file systems have no permissions, which is no reason to lose the file.
    static_cast<void>(::fchmod(descriptor_, static_cast<mode_t>(permissions)));
  }

  /// Waits until the contents are on the disk. Some file systems cannot do that for a folder.
  void flush() const { require(::fsync(descriptor_) == 0 || errno == EINVAL, "flush"); }

  /// Gives a name to a file from `create_unnamed`.
  void link(const std::filesystem::path& file) const {
    const std::string self = concat("/proc/self/fd/", descriptor_);
    require(::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, file.c_str(), AT_SYMLINK_FOLLOW) == 0, "write");
  }

  /// Network file systems report a full disk only here.
  void close() { require(::close(std::exchange(descriptor_, -1)) == 0 || errno == EINTR, "write"); }

 private:
  static constexpr std::size_t largest_transfer = std::size_t{1} << 30U;

  OpenFile(int descriptor, std::filesystem::path name) : descriptor_(descriptor), name_(std::move(name)) {}

  static OpenFile open(const std::filesystem::path& file, int flags, const std::filesystem::path& name,
                       const char* action) {
    const int descriptor = ::open(file.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_on_file(action, name, errno);
    return {descriptor, name};
  }

  void require(bool succeeded, const char* action) const {
    if (!succeeded) fail_on_file(action, name_, errno);
  }

  [[nodiscard]] std::shared_ptr<void> try_map(std::size_t size, int protection, int flags) const {
    void* address = ::mmap(nullptr, size, protection, flags, descriptor_, 0);
    if (address == MAP_FAILED) return nullptr;  // NOLINT(performance-no-int-to-ptr)
    return {address, [size](void* mapped) { ::munmap(mapped, size); }};
  }

  int descriptor_;
  std::filesystem::path name_;
};

}  // namespace onnxprobe::detail
