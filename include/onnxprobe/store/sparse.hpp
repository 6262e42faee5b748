#pragma once

#include <cstdint>
#include <onnxprobe/core/cast.hpp>
#include <onnxprobe/core/tensor.hpp>
#include <vector>

namespace onnxprobe::detail::store {

/// The row-major position of each value of a sparse tensor, whose indices are such positions or coordinates.
inline std::vector<std::int64_t> sparse_positions(const Tensor& indices, std::int64_t values, const Shape& shape) {
  const Shape bounds = indices.rank() == 2 ? shape : Shape{checked_count(shape)};
  const auto width = static_cast<std::int64_t>(bounds.size());
  if (indices.dtype() != DType::int64 || width == 0 || indices.count() != values * width) {
    fail("size_mismatch", "the sparse tensor's indices disagree with its values");
  }
  std::vector<std::int64_t> positions(static_cast<std::size_t>(values));
  std::int64_t next = 0;
  for (std::int64_t& position : positions) {
    for (const std::int64_t bound : bounds) {
      const auto index = element_as<std::int64_t>(indices.view(), next++);
      if (index < 0 || index >= bound) fail("malformed", concat("the sparse index ", index, " is out of range"));
      position = position * bound + index;
    }
  }
  return positions;
}

}  // namespace onnxprobe::detail::store
