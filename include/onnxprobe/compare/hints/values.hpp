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

/// Whether `scale * expected + offset` leaves under 1% of the squared error, and explains every element.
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
      explained = explained && residual <= limits.atol + limits.rtol * std::abs(guess) + 0.02 * pair.error;
      left_over += residual * residual;
    });
  }
  return explained && left_over <= sums.squared_errors / 100;
}

[[gnu::cold]] inline std::optional<Hint> find_affine_hint(const Pairing& pairing, const Totals& totals) {
  const Sums& sums = totals.sums;
  if (totals.mismatches < 4 || totals.non_finite.mismatches > 0) return std::nullopt;
  // A constant offset is as large as the mean absolute error, with either sign.
  const auto size =
      static_cast<double>(sums.errors / static_cast<long double>(pairing.expected().count() - totals.non_finite.pairs));
  for (const double offset : {size, -size}) {
    if (explains_every_pair(pairing, sums, 1, offset)) {
      return Hint{"offset", concat("actual is expected ", offset < 0 ? "minus " : "plus ", number_text(size, 4))};
    }
  }
  const auto scale = static_cast<double>(sums.products / sums.squared_expected);
  if (!std::isfinite(scale) || !explains_every_pair(pairing, sums, scale, 0)) return std::nullopt;
  std::string message = concat("actual is expected times ", number_text(scale, 5));
  if (std::abs(scale) < 0.75) append(message, ", that is, divided by ", number_text(1 / scale, 5));
  return Hint{"scaled", message};
}

/// The indices of one axis at which mismatches occur: their range, and each of them while they are few.
class AxisSpread {
 public:
  void add(std::int64_t index) {
    first_ = std::min(first_, index);
    last_ = std::max(last_, index);
    if (count_ > few_.size()) return;
    std::size_t at = 0;
    while (at < count_ && few_[at] < index) ++at;
    if (at < count_ && few_[at] == index) return;
    for (++count_; at < std::min(count_, few_.size()); ++at) std::swap(index, few_[at]);
  }

  /// How many indices the description covers.
  [[nodiscard]] std::int64_t width() const {
    return count_ == 0 ? 0 : is_listed() ? static_cast<std::int64_t>(count_) : last_ - first_ + 1;
  }

  [[nodiscard]] bool is_everywhere(std::int64_t size) const { return count_ > 0 && width() == size; }

  /// The logarithm of the number of descriptions of this kind and width.
  [[nodiscard]] double log_choices(std::int64_t size) const {
    return (is_listed() ? static_cast<double>(count_) : count_ == 1 ? 1 : 2) * std::log(static_cast<double>(size));
  }

  [[nodiscard]] std::string text(std::int64_t size) const {
    if (count_ == 1) return concat("index ", first_, first_ == size - 1 ? " (the last)" : "");
    if (!is_listed()) return concat("indices ", first_, " to ", last_, last_ == size - 1 ? " (the end)" : "");
    return concat("indices ", join(std::span(few_.data(), count_), ", "));
  }

 private:
  [[nodiscard]] bool is_listed() const {
    return count_ <= few_.size() && static_cast<std::int64_t>(count_) < last_ - first_ + 1;
  }

  std::int64_t first_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t last_ = 0;
  std::size_t count_ = 0;
  std::array<std::int64_t, 8> few_{};
};

/// Whether mismatches that fell at random would hardly ever all land in the described part of an axis.
inline bool is_unlikely(const AxisSpread& spread, std::int64_t size, std::int64_t count, std::int64_t mismatches) {
  const std::int64_t part = count / size * spread.width();
  double log_chance = spread.log_choices(size);
  const double threshold = std::log(mismatches == part ? 1e-3 : 1e-5);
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
    bool hopeful = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      hopeful = hopeful || (shape[axis] > 1 && spreads[axis].width() < shape[axis] - shape[axis] / 100);
    }
    if (!hopeful) return;
  }
  for (std::size_t axis = 0; axis < shape.size() && leaf.hints.size() < 3; ++axis) {
    if (!confined(axis) || !is_unlikely(spreads[axis], shape[axis], leaf.count, leaf.mismatches)) continue;
    leaf.hints.push_back(
        {"slice", concat("every mismatch is at ", spreads[axis].text(shape[axis]), " of axis ", axis)});
  }
}

}  // namespace onnxprobe::detail::compare
