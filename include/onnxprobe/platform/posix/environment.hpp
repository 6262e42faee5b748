#pragma once

#include <sys/mman.h>
#include <memory>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/platform/environment.hpp>
#include <optional>
#include <string>
#include <system_error>

#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace onnxprobe::detail::platform {

inline std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

inline void set_environment_variable(const std::string& name, const std::optional<std::string>& value) {
  if ((value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str())) != 0) {
    fail("bad_argument", concat("cannot set the environment variable '", printable(name), "'"));
  }
}

inline std::filesystem::path executable_path() {
  std::error_code ignored;
#ifdef __APPLE__
  std::uint32_t size = 0;
  ::_NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  if (::_NSGetExecutablePath(path.data(), &size) != 0) return {};
  return std::filesystem::canonical(path.c_str(), ignored);
#else
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
#endif
}

inline void prefer_large_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{1} << 21U;
  if (std::align(page, page, block, size) != nullptr) ::madvise(block, size / page * page, MADV_HUGEPAGE);
#endif
}

inline void return_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace onnxprobe::detail::platform
