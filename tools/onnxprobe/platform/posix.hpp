#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "system.hpp"

namespace onnxprobe::cli {

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

inline std::vector<std::string> shell_command(const std::string& line) { return {"/bin/sh", "-c", line}; }

inline std::string own_program() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  return error ? "onnxprobe" : path.string();
}

inline void leave_with_caller() {
  constexpr const char* variable = "ONNXPROBE_LIFELINE";
  const char* number = std::getenv(variable);
  int lifeline = -1;
  if (number == nullptr || std::from_chars(number, number + std::strlen(number), lifeline).ec != std::errc()) return;
  ::unsetenv(variable);
  // Progress that is printed for a dead caller must not kill this program before it has removed its files.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  std::thread([lifeline] {
    pollfd waiting{lifeline, POLLIN, 0};
    while (::poll(&waiting, 1, -1) < 0 && errno == EINTR) {
    }
    if ((waiting.revents & POLLHUP) == 0) return;
    ::kill(::getpid(), SIGTERM);
    // The caller may have ignored or blocked SIGTERM, which its children inherit.
    std::this_thread::sleep_for(std::chrono::seconds(2));
    ::kill(::getpid(), SIGKILL);
  }).detach();
}

inline void keep_freed_memory() {
#ifdef __GLIBC__
  // The most that glibc would choose by itself, once it has seen such sizes freed.
  constexpr int largest_on_heap = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, largest_on_heap);
  ::mallopt(M_TRIM_THRESHOLD, 2 * largest_on_heap);
#endif
}

inline void survive_file_size_limit() { static_cast<void>(std::signal(SIGXFSZ, SIG_IGN)); }

}  // namespace onnxprobe::cli
