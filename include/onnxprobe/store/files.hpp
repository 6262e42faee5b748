#pragma once

// Files are read by mapping them, and written so that a reader sees either the old contents or all of the new.

#include <filesystem>
#include <memory>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/tensor.hpp>
#include <onnxprobe/platform/system.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace onnxprobe::detail::store {

/// Bytes, and a share in what keeps them alive.
struct SharedBytes {
  std::string_view bytes = {};
  std::shared_ptr<const void> owner = {};

  static SharedBytes of(std::string contents) {
    const auto kept = std::make_shared<const std::string>(std::move(contents));
    return {*kept, kept};
  }

  [[nodiscard]] SharedBytes part(std::size_t offset, std::size_t size = std::string_view::npos) const {
    return {bytes.substr(offset, size), owner};
  }
};

/// Reads a pipe or a device to its end.
inline SharedBytes read_stream(const platform::OpenFile& stream) {
  constexpr std::size_t step = std::size_t{1} << 20U;
  constexpr std::size_t limit = std::size_t{1} << 31U;
  std::string contents;
  for (std::size_t count = step; count == step;) {
    const std::size_t size = contents.size();
    if (size >= limit) fail("limit_exceeded", "a pipe or a device may hold up to 2 GiB", "copy it to a file first");
    contents.resize(size + step);
    count = stream.read(contents.data() + size, step);
    contents.resize(size + count);
  }
  return SharedBytes::of(std::move(contents));
}

/// A file's contents, aligned to 64 bytes. Small files are read, because a process may hold only so many mappings.
inline SharedBytes map_file(const std::filesystem::path& file) {
  constexpr std::size_t smallest_mapped = 16384;
  const platform::OpenFile opened = platform::OpenFile::for_reading(file);
  const std::optional<std::size_t> size = opened.size();
  if (!size) return at_place(utf8_of(file), {}, [&] { return read_stream(opened); });
  if (*size >= smallest_mapped) {
    const std::shared_ptr<const void> mapping = opened.map(*size);
    return {{static_cast<const char*>(mapping.get()), *size}, mapping};
  }
  const auto memory = std::make_shared<const NewTensor>(allocate_tensor(DType::uint8, {*size}));
  return {{memory->as<char>(), opened.read(memory->as<char>(), *size)}, memory};
}

/// Like `allocate_tensor`, for what is decoded from a file. A large tensor is backed by an unnamed temporary file where
/// one can be had, so that the system can page it out as it does a mapped one.
inline NewTensor allocate_pageable(DType dtype, const Shape& shape, TensorKind kind = TensorKind::array) {
  constexpr std::size_t smallest_paged = std::size_t{1} << 20U;
  const std::size_t size = byte_size(dtype, checked_count(shape));
  if (dtype != DType::string && size >= smallest_paged) {
    const std::optional<platform::OpenFile> scratch = platform::OpenFile::create_scratch();
    if (const std::shared_ptr<void> memory = scratch ? scratch->map_reserved(size) : nullptr) {
      return {Tensor({memory.get(), dtype, shape}, memory, kind), memory.get()};
    }
  }
  return allocate_tensor(dtype, shape, kind);
}

/// The file that a symbolic link leads to; any other path as it is.
inline std::filesystem::path link_target(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_symlink(file, error)) return file;
  const std::filesystem::path target = std::filesystem::canonical(file, error);
  return error ? file : target;
}

/// A pipe, a device or a folder, which must never be renamed over.
inline bool is_special_file(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::file_status found = std::filesystem::status(file, ignored);
  return exists(found) && !is_regular_file(found);
}

/// For what cannot be streamed into a pipe.
inline void refuse_special_file(const std::filesystem::path& file, const char* what) {
  if (is_special_file(file)) fail("io_error", concat(what, " needs a regular file, not a pipe, a device or a folder"));
}

/// A free name beside a file. Whatever is put there is removed, unless it replaces that file.
class StagedFile {
 public:
  explicit StagedFile(const std::filesystem::path& target)
      : target_(link_target(target)), path_(folder_of(target_) / concat('.', platform::random_name(), ".tmp")) {
    platform::TemporaryPaths::all().add(path_);
  }
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { platform::TemporaryPaths::all().remove(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// With `flush`, returns only when the contents and the new name are on the disk.
  void replace_target(bool flush) const { platform::replace_file(path_, target_, flush); }

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
};

/// Gathers small writes into large ones. Nothing is sure to be in the file before `drain`.
class BufferedFile {
 public:
  explicit BufferedFile(platform::OpenFile opened) : file(std::move(opened)) {}

  void write(std::string_view bytes) {
    if (buffer_.size() + bytes.size() > buffer_size) drain();
    if (bytes.size() >= buffer_size) return file.write(bytes);
    buffer_.append(bytes);
  }

  void drain() {
    file.write(buffer_);
    buffer_.clear();
  }

  platform::OpenFile file;

 private:
  static constexpr std::size_t buffer_size = std::size_t{1} << 18U;

  std::string buffer_;
};

/// Streams into a temporary file, which `commit` renames over the target, keeping its permissions. Without a commit the
/// target is untouched. A symbolic link is followed; a device or a pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& target) : staged_(target), out_(open(target)) {
    if (mode_ != Mode::direct) take_permissions_of(target);
  }

  /// Does nothing if `other` is no file.
  void take_permissions_of(const std::filesystem::path& other) const {
    std::error_code ignored;
    const std::filesystem::file_status found = std::filesystem::status(other, ignored);
    if (is_regular_file(found)) out_.file.set_permissions(found.permissions() & std::filesystem::perms::all);
  }

  void write(std::string_view bytes) { out_.write(bytes); }

  void commit(bool flush = false) {
    out_.drain();
    if (mode_ == Mode::unnamed) out_.file.link(staged_.path());
    out_.file.close();
    if (mode_ != Mode::direct) staged_.replace_target(flush);
  }

 private:
  enum class Mode : std::uint8_t { direct, unnamed, named };

  platform::OpenFile open(const std::filesystem::path& target) {
    if (is_special_file(target)) return platform::OpenFile::for_writing(target);
    std::optional<platform::OpenFile> unnamed = platform::OpenFile::create_unnamed(folder_of(staged_.path()), target);
    mode_ = unnamed ? Mode::unnamed : Mode::named;
    return unnamed ? std::move(*unnamed) : platform::OpenFile::create(staged_.path(), target);
  }

  Mode mode_ = Mode::direct;
  StagedFile staged_;
  BufferedFile out_;
};

inline void write_file_atomically(const std::filesystem::path& file, std::string_view bytes, bool flush = false) {
  AtomicFile out(file);
  out.write(bytes);
  out.commit(flush);
}

}  // namespace onnxprobe::detail::store
