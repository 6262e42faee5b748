#pragma once

// Cheap experiments on a call that fails.
//
// Each adds to the outcome's remarks, and says whether it explains the failure.

#include <algorithm>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/trace/vary.hpp>
#include <optional>

namespace onnxprobe::detail::probes {

inline bool has_swapped_inputs(judge::Outcome& outcome) {
  // A cache has hundreds of pairs.
  constexpr std::size_t most_pairs = 12;
  const Value& feeds = outcome.trial.feeds;
  std::size_t tried = 0;
  for (const auto& [first, second] : trace::exchangeable_feeds(feeds)) {
    // A fused attention takes its lengths from the mask, and writes past its memory if they are wrong.
    const bool gives_lengths =
        is_among(outcome.subject->padding_mask, {feeds.key(first).str(), feeds.key(second).str()});
    if (gives_lengths || trace::are_equal(feeds.items()[first], feeds.items()[second])) continue;
    if (++tried > most_pairs) break;
    const std::optional<Value> outputs = outcome.subject->attempt(trace::with_exchanged(feeds, first, second));
    if (!outputs || !outcome.passes(*outputs)) continue;
    // Under a tolerance near the floor, exchanging the terms of a sum may pass by luck.
    outcome.measure_floor();
    if (judge::is_within_floor(outcome.report)) return false;
    outcome.remarks.add_finding(
        judge::swapped_finding(outcome.trial.label, feeds.key(first).str(), feeds.key(second).str()));
    return true;
  }
  return false;
}

/// The tolerance is tighter than the model can meet.
inline bool is_rounding(judge::Outcome& outcome) {
  outcome.measure_floor();
  const auto failing = std::ranges::find_if_not(outcome.report.leaves, &LeafReport::match);
  if (failing == outcome.report.leaves.end() || !judge::is_within_floor(outcome.report)) return false;
  outcome.remarks.add_finding(judge::rounding_finding(outcome.trial.label, *failing));
  return true;
}

inline bool is_tf32(judge::Outcome& outcome) {
  // TF32 keeps 10 of float32's 23 bits.
  constexpr double coarser = 0x1p13;
  const RuntimeInfo engine = outcome.subject->engine.info();
  if (!engine.uses_tf32 || outcome.subject->dtype == DType::float16) return false;
  outcome.measure_floor();
  const bool may_explain = std::ranges::all_of(outcome.report.leaves, [](const LeafReport& leaf) {
    return leaf.match() || (leaf.floor && leaf.floor->multiple <= trace::floor_margin * coarser);
  });
  if (may_explain) outcome.remarks.add_warning(judge::tf32_warning(outcome.trial.label, engine));
  return may_explain;
}

/// The call is right on the trusted engine.
inline bool is_engine(judge::Outcome& outcome) {
  const Runtime* trusted = outcome.subject->other_engine();
  if (trusted == nullptr || !outcome.is_right(outcome.measure_floor().exposed)) return false;
  outcome.remarks.add_finding(
      judge::engine_finding(outcome.trial.label, outcome.subject->engine.info(), trusted->info()));
  return true;
}

}  // namespace onnxprobe::detail::probes
