#pragma once

// Rows that are there, but in other places, as detections are.

#include <onnxprobe/compare/hints/search.hpp>

namespace onnxprobe::detail::compare {

/// Looks for a few of the rows along `axis` that differ, among all of the actual ones.
ONNXPROBE_DETAIL_RARE inline bool has_moved_rows(const HintSearch& search, Window expected, const Window& actual,
                                                 std::size_t axis) {
  // Each row that is looked for costs a pass over the others.
  constexpr std::int64_t most_rows = 100000;
  constexpr int most_sought = 8;
  // A row is known by its first elements, within what float16 moves them.
  constexpr std::size_t most_read = 32;
  constexpr double nearly = 0.01;
  constexpr double guesses = 100;
  const std::int64_t rows = expected.sizes[axis];
  const std::int64_t other_rows = actual.sizes[axis];
  if (other_rows > most_rows || rows > most_rows) return false;
  for (std::size_t earlier = 0; earlier < axis; ++earlier) expected.sizes[earlier] = 1;
  const std::int64_t width = expected.count() / rows;
  const std::int64_t length = std::min<std::int64_t>(width, most_read);
  std::array<double, most_read> wanted{};
  std::array<double, most_read> got{};
  const auto is_at = [&](std::int64_t row) {
    actual.read(row * width, length, got.data());
    for (std::size_t i = 0; std::cmp_less(i, length); ++i) {
      if (!search.matches(wanted[i], got[i]) && !(std::abs(got[i] - wanted[i]) <= nearly * std::abs(wanted[i])))
        return false;
    }
    return true;
  };
  int sought = 0;
  int found = 0;
  for (std::int64_t row = 0; row < rows && sought < most_sought; ++row) {
    expected.read(row * width, length, wanted.data());
    if (row < other_rows && is_at(row)) continue;
    ++sought;
    std::int64_t other = 0;
    while (other < other_rows && !is_at(other)) ++other;
    if (other < other_rows && search.is_beyond_chance(expected.narrowed(axis, row, 1), guesses)) ++found;
  }
  return found >= 2 && 3 * found >= 2 * sought;
}

ONNXPROBE_DETAIL_RARE inline bool find_moved_rows(HintSearch& search, const Window& expected, const Window& actual) {
  if (expected.rank != actual.rank) return false;
  // The items of a set lie along the first axis, or along the one after the batch.
  for (std::size_t axis = 0; axis < 2 && axis + 1 < expected.rank; ++axis) {
    if (!expected.narrowed(axis, 0, actual.sizes[axis]).has_shape_of(actual) ||
        !has_moved_rows(search, expected, actual, axis))
      continue;
    search.add_hint("reordered", {"the rows along axis ", axis,
                                  " look reordered; if their order means nothing, --set (ItemSet in C++) pairs them"});
    return true;
  }
  return false;
}

}  // namespace onnxprobe::detail::compare
