#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "system.hpp"

namespace onnxprobe::cli {

std::vector<std::string> arguments_in_utf8(int argc, char** argv) { return {argv + std::min(argc, 1), argv + argc}; }

void prepare_terminal() {}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

std::vector<std::string> shell_command(const std::string& line) { return {"/bin/sh", "-c", line}; }

std::string own_program() {
  std::error_code error;
#ifdef __APPLE__
  std::uint32_t size = 0;
  ::_NSGetExecutablePath(nullptr, &size);
  std::string typed(size, '\0');
  ::_NSGetExecutablePath(typed.data(), &size);
  const std::filesystem::path path = std::filesystem::canonical(typed.c_str(), error);
#else
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
#endif
  return error ? "onnxprobe" : path.string();
}

void leave_with_caller() {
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

void keep_freed_memory() {
#ifdef __GLIBC__
  // The most that glibc would choose by itself, once it has seen such sizes freed.
  constexpr int largest_on_heap = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, largest_on_heap);
  ::mallopt(M_TRIM_THRESHOLD, 2 * largest_on_heap);
#endif
}

void survive_file_size_limit() { static_cast<void>(std::signal(SIGXFSZ, SIG_IGN)); }

}  // namespace onnxprobe::cli
