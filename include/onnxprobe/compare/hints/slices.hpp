#pragma once

// Recognises an actual tensor that is wrong only at some indices of one axis.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <onnxprobe/compare/hints/search.hpp>
#include <onnxprobe/compare/scan/pairing.hpp>

namespace onnxprobe::detail::compare {

/// A slice is named only if random mismatches would all fall into one this rarely. Less evidence is asked for when
/// every element of the slice mismatches.
inline constexpr double max_slice_chance = 1e-5;
inline constexpr double max_full_slice_chance = 1e-3;
/// Mismatches are taken to be all over an axis once they leave out at most one index in this many.
inline constexpr std::int64_t indices_per_gap = 100;
/// More would bury the report.
inline constexpr std::size_t max_slice_hints = 3;
inline constexpr std::size_t max_listed_indices = 8;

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

  /// How many indices `say` covers.
  [[nodiscard]] std::int64_t width() const {
    return count_ == 0 ? 0 : is_listed() ? static_cast<std::int64_t>(count_) : last_ - first_ + 1;
  }

  [[nodiscard]] bool is_everywhere(std::int64_t size) const { return count_ > 0 && width() == size; }

  /// The logarithm of how many such slices the axis has: `size` choices for each listed index, or for each end of a
  /// range.
  [[nodiscard]] double log_choices(std::int64_t size) const {
    return (is_listed() ? static_cast<double>(count_) : count_ == 1 ? 1 : 2) * std::log(static_cast<double>(size));
  }

  /// Continues a hint.
  void say(HintSearch& search, std::int64_t size) const {
    if (count_ == 1) return search.say({"index ", first_, first_ == size - 1 ? " (the last)" : ""});
    if (!is_listed()) return search.say({"indices ", first_, " to ", last_, last_ == size - 1 ? " (the end)" : ""});
    for (std::size_t i = 0; i < count_; ++i) search.say({i == 0 ? "indices " : ", ", listed_[i]});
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

ONNXPROBE_DETAIL_RARE inline void add_slice_hints(HintSearch& search, const Pairing& pairing, const LeafReport& leaf) {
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
    search.add_hint("slice", {"every mismatch is at "});
    spreads[axis].say(search, shape[axis]);
    search.say({" of axis ", axis});
  }
}

}  // namespace onnxprobe::detail::compare
