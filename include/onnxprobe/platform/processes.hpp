#pragma once

// Starts another program, and talks to it line by line.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::platform {

/// How a program ended.
struct Ending {
  bool succeeded = false;
  /// For a message, after the program's name: "exited with status 3" or "was killed by signal 11".
  std::string text = {};
  /// The system's words for the signal, if one ended it, such as "Floating point exception".
  std::string signal = {};
  /// It was ended from outside, as the system does when memory runs out.
  bool was_killed = false;
};

/// Blocks until the other end of this program's standard input is gone, without reading from it.
inline void wait_until_input_is_gone();

/// A crash of this program then writes no core file.
inline void forbid_core_dumps();

/// Printing for a reader that has gone then fails, and does not end this program before it has tidied up.
inline void survive_closed_output();

/// A program whose standard input we write, and whose standard output and error we read as one stream. Stopping it,
/// which the destructor does too, stops whatever it started.
class ChildProcess {
 public:
  using Clock = std::chrono::steady_clock;

  /// `command` is a program and its arguments; no shell reads it. @throws Error if the program cannot be started.
  explicit ChildProcess(std::vector<std::string> command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// If the program is gone, the next `read_line` tells.
  void send(std::string_view text) const;

  /// The next line, without its end; nothing once the program has ended or the deadline has passed.
  std::optional<std::string> read_line(Clock::time_point deadline) {
    while (Clock::now() < deadline) {
      const std::size_t end = pending_.find('\n');
      if (end == std::string::npos && pending_.size() < longest_line && receive()) continue;
      if (pending_.empty()) break;
      std::string line = pending_.substr(0, end);
      pending_.erase(0, line.size() + 1);
      if (line.ends_with('\r')) line.pop_back();
      return line;
    }
    return std::nullopt;
  }

  /// Closes the program's input, gives it a moment to leave, and then kills it.
  Ending stop();

  /// Kills the program at once.
  void kill() const;

 private:
  /// A longer line comes in pieces, so that a program which never ends its line cannot fill the memory.
  static constexpr std::size_t longest_line = 1 << 16;

  /// Waits a moment for output, and appends it to `pending_`. False if no more can come.
  bool receive();

  /// What the system calls the program, or 0 once it is stopped.
  std::intptr_t process_ = 0;
  /// What the system calls our end of the program's streams.
  std::intptr_t channel_ = -1;
#ifdef _WIN32
  /// Our end of its input, which is a pipe of its own.
  std::intptr_t input_ = 0;
  /// The job, which holds all that it starts.
  std::intptr_t job_ = 0;
#endif
  /// Output that has come, but has not been read as lines.
  std::string pending_;
};

}  // namespace onnxprobe::detail::platform

#ifdef _WIN32
#include <onnxprobe/platform/windows/processes.hpp>
#else
#include <onnxprobe/platform/posix/processes.hpp>
#endif
