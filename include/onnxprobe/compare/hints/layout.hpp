#pragma once

// Recognises an actual tensor that holds the expected values with its axes in another order.

#include <algorithm>
#include <array>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/compare/report.hpp>
#include <optional>

namespace onnxprobe::detail::compare {

/// Fewer elements fit another order by chance too easily.
inline constexpr std::int64_t min_reordered_count = 4;
/// Up to this rank, every order of the axes is tried: at most 23.
inline constexpr std::size_t max_rank_for_every_order = 4;
/// Above this rank none is, because even listing the orders takes long: 8 axes have 40,320.
inline constexpr std::size_t max_reordered_rank = 8;

/// Whether two real tensors of one count match when both are read in row-major order.
[[gnu::cold]] inline bool match_in_order(const TensorView& expected, const TensorView& actual, const Limits& limits) {
  constexpr std::int64_t batch = 256;
  std::array<double, batch> left;
  std::array<double, batch> right;
  const auto part_matches = [&](std::int64_t first, std::int64_t most) {
    const std::int64_t count = std::min(most, expected.count() - first);
    read_as(expected, first, count, left.data());
    read_as(actual, first, count, right.data());
    for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
      if (!judge(left[i], right[i], limits).match) return false;
    }
    return true;
  };
  // Scattered probes dismiss most wrong guesses at once, even when the tensors begin with padding.
  // Their number is prime and their spacing odd, so that they do not keep to one column.
  constexpr std::int64_t probes = 1021;
  constexpr std::int64_t probe_length = 4;
  const std::int64_t spacing = std::max(expected.count() / probes, batch) | 1;
  for (const std::int64_t step : {spacing, batch}) {
    for (std::int64_t first = 0; first < expected.count(); first += step) {
      if (!part_matches(first, step == batch ? batch : probe_length)) return false;
    }
  }
  return true;
}

[[gnu::cold]] inline Hint layout_hint(const Shape& order, const char* subject) {
  const bool transposed = order.size() == 2;
  const char* name = order == Shape{0, 2, 3, 1}   ? " (NCHW to NHWC)"
                     : order == Shape{0, 3, 1, 2} ? " (NHWC to NCHW)"
                                                  : "";
  return {transposed ? "transposed" : "permuted",
          transposed ? concat(subject, " transposed")
                     : concat(subject, " with the axes in the order ", to_string(order), name)};
}

/// The hint for one order of the axes, if it explains every element.
[[gnu::cold]] inline std::optional<Hint> try_axis_order(const TensorView& expected, const TensorView& actual,
                                                        const Limits& limits, const Shape& order) {
  const TensorView moved = permuted(expected, order);
  if (moved.shape() == actual.shape()) {
    if (match_in_order(moved, actual, limits)) return layout_hint(order, "actual is expected");
  } else if (expected.shape() == actual.shape()) {
    if (match_in_order(moved, actual, limits))
      return layout_hint(order, "actual has the right shape, but holds the elements of expected");
    if (match_in_order(expected, permuted(actual, order), limits)) {
      return layout_hint(order, "the shapes agree, but expected holds the elements of actual");
    }
  }
  return std::nullopt;
}

/// Of many axes, it tries only the reverse order, and those that cut the axes into at most four groups and have one
/// step backwards, as moving one axis does.
[[gnu::cold]] inline std::optional<Hint> find_layout_hint(const TensorView& expected, const TensorView& actual,
                                                          const Limits& limits) {
  const std::size_t rank = expected.rank();
  if (rank < 2 || rank > max_reordered_rank || rank != actual.rank() || expected.count() != actual.count() ||
      expected.count() < min_reordered_count)
    return std::nullopt;
  Shape order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<std::int64_t>(axis));
  std::optional<Hint> hint;
  while (!hint && std::next_permutation(order.begin(), order.end())) {
    std::size_t descents = 0;
    std::size_t jumps = 0;
    for (std::size_t i = 1; i < rank; ++i) {
      descents += order[i] < order[i - 1] ? 1U : 0U;
      jumps += order[i] != order[i - 1] + 1 ? 1U : 0U;
    }
    const bool moves_a_group = descents == 1 && jumps <= 3;
    const bool is_reverse = descents == rank - 1;
    if (rank <= max_rank_for_every_order || moves_a_group || is_reverse)
      hint = try_axis_order(expected, actual, limits, order);
  }
  return hint;
}

}  // namespace onnxprobe::detail::compare
