#pragma once

// NumPy's .npy. Little-endian numbers are viewed in place, in C or Fortran order.

#include <algorithm>
#include <array>
#include <onnxprobe/core/utf8.hpp>
#include <onnxprobe/formats/flat.hpp>
#include <onnxprobe/formats/npy_header.hpp>
#include <string>

namespace onnxprobe::detail::formats {

inline Tensor byte_swapped(std::string_view data, DType dtype, const Shape& shape) {
  const NewTensor result = store::allocate_pageable(dtype, shape);
  const std::size_t width = element_size(dtype) / (is_complex(dtype) ? 2 : 1);
  for (std::size_t at = 0; at < data.size(); at += width) {
    std::reverse_copy(&data[at], &data[at] + width, result.as<char>() + at);
  }
  return result.tensor;
}

inline std::string npy_string(std::string_view item, const NpyHeader& header) {
  std::string text(header.kind == 'S' ? item : "");
  for (std::size_t at = 0; header.kind == 'U' && at < item.size(); at += 4) {
    auto bytes = load_unaligned<std::array<char, 4>>(&item[at]);
    if (header.is_big_endian) std::ranges::reverse(bytes);
    const auto code = load_unaligned<char32_t>(bytes.data());
    if (code > last_code_point) fail("malformed", "a string is corrupt: it holds a number that is not Unicode");
    append_code_point(text, code);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

inline Tensor npy_strings(std::string_view data, const NpyHeader& header) {
  const NewTensor result = allocate_tensor(DType::string, header.shape, TensorKind::array);
  auto* out = result.as<std::string>();
  for (std::size_t at = 0; at < data.size(); at += header.item_size) {
    *out++ = npy_string(data.substr(at, header.item_size), header);
  }
  return result.tensor;
}

inline Tensor read_npy(const store::SharedBytes& file) {
  const NpyHeader header = parse_npy_header(file.bytes, file.bytes.size());
  const store::SharedBytes data = file.part(header.data_offset);
  const auto make = [=] {
    Tensor stored = header.dtype == DType::string ? npy_strings(data.bytes, header)
                    : header.is_big_endian        ? byte_swapped(data.bytes, header.dtype, header.shape)
                                                  : array_over(data, header.dtype, header.shape);
    if (!header.is_fortran) return stored;
    return alias(stored, {stored.view().data(), header.dtype, header.shape, dense_strides(header.shape, false)});
  };
  // Strings may yet prove corrupt, which is best said while the file is known.
  const bool can_wait = header.dtype == DType::string ? header.item_size == 0 : header.is_big_endian;
  return can_wait ? defer(header.dtype, header.shape, TensorKind::array, make) : make();
}

/// A .npy file: its header, then the elements of `data` in row-major order.
struct NpyParts {
  std::string header;
  Tensor data;
};

inline NpyParts npy_parts_of_strings(const store::NamedTensor& named) {
  const TensorView& strings = named.tensor.view();
  std::vector<std::u32string> decoded;
  std::size_t width = 1;
  for (std::int64_t i = 0; i < strings.count(); ++i) {
    const std::optional<std::u32string> codes = code_points(string_at(strings, i));
    if (!codes || codes->ends_with(U'\0'))
      refuse_loss(named.name, "NumPy cannot hold a string that ends in NUL or is not UTF-8");
    width = std::max(width, codes->size());
    decoded.push_back(*codes);
  }
  const NewTensor padded = store::allocate_pageable(DType::uint32, {decoded.size(), width});
  auto* out = padded.as<std::uint32_t>();
  for (std::u32string& codes : decoded) {
    out = std::fill_n(std::copy(codes.begin(), codes.end(), out), width - codes.size(), 0U);
  }
  return {npy_header_bytes(concat("<U", width), strings.shape()), padded.tensor};
}

inline NpyParts npy_parts(const store::NamedTensor& named) {
  const DType dtype = named.tensor.dtype();
  if (dtype == DType::string) return npy_parts_of_strings(named);
  const std::optional<char> kind = npy_kind(dtype);
  if (!kind) refuse_loss(named.name, concat("NumPy's files have no dtype ", to_string(dtype)));
  const std::size_t size = element_size(dtype);
  return {npy_header_bytes(concat(size == 1 ? '|' : '<', *kind, size), named.tensor.shape()), named.tensor};
}

inline void write_npy(const std::filesystem::path& file, const Value& tree, bool flush) {
  const NpyParts parts = npy_parts(only_tensor(tree, ".npy"));
  store::AtomicFile out(file);
  out.write(parts.header);
  write_elements(out, parts.data);
  out.commit(flush);
}

}  // namespace onnxprobe::detail::formats
