#pragma once

// Holds an error against the rounding floor: how far noise of the size of rounding moves the same tensor.
//
// A root mean square over the whole tensor would hide a small channel beside large ones, and one wrong element among
// millions. So the error is held to the floor three times: in all, at each index of each axis, and element by element.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/wide_sum.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// Correct exports of pretrained models reach 3.5 times the floor. Faults in float32 start at twice this margin.
inline constexpr double floor_margin = 6;

/// One run may misjudge a floor, but hardly so far that such a multiple of it is on the wrong side of the margin.
constexpr bool is_clear_after_one_run(double multiple) {
  return multiple <= floor_margin / 3 || multiple > 1000 * floor_margin;
}

/// How far each element of a tensor moves, as a root mean square over some runs.
struct Noise {
  std::vector<float> elements;
  std::size_t runs = 0;

  [[nodiscard]] double power() const {
    return std::accumulate(elements.begin(), elements.end(), 0.0,
                           [](double sum, double size) { return sum + size * size; });
  }
};

/// Calls `visit(position, left element, right element)`, in row-major order. Complex numbers count as two elements.
template <class Visit>
void for_each_pair(const Tensor& left, const Tensor& right, const Visit& visit) {
  const Tensor real_right = as_real(right);
  std::size_t position = 0;
  std::array<double, 1024> others;
  for_each_block(as_real(left).view(), [&](std::span<const double> values) {
    read_as(real_right.view(), static_cast<std::int64_t>(position), std::ssize(values), others.data());
    for (std::size_t i = 0; i < values.size(); ++i) visit(position++, values[i], others[i]);
  });
}

/// The tensors have one shape. What is not finite adds no noise.
inline Noise noise_between(const Tensor& plain, std::vector<Tensor> noisy) {
  if (noisy.empty()) return {};
  const Tensor exact = as_real(plain);
  for (Tensor& run : noisy) run = as_real(run);
  Noise noise{std::vector<float>(static_cast<std::size_t>(exact.count())), noisy.size()};
  ElementBlock before;
  ElementBlock after;
  ElementBlock::Array squares;
  for (std::int64_t first = 0; first < exact.count(); first += before.count) {
    const bool is_ordinary = before.read(exact.view(), first);
    squares.setZero(before.count);
    for (const Tensor& run : noisy) {
      if (after.read(run.view(), first) && is_ordinary) {
        squares += (after.values - before.values).square();
        continue;
      }
      for (std::int64_t i = 0; i < after.count; ++i) {
        const double moved = after.values[i] - before.values[i];
        if (is_finite(moved)) squares[i] += moved * moved;
      }
    }
    squares = (squares * (1 / static_cast<double>(noisy.size()))).sqrt().min(std::numeric_limits<float>::max());
    ElementBlock::convert(squares.data(), before.count, noise.elements.data() + first);
  }
  return noise;
}

/// An element whose error is beyond its own floor.
struct Outlier {
  std::int64_t position;
  double error;
  double allowed;
};

struct Excess {
  /// The root mean square of the noise, and that of the expected values.
  double floor = 0;
  double size = 0;
  /// The error as a multiple of the floor: over the whole tensor, and by the strictest of the three measures.
  double overall = 0;
  double multiple = 0;
  /// The largest noise of an element.
  double peak = 0;
  /// The elements that are finite, and no masks.
  double count = 0;
  /// The elements whose error exceeds the margin, and the worst few of them.
  std::int64_t beyond = 0;
  std::vector<Outlier> worst = {};

  [[nodiscard]] bool is_rounding() const { return is_at_most(multiple, floor_margin); }
};

class FloorMeasure {
 public:
  /// The tensors have one shape. `noise` may be empty; the two tensors' own last rounding is added to it.
  FloorMeasure(const Tensor& expected, const Tensor& actual, const Noise& noise)
      : expected_(as_real(expected)),
        actual_(as_real(actual)),
        noise_(noise),
        last_rounding_(std::max(roundoff(expected.dtype()), roundoff(actual.dtype())) / std::sqrt(12.0)) {
    for (const std::int64_t size : without_ones(expected_.shape())) axes_.push_back({size});
    if (axes_.empty()) axes_.push_back({1});
    // Squares of float64 may leave its range, so those are measured in a unit near their own size.
    const double magnitude = expected_.dtype() == DType::float64 ? fingerprint_of(expected_.view()).magnitude : 0;
    if (magnitude > 0) unit_ = std::ldexp(1.0, std::clamp(std::ilogb(magnitude), -1000, 1000));
  }

  Excess measure() && {
    if (expected_.count() == 0) return {};
    const bool crosses_zero = add_up();
    const Sums whole = axes_[0].sums.colwise().sum();
    count_ = whole[count];
    element_chance_ = std::max(1.0, largest_of(count_));
    floor_ = root_mean(whole, noises);
    const double size = root_mean(whole, values);
    relative_floor_ = size > 0 ? floor_ / size : 0;
    result_ = {.floor = floor_ * unit_, .size = size * unit_, .overall = ratio(root_mean(whole, errors), floor_)};
    result_.multiple = result_.overall;
    result_.count = count_;
    if (crosses_zero) excuse_kinks();
    for (Axis& axis : axes_) measure_slices(axis);
    for_each_piece([&](const Piece& piece) { measure_elements(piece); });
    return std::move(result_);
  }

