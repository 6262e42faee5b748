#pragma once

// Recognises an actual tensor that is all zeros, scaled, offset, or wrong only at some indices of one axis. Each test
// asks for evidence that noise would hardly give.

#include <algorithm>
#include <array>
#include <cmath>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/scan/totals.hpp>
#include <optional>

namespace onnxprobe::detail::compare {

/// A scale or an offset can be fitted to a few mismatches by chance.
inline constexpr std::int64_t min_affine_mismatches = 4;
/// A fitted scale or offset is itself a little off. So beyond the tolerance it may leave this share of each pair's
/// error, and in all this share of the squared error.
inline constexpr double max_unexplained_error = 0.02;
inline constexpr long double max_unexplained_squared_error = 0.01L;
/// A smaller scale is also shown as a divisor, since "divided by 255" says more than "times 0.0039216".
inline constexpr double max_scale_shown_as_divisor = 0.75;

/// A slice is named only if random mismatches would all fall into one this rarely. Less evidence is asked for when
/// every element of the slice mismatches.
inline constexpr double max_slice_chance = 1e-5;
inline constexpr double max_full_slice_chance = 1e-3;
/// Mismatches are taken to be all over an axis once they leave out at most one index in this many.
inline constexpr std::int64_t indices_per_gap = 100;
/// More would bury the report.
inline constexpr std::size_t max_slice_hints = 3;
inline constexpr std::size_t max_listed_indices = 8;

/// Whether the actual tensor is nearly `scale * expected + offset`, in every finite pair.
[[gnu::cold]] inline bool explains_every_pair(const Pairing& pairing, const Sums& sums, double scale, double offset) {
  const Limits& limits = pairing.limits();
  bool explained = true;
  long double left_over = 0;
  for (std::int64_t number = 0; explained && number < pairing.tile_count(); ++number) {
    const Tile tile = pairing.tile(number);
    pairing.judge_each({tile, 0, tile.count()}, [&](const Judged& pair, std::int64_t /*position*/) {
      if (!pair.finite()) return;
      const double guess = scale * pair.expected.real() + offset;
      const double residual = std::abs(pair.actual.real() - guess);
      explained =
          explained && residual <= limits.atol + limits.rtol * std::abs(guess) + max_unexplained_error * pair.error;
      left_over += residual * residual;
    });
  }
  return explained && left_over <= max_unexplained_squared_error * sums.squared_errors;
}

[[gnu::cold]] inline std::optional<Hint> find_affine_hint(const Pairing& pairing, const Totals& totals) {
  const Sums& sums = totals.sums;
  if (totals.mismatches < min_affine_mismatches || totals.non_finite.mismatches > 0) return std::nullopt;
  // A constant offset is as large as the mean absolute error, with either sign.
  const auto size =
      static_cast<double>(sums.errors / static_cast<long double>(pairing.expected().count() - totals.non_finite.pairs));
  for (const double offset : {size, -size}) {
    if (explains_every_pair(pairing, sums, 1, offset)) {
      return Hint{"offset", concat("actual is expected ", offset < 0 ? "minus " : "plus ", number_text(size, 4))};
    }
  }
  // The scale that leaves the least squared error.
  const auto scale = static_cast<double>(sums.products / sums.squared_expected);
  if (!std::isfinite(scale) || !explains_every_pair(pairing, sums, scale, 0)) return std::nullopt;
  std::string message = concat("actual is expected times ", number_text(scale, 5));
  if (std::abs(scale) < max_scale_shown_as_divisor)
    append(message, ", that is, divided by ", number_text(1 / scale, 5));
  return Hint{"scaled", message};
}

/// The indices of one axis at which mismatches occur: their range, and each of them while they are few.
class AxisSpread {
 public:
  void add(std::int64_t index) {
    first_ = std::min(first_, index);
    last_ = std::max(last_, index);
    if (count_ > listed_.size()) return;
    std::size_t at = 0;
    while (at < count_ && listed_[at] < index) ++at;
    if (at < count_ && listed_[at] == index) return;
    for (++count_; at < std::min(count_, listed_.size()); ++at) std::swap(index, listed_[at]);
  }

  /// How many indices `text` covers.
  [[nodiscard]] std::int64_t width() const {
    return count_ == 0 ? 0 : is_listed() ? static_cast<std::int64_t>(count_) : last_ - first_ + 1;
  }

  [[nodiscard]] bool is_everywhere(std::int64_t size) const { return count_ > 0 && width() == size; }

  /// The logarithm of how many such slices the axis has: `size` choices for each listed index, or for each end of a
  /// range.
  [[nodiscard]] double log_choices(std::int64_t size) const {
    return (is_listed() ? static_cast<double>(count_) : count_ == 1 ? 1 : 2) * std::log(static_cast<double>(size));
  }

  [[nodiscard]] std::string text(std::int64_t size) const {
    if (count_ == 1) return concat("index ", first_, first_ == size - 1 ? " (the last)" : "");
    if (!is_listed()) return concat("indices ", first_, " to ", last_, last_ == size - 1 ? " (the end)" : "");
    return concat("indices ", join(std::span(listed_.data(), count_), ", "));
  }

 private:
  [[nodiscard]] bool is_listed() const {
    return count_ <= listed_.size() && static_cast<std::int64_t>(count_) < last_ - first_ + 1;
  }

  std::int64_t first_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t last_ = 0;
  std::size_t count_ = 0;
  std::array<std::int64_t, max_listed_indices> listed_{};
};

/// Whether mismatches that fell at random would hardly ever all land in the described part of an axis.
inline bool is_unlikely(const AxisSpread& spread, std::int64_t size, std::int64_t count, std::int64_t mismatches) {
  const std::int64_t part = count / size * spread.width();
  double log_chance = spread.log_choices(size);
  const double threshold = std::log(mismatches == part ? max_full_slice_chance : max_slice_chance);
  for (std::int64_t i = 0; i < mismatches && log_chance >= threshold; ++i) {
    log_chance += std::log(static_cast<double>(part - i) / static_cast<double>(count - i));
  }
  return log_chance < threshold;
}

[[gnu::cold]] inline void add_slice_hints(const Pairing& pairing, LeafReport& leaf) {
  const Shape& shape = pairing.expected().shape();
  std::array<AxisSpread, max_rank> spreads;
  const auto confined = [&](std::size_t axis) { return !spreads[axis].is_everywhere(shape[axis]); };
  // From both ends inwards, so that widespread noise is recognised after two tiles.
  for (std::int64_t step = 0; step < pairing.tile_count(); ++step) {
    const Tile tile = pairing.tile(step % 2 == 0 ? step / 2 : pairing.tile_count() - 1 - step / 2);
    pairing.judge_each({tile, 0, tile.count()}, [&](const Judged& pair, std::int64_t position) {
      if (pair.match) return;
      const Shape index = pairing.index_of(position);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) spreads[axis].add(index[axis]);
    });
    bool may_be_confined = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      may_be_confined =
          may_be_confined || (shape[axis] > 1 && spreads[axis].width() < shape[axis] - shape[axis] / indices_per_gap);
    }
    if (!may_be_confined) return;
  }
  for (std::size_t axis = 0; axis < shape.size() && leaf.hints.size() < max_slice_hints; ++axis) {
    if (!confined(axis) || !is_unlikely(spreads[axis], shape[axis], leaf.count, leaf.mismatches)) continue;
    leaf.hints.push_back(
        {"slice", concat("every mismatch is at ", spreads[axis].text(shape[axis]), " of axis ", axis)});
  }
}

}  // namespace onnxprobe::detail::compare
