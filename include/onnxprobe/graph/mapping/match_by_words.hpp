#pragma once

// Links slots to candidates by their names, in three steps:
//
//   1. names that are equal, or equal but for case and punctuation;
//   2. whole families, such as `past.0.key`, `past.0.value`, ... to `cache[0][0]`, `cache[0][1]`, ...;
//   3. single names that share words, such as `attention_mask` and `mask`.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::matching {

/// Two names with a lower `word_likeness`, such as `position_ids` and `token_type_ids`, are still a better guess than
/// the order. But the link is no surer, so it is reported as made by order.
inline constexpr double min_sure_likeness = 0.5;

/// Links each open slot to the one candidate, if there is just one, for which `spelling(name)` is the same.
template <class Spelling>
void match_spellings(Pairing& pairing, const Spelling& spelling) {
  std::unordered_map<std::string, Indices> by_spelling;
  for (const std::size_t candidate : pairing.open_candidates()) {
    const Candidate& item = pairing.candidates[candidate];
    if (!item.positional) by_spelling[spelling(item.name)].push_back(candidate);
  }
  by_spelling.erase("");
  for (std::size_t slot = 0; slot < pairing.slots.size(); ++slot) {
    const auto found = pairing.choice(slot) ? by_spelling.end() : by_spelling.find(spelling(pairing.slots[slot].name));
    if (found == by_spelling.end() || found->second.size() != 1) continue;
    const std::size_t candidate = found->second.front();
    if (!pairing.is_taken(candidate) && pairing.fit(slot, candidate) != Fit::none) {
      pairing.link(slot, candidate, MatchedBy::name);
    }
  }
}

inline void match_by_name(Pairing& pairing) {
  match_spellings(pairing, [](const std::string& name) { return name; });
  match_spellings(pairing, [](const std::string& name) { return join(split_name(name), "."); });
}

/// Slots, or candidates, whose names differ only in their coordinates.
struct NameFamily {
  /// Those of the first member.
  const NameParts* parts = nullptr;
  Indices members = {};
  /// One row for each member, after `normalize_coordinates`.
  std::vector<Coordinates> coordinates = {};

  /// Whether the members vary in two coordinates, as a cache does in its layer and its role (key or value).
  [[nodiscard]] bool is_grid() const { return coordinates.front().size() == 2; }
};

/// Drops the columns that never change, and makes those that count from 1 count from 0.
inline void normalize_coordinates(std::vector<Coordinates>& rows) {
  for (std::size_t column = rows.front().size(); column-- > 0;) {
    const auto [lowest, highest] = std::minmax_element(
        rows.begin(), rows.end(), [&](const auto& left, const auto& right) { return left[column] < right[column]; });
    const std::int64_t low = (*lowest)[column];
    const bool constant = low == (*highest)[column];
    for (Coordinates& row : rows) {
      row[column] -= low == 1 ? 1 : 0;
      if (constant) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
    }
  }
}

/// Groups `members` by `key_of`, in the order of each group's first member. A family has at least two members.
template <class PartsOf, class KeyOf>
std::vector<NameFamily> families_of(const Indices& members, const PartsOf& parts_of, const KeyOf& key_of) {
  std::vector<NameFamily> families;
  std::unordered_map<std::string, std::size_t> positions;
  for (const std::size_t member : members) {
    const NameParts& parts = parts_of(member);
    if (parts.coordinates.empty()) continue;
    const auto [position, is_new] = positions.emplace(key_of(member), families.size());
    if (is_new) families.push_back({.parts = &parts});
    families[position->second].members.push_back(member);
    families[position->second].coordinates.push_back(parts.coordinates);
  }
  std::erase_if(families, [](const NameFamily& family) { return family.members.size() < 2; });
  for (NameFamily& family : families) normalize_coordinates(family.coordinates);
  return families;
}

