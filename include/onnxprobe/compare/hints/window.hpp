#pragma once

// The hints try many views of a tensor, and read them as float64. A Window is such a view that is cheap to change.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::compare {

/// One number for each axis.
using PerAxis = std::array<std::int64_t, max_rank>;

/// Elements of a tensor of real numbers, which it borrows. Unlike a TensorView, it can start within a byte.
struct Window {
  const void* data;
  DType dtype;
  std::size_t rank;
  std::int64_t offset = 0;
  PerAxis sizes;
  PerAxis strides;

  ONNXPROBE_DETAIL_RARE explicit Window(const TensorView& tensor)
      : data(tensor.data()), dtype(tensor.dtype()), rank(tensor.rank()) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      sizes[axis] = tensor.shape()[axis];
      strides[axis] = tensor.strides()[axis];
    }
  }

  [[nodiscard]] ONNXPROBE_DETAIL_RARE std::int64_t count() const {
    std::int64_t product = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) product *= sizes[axis];
    return product;
  }

  [[nodiscard]] ONNXPROBE_DETAIL_RARE bool has_shape_of(const Window& other) const {
    return rank == other.rank && std::equal(sizes.data(), sizes.data() + rank, other.sizes.data());
  }

  /// `length` indices of the axis, from `first` on.
  [[nodiscard]] ONNXPROBE_DETAIL_RARE Window narrowed(std::size_t axis, std::int64_t first, std::int64_t length) const {
    Window part = *this;
    part.offset += first * strides[axis];
    part.sizes[axis] = length;
    return part;
  }

  [[nodiscard]] ONNXPROBE_DETAIL_RARE Window reversed(std::size_t axis) const {
    Window other = narrowed(axis, sizes[axis] - 1, sizes[axis]);
    other.strides[axis] = -strides[axis];
    return other;
  }

  /// With axis `order[i]` as axis `i`.
  [[nodiscard]] ONNXPROBE_DETAIL_RARE Window permuted(const PerAxis& order) const {
    Window other = *this;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      other.sizes[axis] = sizes[static_cast<std::size_t>(order[axis])];
      other.strides[axis] = strides[static_cast<std::size_t>(order[axis])];
    }
    return other;
  }

  /// With axes of size 1 inserted at `place`, until it has the rank `wanted`.
  [[nodiscard]] ONNXPROBE_DETAIL_RARE Window raised(std::size_t wanted, std::size_t place = 0) const {
    Window other = *this;
    other.rank = std::max(rank, wanted);
    const std::size_t added = other.rank - rank;
    for (std::size_t axis = place; axis < other.rank; ++axis) {
      other.sizes[axis] = axis < place + added ? 1 : sizes[axis - added];
      other.strides[axis] = axis < place + added ? 0 : strides[axis - added];
    }
    return other;
  }

  /// Reads `length` elements from the row-major position `first` on.
  ONNXPROBE_DETAIL_NOINLINE void read(std::int64_t first, std::int64_t length, double* out) const {
    while (length > 0) {
      std::int64_t start = offset;
      std::int64_t rest = first;
      std::int64_t run = 0;
      std::int64_t step = 0;
      for (std::size_t axis = rank; axis-- > 0;) {
        const std::int64_t index = rest % sizes[axis];
        rest /= sizes[axis];
        start += index * strides[axis];
        if (run == 0 && sizes[axis] > 1) {
          run = sizes[axis] - index;
          step = strides[axis];
        }
      }
      run = std::clamp<std::int64_t>(run, 1, length);
      convert_run(data, dtype, start, step, run, out);
      out += run;
      first += run;
      length -= run;
    }
  }
};

/// Steps through the pairs of two windows of one count, both in row-major order.
class PairReader {
 public:
  /// After each run of `length` pairs, it skips `gap` of them.
  PairReader(const Window& expected, const Window& actual, std::int64_t length = batch, std::int64_t gap = 0)
      : expected_(expected), actual_(actual), count_(expected.count()), length_(length), gap_(gap) {}

  /// False after the last pair.
  bool next(double& expected, double& actual) {
    if (used_ == held_ && !refill()) return false;
    expected = expected_values_[used_];
    actual = actual_values_[used_++];
    return true;
  }

 private:
  static constexpr std::int64_t batch = 256;

  ONNXPROBE_DETAIL_NOINLINE bool refill() {
    if (position_ >= count_) return false;
    const std::int64_t length = std::min(length_, count_ - position_);
    expected_.read(position_, length, expected_values_.data());
    actual_.read(position_, length, actual_values_.data());
    position_ += length + gap_;
    held_ = static_cast<std::size_t>(length);
    used_ = 0;
    return true;
  }

  const Window& expected_;
  const Window& actual_;
  std::int64_t count_;
  std::int64_t length_;
  std::int64_t gap_;
  std::int64_t position_ = 0;
  std::size_t held_ = 0;
  std::size_t used_ = 0;
  std::array<double, batch> expected_values_;
  std::array<double, batch> actual_values_;
};

}  // namespace onnxprobe::detail::compare
