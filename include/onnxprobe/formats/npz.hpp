#pragma once

// NumPy's .npz: a ZIP archive of .npy files, stored or deflated. Members are extracted at once, to check their CRCs.

#include <zip.h>

#include <array>
#include <memory>
#include <onnxprobe/formats/npy.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::formats {

/// Frees an archive without writing it.
using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

struct ZipError {
  ZipError() { zip_error_init(&error); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(&error); }

  zip_error_t error{};
};

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_archive(zip_error_t* error) {
  const int code = zip_error_code_zip(error);
  const std::string reason = zip_error_strerror(error);
  if (code == ZIP_ER_CRC) {
    fail("wrong_crc", "the member is corrupt: its CRC checksum does not match its data", "download or copy it again");
  }
  if (code == ZIP_ER_ZLIB)
    fail("malformed", concat("the member is corrupt: its compressed data cannot be inflated (", reason, ')'));
  fail("malformed", concat("the ZIP archive is corrupt or unsupported: ", reason));
}

inline ZipArchive open_archive(std::string_view bytes) {
  if (!store::is_zip(bytes)) fail("wrong_format", "not an .npz file: the magic signature of a ZIP archive is missing");
  // The versions of libzip have different errors for this, the commonest damage.
  constexpr std::size_t end_record_size = 22;
  const std::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), end_record_size + 65535));
  if (const std::size_t end = tail.find("PK\5\6");
      end == std::string_view::npos || tail.size() - end < end_record_size) {
    store::refuse_truncated("the ZIP archive's central directory, which comes last, is missing");
  }
  ZipError failure;
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &failure.error);
  zip_t* archive = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, &failure.error);
  if (archive != nullptr) return {archive, zip_discard};
  zip_source_free(source);
  refuse_archive(&failure.error);
}

/// Refuses sizes that the `room` left in the archive cannot give.
inline void check_member_sizes(const zip_stat_t& member, std::uint64_t room) {
  constexpr std::uint64_t best_deflate_ratio = 1032;
  const bool is_deflated = member.comp_method == ZIP_CM_DEFLATE;
  if (!is_deflated && member.comp_method != ZIP_CM_STORE) {
    fail("wrong_format",
         concat("the compression method ", member.comp_method, " is unsupported: .npz has deflate or none"));
  }
  if (is_deflated && member.size > store::max_inflated_bytes) {
    fail("limit_exceeded",
         concat("the member is too large: its inflated size, ", member.size, " bytes, exceeds the limit of 16 GiB"));
  }
  if (member.comp_size > room ||
      (is_deflated ? member.size / best_deflate_ratio > member.comp_size : member.size != member.comp_size)) {
    fail("size_mismatch", concat("the archive is corrupt: sizes disagree, as the member claims ", member.size,
                                 " bytes from ", member.comp_size, ", where at most ", room, " are left"));
  }
}

/// The first `size` bytes of a member. Reading all of them checks the CRC.
inline store::SharedBytes extract_member(zip_t* archive, const zip_stat_t& member, std::size_t size) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) refuse_archive(zip_get_error(archive));
  const auto read = [&](char* out, std::size_t count) {
    const zip_int64_t done = zip_fread(file.get(), out, std::min(count, std::size_t{1} << 30U));
    if (done < 0) refuse_archive(zip_file_get_error(file.get()));
    return static_cast<std::size_t>(done);
  };
  const auto memory = std::make_shared<const NewTensor>(store::allocate_pageable(DType::uint8, {size}));
  for (std::size_t done = 0; done < size;) {
    const std::size_t count = read(memory->as<char>() + done, size - done);
    if (count == 0)
      store::refuse_truncated(concat("the member is corrupt, and gives ", done, " bytes of its size, ", member.size));
    done += count;
  }
  if (char extra = 0; size == member.size && read(&extra, 1) != 0) {
    fail("size_mismatch",
         concat("the member is corrupt: sizes disagree, as it inflates to more than its ", size, " bytes"));
  }
  return {{memory->as<char>(), size}, memory};
}

