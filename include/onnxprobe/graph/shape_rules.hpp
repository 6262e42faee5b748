#pragma once

// The shapes that common operators give, as far as they are certain. A rule that is in doubt, or that meets a node
// which breaks the specification, returns no shape. `DeclaredDim{}` is a size of which nothing is known, so `Dims(1)`
// is one axis of unknown size.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/graph/value_info.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::shape_rules {

using Dims = std::vector<DeclaredDim>;
using MaybeDims = std::optional<Dims>;
using Integers = std::vector<std::int64_t>;

/// Counts a negative axis from the end; none if it is out of range.
inline std::optional<std::size_t> axis_position(std::int64_t axis, std::size_t rank) {
  const auto size = static_cast<std::int64_t>(rank);
  if (axis < -size || axis >= size) return std::nullopt;
  return static_cast<std::size_t>(axis < 0 ? axis + size : axis);
}

/// For each axis, whether it is among `axes`; none if one of those is out of range or repeated.
inline std::optional<std::vector<bool>> axis_flags(const Integers& axes, std::size_t rank) {
  std::vector<bool> flags(rank);
  for (const std::int64_t axis : axes) {
    const std::optional<std::size_t> position = axis_position(axis, rank);
    if (!position || flags[*position]) return std::nullopt;
    flags[*position] = true;
  }
  return flags;
}

/// NumPy's broadcasting. On each axis a 1 yields to anything, and a symbol yields to a number other than 1. An unknown
/// size yields to a symbol too, which is right whenever that symbol exceeds 1. Two different symbols give no size.
inline Dims broadcast(Dims left, Dims right) {
  if (left.size() < right.size()) std::swap(left, right);
  auto result = left.rbegin();
  for (auto other = right.rbegin(); other != right.rend(); ++other, ++result) {
    if (other->size == 1 || *other == *result || (*other == DeclaredDim{} && result->size != 1)) continue;
    if (result->size == 1 || other->size || *result == DeclaredDim{}) {
      *result = *other;
    } else if (!result->size) {
      *result = {};
    }
  }
  return left;
}

inline MaybeDims matmul(const Dims& left, const Dims& right) {
  if (left.size() < 2 || right.size() < 2) return std::nullopt;
  Dims dims = broadcast({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  dims.insert(dims.end(), {left[left.size() - 2], right.back()});
  return dims;
}

inline MaybeDims transpose(const Dims& input, const Integers& order) {
  if (order.empty()) return Dims(input.rbegin(), input.rend());
  if (order.size() != input.size() || !axis_flags(order, input.size())) return std::nullopt;
  Dims dims;
  for (const std::int64_t axis : order) dims.push_back(input[*axis_position(axis, input.size())]);
  return dims;
}

/// `input` with `replacement` in place of one axis.
inline MaybeDims replace_axis(Dims input, std::int64_t axis, const Dims& replacement) {
  const std::optional<std::size_t> position = axis_position(axis, input.size());
  if (!position) return std::nullopt;
  input.insert(input.erase(input.begin() + static_cast<std::ptrdiff_t>(*position)), replacement.begin(),
               replacement.end());
  return input;
}

/// Empty `axes` give no shape, because they may mean either all axes or axes that are not constant.
inline MaybeDims reduce(const Dims& input, const Integers& axes, bool keep_dims) {
  const auto reduced = axis_flags(axes, input.size());
  if (!reduced || axes.empty()) return std::nullopt;
  Dims dims;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!(*reduced)[axis] || keep_dims) dims.push_back((*reduced)[axis] ? DeclaredDim{.size = 1} : input[axis]);
  }
  return dims;
}

inline MaybeDims unsqueeze(const Dims& input, const Integers& axes) {
  const auto added = axis_flags(axes, input.size() + axes.size());
  if (!added || axes.empty()) return std::nullopt;
  Dims dims;
  auto next = input.begin();
  for (const bool is_new : *added) dims.push_back(is_new ? DeclaredDim{.size = 1} : *next++);
  return dims;
}

/// In `target`, -1 becomes an unknown size. With `zero_copies`, 0 stands for the input's size on that axis.
inline Dims reshape(const MaybeDims& input, Dims target, bool zero_copies) {
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis].size == 0 && zero_copies) {
      target[axis] = input && axis < input->size() ? (*input)[axis] : DeclaredDim{};
    } else if (target[axis].size.value_or(0) < 0) {
      target[axis] = {};
    }
  }
  return target;
}

/// As Python's `dims[start:end]`.
inline Dims subrange(const Dims& dims, std::int64_t start, std::int64_t end) {
  const auto size = static_cast<std::int64_t>(dims.size());
  const auto bounded = [&](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + size : at, 0, size); };
  return {dims.begin() + bounded(start), dims.begin() + std::max(bounded(start), bounded(end))};
}

/// The sizes at `positions`, which may count from the end.
inline MaybeDims pick(const MaybeDims& dims, const Integers& positions) {
  if (!dims || positions.empty()) return std::nullopt;
  Dims chosen;
  for (const std::int64_t position : positions) {
    const std::optional<std::size_t> at = axis_position(position, dims->size());
    if (!at) return std::nullopt;
    chosen.push_back((*dims)[*at]);
  }
  return chosen;
}

inline MaybeDims gather_nd(const Dims& data, Dims indices) {
  const std::int64_t depth = indices.empty() ? -1 : indices.back().size.value_or(-1);
  if (depth < 0 || std::cmp_greater(depth, data.size())) return std::nullopt;
  indices.pop_back();
  indices.insert(indices.end(), data.begin() + depth, data.end());
  return indices;
}

/// The input's batch, then `channels`, then `spatial_size` on every further axis.
inline MaybeDims conv_or_pool(const Dims& input, const DeclaredDim& channels, const DeclaredDim& spatial_size) {
  if (input.size() < 3) return std::nullopt;
  Dims dims(input.size(), spatial_size);
  dims[0] = input[0];
  dims[1] = channels;
  return dims;
}

}  // namespace onnxprobe::detail::graph::shape_rules
