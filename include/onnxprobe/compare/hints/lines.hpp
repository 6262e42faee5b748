#pragma once

// Fits actual = scale * expected + offset to pairs, and tests whether that line explains each of them.

#include <algorithm>
#include <cmath>
#include <onnxprobe/compare/hints/search.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe::detail::compare {

struct Line {
  double scale = 1;
  double offset = 0;
};

/// What a fit may choose.
enum class Freedom : std::uint8_t { offset, scale, both };

/// The relative rounding of one element.
constexpr double rounding_of(DType dtype) {
  if (!is_floating(dtype) || dtype == DType::float64) return 0x1p-52;
  return dtype == DType::float32 ? 0x1p-23 : dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
}

/// Fits a line to each of some slices, and adds up how well they do.
class LineFit {
 public:
  explicit LineFit(const HintSearch& search) : search_(search) {}

  /// Fits `line()` to the pairs by least squares. @return Whether it explains every one of them.
  ONNXPROBE_DETAIL_RARE bool explains(const Window& expected, const Window& actual, Freedom freedom) {
    fit({expected, actual}, freedom);
    // Each side was rounded a few times on its way, and the line itself is a little off.
    constexpr double roundings = 4;
    constexpr double slack = 2;
    const double rounding = roundings * std::max(rounding_of(expected.dtype), rounding_of(actual.dtype));
    const double magnification = std::max(std::abs(line_.scale), 1.0);
    const Limits& limits = search_.limits();
    const double absolute = slack * limits.atol * magnification + rounding * std::abs(line_.offset);
    const double relative = slack * limits.rtol + rounding;
    const std::int64_t mismatches_before = mismatches_;
    std::int64_t between = 0;
    double left_over = 0;
    PairReader reader(expected, actual);
    for (double x = 0, y = 0; reader.next(x, y);) {
      const bool matches = search_.matches(x, y);
      if (!is_finite(x) || !is_finite(y)) {
        if (matches) continue;
        return false;
      }
      const double scaled = line_.scale * x;
      const double residual = std::abs(y - scaled - line_.offset);
      if (!is_at_most(residual, absolute + relative * std::max(std::abs(scaled), std::abs(y)))) return false;
      mismatches_ += matches ? 0 : 1;
      between += x > low_ && x < high_ ? 1 : 0;
      left_over += residual * residual;
      squared_errors_ += (y - x) * (y - x);
    }
    left_over_ += left_over;
    if (mismatches_ == mismatches_before) {
      line_ = {};
      return true;
    }
    witnesses_ += between;
    ++changed_slices_;
    // A scale near zero would pass off anything that is small or constant.
    return freedom == Freedom::offset || left_over < max_left_over * actual_squares_ || low_ == high_;
  }

  /// That of the last slice: 1 and 0 if it matched as it was.
  [[nodiscard]] const Line& line() const { return line_; }

  /// The range of the last slice's expected values.
  [[nodiscard]] double spread() const { return high_ - low_; }

  /// Whether the lines so far explain enough that noise would hardly have allowed them.
  [[nodiscard]] bool is_convincing(Freedom freedom) const {
    return mismatches_ >= min_mismatches && is_at_most(left_over_, max_left_over * squared_errors_) &&
           (freedom != Freedom::both || witnesses_ >= min_mismatches + changed_slices_);
  }

 private:
  /// A line can be fitted to fewer by chance.
  static constexpr std::int64_t min_mismatches = 4;
  /// The share of a sum of squares that a line may leave unexplained.
  static constexpr double max_left_over = 0.01;

  void fit(PairReader reader, Freedom freedom) {
    // The sums are of distances from the first pair, since a large mean would cancel their digits.
    double first_x = 0, first_y = 0, count = 0, sum_x = 0, sum_y = 0, xx = 0, xy = 0, yy = 0;
    low_ = infinity;
    high_ = -infinity;
    for (double x = 0, y = 0; reader.next(x, y);) {
      if (!is_finite(x) || !is_finite(y)) continue;
      low_ = std::min(low_, x);
      high_ = std::max(high_, x);
      if (count++ == 0 && freedom != Freedom::scale) first_x = x, first_y = y;
      x -= first_x;
      y -= first_y;
      sum_x += x;
      sum_y += y;
      xx += x * x;
      xy += x * y;
      yy += y * y;
    }
    const double weight = freedom == Freedom::scale || count == 0 ? 0 : 1 / count;
    actual_squares_ = yy - sum_y * sum_y * weight;
    const bool has_slope = freedom == Freedom::scale || (freedom == Freedom::both && low_ < high_);
    line_.scale = has_slope ? (xy - sum_x * sum_y * weight) / (xx - sum_x * sum_x * weight) : 1;
    line_.offset = first_y + sum_y * weight - line_.scale * (first_x + sum_x * weight);
  }

  const HintSearch& search_;

  // Of the last slice.
  Line line_;
  double low_ = 0;
  double high_ = 0;
  /// The squares of the actual values; of their distances from their mean if the line has an offset.
  double actual_squares_ = 0;

  // Of all slices.
  std::int64_t mismatches_ = 0;
  std::int64_t changed_slices_ = 0;
  /// The pairs of those slices that test a line, since they lie between the two ends through which any line can go.
  std::int64_t witnesses_ = 0;
  double left_over_ = 0;
  double squared_errors_ = 0;
};

}  // namespace onnxprobe::detail::compare
