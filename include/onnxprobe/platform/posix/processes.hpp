#pragma once

// A child has a process group of its own, so that one signal reaches whatever it started. Its three streams are one
// socket, because writing to a pipe that a dead program held would raise SIGPIPE.

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/platform/processes.hpp>
#include <onnxprobe/platform/temporary_paths.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not every <unistd.h> has it

namespace onnxprobe::detail::platform {
namespace posix {

/// How long a reader waits for output before it looks at its deadline again, and at whether the child lives.
inline constexpr int output_wait_ms = 50;

/// How long a child may take to leave by itself, and how often we look whether it has.
inline constexpr int exit_wait_ms = 200;
inline constexpr int exit_poll_ms = 1;

/// Makes a pair of sockets that no child inherits, or it could keep another child's input open.
inline bool connect_ends(std::array<int, 2>& ends) {
#ifdef SOCK_CLOEXEC
  return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
#else
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
#endif
}

/// @return 0, or the number of the error.
inline int spawn(std::vector<std::string>& command, int socket, pid_t& child) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::posix_spawn_file_actions_adddup2(&actions, socket, stream);
  }
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
  // On macOS, another thread may have made its sockets and not yet marked them.
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_CLOEXEC_DEFAULT);
#else
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
#endif
  const int error = ::posix_spawnp(&child, words[0], &actions, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Leaves the child to be reaped, so that no other process can take its id before its group is killed.
inline bool has_ended(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

inline int kill_and_wait(pid_t child) noexcept {
  ::kill(-child, SIGKILL);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

/// Ends the child and its group. @return The status from `waitpid`.
inline int reap(const ChildProcess* owner, pid_t child, int socket) noexcept {
  if (child == 0) return 0;
  ::shutdown(socket, SHUT_WR);
  for (int waited = 0; waited < exit_wait_ms && !has_ended(child); waited += exit_poll_ms) {
    ::poll(nullptr, 0, exit_poll_ms);
  }
  ::kill(-child, SIGKILL);
  TemporaryPaths::all().forget_program(owner);
  return kill_and_wait(child);
}

}  // namespace posix

inline void wait_until_input_is_gone() {
  // macOS reports a hang-up only if it is asked for, and may also wake for input, with nothing to report.
  pollfd waiting{STDIN_FILENO, POLLHUP, 0};
  while (waiting.revents == 0 && (::poll(&waiting, 1, -1) >= 0 || errno == EINTR)) {
  }
}

inline void forbid_core_dumps() {
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
}

inline void survive_closed_output() { static_cast<void>(std::signal(SIGPIPE, SIG_IGN)); }

inline ChildProcess::ChildProcess(std::vector<std::string> command) {
  if (command.empty()) fail("spawn_failed", "the command is empty");
  std::array<int, 2> ends{};
  pid_t child = 0;
  const bool connected = posix::connect_ends(ends);
  const int error = connected ? posix::spawn(command, ends[1], child) : errno;
  if (connected) ::close(ends[1]);
  if (connected && error != 0) ::close(ends[0]);
  if (error != 0) {
    fail("spawn_failed", concat("cannot start ", printable(command[0]), ": ", std::generic_category().message(error)));
  }
  process_ = child;
  channel_ = ends[0];
  TemporaryPaths::all().add_program(this, [child] { posix::kill_and_wait(child); });
}

inline ChildProcess::~ChildProcess() {
  posix::reap(this, static_cast<pid_t>(process_), static_cast<int>(channel_));
  ::close(static_cast<int>(channel_));
}

inline void ChildProcess::send(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t sent = ::send(static_cast<int>(channel_), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) text.remove_prefix(static_cast<std::size_t>(sent));
  }
}

inline Ending ChildProcess::stop() {
  const int status = posix::reap(this, static_cast<pid_t>(std::exchange(process_, 0)), static_cast<int>(channel_));
  if (WIFSIGNALED(status)) {
    const int number = WTERMSIG(status);
    return {false, concat("was killed by signal ", number), ::strsignal(number), number == SIGKILL};
  }
  return {WEXITSTATUS(status) == 0, concat("exited with status ", WEXITSTATUS(status))};
}

inline void ChildProcess::kill() const {
  if (process_ != 0) ::kill(-static_cast<pid_t>(process_), SIGKILL);
}

inline bool ChildProcess::receive() {
  // The socket alone cannot tell that the program has ended, because its own children may keep it open.
  const bool ended = process_ == 0 || posix::has_ended(static_cast<pid_t>(process_));
  pollfd waiting{static_cast<int>(channel_), POLLIN, 0};
  if (::poll(&waiting, 1, ended ? 0 : posix::output_wait_ms) <= 0) return !ended;
  std::array<char, 4096> buffer{};
  const ssize_t count = ::read(waiting.fd, buffer.data(), buffer.size());
  if (count > 0) pending_.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

}  // namespace onnxprobe::detail::platform
