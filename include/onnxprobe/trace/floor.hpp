#pragma once

// Holds an error against the rounding floor: how far noise of the size of rounding moves the same tensor.
//
// A root mean square over the whole tensor would hide a small channel beside large ones, and one wrong element among
// millions. So the error is held to the floor three times: in all, at each index of each axis, and element by element.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/wide_sum.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

/// Correct exports of pretrained models reach 3.5 times the floor. Faults in float32 start at twice this margin.
inline constexpr double floor_margin = 6;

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

inline Noise noise_between(const Tensor& plain, const std::vector<Tensor>& noisy) {
  Noise noise{std::vector<float>(static_cast<std::size_t>(as_real(plain).count())), noisy.size()};
  const double share = 1 / static_cast<double>(noisy.size());
  for (const Tensor& run : noisy) {
    for_each_pair(plain, run, [&](std::size_t i, double exact, double moved) {
      const double so_far = noise.elements[i];
      const double size = std::sqrt(so_far * so_far + (moved - exact) * (moved - exact) * share);
      if (size <= std::numeric_limits<float>::max()) noise.elements[i] = static_cast<float>(size);
    });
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
  /// The elements whose error exceeds the margin, and the worst few of them.
  std::int64_t beyond = 0;
  std::vector<Outlier> worst = {};

  [[nodiscard]] bool is_rounding() const { return is_at_most(multiple, floor_margin); }
};

class FloorMeasure {
 public:
  /// The tensors have one shape. `noise` may be empty; the two tensors' own last rounding is added to it.
  FloorMeasure(const Tensor& expected, const Tensor& actual, const Noise& noise)
      : expected_(expected),
        actual_(actual),
        noise_(noise),
        last_rounding_(std::max(roundoff(expected.dtype()), roundoff(actual.dtype())) / std::sqrt(12.0)) {
    for (const std::int64_t size : without_ones(as_real(expected).shape()))
      axes_.emplace_back(static_cast<std::size_t>(size));
  }

  Excess measure() && {
    for_each_element([&](const Element& element) { whole_.add(element); });
    result_.floor = whole_.root_mean(whole_.noise);
    result_.size = whole_.root_mean(whole_.values);
    result_.overall = result_.multiple = ratio(whole_.root_mean(whole_.errors), result_.floor);
    relative_floor_ = result_.size > 0 ? result_.floor / result_.size : 0;
    measure_slices();
    measure_elements();
    return std::move(result_);
  }

 private:
  struct Element {
    std::size_t position;
    double value;
    double error;
    double noise;
    /// One side is exactly zero.
    bool crosses_zero;

    /// A mask would swamp all sums.
    [[nodiscard]] bool counts() const { return is_finite(error) && is_finite(value) && value >= mask_below; }
  };

  /// Sums of squares.
  struct Sums {
    WideSum errors;
    WideSum noise;
    WideSum values;
    double count = 0;
    /// For a slice: the floor that it is held to.
    double floor = 0;

    void add(const Element& element) {
      if (!element.counts()) return;
      errors.add_product(element.error, element.error);
      noise.add_product(element.noise, element.noise);
      values.add_product(element.value, element.value);
      ++count;
    }

    [[nodiscard]] double root_mean(const WideSum& sum) const { return count == 0 ? 0 : sum.root_over(count); }
  };

  static double ratio(double error, double floor) { return error == 0 ? 0 : error / floor; }

  /// How many standard deviations the largest of `count` normal samples reaches.
  static double largest_of(double count) { return std::sqrt(2 * std::log(std::max(count, 1.0))); }

  template <class Visit>
  void for_each_element(const Visit& visit) {
    index_.assign(axes_.size(), 0);
    for_each_pair(expected_, actual_, [&](std::size_t i, double wanted, double got) {
      const bool is_same = wanted == got || (is_nan(wanted) && is_nan(got));
      const double gap = std::abs(got - wanted);
      const double error = is_same ? 0 : is_nan(gap) ? infinity : gap;
      const double own = is_finite(wanted) ? last_rounding_ * std::abs(wanted) : 0;
      const double noise = noise_.elements.empty() ? own : std::max<double>(own, noise_.elements[i]);
      visit(Element{i, wanted, error, noise, !is_same && (wanted == 0 || got == 0)});
      for (std::size_t axis = axes_.size(); axis-- > 0;) {
        if (++index_[axis] < axes_[axis].size()) break;
        index_[axis] = 0;
      }
    });
  }

  /// Rounding takes a few elements across the kink of a Relu, where no run saw any noise. Many would be a fault.
  [[nodiscard]] bool is_at_kink(const Element& element) const {
    return element.crosses_zero && element.error <= floor_margin * result_.floor;
  }

  void measure_slices() {
    constexpr double most_at_kinks = 0.02;
    double at_kinks = 0;
    for_each_element([&](const Element& element) { at_kinks += is_at_kink(element) ? 1 : 0; });
    excuses_kinks_ = at_kinks <= most_at_kinks * whole_.count;
    for_each_element([&](Element element) {
      if (excuses_kinks_ && is_at_kink(element)) element.error = 0;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) axes_[axis][index_[axis]].add(element);
    });
    for (std::vector<Sums>& slices : axes_) {
      const auto count = static_cast<double>(slices.size());
      for (Sums& slice : slices) {
        // From n samples, the noise comes out k times too small about once in k^n times. One slice in a hundred tensors
        // may.
        constexpr double tensors_per_miss = 100;
        const double samples = std::max(slice.count * static_cast<double>(noise_.runs), 1.0);
        const double measured = slice.root_mean(slice.noise);
        const double likely_most = std::max(measured * std::pow(tensors_per_miss * count, 1 / samples),
                                            relative_floor_ * slice.root_mean(slice.values));
        slice.floor = std::max(measured, std::min(likely_most, result_.floor));
        const double chance = 1 + largest_of(count) / std::sqrt(std::max(slice.count, 1.0));
        result_.multiple = std::max(result_.multiple, ratio(slice.root_mean(slice.errors), slice.floor * chance));
      }
    }
  }

  /// An element's own few samples may be small by chance. So its slices speak too, and so does its size.
  [[nodiscard]] double floor_of(const Element& element) const {
    double by_slices = result_.floor;
    for (std::size_t axis = 0; result_.floor > 0 && axis < axes_.size(); ++axis)
      by_slices *= axes_[axis][index_[axis]].floor / result_.floor;
    const double by_size = is_finite(element.value) ? relative_floor_ * std::abs(element.value) : 0;
    return std::max({element.noise, by_slices, by_size});
  }

  void measure_elements() {
    constexpr std::size_t most_outliers = 5;
    const double chance = std::max(1.0, largest_of(whole_.count));
    const auto is_worse = [](const Outlier& left, const Outlier& right) {
      return left.error / left.allowed > right.error / right.allowed;
    };
    for_each_element([&](const Element& element) {
      if (element.counts()) result_.peak = std::max(result_.peak, element.noise);
      if (element.error == 0 || (excuses_kinks_ && is_at_kink(element))) return;
      const double floor = floor_of(element);
      result_.multiple = std::max(result_.multiple, ratio(element.error, floor * chance));
      if (element.error <= floor_margin * floor) return;
      ++result_.beyond;
      const Outlier outlier{static_cast<std::int64_t>(element.position), element.error, floor_margin * floor};
      result_.worst.insert(std::upper_bound(result_.worst.begin(), result_.worst.end(), outlier, is_worse), outlier);
      if (result_.worst.size() > most_outliers) result_.worst.pop_back();
    });
  }

  const Tensor& expected_;
  const Tensor& actual_;
  const Noise& noise_;
  double last_rounding_;
  /// For each axis that is longer than 1, the sums at each of its indices.
  std::vector<std::vector<Sums>> axes_;
  std::vector<std::size_t> index_;
  Sums whole_;
  double relative_floor_ = 0;
  bool excuses_kinks_ = false;
  Excess result_;
};

inline Excess excess_over(const Noise& noise, const Tensor& expected, const Tensor& actual) {
  return FloorMeasure(expected, actual, noise).measure();
}

}  // namespace onnxprobe::detail::trace
