#pragma once

// Ties the items of nested inputs or outputs to a model's flat ones: first as the user says, then by equal names, then
// by the words and indices in names, and last by order. A list may feed a sequence, and None an optional.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/match_by_order.hpp>
#include <onnxprobe/graph/match_by_words.hpp>
#include <onnxprobe/graph/pairing.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe {

/// One of a model's inputs or outputs, and the item of a tree that stands for it.
struct Link {
  std::string name = {};
  Path path = {};
  MatchedBy by = MatchedBy::name;
  /// Matched by order, although another item of the same dtype and shape would have done as well.
  bool ambiguous = false;
  /// Set when a tensor had to be cast to the model's dtype.
  std::optional<DType> cast_from = {};

  friend bool operator==(const Link&, const Link&) = default;
};

struct Mapping {
  /// In the model's order.
  std::vector<Link> links = {};
  /// The model's inputs or outputs that have no item, but for optional ones.
  std::vector<std::string> unmatched = {};
  /// The leaves that nothing took, but for Nones.
  std::vector<Path> unused = {};

  friend bool operator==(const Mapping&, const Mapping&) = default;
};

/// Ties the model's input or output `name` to the item at `path`, which is spelled `past.keys[3]` or `past.keys.3`.
/// With an empty path, that input or output is left out; with an empty name, that item is.
struct MapRule {
  std::string name = {};
  std::string path = {};
};

struct MapOptions {
  std::vector<MapRule> rules = {};
  /// Where names do not settle a cache's order, take k0,v0,k1,v1 for k0,k1,v0,v1, and the reverse.
  bool other_cache_order = false;
};

namespace detail {

inline bool is_spelled(const Path& path, std::string_view text) {
  return text == path.str() || text == path.dotted() || text == place_text(path);
}

/// Whether a rule leaves out the item at `path`.
inline bool is_left_out(const Path& path, const std::vector<MapRule>& rules) {
  return std::any_of(rules.begin(), rules.end(),
                     [&](const MapRule& rule) { return rule.name.empty() && is_spelled(path, rule.path); });
}

class TreeMatcher {
 public:
  /// With `is_call`, the tree may be the pair (args, kwargs).
  TreeMatcher(const Value& tree, bool is_call, const MapOptions& options, matching::Fit least = matching::Fit::kind)
      : tree_(tree), hidden_keys_(is_call && is_args_and_kwargs(tree) ? 1 : 0), options_(options), least_(least) {}

  Mapping match(const std::vector<ValueInfo>& slots) && {
    std::vector<ValueInfo> containers;
    std::vector<ValueInfo> tensors;
    for (const ValueInfo& slot : slots) {
      if (!follow_rule(slot)) (slot.kind == ValueInfo::Kind::tensor ? tensors : containers).push_back(slot);
    }
    // Containers go first, since they take their leaves with them.
    if (!containers.empty()) pair_up(std::move(containers), candidates(true, slots.size() == 1));
    pair_up(std::move(tensors), candidates(false, true));

    for (const ValueInfo& slot : slots) {
      if (auto link = links_.extract(slot.name)) mapping_.links.push_back(std::move(link.mapped()));
    }
    for (matching::Candidate& item : candidates(false, true)) {
      if (!item.value.is_none()) mapping_.unused.push_back(std::move(item.path));
    }
    return std::move(mapping_);
  }

 private:
  /// Visits each item before its own items, as long as `visit` returns true.
  template <class Visit>
  static void descend(const Value& value, Path& path, const Visit& visit) {
    if (!visit(path, value)) return;
    for (std::size_t i = 0; i < value.size(); ++i) {
      path.keys.push_back(value.key(i));
      descend(value.items()[i], path, visit);
      path.keys.pop_back();
    }
  }

  [[nodiscard]] std::vector<matching::Candidate> candidates(bool containers, bool with_root) const {
    std::vector<matching::Candidate> found;
    Path root;
    descend(tree_, root, [&](const Path& path, const Value& value) {
      if (taken_.contains(Key::tuple(path.keys)) || is_left_out(path, options_.rules)) return false;
      const bool is_argument = path.keys.size() > hidden_keys_;
      const bool is_lone_root = with_root && hidden_keys_ == 0 && value.size() > 0 && !is_container(value.items()[0]);
      if (containers ? is_container(value) && (is_argument || is_lone_root) : !is_container(value)) {
        const Path inner{{path.keys.begin() + static_cast<std::ptrdiff_t>(hidden_keys_), path.keys.end()}};
        found.push_back({path, value, inner.dotted(), !is_argument || inner.keys[0].kind() != Key::Kind::string,
                         is_in_tuple_of_lists(path)});
      }
      return true;
    });
    return found;
  }