/// The families among the open candidates. A positional argument that is a leaf joins none, since its only coordinate
/// is its position. With `per_argument`, no family spans two arguments.
inline std::vector<NameFamily> candidate_families(const Pairing& pairing, bool per_argument) {
  const std::vector<Candidate>& all = pairing.candidates;
  Indices members = pairing.open_candidates();
  std::erase_if(members, [&](std::size_t i) {
    return all[i].value.is_none() || (all[i].positional && all[i].name.find('.') == std::string::npos);
  });
  return families_of(
      members, [&](std::size_t i) -> const NameParts& { return all[i].parts; },
      [&](std::size_t i) {
        return per_argument ? concat(all[i].parts.stem, ' ', all[i].name.substr(0, all[i].name.find('.')))
                            : all[i].parts.stem;
      });
}

/// For each slot of the family, the candidate at its coordinates; empty unless every slot has one that suits it.
inline Indices align_families(const Pairing& pairing, const NameFamily& slots, const NameFamily& candidates,
                              bool transposed) {
  std::map<Coordinates, std::size_t> at;
  for (std::size_t i = 0; i < candidates.members.size(); ++i) {
    Coordinates place = candidates.coordinates[i];
    if (transposed) std::reverse(place.begin(), place.end());
    at.emplace(std::move(place), candidates.members[i]);
  }
  Indices aligned;
  for (std::size_t i = 0; i < slots.members.size(); ++i) {
    const auto found = at.find(slots.coordinates[i]);
    if (found == at.end() || pairing.is_taken(found->second)) return {};
    if (pairing.fit(slots.members[i], found->second) < Fit::castable) return {};
    aligned.push_back(found->second);
    at.erase(found);
  }
  return aligned;
}

/// Like `align_families`, for a grid of candidates that may be [layer][role] or [role][layer].
///
/// If the names on both sides say "key" or "value", there is no doubt. Otherwise the likelier order is tried first, and
/// then the other; unless the grid is square, only one can fit. `other_cache_order` changes the likelier order only
/// when the slots' names give no role, because a model that calls a value a key is wrong, and must not be made to
/// match.
inline Indices align_either_way(const Pairing& pairing, const NameFamily& slots, const NameFamily& candidates,
                                bool other_cache_order) {
  if (!candidates.is_grid() || (slots.parts->has_role && candidates.parts->has_role)) {
    return align_families(pairing, slots, candidates, false);
  }
  const bool transposed =
      slots.parts->has_role ? pairing.candidates[candidates.members[0]].in_tuple_of_lists : other_cache_order;
  const Indices aligned = align_families(pairing, slots, candidates, transposed);
  return aligned.empty() ? align_families(pairing, slots, candidates, !transposed) : aligned;
}

struct FamilyPair {
  const NameFamily* slots;
  const NameFamily* candidates;
  double likeness;
};

/// The families of slots and of candidates that may belong together, the most alike first.
inline std::vector<FamilyPair> likely_pairs(const std::vector<NameFamily>& of_slots,
                                            const std::vector<NameFamily>& of_candidates) {
  std::vector<FamilyPair> pairs;
  for (const NameFamily& slots : of_slots) {
    for (const NameFamily& candidates : of_candidates) {
      if (slots.members.size() != candidates.members.size()) continue;
      const double likeness = word_likeness(slots.parts->words, candidates.parts->words);
      // Without a shared word, two lists of one length may be chance. Two grids of one size hardly are.
      if (likeness > 0 || candidates.coordinates.front().size() > 1) pairs.push_back({&slots, &candidates, likeness});
    }
  }
  std::sort(pairs.begin(), pairs.end(), [](const FamilyPair& a, const FamilyPair& b) {
    return std::tie(b.likeness, a.slots, a.candidates) < std::tie(a.likeness, b.slots, b.candidates);
  });
  return pairs;
}

