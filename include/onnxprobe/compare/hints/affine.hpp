#pragma once

// Recognises an actual tensor that is scaled or offset, as a whole or by each index of one axis, and one that also runs
// backwards along an axis.

#include <algorithm>
#include <array>
#include <cmath>
#include <onnxprobe/compare/hints/lines.hpp>

namespace onnxprobe::detail::compare {

/// The lines that a message lists. Up to this size, an axis is taken to be an image's channels.
inline constexpr std::size_t max_channels = 4;
inline constexpr double brightest_pixel = 255;
/// A smaller scale is also shown as a divisor, since "divided by 255" says more than "times 0.0039216".
inline constexpr double max_scale_shown_as_divisor = 0.75;

/// Lines that explain every pair: one for the whole tensor, or one for each index of an axis.
class Lines {
 public:
  /// `worst` is the index of a pair that surely mismatches, or else of any pair.
  Lines(HintSearch& search, const Window& actual, const PerAxis& worst)
      : search_(search), actual_(actual), worst_(worst) {}

  ONNXPROBE_DETAIL_RARE bool fit_whole(const Window& expected, Freedom freedom) {
    return fit(expected, actual_.rank, freedom);
  }

  /// With a scale and an offset: for the whole tensor if that will do, and otherwise along the first axis that does.
  ONNXPROBE_DETAIL_RARE bool fit_any(const Window& expected) {
    if (fit_whole(expected, Freedom::both)) return true;
    for (std::size_t axis = 0; axis < actual_.rank; ++axis) {
      if (actual_.sizes[axis] > 1 && fit(expected, axis, Freedom::both)) return true;
    }
    return false;
  }

  [[nodiscard]] const Line& first() const { return listed_[0]; }
  [[nodiscard]] bool run_along(std::size_t axis) const { return axis_ == axis; }

  /// Continues a hint, as with " times [2, 3] plus [0, 1] along axis 1".
  ONNXPROBE_DETAIL_RARE void say_numbers() const {
    if (has_scales_) say_list(" times ", &Line::scale);
    if (has_offsets_) say_list(" plus ", &Line::offset);
    if (axis_ < actual_.rank) search_.say({" along axis ", axis_});
  }

  [[nodiscard]] ONNXPROBE_DETAIL_RARE const char* likely_cause() const {
    if (all_scales_near(brightest_pixel)) return ": the pixels are not divided by 255";
    if (all_scales_near(1 / brightest_pixel)) return ": the pixels are divided by 255 once too often";
    if (count_ > max_channels) return ": a weight or a bias differs, or the statistics of a normalisation";
    if (!has_scales_) return ": another mean is subtracted, or none";
    if (!has_offsets_)
      return count_ > 1 ? ": the division by each channel's deviation is missing, or the deviations differ" : "";
    return ": the normalisation is missing, or has another mean and deviation";
  }

 private:
  /// A message shows four digits, so a smaller share of a value is taken for nothing.
  static constexpr double negligible = 1e-4;
  /// The indices of each axis around the worst pair on which a guess is tried first: enough to refute a line.
  static constexpr std::int64_t probe_side = 8;

  /// `axis` is the rank for one line in all.
  ONNXPROBE_DETAIL_RARE bool fit(const Window& expected, std::size_t axis, Freedom freedom) {
    axis_ = axis;
    Window near_expected = expected;
    Window near_actual = actual_;
    for (std::size_t other = 0; other < actual_.rank; ++other) {
      const std::int64_t length = other == axis ? 1 : std::min(probe_side, actual_.sizes[other]);
      const std::int64_t start = std::min(worst_[other], actual_.sizes[other] - length);
      near_expected = near_expected.narrowed(other, start, length);
      near_actual = near_actual.narrowed(other, start, length);
    }
    LineFit probe(search_);
    return probe.explains(near_expected, near_actual, freedom) && fit_every_slice(expected, freedom);
  }

  bool fit_every_slice(const Window& expected, Freedom freedom) {
    const bool is_whole = axis_ == actual_.rank;
    count_ = is_whole ? 1 : static_cast<std::size_t>(actual_.sizes[axis_]);
    has_scales_ = has_offsets_ = false;
    LineFit slices(search_);
    for (std::size_t i = 0; i < count_; ++i) {
      const auto index = static_cast<std::int64_t>(i);
      if (!slices.explains(is_whole ? expected : expected.narrowed(axis_, index, 1),
                           is_whole ? actual_ : actual_.narrowed(axis_, index, 1), freedom))
        return false;
      Line line = slices.line();
      if (freedom == Freedom::both && std::abs(line.offset) < negligible * std::abs(line.scale) * slices.spread())
        line.offset = 0;
      has_scales_ = has_scales_ || std::abs(line.scale - 1) > negligible;
      has_offsets_ = has_offsets_ || line.offset != 0;
      if (i < max_channels) listed_[i] = line;
    }
    return slices.is_convincing(freedom) && (has_scales_ || has_offsets_ || freedom != Freedom::both);
  }

