#pragma once

// Keeps, of the faults that the mends show, those that are faults of their own.

#include <algorithm>
#include <cmath>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/search/blame.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::search {

struct Found {
  const Mend* mend;
  Blame blame;
};

template <class Kind>
const Kind* cause_in(const Blame& blame) {
  for (const Cause& cause : blame.causes) {
    if (const Kind* found = std::get_if<Kind>(&cause.difference)) return found;
  }
  return nullptr;
}

/// A step that was moved past the next node is extra before that, and missing after it. That is one fault.
inline void join_moved_steps(const Sweep& sweep, std::vector<Found>& faults) {
  const Graph& graph = sweep.executor.graph;
  for (std::size_t i = faults.size(); i-- > 1;) {
    const Mend& later = *faults[i].mend;
    Id between = later.reason == Mend::Reason::missing_step ? graph.values[later.input.tensor].maker : no_id;
    while (between != no_id && sweep.roles.converts(between))
      between = graph.values[graph.nodes[between].inputs[0]].maker;
    if (between == no_id || cause_in<cause::ExtraNodes>(faults[i - 1].blame) == nullptr ||
        !graph::has_id(graph.nodes[between].inputs, graph.nodes[faults[i - 1].blame.region[0]].outputs[0]))
      continue;
    Causes& causes = faults[i - 1].blame.causes;
    causes.insert(causes.end(), faults[i].blame.causes.begin(), faults[i].blame.causes.end());
    faults.erase(faults.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

/// Two layers may agree on another order of their channels, or on another scale. Each then differs from the reference,
/// and the splice for a fault between them shows both.
inline void drop_harmless_pairs(judge::Outcome& outcome, std::vector<Found>& faults) {
  // Each trial loads the model.
  constexpr std::size_t most_tried = 6;
  for (std::size_t i = 0; faults.size() > 2 && i < std::min(faults.size(), most_tried) && !outcome.failure; ++i) {
    const graph::Patch patch = patch_of(faults[i].blame.causes);
    const std::optional<Value> outputs =
        patch.empty() ? std::nullopt : outcome.subject->patched(patch)->attempt(outcome.trial.feeds);
    if (outputs && outcome.is_right(*outputs)) faults = {Found(faults[i])};
  }
  const auto is_reordered = [](const Found& fault) {
    const auto* weight = cause_in<cause::Constant>(fault.blame);
    if (weight == nullptr || weight->value.count() != weight->reference_value.count() ||
        !trace::takes_noise(weight->value.dtype()))
      return false;
    const double one = trace::fingerprint_of(weight->value.view()).magnitude;
    return std::abs(one - trace::fingerprint_of(weight->reference_value.view()).magnitude) <=
           one * trace::roundoff(weight->value.dtype());
  };
  if (std::ranges::count_if(faults, is_reordered) < 2) return;
  for (Found& fault : faults) {
    if (is_reordered(fault)) fault.blame.proof = {};
  }
}

}  // namespace onnxprobe::detail::search
