#include <io.h>
#include <windows.h>

// It needs <windows.h> before it.
#include <shellapi.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <new>

#include "system.hpp"

namespace onnxprobe::cli {
namespace {

std::string utf8(const wchar_t* text) {
  const std::u8string encoded = std::filesystem::path(text).u8string();
  return {encoded.begin(), encoded.end()};
}

}  // namespace

/// Those of `main` are in the system's code page, which lacks most characters.
std::vector<std::string> arguments_in_utf8(int /*argc*/, char** /*argv*/) {
  int count = 0;
  const std::unique_ptr<wchar_t*[], decltype(&::LocalFree)> wide(::CommandLineToArgvW(::GetCommandLineW(), &count),
                                                                 ::LocalFree);
  if (wide == nullptr) throw std::bad_alloc();
  std::vector<std::string> words;
  for (std::size_t i = 1; i < static_cast<std::size_t>(count); ++i) words.push_back(utf8(wide[i]));
  return words;
}

void prepare_terminal() {
  // The code page belongs to the console, which outlives this program.
  static const UINT previous = ::GetConsoleOutputCP();
  if (::SetConsoleOutputCP(CP_UTF8) != 0) std::atexit([] { ::SetConsoleOutputCP(previous); });
}

bool is_terminal(std::FILE* stream) {
  const auto console = reinterpret_cast<HANDLE>(::_get_osfhandle(::_fileno(stream)));
  DWORD mode = 0;
  return ::GetConsoleMode(console, &mode) != 0 &&
         ::SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

/// cmd.exe does not undo the escaping of the quotes in an argument, so the line reaches it in a variable.
std::vector<std::string> shell_command(const std::string& line) {
  static int lines = 0;
  const std::filesystem::path variable = "ONNXPROBE_COMMAND_" + std::to_string(++lines);
  const std::filesystem::path wide = std::u8string(line.begin(), line.end());
  ::SetEnvironmentVariableW(variable.c_str(), wide.c_str());
  return {"cmd.exe", "/d", "/c", '%' + variable.string() + '%'};
}

std::string own_program() {
  constexpr DWORD longest_path = 32768;
  std::wstring path(longest_path, L'\0');
  return ::GetModuleFileNameW(nullptr, path.data(), longest_path) == 0 ? "onnxprobe" : utf8(path.c_str());
}

/// Only a POSIX caller can hand a pipe over by its number.
void leave_with_caller() {}

/// Windows has no such limit.
void survive_file_size_limit() {}

/// Its heap has no such setting.
void keep_freed_memory() {}

}  // namespace onnxprobe::cli
