#pragma once

// Writes a tensor of any dtype and layout as row-major bytes or as a TensorProto, in constant memory.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <onnxprobe/core/tensor.hpp>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/wire.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::store {

inline constexpr std::size_t data_alignment = 64;

inline std::size_t padding_after(std::size_t offset, std::size_t alignment = data_alignment) {
  return (alignment - offset % alignment) % alignment;
}

/// Copies whole rows in narrow strips, so that a column-major matrix is read along its cache lines.
inline void gather_rows(const TensorView& tensor, std::int64_t first, std::int64_t count, char* out) {
  constexpr std::int64_t strip = 16;
  constexpr std::array gathers{gather_run<1>, gather_run<2>, gather_run<4>, gather_run<8>, gather_run<16>};
  const auto gather = gathers[static_cast<std::size_t>(std::countr_zero(element_size(tensor.dtype())))];
  const auto size = static_cast<std::int64_t>(element_size(tensor.dtype()));
  const std::int64_t columns = tensor.shape()[tensor.rank() - 1];
  const std::int64_t stride = tensor.strides()[tensor.rank() - 1];
  std::vector<std::int64_t> rows;
  for (std::int64_t start = 0; start < count; start += columns) rows.push_back(offset_of(tensor, first + start));
  for (std::int64_t column = 0; column < columns; column += strip) {
    std::int64_t position = column;
    for (const std::int64_t row : rows) {
      gather(static_cast<const std::byte*>(tensor.data()) + (row + column * stride) * size, stride,
             std::min(strip, columns - column), reinterpret_cast<std::byte*>(out) + position * size);
      position += columns;
    }
  }
}

/// Hands the row-major bytes to `write`, in pieces. Dense data is not copied. Not for strings.
inline void stream_elements(const TensorView& tensor, const std::function<void(std::string_view)>& write) {
  constexpr std::int64_t piece_bits = std::int64_t{8} << 22U;
  const DType dtype = tensor.dtype();
  std::int64_t done = 0;
  std::int64_t piece = piece_bits / facts(dtype).bits;
  bool by_rows = false;
  if (tensor.is_contiguous()) {
    // The last byte of a packed dtype is copied, which clears its padding.
    done = tensor.count() - (is_packed(dtype) ? tensor.count() % (8 / facts(dtype).bits) : 0);
    if (done > 0) write({static_cast<const char*>(tensor.data()), byte_size(dtype, done)});
  } else {
    const std::int64_t columns = tensor.shape()[tensor.rank() - 1];
    by_rows = !is_packed(dtype) && tensor.strides()[tensor.rank() - 1] != 1 && columns >= 16 && columns <= piece;
    if (by_rows) piece -= piece % columns;
  }
  std::string buffer;
  for (; done < tensor.count(); done += piece) {
    const std::int64_t count = std::min(piece, tensor.count() - done);
    buffer.resize(byte_size(dtype, count));
    (by_rows ? gather_rows(tensor, done, count, buffer.data()) : copy_elements(tensor, done, count, buffer.data()));
    write(buffer);
  }
}

/// The dims, data_type and name of a TensorProto.
inline void append_tensor_description(std::string& out, const Tensor& tensor, std::string_view name) {
  using Proto = onnx::TensorProto;
  for (const std::int64_t dim : tensor.shape()) {
    wire::append_number(out, Proto::kDimsFieldNumber, static_cast<std::uint64_t>(dim));
  }
  wire::append_number(out, Proto::kDataTypeFieldNumber, static_cast<std::uint64_t>(tensor.dtype()));
  if (!name.empty()) wire::append_bytes(out, Proto::kNameFieldNumber, name);
}

/// The bytes that `write_elements` writes.
inline std::size_t elements_size(const Tensor& tensor) {
  if (tensor.dtype() != DType::string) return byte_size(tensor.dtype(), tensor.count());
  std::size_t size = 0;
  const TensorView& strings = tensor.view();
  for (std::int64_t i = 0; i < strings.count(); ++i) {
    const std::size_t length = string_at(strings, i).size();
    size += 1 + (static_cast<std::size_t>(std::bit_width(length | 1U)) + 6) / 7 + length;
  }
  return size;
}

/// Row-major bytes; for strings, a TensorProto's string_data fields.
template <class File>
void write_elements(File& file, const Tensor& tensor) {
  const TensorView& elements = tensor.view();
  if (tensor.dtype() != DType::string)
    return stream_elements(elements, [&](std::string_view part) { file.write(part); });
  for (std::int64_t i = 0; i < elements.count(); ++i) {
    std::string head;
    wire::append_head(head, onnx::TensorProto::kStringDataFieldNumber, string_at(elements, i).size());
    file.write(head);
    file.write(string_at(elements, i));
  }
}

/// What precedes the elements in a TensorProto that starts at `offset` of its file. Spaces in doc_string align them.
inline std::string inline_tensor_head(const Tensor& tensor, std::string_view name, std::size_t offset) {
  std::string head;
  append_tensor_description(head, tensor, name);
  if (tensor.dtype() == DType::string) return head;
  std::string raw_head;
  wire::append_head(raw_head, onnx::TensorProto::kRawDataFieldNumber, elements_size(tensor));
  const std::size_t unpadded = offset + head.size() + raw_head.size();
  if (tensor.count() > 0 && padding_after(unpadded) != 0) {
    const std::size_t spaces = padding_after(unpadded + 2);
    wire::append_head(head, onnx::TensorProto::kDocStringFieldNumber, spaces);
    head.append(spaces, ' ');
  }
  return head.append(raw_head);
}

/// Copies the elements. @throws Error if protobuf could not serialize the result.
inline onnx::TensorProto tensor_to_proto(const Tensor& tensor, const std::string& name = {}) {
  const std::size_t size = elements_size(tensor);
  check_proto_size(size + name.size() + 10 * tensor.rank());
  onnx::TensorProto proto;
  for (const std::int64_t dim : tensor.shape()) proto.add_dims(dim);
  proto.set_data_type(static_cast<std::int32_t>(tensor.dtype()));
  if (!name.empty()) proto.set_name(name);
  const TensorView& elements = tensor.view();
  if (tensor.dtype() == DType::string) {
    for (std::int64_t i = 0; i < elements.count(); ++i) proto.add_string_data(string_at(elements, i));
  } else {
    std::string& raw = *proto.mutable_raw_data();
    raw.reserve(size);
    stream_elements(elements, [&](std::string_view part) { raw.append(part); });
  }
  return proto;
}

/// Where external data of `size` bytes starts after `end`. ONNX asks for whole pages, so that a runtime can map them,
/// which is not worth the padding for a small tensor.
inline std::size_t external_start(std::size_t end, std::size_t size) {
  constexpr std::size_t page = 4096;
  return end + padding_after(end, size >= 16 * page ? page : data_alignment);
}

}  // namespace onnxprobe::detail::store
