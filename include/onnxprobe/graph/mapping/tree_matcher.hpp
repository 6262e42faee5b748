#pragma once

// Ties the items of nested inputs or outputs to a model's flat ones: first as the user says, then by equal names, then
// by the words and indices in names, and last by order. A list may feed a sequence, and None an optional.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/mapping/match_by_order.hpp>
#include <onnxprobe/graph/mapping/match_by_words.hpp>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

class TreeMatcher {
 public:
  /// With `is_call`, the tree may be the pair (args, kwargs).
  TreeMatcher(const Value& tree, bool is_call, const MapOptions& options, matching::Fit least = matching::Fit::kind)
      : tree_(tree),
        is_call_(is_call),
        hidden_keys_(is_call && is_args_and_kwargs(tree) ? 1 : 0),
        options_(options),
        least_(least) {}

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
    pairing.heeds_purposes = is_call_;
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
  bool is_call_;
  std::size_t hidden_keys_;
  const MapOptions& options_;
  matching::Fit least_;
  std::unordered_map<std::string, Link> links_;
  std::unordered_set<Key, KeyHash> taken_;
  Mapping mapping_;
};

}  // namespace onnxprobe::detail::graph
