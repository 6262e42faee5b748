#pragma once

// A short cut for small tensors that lie alike in memory, where cutting tiles would cost more than comparing.

#include <array>
#include <cstring>
#include <onnxprobe/compare/kernels/verdict.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::compare {

/// Whether two tensors of one shape are contiguous, hold their elements in the same order, and fit in one block.
inline bool are_short_runs(const TensorView& expected, const TensorView& actual, std::size_t lane_size) {
  if (static_cast<std::size_t>(expected.count()) * lane_size > block_bytes) return false;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < expected.rank(); ++axis) {
    const std::int64_t steps = expected.shape()[axis] - 1;
    const std::int64_t stride = expected.strides()[axis];
    if (steps != 0 && (stride < 0 || stride != actual.strides()[axis])) return false;
    last += steps * stride;
  }
  return expected.count() > 0 && last == expected.count() - 1;
}

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// Whether every pair of two short runs of lanes surely matches. False proves nothing: the full scan then reads the
/// pairs again, which costs little, as they are few and in the cache.
///
/// It pads the last line itself. BlockReader does that too, but setting one up is the cost that this function avoids.
template <class L>
bool short_runs_match(const TensorView& expected, const TensorView& actual, const Limits& limits) {
  const Thresholds<typename L::Lane> thresholds(limits, false);
  const auto matches = [&](const std::byte* first, const std::byte* second, std::size_t size) {
    const Lookahead no_prefetching{reinterpret_cast<std::uintptr_t>(first), 0};
    return all_match<L, false>({first, second, nullptr, size, no_prefetching, no_prefetching}, thresholds);
  };
  const std::array sides{static_cast<const std::byte*>(expected.data()), static_cast<const std::byte*>(actual.data())};
  const std::size_t bytes = static_cast<std::size_t>(expected.count()) * sizeof(typename L::Lane);
  const std::size_t tail = bytes % line_bytes;
  if (!matches(sides[0], sides[1], bytes - tail)) return false;
  if (tail == 0) return true;
  std::array<std::byte, 2 * line_bytes> padded{};
  std::memcpy(padded.data(), sides[0] + bytes - tail, tail);
  std::memcpy(padded.data() + line_bytes, sides[1] + bytes - tail, tail);
  return matches(padded.data(), padded.data() + line_bytes, line_bytes);
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