 private:
  using Array = ElementBlock::Array;
  /// Sums of squares, and the number of their terms.
  enum Sum : std::uint8_t { errors, noises, values, count };
  using Sums = Eigen::Array<double, 1, 4>;

  /// One that is longer than 1, with a row of sums and a floor for each of its indices.
  struct Axis {
    std::int64_t size;
    Eigen::Array<double, Eigen::Dynamic, 4> sums = {};
    Eigen::ArrayXd floors = {};
  };

  /// Consecutive elements. An element that is a mask or not finite would swamp the sums, so it does not count.
  struct Block {
    std::int64_t first = 0;
    Array sizes, errors, noises, counts;
    /// One side is exactly zero.
    std::vector<std::int64_t> crossing_zero;
  };

  /// The elements of a block that lie in one row of the last axis.
  struct Piece {
    const Block& block;
    std::int64_t start;
    std::int64_t length;
    /// On each axis, that of its first element.
    const std::vector<std::int64_t>& index;

    [[nodiscard]] auto of(const Array& elements) const { return elements.segment(start, length); }
  };

  static double ratio(double error, double floor) { return error == 0 ? 0 : error / floor; }
  static double root_mean(const Sums& sums, Sum sum) {
    return sums[count] == 0 ? 0 : std::sqrt(sums[sum] / sums[count]);
  }
  /// How many standard deviations the largest of so many normal samples reaches.
  static double largest_of(double samples) { return std::sqrt(2 * std::log(std::max(samples, 1.0))); }

  void read(std::int64_t first, Block& block) const {
    ElementBlock wanted;
    ElementBlock got;
    bool is_ordinary = wanted.read(expected_.view(), first);
    is_ordinary = got.read(actual_.view(), first) && is_ordinary;
    block.first = first;
    block.counts.setOnes(got.count);
    for (std::int64_t i = 0; !is_ordinary && i < got.count; ++i) {
      double& left = wanted.values[i];
      double& right = got.values[i];
      if (is_finite(right - left) && left >= mask_below) continue;
      block.counts[i] = 0;
      if (is_finite(right - left)) continue;
      right = are_equal_infinities(left, right) || (is_nan(left) && is_nan(right)) ? 0 : infinity;
      left = 0;
    }
    block.sizes = wanted.values.abs();
    block.errors = ((got.values - wanted.values).abs() - flushed_).max(0);
    block.noises.setZero(got.count);
    if (!noise_.elements.empty()) ElementBlock::convert(noise_.elements.data() + first, got.count, block.noises.data());
    block.noises = block.noises.max(last_rounding_ * block.sizes);
    if (unit_ != 1) {
      for (Array* elements : {&block.sizes, &block.errors, &block.noises}) *elements /= unit_;
    }
    block.crossing_zero.clear();
    if (wanted.values.abs().min(got.values.abs()).minCoeff() > 0) return;
    for (std::int64_t i = 0; i < got.count; ++i) {
      if ((wanted.values[i] == 0) == (got.values[i] == 0)) continue;
      block.crossing_zero.push_back(i);
      if (excuses_kinks_ && is_at_kink(block, i)) block.errors[i] = 0;
    }
  }

  /// `prepare` may change each block before its pieces are visited.
  template <class Visit>
  void for_each_piece(const Visit& visit, const std::function<void(Block&)>& prepare = {}) const {
    Block block;
    std::vector<std::int64_t> index(axes_.size());
    for (std::int64_t first = 0; first < expected_.count(); first += block.sizes.size()) {
      read(first, block);
      if (prepare) prepare(block);
      for (std::int64_t start = 0; start < block.sizes.size();) {
        const std::int64_t length = std::min(block.sizes.size() - start, axes_.back().size - index.back());
        visit(Piece{block, start, length, index});
        start += length;
        index.back() += length;
        for (std::size_t axis = axes_.size() - 1; axis > 0 && index[axis] == axes_[axis].size; --axis) {
          index[axis] = 0;
          ++index[axis - 1];
        }
      }
    }
  }

  /// Fills in the sums of each axis. @return Whether any element is zero on one side only.
  bool add_up() {
    bool crosses_zero = false;
    for (Axis& axis : axes_) axis.sums.setZero(axis.size, 4);
    const auto square = [&](Block& block) {
      crosses_zero = crosses_zero || !block.crossing_zero.empty();
      const bool all_count = block.counts.minCoeff() > 0;
      for (Array* elements : {&block.errors, &block.noises, &block.sizes}) {
        for (std::int64_t i = 0; !all_count && i < elements->size(); ++i)
          (*elements)[i] = block.counts[i] > 0 ? (*elements)[i] : 0;
        *elements = elements->square();
      }
    };
    const auto add = [&](const Piece& piece) {
      const std::array terms{&piece.block.errors, &piece.block.noises, &piece.block.sizes, &piece.block.counts};
      for (int sum = 0; const Array* elements : terms) {
        axes_.back().sums.col(sum).segment(piece.index.back(), piece.length) += piece.of(*elements);
        const double total = piece.of(*elements).sum();
        for (std::size_t axis = 0; axis + 1 < axes_.size(); ++axis) axes_[axis].sums(piece.index[axis], sum) += total;
        ++sum;
      }
    };
    for_each_piece(add, square);
    return crosses_zero;
  }

