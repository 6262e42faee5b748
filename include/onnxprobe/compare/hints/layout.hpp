#pragma once

// Recognises an actual tensor that holds the expected values with its axes in another order, or in another shape.

#include <algorithm>
#include <onnxprobe/compare/hints/search.hpp>

namespace onnxprobe::detail::compare {

/// Fewer elements fit another order by chance too easily.
inline constexpr std::int64_t min_reordered_count = 4;
/// Up to this rank, every order of the axes is tried: at most 23.
inline constexpr std::size_t max_rank_for_every_order = 4;
/// Above this rank none is, because even listing the orders takes long: 8 axes have 40,320.
inline constexpr std::size_t max_reordered_rank = 8;

/// The order of `rank` axes, three or four, that moves an image's channels from before its rows to the end, or back.
ONNXPROBE_DETAIL_RARE inline PerAxis channel_order(std::size_t rank, bool to_end) {
  PerAxis order{};
  const auto channels = static_cast<std::int64_t>(rank) - 3;
  for (std::int64_t axis = 0; axis < 3; ++axis)
    order[static_cast<std::size_t>(channels + axis)] = channels + (axis + (to_end ? 1 : 2)) % 3;
  return order;
}

ONNXPROBE_DETAIL_RARE inline void add_layout_hint(HintSearch& search, const PerAxis& order, std::size_t rank,
                                                  const char* subject) {
  if (rank == 2) return search.add_hint("transposed", {subject, " transposed"});
  search.add_hint("permuted", {subject, " with the axes in the order "});
  for (std::size_t axis = 0; axis < rank; ++axis) search.say({axis == 0 ? '[' : ',', order[axis]});
  search.say({rank != 4                             ? "]"
              : order == channel_order(rank, true)  ? "] (NCHW to NHWC)"
              : order == channel_order(rank, false) ? "] (NHWC to NCHW)"
                                                    : "]"});
}

/// Who holds whose elements, if this order of the axes explains every element; otherwise null.
inline const char* try_axis_order(HintSearch& search, const Window& expected, const Window& actual,
                                  const PerAxis& order) {
  const Window moved = expected.permuted(order);
  if (moved.has_shape_of(actual)) return search.match_in_order(moved, actual) ? "actual is expected" : nullptr;
  if (!expected.has_shape_of(actual)) return nullptr;
  if (search.match_in_order(moved, actual)) return "actual has the right shape, but holds the elements of expected";
  if (search.match_in_order(expected, actual.permuted(order)))
    return "the shapes agree, but expected holds the elements of actual";
  return nullptr;
}

/// For windows of one rank and count. Of many axes, it tries only the reverse order, and those that cut the axes into
/// at most four groups and have one step backwards, as moving one axis does.
ONNXPROBE_DETAIL_RARE inline bool find_axis_order(HintSearch& search, const Window& expected, const Window& actual) {
  const std::size_t rank = expected.rank;
  if (rank < 2 || rank > max_reordered_rank || expected.count() < min_reordered_count) return false;
  PerAxis order{};
  for (std::size_t axis = 0; axis < rank; ++axis) order[axis] = static_cast<std::int64_t>(axis);
  while (std::next_permutation(order.data(), order.data() + rank)) {
    std::size_t descents = 0;
    std::size_t jumps = 0;
    for (std::size_t i = 1; i < rank; ++i) {
      descents += order[i] < order[i - 1] ? 1U : 0U;
      jumps += order[i] != order[i - 1] + 1 ? 1U : 0U;
    }
    const bool moves_a_group = descents == 1 && jumps <= 3;
    const bool is_reverse = descents == rank - 1;
    if (rank > max_rank_for_every_order && !moves_a_group && !is_reverse) continue;
    if (const char* subject = try_axis_order(search, expected, actual, order)) {
      add_layout_hint(search, order, rank, subject);
      return true;
    }
  }
  return false;
}

/// Continues a hint, for two tensors whose ranks differ by leading axes of size 1.
ONNXPROBE_DETAIL_RARE inline void say_batch_axis(HintSearch& search, const Window& expected, const Window& actual) {
  if (expected.rank > actual.rank) search.say({": the batch axis is missing"});
  if (expected.rank < actual.rank) search.say({": it has a batch axis that expected lacks"});
}

/// For windows of one count.
ONNXPROBE_DETAIL_RARE inline bool find_reshape(HintSearch& search, const Window& expected, const Window& actual) {
  if (!search.match_in_order(expected, actual)) return false;
  search.add_hint("reshaped", {"actual has the same elements in the same order, in another shape"});
  if (expected.raised(actual.rank).has_shape_of(actual.raised(expected.rank))) {
    say_batch_axis(search, expected, actual);
  } else {
    search.say({actual.rank == 1 ? ": it is flat, and needs its shape" : ": check the sizes that it is given"});
  }
  return true;
}

}  // namespace onnxprobe::detail::compare
