#pragma once

// The POSIX calls that run another program. Those on files are in system.hpp.

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not every <unistd.h> has it

namespace onnxprobe::detail {

/// The running program; empty where the system does not tell.
inline std::filesystem::path executable_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

/// A new private folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path() / "onnxprobe-XXXXXX");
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

}  // namespace onnxprobe::detail