  [[nodiscard]] bool is_at_kink(const Block& block, std::int64_t i) const {
    return block.errors[i] <= floor_margin * floor_;
  }

  /// Rounding takes a few elements across the kink of a Relu, where no run saw any noise. Many would be a fault.
  void excuse_kinks() {
    constexpr double most_at_kinks = 0.02;
    double at_kinks = 0;
    Block block;
    for (std::int64_t first = 0; first < expected_.count(); first += block.sizes.size()) {
      read(first, block);
      for (const std::int64_t i : block.crossing_zero) at_kinks += is_at_kink(block, i) ? 1 : 0;
    }
    excuses_kinks_ = at_kinks <= most_at_kinks * count_;
    if (excuses_kinks_) add_up();
  }

  void measure_slices(Axis& axis) {
    // Measured from n samples, noise comes out k times too small about once in k^n times. A slice's floor is raised by
    // the factor at which that happens to one slice in this many tensors.
    constexpr double tensors_per_miss = 100;
    const auto slices = static_cast<double>(axis.size);
    axis.floors.resize(axis.size);
    double elements = -1;
    double allowance = 1;
    double chance = 1;
    for (std::int64_t i = 0; i < axis.size; ++i) {
      const Sums slice = axis.sums.row(i);
      if (slice[count] != std::exchange(elements, slice[count])) {
        allowance = std::pow(tensors_per_miss * slices, 1 / std::max(elements * static_cast<double>(noise_.runs), 1.0));
        chance = 1 + largest_of(slices) / std::sqrt(std::max(elements, 1.0));
      }
      const double measured = root_mean(slice, noises);
      const double likely_most = std::max(measured * allowance, relative_floor_ * root_mean(slice, values));
      axis.floors[i] = std::max(measured, std::min(likely_most, floor_));
      result_.multiple = std::max(result_.multiple, ratio(root_mean(slice, errors), axis.floors[i] * chance));
    }
    axis.sums.resize(0, 4);
  }

  /// An element's own few samples may be small by chance. So its slices speak too, and so does its size.
  void measure_elements(const Piece& piece) {
    constexpr std::size_t most_outliers = 5;
    const Block& block = piece.block;
    double by_other_axes = floor_ > 0 ? 1 : 0;
    for (std::size_t axis = 0; floor_ > 0 && axis + 1 < axes_.size(); ++axis)
      by_other_axes *= axes_[axis].floors[piece.index[axis]] / floor_;
    const auto floors = piece.of(block.noises)
                            .max(relative_floor_ * piece.of(block.sizes))
                            .max(by_other_axes * axes_.back().floors.segment(piece.index.back(), piece.length));
    result_.peak = std::max(result_.peak, unit_ * (piece.of(block.noises) * piece.of(block.counts)).maxCoeff());
    const double worst = (piece.of(block.errors) / floors.max(std::numeric_limits<double>::min())).maxCoeff();
    result_.multiple = std::max(result_.multiple, worst / element_chance_);
    if (worst <= floor_margin) return;
    const Array allowed = floor_margin * floors;
    const auto is_worse = [](const Outlier& left, const Outlier& right) {
      return left.error / left.allowed > right.error / right.allowed;
    };
    const double least_listed =
        result_.worst.size() < most_outliers ? 0 : result_.worst.back().error / result_.worst.back().allowed;
    result_.beyond += (piece.of(block.errors) > allowed).count();
    for (std::int64_t i = 0; worst > floor_margin * least_listed && i < piece.length; ++i) {
      const Outlier outlier{block.first + piece.start + i, unit_ * block.errors[piece.start + i], unit_ * allowed[i]};
      if (outlier.error <= outlier.allowed) continue;
      result_.worst.insert(std::ranges::upper_bound(result_.worst, outlier, is_worse), outlier);
      if (result_.worst.size() > most_outliers) result_.worst.pop_back();
    }
  }

  const Tensor expected_;
  const Tensor actual_;
  const Noise& noise_;
  double last_rounding_;
  /// Engines may flush to zero what is below the least normal number.
  double flushed_ = actual_.dtype() == DType::float32 ? std::numeric_limits<float>::min() : 0;
  double unit_ = 1;
  std::vector<Axis> axes_;
  /// Of the whole tensor, in that unit.
  double count_ = 0;
  double floor_ = 0;
  double relative_floor_ = 0;
  double element_chance_ = 1;
  bool excuses_kinks_ = false;
  Excess result_;
};

inline Excess excess_over(const Noise& noise, const Tensor& expected, const Tensor& actual) {
  return FloorMeasure(expected, actual, noise).measure();
}

}  // namespace onnxprobe::detail::trace
