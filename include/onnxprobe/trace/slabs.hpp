#pragma once

// Cuts a part out of a tensor, and puts one in.

#include <algorithm>
#include <onnxprobe/core.hpp>

namespace onnxprobe::detail::trace {

/// Whether its elements are whole bytes that can be copied as they are.
inline bool is_plain(const Value& value) {
  return value.is_tensor() && !is_packed(value.tensor().dtype()) && value.tensor().dtype() != DType::string;
}

/// A view of `count` indices of one axis.
inline Tensor slab(const Tensor& tensor, std::size_t axis, std::int64_t first, std::int64_t count) {
  const TensorView& whole = tensor.view();
  Shape shape = whole.shape();
  shape[axis] = count;
  const std::int64_t skip =
      whole.count() == 0 ? 0 : first * whole.strides()[axis] * static_cast<std::int64_t>(element_size(whole.dtype()));
  return alias(tensor, {static_cast<const std::byte*>(whole.data()) + skip, whole.dtype(), shape, whole.strides()});
}

/// `count` copies of a tensor, along an axis of size 1.
inline Tensor repeated(const Tensor& tensor, std::size_t axis, std::int64_t count) {
  Shape shape = tensor.shape();
  Shape strides = tensor.view().strides();
  shape[axis] = count;
  strides[axis] = 0;
  return alias(tensor, {tensor.view().data(), tensor.dtype(), shape, strides}).clone();
}

/// A copy of `whole` that has `part` at the index `corner`. The two are plain, and of one dtype and rank.
inline Tensor with_part(const Tensor& whole, const Tensor& part, const Shape& corner) {
  const NewTensor result = allocate_tensor(whole.dtype(), whole.shape());
  copy_elements(whole.view(), 0, whole.count(), result.data);
  const Shape strides = dense_strides(whole.shape());
  const std::int64_t run = part.rank() == 0 ? 1 : part.shape()[part.rank() - 1];
  for (std::int64_t first = 0; first < part.count(); first += run) {
    const Shape index = unravel(first, part.shape());
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) offset += (index[axis] + corner[axis]) * strides[axis];
    copy_elements(part.view(), first, run,
                  result.as<std::byte>() + static_cast<std::size_t>(offset) * element_size(whole.dtype()));
  }
  return result.tensor;
}

/// The same, for a part that is whole but for one axis.
inline Tensor with_slab(const Tensor& whole, const Tensor& part, std::size_t axis, std::int64_t first) {
  Shape corner = whole.shape();
  std::fill(corner.begin(), corner.end(), 0);
  corner[axis] = first;
  return with_part(whole, part, corner);
}

/// A copy of a plain tensor, with zeros wherever `is_hidden(row, index)` holds for its first axis and a later one.
template <class IsHidden>
Tensor with_zeros(const Tensor& tensor, std::size_t axis, const IsHidden& is_hidden) {
  const NewTensor result = allocate_tensor(tensor.dtype(), tensor.shape());
  copy_elements(tensor.view(), 0, tensor.count(), result.data);
  const Shape strides = dense_strides(tensor.shape());
  for (std::int64_t first = 0; first < tensor.count(); first += strides[axis]) {
    if (is_hidden(first / strides[0], first / strides[axis] % tensor.shape()[axis]))
      std::fill_n(result.as<std::byte>() + byte_size(tensor.dtype(), first), byte_size(tensor.dtype(), strides[axis]),
                  std::byte());
  }
  return result.tensor;
}

}  // namespace onnxprobe::detail::trace
