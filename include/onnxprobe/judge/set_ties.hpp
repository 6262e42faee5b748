#pragma once

// Whether the unpaired items of a set only fall on the other side of a threshold, or of another choice, by rounding.

#include <algorithm>
#include <onnxprobe/judge/trial.hpp>
#include <vector>

namespace onnxprobe::detail::judge {

/// Whether each missing item comes in some of the `runs`, and each extra one stays away in some. The runs are the
/// model's outputs while its choices may flip, and `set` is a position in a report.
inline bool come_and_go(const Trial& trial, std::size_t set, const SetReport& report, const std::vector<Value>& runs) {
  std::vector<UnpairedItem> open = report.unpaired;
  for (const Value& run : runs) {
    if (run.size() != trial.outputs.size()) continue;
    const SetReport against_expected = *trial.arrange({}, run).sets.at(set).set;
    const SetReport against_actual = *trial.arrange(trial.outputs, run).sets.at(set).set;
    if (!against_expected.obstacle.empty() || !against_actual.obstacle.empty()) continue;
    const auto lacks = [](const SetReport& pairing, const std::optional<Shape>& index) {
      return std::ranges::find(pairing.unpaired, index, &UnpairedItem::expected) != pairing.unpaired.end();
    };
    for (UnpairedItem& item : open) {
      if (item.expected && !lacks(against_expected, item.expected)) item.expected.reset();
      if (item.actual && lacks(against_actual, item.actual)) item.actual.reset();
    }
  }
  return report.obstacle.empty() &&
         std::ranges::none_of(open, [](const UnpairedItem& item) { return item.expected || item.actual; });
}

}  // namespace onnxprobe::detail::judge
