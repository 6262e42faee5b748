#pragma once

// The last resort of matching: what is left pairs up in order, as far as dtypes and shapes allow.

#include <algorithm>
#include <numeric>
#include <onnxprobe/graph/mapping/match_by_words.hpp>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::matching {

/// The open candidates. With `other_cache_order`, a cache in the order k0,k1,v0,v1 becomes k0,v0,k1,v1, and the
/// reverse.
inline Indices candidates_in_order(const Pairing& pairing, bool other_cache_order) {
  Indices order = pairing.open_candidates();
  if (!other_cache_order) return order;
  Indices replacement(pairing.candidates.size());
  std::iota(replacement.begin(), replacement.end(), std::size_t{0});
  for (const NameFamily& family : candidate_families(pairing, false)) {
    if (!family.is_grid()) continue;
    const std::size_t major = std::is_sorted(family.coordinates.begin(), family.coordinates.end()) ? 1 : 0;
    Indices ranks(family.members.size());
    std::iota(ranks.begin(), ranks.end(), std::size_t{0});
    std::sort(ranks.begin(), ranks.end(), [&](std::size_t left, std::size_t right) {
      return std::pair(family.coordinates[left][major], left) < std::pair(family.coordinates[right][major], right);
    });
    for (std::size_t i = 0; i < ranks.size(); ++i) replacement[family.members[i]] = family.members[ranks[i]];
  }
  for (std::size_t& candidate : order) candidate = replacement[candidate];
  return order;
}

/// Links the two lists in order, if they are equally long and every pair fits exactly. For a positional argument, whose
/// place is evidence too, the rank and a castable dtype suffice.
inline bool match_one_to_one(Pairing& pairing, const Indices& slots, const Indices& candidates) {
  const bool all_fit = std::equal(slots.begin(), slots.end(), candidates.begin(), candidates.end(),
                                  [&](std::size_t slot, std::size_t candidate) {
                                    const bool positional = pairing.candidates[candidate].positional;
                                    return pairing.fit(slot, candidate) >= (positional ? Fit::castable : Fit::exact);
                                  });
  for (std::size_t i = 0; all_fit && i < slots.size(); ++i) pairing.link(slots[i], candidates[i], MatchedBy::order);
  return all_fit;
}

/// Gives each slot the first free candidate that fits it. If none is free, it takes one from a slot that can move to
/// another (an augmenting path, as in bipartite matching).
class Seating {
 public:
  Seating(Pairing& pairing, const Indices& candidates)
      : pairing_(pairing), candidates_(candidates), holders_(candidates.size()) {}

  bool seat(std::size_t slot, Fit least) {
    std::vector<bool> asked(candidates_.size());
    return seat(slot, least, asked);
  }

  void commit() const {
    for (std::size_t i = 0; i < holders_.size(); ++i) {
      if (holders_[i]) pairing_.link(holders_[i]->slot, candidates_[i], MatchedBy::order);
    }
  }

 private:
  struct Holder {
    std::size_t slot;
    Fit least;
  };

  bool seat(std::size_t slot, Fit least, std::vector<bool>& asked) {
    for (const bool displacing : {false, true}) {
      for (std::size_t i = 0; i < candidates_.size(); ++i) {
        if (holders_[i].has_value() != displacing || asked[i] || pairing_.fit(slot, candidates_[i]) < least) continue;
        asked[i] = true;
        if (displacing && !seat(holders_[i]->slot, holders_[i]->least, asked)) continue;
        holders_[i] = Holder{slot, least};
        return true;
      }
    }
    return false;
  }

  Pairing& pairing_;
  const Indices& candidates_;
  std::vector<std::optional<Holder>> holders_;
};

/// Tries all the candidates one to one, then those that are not None, then the tensors. Failing that, it seats required
/// slots before optional ones, and good fits before poor ones.
inline void match_by_order(Pairing& pairing, bool other_cache_order) {
  Indices slots = pairing.open_slots();
  const Indices candidates = candidates_in_order(pairing, other_cache_order);
  Indices not_none = candidates;
  std::erase_if(not_none, [&](std::size_t i) { return pairing.candidates[i].value.is_none(); });
  Indices tensors = not_none;
  std::erase_if(tensors, [&](std::size_t i) { return !pairing.candidates[i].value.is_tensor(); });
  if (match_one_to_one(pairing, slots, candidates) || match_one_to_one(pairing, slots, not_none) ||
      match_one_to_one(pairing, slots, tensors)) {
    return;
  }
  std::sort(slots.begin(), slots.end(), [&](std::size_t left, std::size_t right) {
    return std::pair(pairing.slots[left].is_optional, left) < std::pair(pairing.slots[right].is_optional, right);
  });
  Seating seating(pairing, not_none);
  for (const Fit least : {Fit::exact, Fit::dtype_and_rank, Fit::castable, Fit::kind}) {
    // A tensor of the wrong rank or dtype is linked only when the counts leave no doubt. The error then names it.
    if (least == Fit::kind && tensors.size() != pairing.open_slots().size()) break;
    Indices unseated;
    for (const std::size_t slot : slots) {
      if (!seating.seat(slot, least)) unseated.push_back(slot);
    }
    slots = std::move(unseated);
  }
  seating.commit();
}

}  // namespace onnxprobe::detail::graph::matching
