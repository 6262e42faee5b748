#pragma once

// Matching by names: equal ones, then whole families such as a cache, then single names that share words.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::matching {

/// Links the names whose `spelling` is the same.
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

/// Names that differ only in their coordinates.
struct NameFamily {
  const NameParts* parts = nullptr;
  Indices members = {};
  /// Of each member, without the columns that never change, and counted from 0 if they count from 1.
  std::vector<Coordinates> coordinates = {};

  [[nodiscard]] bool is_grid() const { return coordinates.front().size() == 2; }
};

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

/// The families of two or more among `members`, in the order of their first members.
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

/// Plain positional arguments form no family. With `per_argument`, no family spans two arguments.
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
inline Indices align_families(const Pairing& pairing, const NameFamily& slots, const NameFamily& items,
                              bool transposed) {
  std::map<Coordinates, std::size_t> at;
  for (std::size_t i = 0; i < items.members.size(); ++i) {
    Coordinates place = items.coordinates[i];
    if (transposed) std::reverse(place.begin(), place.end());
    at.emplace(std::move(place), items.members[i]);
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

/// Unless both sides say key and value, a grid may be [layer][role] or [role][layer]. Its sizes mostly tell which.
/// Only names that say neither may be turned on request: a model that calls a value a key is wrong.
inline Indices align_either_way(const Pairing& pairing, const NameFamily& slots, const NameFamily& items,
                                bool other_order) {
  if (!items.is_grid() || (slots.parts->has_role && items.parts->has_role)) {
    return align_families(pairing, slots, items, false);
  }
  const bool transposed = slots.parts->has_role ? pairing.candidates[items.members[0]].in_tuple_of_lists : other_order;
  const Indices aligned = align_families(pairing, slots, items, transposed);
  return aligned.empty() ? align_families(pairing, slots, items, !transposed) : aligned;
}

inline void match_families(Pairing& pairing, bool per_argument, bool other_order) {
  const std::vector<NameFamily> item_families = candidate_families(pairing, per_argument);
  const std::vector<NameFamily> slot_families = families_of(
      pairing.open_slots(), [&](std::size_t i) -> const NameParts& { return pairing.slot_parts[i]; },
      [&](std::size_t i) { return pairing.slot_parts[i].stem; });
  struct Option {
    const NameFamily* slots;
    const NameFamily* items;
    double likeness;
  };
  std::vector<Option> options;
  for (const NameFamily& slots : slot_families) {
    for (const NameFamily& items : item_families) {
      if (slots.members.size() != items.members.size()) continue;
      const double likeness = word_likeness(slots.parts->words, items.parts->words);
      // A list of plain numbers on both sides is no evidence; a grid is.
      if (likeness > 0 || items.coordinates.front().size() > 1) options.push_back({&slots, &items, likeness});
    }
  }
  std::sort(options.begin(), options.end(), [](const Option& a, const Option& b) {
    return std::tie(b.likeness, a.slots, a.items) < std::tie(a.likeness, b.slots, b.items);
  });
  for (const Option& option : options) {
    if (pairing.choice(option.slots->members.front())) continue;
    const bool has_rival = std::any_of(options.begin(), options.end(), [&](const Option& other) {
      return (other.slots == option.slots) != (other.items == option.items) && other.likeness == option.likeness;
    });
    const Indices aligned = align_either_way(pairing, *option.slots, *option.items, other_order);
    for (std::size_t i = 0; i < aligned.size(); ++i) {
      pairing.link(option.slots->members[i], aligned[i], has_rival ? MatchedBy::order : MatchedBy::words);
    }
  }
}

inline double single_likeness(const Pairing& pairing, std::size_t slot, std::size_t candidate) {
  const Candidate& item = pairing.candidates[candidate];
  const NameParts& wanted = pairing.slot_parts[slot];
  const auto first = item.parts.coordinates.begin() + (item.positional && !item.parts.coordinates.empty() ? 1 : 0);
  const auto last = item.parts.coordinates.end();
  const bool same_place = std::equal(first, last, wanted.coordinates.begin(), wanted.coordinates.end());
  if (!same_place && first != last && !wanted.coordinates.empty()) return 0;
  if (item.value.is_none() || pairing.fit(slot, candidate) < Fit::castable) return 0;
  return word_likeness(wanted.words, item.parts.words);
}

/// The best score that one side has seen, and whom it was for, unless it was tied.
struct Favourite {
  double score = 0;
  std::optional<std::size_t> index = {};

  void offer(double offered, std::size_t from) {
    if (offered == score) index.reset();
    if (offered > score) *this = {offered, from};
  }
};

/// Links each slot and candidate that are more like each other than like any third, until there are no more.
inline void match_singles(Pairing& pairing) {
  for (bool progress = true; progress;) {
    std::vector<Favourite> of_slot(pairing.slots.size());
    std::vector<Favourite> of_candidate(pairing.candidates.size());
    const Indices candidates = pairing.open_candidates();
    for (const std::size_t slot : pairing.open_slots()) {
      for (const std::size_t candidate : candidates) {
        const double score = single_likeness(pairing, slot, candidate);
        of_slot[slot].offer(score, candidate);
        of_candidate[candidate].offer(score, slot);
      }
    }
    progress = false;
    for (std::size_t slot = 0; slot < of_slot.size(); ++slot) {
      if (!of_slot[slot].index || of_candidate[*of_slot[slot].index].index != slot) continue;
      // One shared word in three, as in position_ids and token_type_ids, is a better guess than order but no surer.
      pairing.link(slot, *of_slot[slot].index, of_slot[slot].score >= 0.5 ? MatchedBy::words : MatchedBy::order);
      progress = true;
    }
  }
}

inline void match_by_words(Pairing& pairing, bool other_order) {
  match_families(pairing, true, other_order);
  match_families(pairing, false, other_order);
  match_singles(pairing);
}

}  // namespace onnxprobe::detail::graph::matching
