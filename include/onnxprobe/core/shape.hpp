#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// One 64-bit integer per axis: sizes, strides or an index. Up to rank 6 it allocates nothing.
class Shape {
 public:
  using value_type = std::int64_t;

  Shape() = default;

  /// `{2, 3, 4}`, from integers of any types.
  template <std::integral... Dims>
  Shape(Dims... dims) {
    (push_back(static_cast<std::int64_t>(dims)), ...);
  }

  template <class Range>
    requires(!std::same_as<Range, Shape> && std::integral<typename Range::value_type>)
  Shape(const Range& dims) {
    for (const auto dim : dims) push_back(static_cast<std::int64_t>(dim));
  }

  void push_back(std::int64_t dim) {
    if (rank_ < small_.size()) {
      small_[rank_++] = dim;
    } else {
      spill(dim);
    }
  }

  /// The rank.
  [[nodiscard]] std::size_t size() const { return large_.empty() ? rank_ : large_.size(); }
  [[nodiscard]] bool empty() const { return rank_ == 0; }
  [[nodiscard]] std::int64_t* data() { return large_.empty() ? small_.data() : large_.data(); }
  [[nodiscard]] const std::int64_t* data() const { return large_.empty() ? small_.data() : large_.data(); }
  [[nodiscard]] std::int64_t* begin() { return data(); }
  [[nodiscard]] std::int64_t* end() { return data() + size(); }
  [[nodiscard]] const std::int64_t* begin() const { return data(); }
  [[nodiscard]] const std::int64_t* end() const { return data() + size(); }
  std::int64_t& operator[](std::size_t axis) { return data()[axis]; }
  std::int64_t operator[](std::size_t axis) const { return data()[axis]; }

  friend bool operator==(const Shape& left, const Shape& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  ONNXPROBE_DETAIL_RARE void spill(std::int64_t dim) {
    if (large_.empty()) {
      for (const std::int64_t earlier : small_) large_.push_back(earlier);
    }
    large_.push_back(dim);
  }

  std::size_t rank_ = 0;
  std::array<std::int64_t, 6> small_{};
  std::vector<std::int64_t> large_;
};

/// "[2,8,64]"
ONNXPROBE_DETAIL_NOINLINE inline std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t dim : shape) detail::append(text, text.size() > 1 ? "," : "", dim);
  return text.append("]");
}

namespace detail::inline core {

inline constexpr std::size_t max_rank = 64;

/// Small enough for the byte size of any dtype to fit 63 bits.
inline constexpr std::int64_t max_count = std::int64_t{1} << 57U;

[[noreturn]] ONNXPROBE_DETAIL_RARE inline void refuse_shape(const Shape& shape, const char* why) {
  fail("bad_shape", concat("the shape ", printable(to_string(shape)), why));
}

/// The number of elements. @throws Error if the rank exceeds 64, a size is negative or the product overflows.
inline std::int64_t checked_count(const Shape& shape) {
  if (shape.size() > max_rank) refuse_shape(shape, " exceeds the limit of rank 64");
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t dim : shape) {
    if (dim < 0) refuse_shape(shape, " has a negative dimension");
    empty = empty || dim == 0;
    // Small factors cannot overflow, and spare the division.
    constexpr std::int64_t small_factor = std::int64_t{1} << 28U;
    if ((product | dim) >= small_factor && dim > max_count / product)
      refuse_shape(shape, " is too large: its size in bytes overflows");
    product *= std::max<std::int64_t>(dim, 1);
  }
  return empty ? 0 : product;
}

/// The strides, in elements, of a dense array. The shape must have passed `checked_count`.
inline Shape dense_strides(const Shape& shape, bool row_major = true) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (std::size_t step = 0; step < shape.size(); ++step) {
    const std::size_t axis = row_major ? shape.size() - 1 - step : step;
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

/// The index of the element at row-major `position`.
inline Shape unravel(std::int64_t position, const Shape& shape) {
  Shape index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace detail::inline core
}  // namespace onnxprobe
