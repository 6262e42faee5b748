#pragma once

// Runs one recording, and compares what comes out with what was recorded.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/flipped_codes.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/store/recording.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

/// A call's report, and the values behind it.
struct CallOutcome : judge::Outcome {
  CallReport call = {};
  /// The model's outputs, in the structure of the recorded ones.
  Value actual = {};
  bool threw_when_recorded = false;
};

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
  for (LeafTolerance& rule : options.per_leaf) {
    const auto named = std::find_if(outputs.links.begin(), outputs.links.end(),
                                    [&](const Link& link) { return link.name == rule.pattern; });
    if (named != outputs.links.end()) rule.pattern = named->path.keys.empty() ? "*" : named->path.str();
  }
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

class CallChecker {
 public:
  CallChecker(judge::Subject& subject, const CheckOptions& options) : feeder(subject, options.map), options_(options) {
    feeder.expects_outputs = true;
  }

  /// @throws Error only for a mistake in the options, or a lack of memory.
  [[nodiscard]] CallOutcome check(const Recording& recording, judge::CacheOrder order) const {
    return at_place(recording.name, {}, [&] {
      CallOutcome outcome{feeder.run(recording, order)};
      outcome.call = {.name = recording.name, .error = outcome.failure, .inputs = outcome.input_mapping};
      outcome.threw_when_recorded = !recording.failure.empty();
      if (outcome.failure) return outcome;
      if (outcome.threw_when_recorded) {
        outcome.call.undecided = true;
      } else {
        decide(outcome);
      }
      return outcome;
    });
  }

  judge::Feeder feeder;

 private:
  /// The report has the paths of the recording, and not the model's names.
  void decide(CallOutcome& outcome) const {
    const Mapping& mapping = outcome.call.outputs = outcome.output_mapping;
    const judge::Limits limits{options_.tolerance, with_recorded_paths(options_.compare, mapping),
                               options_.auto_tolerance};
    outcome.trial.links = mapping.links;
    outcome.trial.is_automatic = limits.is_automatic();
    outcome.trial.compare = [this, mapping, recorded = outcome.expected_tree, limits](const Value& outputs) {
      Report report =
          judge::compare_outputs(recorded, nested_like(recorded, outputs, mapping), limits.tolerance, limits.options);
      account_for_leftovers(outputs, options_.map.rules, mapping, report);
      return report;
    };
    judge::decide(outcome);
    probes::excuse_flipped_codes(outcome);
    probes::decide_in_true_float16(outcome);
    outcome.call.report = outcome.report;
    outcome.call.undecided = outcome.agreement() == judge::Agreement::unknown;
    outcome.actual = nested_like(outcome.expected_tree, outcome.shown, mapping);
  }

  const CheckOptions& options_;
};

}  // namespace onnxprobe::detail::check
