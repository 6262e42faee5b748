#pragma once

// Holds a model's outputs to the recorded ones, under the recording's own paths.

#include <algorithm>
#include <memory>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/judge/gates.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

using ItemsByPath = std::unordered_map<Key, Value, KeyHash>;

/// The structure of `tree`, with the `items` at their paths and None for every other leaf.
inline Value with_replacements(const Value& tree, const ItemsByPath& items, Path& path) {
  if (const auto found = items.find(Key::tuple(path.keys)); found != items.end()) return found->second;
  if (!is_container(tree)) return {};
  std::vector<Value> replaced;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    path.keys.push_back(tree.key(i));
    replaced.push_back(with_replacements(tree.items()[i], items, path));
    path.keys.pop_back();
  }
  return ValueAccess::with_items(tree, std::move(replaced));
}

inline Value nested_like(const Value& recorded, const Value& outputs, const Mapping& mapping) {
  ItemsByPath items;
  for (const Link& link : mapping.links) {
    Value output = outputs[link.name];
    if (recorded.at(link.path).is_number() && output.is_tensor() && output.tensor().count() == 1) {
      output = reshaped(output.tensor(), {});
    }
    if (!items.emplace(Key::tuple(link.path.keys), std::move(output)).second) {
      fail("bad_map", concat("two outputs are mapped to ", place_text(link.path)));
    }
  }
  Path root;
  return with_replacements(recorded, items, root);
}

inline CompareOptions with_recorded_paths(CompareOptions options, const Mapping& outputs) {
  const auto translate = [&](std::string& pattern) {
    const auto named = std::ranges::find(outputs.links, pattern, &Link::name);
    if (named != outputs.links.end()) pattern = named->path.keys.empty() ? "*" : named->path.str();
  };
  for (LeafTolerance& rule : options.per_leaf) translate(rule.pattern);
  for (ItemSet& set : options.sets) std::ranges::for_each(set.paths, translate);
  return options;
}

/// Whether a rule leaves out the item at `path`, or a container around it.
inline bool is_within_left_out(Path path, const std::vector<MapRule>& rules) {
  for (; !graph::is_left_out(path, rules); path.keys.pop_back()) {
    if (path.keys.empty()) return false;
  }
  return true;
}

/// What is on one side only fails, unless a rule leaves it out.
inline void account_for_leftovers(const Value& outputs, const std::vector<MapRule>& rules, const Mapping& mapping,
                                  Report& report) {
  std::vector<LeafReport>& all = report.leaves;
  std::erase_if(all, [&](const LeafReport& leaf) { return is_within_left_out(leaf.path, rules); });
  for (LeafReport& leaf : all) {
    const std::vector<Path>& unused = mapping.unused;
    if (leaf.match() || std::find(unused.begin(), unused.end(), leaf.path) == unused.end()) continue;
    leaf.problem = Problem::missing;
    leaf.actual = {};
  }
  for (const std::string& name : mapping.unmatched) {
    all.push_back({.path = {{name}}, .problem = Problem::unexpected, .actual = {describe(outputs[name])}});
  }
}

/// The outputs that were recorded for one call, and the user's rules for them. Its functions take the model's outputs
/// as a dict by their names.
struct Recorded {
  Value tree;
  Mapping mapping;
  std::vector<MapRule> rules;
  judge::Limits limits;
  /// The model is quantised or in float16, so no default tolerance suits it.
  bool is_coarse = false;

  /// The outputs that were last arranged, and the result. Pairing a set is slow, and each judge of a call asks for it.
  std::shared_ptr<std::pair<Value, compare::Arranged>> latest = std::make_shared<std::pair<Value, compare::Arranged>>();

  [[nodiscard]] Report compared(const Value& outputs) const {
    Report report = compared_by(limits, outputs);
    for (LeafReport& leaf : report.leaves) {
      if (!leaf.quality || judge::sets_limit(limits.at(leaf.path))) continue;
      judge::hold_to_zeros(*leaf.quality);
      if (!leaf.quality->gate_failure.empty()) leaf.problem = Problem::values;
    }
    return report;
  }

  [[nodiscard]] Report compared_without_gates(const Value& outputs) const {
    return compared_by(judge::with_open_gates(limits), outputs);
  }

  /// Both trees, with the items of each set in one order.
  [[nodiscard]] compare::Arranged arranged(const Value& outputs) const {
    if (outputs.size() == 0 || !trace::is_same_data(outputs, latest->first)) {
      const compare::Arranger<> arranger(limits.tolerance, limits.options, limits.is_automatic());
      *latest = {outputs, arranger(tree, nested_like(tree, outputs, mapping))};
    }
    return latest->second;
  }

  /// As `Trial::arrange`. Two runs of the model pair by nearness, since no tolerance was meant for them.
  [[nodiscard]] compare::Arranged arranged_by_names(const Value& others, const Value& outputs) const {
    const compare::Arranger<> loosely(limits.tolerance, limits.options, [](const Path&) { return true; });
    compare::Arranged sides = others.is_none()
                                  ? arranged(outputs)
                                  : loosely(nested_like(tree, others, mapping), nested_like(tree, outputs, mapping));
    return {judge::linked_values(sides.expected, mapping), judge::linked_values(sides.actual, mapping),
            std::move(sides.sets)};
  }

 private:
  [[nodiscard]] Report compared_by(const judge::Limits& given, const Value& outputs) const {
    const compare::Arranged sides = arranged(outputs);
    const bool only_measures_the_rest =
        is_coarse && !given.auto_tolerance && judge::has_gates(given.tolerance, given.options);
    Report report = judge::compare_outputs(sides.expected, sides.actual, given.tolerance, given.options,
                                           only_measures_the_rest ? Gate(-infinity) : Gate());
    account_for_leftovers(outputs, rules, mapping, report);
    report.leaves.insert(report.leaves.begin(), sides.sets.begin(), sides.sets.end());
    return report;
  }
};

}  // namespace onnxprobe::detail::check