inline Tensor read_member(zip_t* archive, const zip_stat_t& member) {
  // A large member must agree with its own header before it takes memory.
  constexpr std::size_t peeked = std::size_t{1} << 17U;
  if (member.size > peeked) parse_npy_header(extract_member(archive, member, peeked).bytes, member.size);
  return read_npy(extract_member(archive, member, member.size));
}

inline Value read_npz(std::string_view bytes) {
  const ZipArchive archive = open_archive(bytes);
  std::vector<zip_stat_t> members(static_cast<std::size_t>(zip_get_num_entries(archive.get(), 0)));
  std::uint64_t room = bytes.size();
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (zip_stat_index(archive.get(), i, 0, &members[i]) != 0) refuse_archive(zip_get_error(archive.get()));
    const std::string_view name = members[i].name;
    if (name.ends_with(".pkl")) store::refuse_checkpoint("a ZIP archive of pickles, such as a PyTorch checkpoint");
    at_place({}, printable(name), [&] { check_member_sizes(members[i], room); });
    room -= members[i].comp_size;
  }
  std::vector<Entry> entries;
  for (const zip_stat_t& member : members) {
    std::string_view name = member.name;
    if (name.ends_with('/') && member.size == 0) continue;
    Tensor tensor = at_place({}, printable(name), [&] { return read_member(archive.get(), member); });
    name.remove_suffix(name.ends_with(".npy") ? 4 : 0);
    entries.push_back({name, std::move(tensor)});
  }
  return Value::dict(std::move(entries));
}

/// The bytes that `write_elements` would write, which libzip wants in one piece.
inline Tensor dense_elements(const Tensor& tensor) {
  if (tensor.view().is_contiguous()) return tensor;
  const NewTensor copy = store::allocate_pageable(tensor.dtype(), tensor.shape());
  char* out = copy.as<char>();
  store::stream_elements(tensor.view(), [&](std::string_view part) { out = std::copy(part.begin(), part.end(), out); });
  return copy.tensor;
}

/// `parts` must stay until the archive is closed.
inline bool add_member(zip_t* archive, const std::string& name, const NpyParts& parts) {
  constexpr zip_uint16_t first_day_of_1980 = 1U << 5U | 1U;
  const auto fragment = [](const void* data, std::size_t size) {
    return zip_buffer_fragment_t{static_cast<zip_uint8_t*>(const_cast<void*>(data)), size};
  };
  const std::array fragments{fragment(parts.header.data(), parts.header.size()),
                             fragment(parts.data.view().data(), store::elements_size(parts.data))};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), parts.data.count() == 0 ? 1 : 2, 0);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  // A fixed date makes equal trees give equal bytes.
  return index >= 0 && zip_set_file_compression(archive, static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, static_cast<zip_uint64_t>(index), 0, first_day_of_1980, 0) == 0;
}

/// Stores the members, as numpy.savez does.
inline void write_npz(const std::filesystem::path& file, const Value& tree, bool flush) {
  const std::vector<store::NamedTensor> tensors = flat_tensors(tree, ".npz");
  std::vector<NpyParts> members;
  for (const store::NamedTensor& named : tensors) {
    const NpyParts parts = npy_parts(named);
    members.push_back({parts.header, dense_elements(parts.data)});
  }
  // libzip writes no archive without members.
  if (members.empty()) return store::write_file_atomically(file, std::string("PK\5\6").append(18, '\0'), flush);
  store::refuse_special_file(file, "an .npz archive");
  const store::StagedFile staged(file);
  int code = 0;
  ZipArchive archive(zip_open(utf8_of(staged.path()).c_str(), ZIP_CREATE | ZIP_EXCL, &code), zip_discard);
  if (!archive) fail("io_error", concat("cannot write it: libzip's error ", code));
  bool is_fine = true;
  for (std::size_t i = 0; is_fine && i < members.size(); ++i)
    is_fine = add_member(archive.get(), tensors[i].name + ".npy", members[i]);
  if (!is_fine || zip_close(archive.get()) != 0)
    fail("io_error", concat("cannot write it: ", zip_strerror(archive.get())));
  static_cast<void>(archive.release());  // NOLINT(bugprone-unused-return-value): zip_close has freed it.
  staged.replace_target(flush);
}

}  // namespace onnxprobe::detail::formats