  ONNXPROBE_DETAIL_RARE void say_list(const char* verb, double Line::* part) const {
    search_.say({verb, count_ > 1 ? "[" : ""});
    for (std::size_t i = 0; i < std::min(count_, max_channels); ++i)
      search_.say({i > 0 ? ", " : "", number_text(listed_[i].*part, 4)});
    search_.say({count_ > max_channels ? ", ...]" : count_ > 1 ? "]" : ""});
  }

  /// Within a hundredth, which takes in those who divide by 256.
  [[nodiscard]] bool all_scales_near(double wanted) const {
    for (std::size_t i = 0; i < std::min(count_, max_channels); ++i) {
      if (std::abs(listed_[i].scale / wanted - 1) > 0.01) return false;
    }
    return true;
  }

  HintSearch& search_;
  const Window& actual_;
  const PerAxis& worst_;
  std::size_t axis_ = 0;
  std::size_t count_ = 0;
  std::array<Line, max_channels> listed_;
  bool has_scales_ = false;
  bool has_offsets_ = false;
};

ONNXPROBE_DETAIL_RARE inline bool find_offset_or_scale(HintSearch& search, const Window& expected, Lines& lines) {
  if (lines.fit_whole(expected, Freedom::offset)) {
    const double offset = lines.first().offset;
    search.add_hint("offset",
                    {"actual is expected ", offset < 0 ? "minus " : "plus ", number_text(std::abs(offset), 4)});
    return true;
  }
  if (!lines.fit_whole(expected, Freedom::scale)) return false;
  const double scale = lines.first().scale;
  search.add_hint("scaled", {"actual is expected times ", number_text(scale, 5)});
  if (std::abs(scale) < max_scale_shown_as_divisor) search.say({", that is, divided by ", number_text(1 / scale, 5)});
  search.say({std::abs(scale - 1) > 0.5 ? lines.likely_cause() : ""});
  return true;
}

ONNXPROBE_DETAIL_RARE inline bool find_affine(HintSearch& search, const Window& expected, Lines& lines) {
  if (!lines.fit_any(expected)) return false;
  search.add_hint("affine", {"actual is expected"});
  lines.say_numbers();
  search.say({lines.likely_cause()});
  return true;
}

/// What it usually means that this axis runs backwards.
inline const char* cause_of_reversal(const Window& tensor, std::size_t axis) {
  constexpr std::int64_t colours = 3;
  const std::size_t rank = tensor.rank;
  if (rank < 3) return ": it is filled or read backwards";
  const bool has_channels_last = tensor.sizes[rank - 1] <= colours && tensor.sizes[rank - 3] > colours;
  const std::size_t channels = has_channels_last ? rank - 1 : rank - 3;
  const std::size_t rows = has_channels_last ? rank - 3 : rank - 2;
  if (axis == channels && tensor.sizes[axis] == colours)
    return ": BGR for RGB, or the reverse; OpenCV reads images as BGR";
  return axis == rows       ? ": the image is upside down"
         : axis == rows + 1 ? ": the image is flipped from left to right"
                            : ": it is filled or read backwards";
}

/// With `lines`, the reversed tensor may also be scaled and offset.
ONNXPROBE_DETAIL_RARE inline bool find_reversal(HintSearch& search, const Window& expected, const Window& actual,
                                                Lines* lines) {
  for (std::size_t axis = 0; axis < expected.rank; ++axis) {
    if (expected.sizes[axis] == 1) continue;
    const Window reversed = expected.reversed(axis);
    if (lines != nullptr ? !lines->fit_any(reversed)
                         : !search.match_in_order(reversed, actual) ||
                               !search.is_beyond_chance(actual, static_cast<double>(expected.rank)))
      continue;
    search.add_hint("reversed", {"actual is expected with axis ", axis, " reversed"});
    if (lines != nullptr) {
      search.say({", and then"});
      lines->say_numbers();
    }
    search.say({cause_of_reversal(expected, axis)});
    if (lines != nullptr)
      search.say({lines->run_along(axis) ? ". Reversing before normalising gives such numbers"
                                         : ". Its normalisation differs too"});
    return true;
  }
  return false;
}

}  // namespace onnxprobe::detail::compare
