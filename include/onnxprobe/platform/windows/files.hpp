#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/platform/windows/api.hpp>
#include <onnxprobe/platform/windows/replacing.hpp>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

namespace onnxprobe::detail::platform {
namespace windows {

/// Others may read, write and rename the file meanwhile, as on POSIX.
inline HANDLE try_open(const std::filesystem::path& file, DWORD access, DWORD creation,
                       DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  return ::CreateFileW(file.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, creation,
                       flags, nullptr);
}

inline std::intptr_t open_file(const std::filesystem::path& file, DWORD access, DWORD creation,
                               const std::filesystem::path& name, const char* action) {
  const HANDLE opened = try_open(file, access, creation);
  if (opened != INVALID_HANDLE_VALUE) return number_of(opened);
  const std::error_code reason = last_error();
  // For a folder, Windows says only that access is denied.
  std::error_code ignored;
  fail_on_file(action, name, is_directory(file, ignored) ? make_error_code(std::errc::is_a_directory) : reason);
}

/// A mapping for writing lengthens the file to `size`, and fails if the disk has no room.
inline std::shared_ptr<void> try_map(std::intptr_t file, std::uint64_t size, DWORD protection, DWORD access,
                                     std::uint64_t offset = 0) {
  const std::uint64_t end = offset + size;
  const HANDLE section = ::CreateFileMappingW(handle_of(file), nullptr, protection, static_cast<DWORD>(end >> 32U),
                                              static_cast<DWORD>(end), nullptr);
  if (section == nullptr) return nullptr;
  void* address = ::MapViewOfFile(section, access, static_cast<DWORD>(offset >> 32U), static_cast<DWORD>(offset),
                                  static_cast<SIZE_T>(size));
  const DWORD error = ::GetLastError();
  ::CloseHandle(section);
  ::SetLastError(error);
  if (address == nullptr) return nullptr;
  return {address, [](void* mapped) {
            ::UnmapViewOfFile(mapped);
            OldFiles::all().after_unmapping();
          }};
}

}  // namespace windows

inline OpenFile OpenFile::for_reading(const std::filesystem::path& file) {
  return {windows::open_file(file, GENERIC_READ, OPEN_EXISTING, file, "open"), file};
}

inline OpenFile OpenFile::for_writing(const std::filesystem::path& file) {
  return {windows::open_file(file, GENERIC_WRITE, OPEN_EXISTING, file, "write"), file};
}

inline OpenFile OpenFile::for_overwriting(const std::filesystem::path& file) {
  return {windows::open_file(file, GENERIC_WRITE, OPEN_ALWAYS, file, "write"), file};
}

inline OpenFile OpenFile::create(const std::filesystem::path& file, const std::filesystem::path& name) {
  return {windows::open_file(file, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, name, "write"), name};
}

inline std::optional<OpenFile> OpenFile::create_unnamed(const std::filesystem::path& /*folder*/,
                                                        const std::filesystem::path& /*name*/) {
  return std::nullopt;
}

inline std::optional<OpenFile> OpenFile::create_scratch() {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::temp_directory_path(error) / random_name();
  if (error) return std::nullopt;
  const HANDLE opened = windows::try_open(file, GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                                          FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  if (opened == INVALID_HANDLE_VALUE) return std::nullopt;
  return OpenFile(windows::number_of(opened), file);
}

inline OpenFile::~OpenFile() {
  if (handle_ != closed) ::CloseHandle(windows::handle_of(handle_));
}

inline std::optional<std::size_t> OpenFile::size() const {
  if (::GetFileType(windows::handle_of(handle_)) != FILE_TYPE_DISK) return std::nullopt;
  LARGE_INTEGER size{};
  require(::GetFileSizeEx(windows::handle_of(handle_), &size) != 0, "read");
  return static_cast<std::size_t>(size.QuadPart);
}

inline std::size_t OpenFile::read(char* out, std::size_t size) const {
  std::size_t done = 0;
  for (DWORD count = 1; done < size && count != 0; done += count) {
    const auto wanted = static_cast<DWORD>(std::min(size - done, windows::largest_transfer));
    // A pipe ends with an error.
    require(::ReadFile(windows::handle_of(handle_), out + done, wanted, &count, nullptr) != 0 ||
                ::GetLastError() == ERROR_BROKEN_PIPE,
            "read");
  }
  return done;
}

inline void OpenFile::write(std::string_view bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size(), windows::largest_transfer));
    require(::WriteFile(windows::handle_of(handle_), bytes.data(), wanted, &count, nullptr) != 0, "write");
  }
}

inline std::shared_ptr<const void> OpenFile::map(std::size_t size, std::uint64_t offset) const {
  std::shared_ptr<void> mapping = windows::try_map(handle_, size, PAGE_READONLY, FILE_MAP_READ, offset);
  require(mapping != nullptr, "map");
  return mapping;
}

inline std::shared_ptr<void> OpenFile::map_reserved(std::size_t size) const {
  return windows::try_map(handle_, size, PAGE_READWRITE, FILE_MAP_WRITE);
}

/// A file takes its folder's access rights, which these bits cannot express.
inline void OpenFile::set_permissions(std::filesystem::perms /*permissions*/) const {}

inline void OpenFile::flush() const { require(::FlushFileBuffers(windows::handle_of(handle_)) != 0, "flush"); }

/// No file is unnamed here.
inline void OpenFile::link(const std::filesystem::path& /*file*/) const {
  fail_on_file("write", name_, make_error_code(std::errc::not_supported));
}

inline void OpenFile::close() {
  require(::CloseHandle(windows::handle_of(std::exchange(handle_, closed))) != 0, "write");
}

inline void OpenFile::require(bool succeeded, const char* action) const {
  if (!succeeded) fail_on_file(action, name_, windows::last_error());
}

inline bool claim_file(const std::filesystem::path& file) {
  const HANDLE created = windows::try_open(file, GENERIC_WRITE, CREATE_NEW);
  if (created != INVALID_HANDLE_VALUE) {
    ::CloseHandle(created);
    return true;
  }
  const DWORD error = ::GetLastError();
  // For a folder, and for a file that is being replaced, Windows says only that access is denied.
  if (error != ERROR_FILE_EXISTS && !file_exists(file)) fail_on_file("write", file, windows::error_of(error));
  return false;
}

/// The folder for temporary files belongs to one user, so a folder in it is private.
inline ScratchFolder::ScratchFolder() : path_(temporary_folder() / random_name()) {
  if (::CreateDirectoryW(path_.c_str(), nullptr) == 0) {
    const std::error_code reason = windows::last_error();
    throw Error({.code = "write_failed", .file = utf8_of(path_), .cause = reason.message()});
  }
  TemporaryPaths::all().add(path_);
}

}  // namespace onnxprobe::detail::platform
