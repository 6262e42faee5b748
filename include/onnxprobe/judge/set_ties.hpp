#pragma once

// Whether the unpaired items of a set only fall on the other side of a threshold, or of another choice, by rounding.

#include <algorithm>
#include <onnxprobe/judge/agree.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <vector>

namespace onnxprobe::detail::judge {

/// Items pair by nearness if they have no tolerance. Whether all the pairs of this run are also as right as those of
/// the trial's own `report` may be.
inline bool has_right_pairs(const Trial& trial, const Report& report, const SetReport& set, const Value& run) {
  // The run's noise comes on top of the error.
  constexpr double with_noise = 2;
  const Report compared = trial.compare(run);
  const compare::Arranged sides = trial.arrange({}, run);
  return std::ranges::all_of(compared.leaves, [&](const LeafReport& leaf) {
    if (!set.has_leaf(leaf.path) || leaf.match()) return true;
    const auto output = has_values(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
    if (!output || !trial.is_automatic || !trial.is_automatic(leaf.path)) return false;
    const auto own = std::ranges::find(report.leaves, leaf.path, &LeafReport::path);
    const bool has_floor = own != report.leaves.end() && own->floor && own->floor->atol;
    return (has_floor && leaf.max_abs <= with_noise * *own->floor->atol) ||
           is_same(output->in(sides.expected), output->in(sides.actual));
  });
}

/// Whether each missing item comes in some of the `runs`, and each extra one stays away in some. The runs are the
/// model's outputs while its choices may flip, and `set` is a position in the report.
inline bool come_and_go(const Trial& trial, const Report& report, std::size_t set, const std::vector<Value>& runs) {
  const SetReport& pairing = *report.leaves[set].set;
  std::vector<UnpairedItem> open = pairing.unpaired;
  for (const Value& run : runs) {
    if (run.size() != trial.outputs.size()) continue;
    const SetReport against_expected = *trial.arrange({}, run).sets.at(set).set;
    const SetReport against_actual = *trial.arrange(trial.outputs, run).sets.at(set).set;
    if (!against_expected.obstacle.empty() || !against_actual.obstacle.empty()) continue;
    const auto lacks = [](const SetReport& other, const std::optional<Shape>& index) {
      return std::ranges::find(other.unpaired, index, &UnpairedItem::expected) != other.unpaired.end();
    };
    const bool is_right = has_right_pairs(trial, report, pairing, run);
    for (UnpairedItem& item : open) {
      if (item.expected && is_right && !lacks(against_expected, item.expected)) item.expected.reset();
      if (item.actual && lacks(against_actual, item.actual)) item.actual.reset();
    }
  }
  return pairing.obstacle.empty() &&
         std::ranges::none_of(open, [](const UnpairedItem& item) { return item.expected || item.actual; });
}

}  // namespace onnxprobe::detail::judge
