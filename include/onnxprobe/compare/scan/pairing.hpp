#pragma once

// The order in which the pairs of two equally shaped tensors are visited. It follows their memory, and depends on
// nothing but their strides, so that results do not vary with the instruction set or the number of threads.

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::compare {

/// An offset or a stride, counted three ways: in each tensor's elements, and in pairs visited.
struct Offsets {
  std::int64_t expected = 0;
  std::int64_t actual = 0;
  std::int64_t position = 0;

  [[nodiscard]] Offsets advanced(const Offsets& stride, std::int64_t steps) const {
    return {expected + stride.expected * steps, actual + stride.actual * steps, position + stride.position * steps};
  }
};

/// A rectangle of pairs, small enough to be gathered into the cache.
struct Tile {
  Offsets start = {};
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  [[nodiscard]] std::int64_t count() const { return rows * columns; }
};

/// Consecutive pairs of a tile, row after row.
struct Stretch {
  Tile tile = {};
  std::int64_t first = 0;
  std::int64_t count = 0;

  [[nodiscard]] bool is(const Stretch& other) const {
    return tile.start.position == other.tile.start.position && first == other.first && count == other.count;
  }
};

/// Two tensors of one shape, cut into tiles. It borrows the views.
class Pairing {
 public:
  ONNXPROBE_DETAIL_NOINLINE Pairing(const TensorView& expected, const TensorView& actual, const Limits& limits)
      : expected_(expected), actual_(actual), limits_(limits) {
    if (expected.count() == 0) return;
    order_axes();
    merge_axes();
    choose_tiles();
  }

  [[nodiscard]] const TensorView& expected() const { return expected_; }
  [[nodiscard]] const TensorView& actual() const { return actual_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const Offsets& row_stride() const { return rows_.stride; }
  [[nodiscard]] const Offsets& column_stride() const { return columns_.stride; }
  [[nodiscard]] std::int64_t tile_count() const { return tile_count_; }
  /// The most pairs in a tile.
  [[nodiscard]] std::int64_t tile_size() const { return tile_rows_ * tile_columns_; }

  [[nodiscard]] ONNXPROBE_DETAIL_NOINLINE Tile tile(std::int64_t number) const {
    const std::int64_t column = number % tiles_across_ * tile_columns_;
    number /= tiles_across_;
    const std::int64_t row = number % tiles_down_ * tile_rows_;
    number /= tiles_down_;
    Offsets start = Offsets().advanced(columns_.stride, column).advanced(rows_.stride, row);
    for (std::size_t axis = 0; number != 0; ++axis) {
      start = start.advanced(outer_[axis].stride, number % outer_[axis].size);
      number /= outer_[axis].size;
    }
    return {start, std::min(tile_rows_, rows_.size - row), std::min(tile_columns_, columns_.size - column)};
  }

  /// The index, in both tensors, of the pair that is visited at `position`.
  [[nodiscard]] Shape index_of(std::int64_t position) const {
    Shape index = expected_.shape();
    std::fill(index.begin(), index.end(), 0);
    for (const std::int64_t number : order_) {
      const auto axis = static_cast<std::size_t>(number);
      index[axis] = position % expected_.shape()[axis];
      position /= expected_.shape()[axis];
    }
    return index;
  }

  /// Pairs that are evenly spaced in both tensors.
  struct Batch {
    Run expected;
    Run actual;
    std::int64_t count;
    /// That of the first pair.
    std::int64_t position;
  };

  /// The first pairs of the stretch: up to `judged_batch` of one row.
  [[nodiscard]] ONNXPROBE_DETAIL_NOINLINE Batch batch(const Stretch& stretch) const {
    const std::int64_t left_in_row = stretch.tile.columns - stretch.first % stretch.tile.columns;
    const Offsets at = offsets_of(stretch.tile, stretch.first);
    return {{expected_.data(), expected_.dtype(), at.expected, columns_.stride.expected},
            {actual_.data(), actual_.dtype(), at.actual, columns_.stride.actual},
            std::min({stretch.count, left_in_row, static_cast<std::int64_t>(judged_batch)}),
            at.position};
  }

  /// Calls `visit(judged, position)` for each pair of the stretch. It is inlined, so that a cold caller compiles it for
  /// size.
  template <class Visit>
  EIGEN_ALWAYS_INLINE void judge_each(Stretch rest, const Visit& visit) const {
    // A union spares the pairs their initialisation.
    union Room {
      Room() {}
      std::array<Judged, judged_batch> pairs;
    } room;
    while (rest.count > 0) {
      const Batch next = batch(rest);
      judge_run(next.expected, next.actual, next.count, limits_, room.pairs.data());
      for (std::int64_t i = 0; i < next.count; ++i) visit(room.pairs[static_cast<std::size_t>(i)], next.position + i);
      rest.first += next.count;
      rest.count -= next.count;
    }
  }

  /// Calls `visit(error)` for each finite pair.
  template <class Visit>
  EIGEN_ALWAYS_INLINE void for_each_finite_error(const Visit& visit) const {
    for (std::int64_t number = 0; number < tile_count_; ++number) {
      const Tile whole = tile(number);
      judge_each({whole, 0, whole.count()}, [&](const Judged& pair, std::int64_t /*position*/) {
        if (pair.finite()) visit(pair.error);
      });
    }
  }

 private:
  struct Axis {
    std::int64_t size;
    Offsets stride;
  };

  [[nodiscard]] Offsets offsets_of(const Tile& tile, std::int64_t pair) const {
    return tile.start.advanced(rows_.stride, pair / tile.columns).advanced(columns_.stride, pair % tile.columns);
  }

  /// Sorts the axes that have more than one element by their stride in the expected tensor, the smallest first.
  void order_axes() {
    const auto stride = [&](std::int64_t axis) {
      return std::abs(expected_.strides()[static_cast<std::size_t>(axis)]);
    };
    for (std::size_t axis = expected_.rank(); axis-- > 0;) {
      if (expected_.shape()[axis] == 1) continue;
      order_.push_back(static_cast<std::int64_t>(axis));
      for (std::size_t i = order_.size() - 1; i > 0 && stride(order_[i]) < stride(order_[i - 1]); --i) {
        std::swap(order_[i], order_[i - 1]);
      }
    }
  }

  /// Fills `outer_`, innermost first, joining the axes that continue one another in both tensors.
  void merge_axes() {
    std::int64_t position = 1;
    for (const std::int64_t number : order_) {
      const auto axis = static_cast<std::size_t>(number);
      const Axis next{expected_.shape()[axis], {expected_.strides()[axis], actual_.strides()[axis], position}};
      position *= next.size;
      Axis* last = outer_count_ == 0 ? nullptr : &outer_[outer_count_ - 1];
      if (last != nullptr && next.stride.expected == last->stride.expected * last->size &&
          next.stride.actual == last->stride.actual * last->size) {
        last->size *= next.size;
      } else {
        outer_[outer_count_++] = next;
      }
    }
  }

  Axis take_axis(std::size_t axis) {
    if (outer_count_ == 0) return {1, {1, 1, 1}};
    const Axis taken = outer_[axis];
    for (--outer_count_; axis < outer_count_; ++axis) outer_[axis] = outer_[axis + 1];
    return taken;
  }

  /// Columns run along the expected tensor's memory. Where the actual one's runs along another axis, that gives the
  /// rows, and tiles are square so that both are read by whole cache lines.
  void choose_tiles() {
    columns_ = take_axis(0);
    std::size_t closest = 0;
    for (std::size_t axis = 1; axis < outer_count_; ++axis) {
      if (std::abs(outer_[axis].stride.actual) < std::abs(outer_[closest].stride.actual)) closest = axis;
    }
    const bool crossed = outer_count_ > 0 && std::abs(outer_[closest].stride.actual) < std::abs(columns_.stride.actual);
    rows_ = take_axis(crossed ? closest : 0);

    const std::size_t widest = std::max(element_size(expected_.dtype()), element_size(actual_.dtype()));
    // No tile takes more than 256 KiB, so that it stays in the second-level cache.
    const std::int64_t most = widest <= 4 ? 256 * 256 : 128 * 128;
    // The lines that are prefetched for a crossed tile pass through that cache too, so such a tile is smaller.
    constexpr std::int64_t side = 128;
    const std::int64_t area = crossed ? side * side : most;
    // A contiguous row this long is a tile of its own, which is read in place. Shorter rows are cheaper copied
    // together.
    constexpr std::int64_t long_row = 1024;
    const bool has_long_rows =
        columns_.stride.expected == 1 && columns_.stride.actual == 1 && columns_.size >= long_row;
    tile_columns_ = std::min(columns_.size, crossed ? area / std::min(side, rows_.size) : area);
    tile_rows_ = has_long_rows ? 1 : std::min(rows_.size, area / tile_columns_);
    tiles_across_ = (columns_.size + tile_columns_ - 1) / tile_columns_;
    tiles_down_ = (rows_.size + tile_rows_ - 1) / tile_rows_;
    tile_count_ = tiles_across_ * tiles_down_;
    for (std::size_t axis = 0; axis < outer_count_; ++axis) tile_count_ *= outer_[axis].size;
  }

  const TensorView& expected_;
  const TensorView& actual_;
  Limits limits_;
  Shape order_;
  Axis rows_{1, {}};
  Axis columns_{1, {}};
  std::int64_t tile_rows_ = 1;
  std::int64_t tile_columns_ = 1;
  std::int64_t tiles_down_ = 1;
  std::int64_t tiles_across_ = 1;
  std::int64_t tile_count_ = 0;
  std::size_t outer_count_ = 0;
  union {
    // The axes other than the rows and the columns. The union leaves them uninitialised: clearing them would take
    // most of the time of a small comparison.
    std::array<Axis, max_rank> outer_;
  };
};

}  // namespace onnxprobe::detail::compare
