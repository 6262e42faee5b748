#pragma once

// Every POSIX call of the library, thinly wrapped. A failure is an Error that names the file and the system's reason.

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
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
#include <vector>

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not every <unistd.h> has it

namespace onnxprobe::detail::platform {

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

/// The running program; empty where the system does not tell.
inline std::filesystem::path executable_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

/// The folder for temporary files, as an absolute path.
inline std::filesystem::path temporary_folder() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) fail("write_failed", concat("there is no folder for temporary files: ", error.message()), "check TMPDIR");
  return std::filesystem::absolute(folder, error);
}

/// False, too, where the system does not let us see.
inline bool file_exists(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::exists(file, ignored);
}

/// A new private folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = temporary_folder() / "onnxprobe-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
      throw Error({.code = "write_failed", .file = name, .cause = std::generic_category().message(errno)});
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A program whose standard input we write, and whose standard output and error we read as one stream.
///
/// It has a process group of its own, so that stopping it stops whatever it started. All three streams are one socket,
/// because writing to a pipe that a dead program held would raise SIGPIPE.
class ChildProcess {
 public:
  using Clock = std::chrono::steady_clock;

  /// @throws Error if the program cannot be started.
  explicit ChildProcess(std::vector<std::string> command) {
    if (command.empty()) fail("spawn_failed", "the command is empty");
    std::array<int, 2> ends{};
    const bool connected = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
    const int error = connected ? spawn(command, ends[1]) : errno;
    if (connected) ::close(ends[1]);
    if (connected && error != 0) ::close(ends[0]);
    if (error != 0) {
      fail("spawn_failed",
           concat("cannot start ", printable(command[0]), ": ", std::generic_category().message(error)));
    }
    socket_ = ends[0];
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    reap();
    ::close(socket_);
  }

  /// If the program is gone, the next `read_line` tells.
  void send(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t sent = ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return;
      if (sent > 0) text.remove_prefix(static_cast<std::size_t>(sent));
    }
  }

  /// The next line, without its end; nothing once the program has ended or the deadline has passed.
  std::optional<std::string> read_line(Clock::time_point deadline) {
    constexpr std::size_t longest = 1 << 16;
    while (Clock::now() < deadline) {
      const std::size_t end = pending_.find('\n');
      if (end == std::string::npos && pending_.size() < longest && receive()) continue;
      if (pending_.empty()) break;
      std::string line = pending_.substr(0, end);
      pending_.erase(0, line.size() + 1);
      if (line.ends_with('\r')) line.pop_back();
      return line;
    }
    return std::nullopt;
  }

  /// Ends the program, and says how it ended: "exited with status 3" or "was killed by signal 11".
  std::string stop() {
    const int status = reap();
    return WIFSIGNALED(status) ? concat("was killed by signal ", WTERMSIG(status))
                               : concat("exited with status ", WEXITSTATUS(status));
  }

 private:
  int spawn(std::vector<std::string>& command, int socket) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawnattr_init(&attributes);
    for (const int stream : {0, 1, 2}) ::posix_spawn_file_actions_adddup2(&actions, socket, stream);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = ::posix_spawnp(&id_, words[0], &actions, &attributes, words.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  [[nodiscard]] bool has_ended() const {
    siginfo_t info{};
    return ::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  /// Waits a moment for output. False if none can come; the program's own children may keep the socket open.
  bool receive() {
    const bool ended = id_ == 0 || has_ended();
    pollfd waiting{socket_, POLLIN, 0};
    if (::poll(&waiting, 1, ended ? 0 : 50) <= 0) return !ended;
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(socket_, buffer.data(), buffer.size());
    if (count > 0) pending_.append(buffer.data(), static_cast<std::size_t>(count));
    return count > 0 || (count < 0 && errno == EINTR);
  }

  /// Closes the program's input, gives it a moment to leave, then kills its group.
  int reap() noexcept {
    if (id_ == 0) return 0;
    ::shutdown(socket_, SHUT_WR);
    for (int tick = 0; tick < 40 && !has_ended(); ++tick) ::poll(nullptr, 0, 5);
    ::kill(-id_, SIGKILL);
    int status = 0;
    while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    return status;
  }

  pid_t id_ = 0;
  int socket_ = -1;
  std::string pending_;
};

}  // namespace onnxprobe::detail::platform
