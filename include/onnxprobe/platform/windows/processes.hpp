#pragma once

// A child runs in a job, which ends whatever the child started, even when this program crashes.

#include <algorithm>
#include <array>
#include <charconv>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/platform/processes.hpp>
#include <onnxprobe/platform/temporary_paths.hpp>
#include <onnxprobe/platform/windows/api.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::platform {
namespace windows {

/// An unnamed pipe cannot be waited for, so it is looked at this often.
inline constexpr DWORD output_poll_ms = 1;
inline constexpr DWORD input_poll_ms = 50;

/// How long a child may take to leave by itself.
inline constexpr DWORD exit_wait_ms = 200;

/// The status of a child that we kill: STATUS_CONTROL_C_EXIT, which no program returns of its own accord.
inline constexpr DWORD killed_status = 0xC000013A;

/// From here on, a status is that of an exception, such as an access violation.
inline constexpr DWORD first_exception_status = 0xC0000000;

/// The line from which a C runtime recovers these words. Only the backslashes before a quote are special in it.
inline std::wstring command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    // cmd.exe does not know its switches in quotes.
    if (!word.empty() && word.find_first_of(" \t\n\v\"*?") == std::string::npos) {
      line += word;
      continue;
    }
    line += '"';
    std::size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\').append("\"");
  }
  return path_of(line).native();
}

/// Windows hands these to cmd.exe, which would run parts of the arguments as commands.
inline bool is_batch_file(const std::string& program) {
  const std::string name = ascii_lowercase(program.substr(0, program.find_last_not_of(". ") + 1));
  return name.ends_with(".bat") || name.ends_with(".cmd");
}

struct Pipe {
  OwnedHandle reading;
  OwnedHandle writing;

  [[nodiscard]] bool open() {
    std::array<HANDLE, 2> ends{};
    if (::CreatePipe(&ends[0], &ends[1], nullptr, 0) == 0) return false;
    reading.reset(ends[0]);
    writing.reset(ends[1]);
    return true;
  }
};

/// Starts the program suspended. It inherits these two handles alone, or it could keep another child's pipe open.
/// @return 0, or the number of the error.
inline DWORD spawn(std::wstring line, HANDLE input, HANDLE output, PROCESS_INFORMATION& child) {
  std::array inherited{input, output};
  for (const HANDLE handle : inherited) ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> attributes(size);
  STARTUPINFOEXW startup{};
  startup.StartupInfo.cb = sizeof startup;
  startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  startup.StartupInfo.hStdInput = input;
  startup.StartupInfo.hStdOutput = output;
  startup.StartupInfo.hStdError = output;
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  if (::InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size) == 0) return ::GetLastError();
  const bool started = ::UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                                   inherited.data(), sizeof inherited, nullptr, nullptr) != 0 &&
                       ::CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE,
                                        CREATE_SUSPENDED | CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT, nullptr,
                                        nullptr, &startup.StartupInfo, &child) != 0;
  const DWORD error = started ? 0 : ::GetLastError();
  ::DeleteProcThreadAttributeList(startup.lpAttributeList);
  return error;
}

/// Ends the child and its job, and closes all three handles. @return The child's status.
inline DWORD reap(const ChildProcess* owner, std::intptr_t process, std::intptr_t job, std::intptr_t input) noexcept {
  if (process == 0) return 0;
  ::CloseHandle(handle_of(input));
  ::WaitForSingleObject(handle_of(process), exit_wait_ms);
  ::TerminateJobObject(handle_of(job), killed_status);
  TemporaryPaths::all().forget_program(owner);
  ::WaitForSingleObject(handle_of(process), INFINITE);
  DWORD status = 0;
  ::GetExitCodeProcess(handle_of(process), &status);
  ::CloseHandle(handle_of(process));
  ::CloseHandle(handle_of(job));
  return status;
}

}  // namespace windows

inline void wait_until_input_is_gone() {
  while (::PeekNamedPipe(::GetStdHandle(STD_INPUT_HANDLE), nullptr, 0, nullptr, nullptr, nullptr) != 0 ||
         ::GetLastError() != ERROR_BROKEN_PIPE) {
    ::Sleep(windows::input_poll_ms);
  }
}