inline void match_families(Pairing& pairing, bool per_argument, bool other_cache_order) {
  const std::vector<NameFamily> of_candidates = candidate_families(pairing, per_argument);
  const std::vector<NameFamily> of_slots = families_of(
      pairing.open_slots(), [&](std::size_t i) -> const NameParts& { return pairing.slot_parts[i]; },
      [&](std::size_t i) { return pairing.slot_parts[i].stem; });
  const std::vector<FamilyPair> pairs = likely_pairs(of_slots, of_candidates);
  for (const FamilyPair& pair : pairs) {
    if (pairing.choice(pair.slots->members.front())) continue;
    // A rival shares one of the two families, and is as alike. Then only the order has chosen between them.
    const bool has_rival = std::any_of(pairs.begin(), pairs.end(), [&](const FamilyPair& other) {
      return (other.slots == pair.slots) != (other.candidates == pair.candidates) && other.likeness == pair.likeness;
    });
    const Indices aligned = align_either_way(pairing, *pair.slots, *pair.candidates, other_cache_order);
    for (std::size_t i = 0; i < aligned.size(); ++i) {
      pairing.link(pair.slots->members[i], aligned[i], has_rival ? MatchedBy::order : MatchedBy::words);
    }
  }
}

/// How alike two names are, from 0 to 1. It is 0 if the value does not fit, or if both have coordinates and they
/// differ.
inline double single_likeness(const Pairing& pairing, std::size_t slot, std::size_t candidate) {
  const Candidate& item = pairing.candidates[candidate];
  const NameParts& wanted = pairing.slot_parts[slot];
  // The position of an argument is no part of its name.
  const auto first = item.parts.coordinates.begin() + (item.positional && !item.parts.coordinates.empty() ? 1 : 0);
  const auto last = item.parts.coordinates.end();
  const bool same_place = std::equal(first, last, wanted.coordinates.begin(), wanted.coordinates.end());
  if (!same_place && first != last && !wanted.coordinates.empty()) return 0;
  if (item.value.is_none() || pairing.fit(slot, candidate) < Fit::castable) return 0;
  return word_likeness(wanted.words, item.parts.words);
}

/// The highest likeness that a slot or a candidate has been offered, and by whom. After a tie, it is by nobody.
struct BestOffer {
  double likeness = 0;
  std::optional<std::size_t> index = {};

  void offer(double offered, std::size_t from) {
    if (offered == likeness) index.reset();
    if (offered > likeness) *this = {offered, from};
  }
};

/// Links a slot and a candidate when each is the other's best offer. That can end a tie elsewhere, so it repeats.
inline void match_singles(Pairing& pairing) {
  for (bool progress = true; progress;) {
    std::vector<BestOffer> of_slot(pairing.slots.size());
    std::vector<BestOffer> of_candidate(pairing.candidates.size());
    const Indices candidates = pairing.open_candidates();
    for (const std::size_t slot : pairing.open_slots()) {
      for (const std::size_t candidate : candidates) {
        const double likeness = single_likeness(pairing, slot, candidate);
        of_slot[slot].offer(likeness, candidate);
        of_candidate[candidate].offer(likeness, slot);
      }
    }
    progress = false;
    for (std::size_t slot = 0; slot < of_slot.size(); ++slot) {
      if (!of_slot[slot].index || of_candidate[*of_slot[slot].index].index != slot) continue;
      const bool is_sure = of_slot[slot].likeness >= min_sure_likeness;
      pairing.link(slot, *of_slot[slot].index, is_sure ? MatchedBy::words : MatchedBy::order);
      progress = true;
    }
  }
}

/// Families are sought within single arguments first, and then across them, as in `f(keys, values)`.
inline void match_by_words(Pairing& pairing, bool other_cache_order) {
  match_families(pairing, /*per_argument=*/true, other_cache_order);
  match_families(pairing, /*per_argument=*/false, other_cache_order);
  match_singles(pairing);
}

}  // namespace onnxprobe::detail::graph::matching
