#pragma once

#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/shape.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace onnxprobe {

/// A borrowed, read-only tensor whose dtype is known at run time.
///
/// Strides count elements, and may be zero or negative. The data need not be aligned. The elements of a string tensor
/// are `std::string` objects. Every constructor throws Error for a shape that no tensor can have.
class TensorView {
 public:
  /// Row-major data.
  TensorView(const void* data, DType dtype, Shape shape)
      : data_(data),
        dtype_(dtype),
        count_(detail::checked_count(shape)),
        strides_(detail::dense_strides(shape)),
        shape_(std::move(shape)) {}

  TensorView(const void* data, DType dtype, Shape shape, Shape strides)
      : data_(data),
        dtype_(dtype),
        count_(detail::checked_count(shape)),
        strides_(std::move(strides)),
        shape_(std::move(shape)) {
    if (strides_.size() != shape_.size()) detail::refuse_shape(shape_, " needs one stride for each axis");
  }

  /// Row-major data whose length must agree with the shape.
  template <class T, std::size_t Extent>
    requires Scalar<std::remove_const_t<T>>
  TensorView(std::span<T, Extent> elements, Shape shape)
      : TensorView(elements.data(), dtype_of<std::remove_const_t<T>>, std::move(shape)) {
    if (std::cmp_not_equal(elements.size(), count_)) {
      detail::fail("size_mismatch", detail::concat("the shape ", to_string(shape_), " needs ", count_,
                                                   " elements, but there are ", elements.size()));
    }
  }

  /// The address of the element whose index is all zeros.
  [[nodiscard]] const void* data() const { return data_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Shape& strides() const { return strides_; }
  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Whether the elements lie in row-major order without gaps.
  [[nodiscard]] bool is_contiguous() const {
    std::int64_t stride = 1;
    for (std::size_t axis = rank(); count_ != 0 && axis-- > 0;) {
      if (shape_[axis] != 1 && strides_[axis] != stride) return false;
      stride *= shape_[axis];
    }
    return true;
  }

 private:
  const void* data_;
  DType dtype_;
  std::int64_t count_;
  Shape strides_;
  Shape shape_;
};

/// Borrows row-major data.
template <Scalar T>
TensorView view(const T* data, Shape shape) {
  return {data, dtype_of<T>, std::move(shape)};
}

/// Borrows strided data; strides count elements.
template <Scalar T>
TensorView view(const T* data, Shape shape, Shape strides) {
  return {data, dtype_of<T>, std::move(shape), std::move(strides)};
}

namespace detail::inline core {

/// "float32[2,8,64]"
inline std::string describe(DType dtype, const Shape& shape) { return concat(facts(dtype).name, to_string(shape)); }

/// The same elements, with axis `order[i]` as axis `i`.
inline TensorView permuted(const TensorView& tensor, const Shape& order) {
  Shape shape;
  Shape strides;
  for (const std::int64_t axis : order) {
    shape.push_back(tensor.shape()[static_cast<std::size_t>(axis)]);
    strides.push_back(tensor.strides()[static_cast<std::size_t>(axis)]);
  }
  return {tensor.data(), tensor.dtype(), std::move(shape), std::move(strides)};
}

/// The offset in elements, from `data()`, of the element at row-major `position`.
inline std::int64_t offset_of(const TensorView& tensor, std::int64_t position) {
  std::int64_t offset = 0;
  for (std::size_t axis = tensor.rank(); axis-- > 0 && position != 0;) {
    offset += position % tensor.shape()[axis] * tensor.strides()[axis];
    position /= tensor.shape()[axis];
  }
  return offset;
}

/// Calls `visit(offset, stride, length)` for each evenly spaced run among `count` elements from row-major `first`.
template <class Visit>
void for_each_run(const TensorView& tensor, std::int64_t first, std::int64_t count, const Visit& visit) {
  const bool one_run = tensor.is_contiguous();
  const std::int64_t row = one_run ? tensor.count() : tensor.shape()[tensor.rank() - 1];
  const std::int64_t stride = one_run ? 1 : tensor.strides()[tensor.rank() - 1];
  for (const std::int64_t end = first + count; first < end;) {
    const std::int64_t length = std::min(end - first, row - first % row);
    visit(one_run ? first : offset_of(tensor, first), stride, length);
    first += length;
  }
}

}  // namespace detail::inline core
}  // namespace onnxprobe