/// Nor does it open a dialog.
inline void forbid_core_dumps() { ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX); }

/// Such a write raises no signal here.
inline void survive_closed_output() {}

inline ChildProcess::ChildProcess(std::vector<std::string> command) {
  if (command.empty()) fail("spawn_failed", "the command is empty");
  const std::string refusal = concat("cannot start ", printable(command[0]), ": ");
  if (windows::is_batch_file(command[0]))
    fail("spawn_failed", refusal + "it is a batch file", "name the program that it runs");
  const auto require = [&](DWORD error) {
    if (error != 0) fail("spawn_failed", refusal + windows::error_of(error).message());
  };
  windows::OwnedHandle job(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  windows::Pipe input;
  windows::Pipe output;
  if (job == nullptr ||
      ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits) == 0 ||
      !input.open() || !output.open()) {
    require(::GetLastError());
  }
  PROCESS_INFORMATION child{};
  require(windows::spawn(windows::command_line(command), input.reading.get(), output.writing.get(), child));
  windows::OwnedHandle process(child.hProcess);
  const windows::OwnedHandle thread(child.hThread);
  if (::AssignProcessToJobObject(job.get(), process.get()) == 0) {
    const DWORD error = ::GetLastError();
    ::TerminateProcess(process.get(), windows::killed_status);
    require(error);
  }
  ::ResumeThread(thread.get());
  TemporaryPaths::all().add_program(this, [all = job.get()] { ::TerminateJobObject(all, windows::killed_status); });
  process_ = windows::number_of(process.release());
  channel_ = windows::number_of(output.reading.release());
  input_ = windows::number_of(input.writing.release());
  job_ = windows::number_of(job.release());
}

inline ChildProcess::~ChildProcess() {
  windows::reap(this, process_, job_, input_);
  ::CloseHandle(windows::handle_of(channel_));
}

inline void ChildProcess::send(std::string_view text) const {
  for (DWORD sent = 0; process_ != 0 && !text.empty(); text.remove_prefix(sent)) {
    const auto wanted = static_cast<DWORD>(std::min(text.size(), windows::largest_transfer));
    if (::WriteFile(windows::handle_of(input_), text.data(), wanted, &sent, nullptr) == 0) return;
  }
}

inline Ending ChildProcess::stop() {
  const DWORD status = windows::reap(this, std::exchange(process_, 0), job_, input_);
  if (status == windows::killed_status) return {false, "was killed", "Killed", true};
  if (status < windows::first_exception_status) return {status == 0, concat("exited with status ", status)};
  std::array<char, 8> digits{};
  std::to_chars(digits.data(), digits.data() + digits.size(), status, 16);
  const std::string exception = concat("exception 0x", std::string_view(digits.data(), digits.size()));
  return {false, concat("was ended by ", exception), exception};
}

inline void ChildProcess::kill() const {
  if (process_ != 0) ::TerminateJobObject(windows::handle_of(job_), windows::killed_status);
}

inline bool ChildProcess::receive() {
  // The pipe alone cannot tell that the program has ended, because its own children may keep it open.
  const bool ended = process_ == 0 || ::WaitForSingleObject(windows::handle_of(process_), 0) != WAIT_TIMEOUT;
  DWORD count = 0;
  if (::PeekNamedPipe(windows::handle_of(channel_), nullptr, 0, nullptr, &count, nullptr) == 0) return false;
  if (count == 0) {
    if (!ended) ::Sleep(windows::output_poll_ms);
    return !ended;
  }
  std::array<char, 4096> buffer{};
  const auto wanted = static_cast<DWORD>(std::min<std::size_t>(count, buffer.size()));
  if (::ReadFile(windows::handle_of(channel_), buffer.data(), wanted, &count, nullptr) == 0) return false;
  pending_.append(buffer.data(), count);
  return true;
}

}  // namespace onnxprobe::detail::platform