  [[nodiscard]] bool is_in_tuple_of_lists(const Path& path) const {
    if (path.keys.size() < 2) return false;
    const Value& outer = tree_.at({{path.keys.begin(), path.keys.end() - 2}});
    return outer.kind() == Value::Kind::tuple && outer[path.keys.end()[-2]].kind() == Value::Kind::list;
  }

  bool follow_rule(const ValueInfo& slot) {
    const auto rule = std::find_if(options_.rules.rbegin(), options_.rules.rend(),
                                   [&](const MapRule& given) { return given.name == slot.name; });
    if (rule == options_.rules.rend()) return false;
    if (rule->path.empty()) return true;
    Path root;
    descend(tree_, root, [&](const Path& path, const Value&) {
      if (is_spelled(path, rule->path)) take({.name = slot.name, .path = path, .by = MatchedBy::user});
      return !links_.contains(slot.name);
    });
    if (links_.contains(slot.name)) return true;
    fail("bad_map", concat("'", printable(slot.name), "' is mapped to '", printable(rule->path), "', which is no item"),
         concat("choose among ",
                printable(join(leaves(tree_), ", ", [](const Leaf& leaf) { return place_text(leaf.path); }), 600)));
  }

  void take(const Link& link) {
    taken_.insert(Key::tuple(link.path.keys));
    links_.emplace(link.name, link);
  }

  void pair_up(std::vector<ValueInfo> slots, std::vector<matching::Candidate> items) {
    matching::Pairing pairing(std::move(slots), std::move(items), least_);
    matching::match_by_name(pairing);
    matching::match_by_words(pairing, options_.other_cache_order);
    std::unordered_map<std::string, int> lookalikes;
    for (const std::size_t i : pairing.open_candidates()) ++lookalikes[describe(pairing.candidates[i].value)];
    matching::match_by_order(pairing, options_.other_cache_order);

    for (std::size_t i = 0; i < pairing.slots.size(); ++i) {
      const ValueInfo& slot = pairing.slots[i];
      if (const auto& choice = pairing.choice(i)) {
        const matching::Candidate& item = pairing.candidates[choice->candidate];
        const bool ambiguous = choice->by == MatchedBy::order && lookalikes[describe(item.value)] != 1;
        take({.name = slot.name, .path = item.path, .by = choice->by, .ambiguous = ambiguous});
      } else if (!slot.is_optional && !slot.is_initializer) {
        mapping_.unmatched.push_back(slot.name);
      }
    }
  }

  const Value& tree_;
  std::size_t hidden_keys_;
  const MapOptions& options_;
  matching::Fit least_;
  std::unordered_map<std::string, Link> links_;
  std::unordered_set<Key, KeyHash> taken_;
  Mapping mapping_;
};

/// What a value that a model returned would be declared as.
inline ValueInfo observed_info(const std::string& name, const Value& value) {
  if (value.is_none()) return {.name = name, .is_optional = true};
  if (value.is_mapping()) return {.name = name, .kind = ValueInfo::Kind::map};
  if (value.is_sequence()) return {.name = name, .kind = ValueInfo::Kind::sequence};
  return {.name = name, .dtype = value.tensor().dtype(), .shape = fixed_dims(value.tensor().shape())};
}

}  // namespace detail

/// Ties a model's `outputs`, as a session returns them, to the items of the `recorded` tree.
/// @throws Error if a rule names a path that the tree lacks.
[[nodiscard]] inline Mapping map_outputs(const Value& outputs, const Value& recorded, const MapOptions& options = {}) {
  std::vector<ValueInfo> slots;
  slots.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    slots.push_back(detail::observed_info(outputs.key(i).str(), outputs.items()[i]));
  }
  return detail::TreeMatcher(recorded, false, options).match(slots);
}

}  // namespace onnxprobe
