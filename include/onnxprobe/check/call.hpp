#pragma once

// Runs one recording, and compares what comes out with what was recorded.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/check/examiner.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/runtime/machine_failure.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

struct CacheOrder {
  bool other_for_inputs = false;
  bool other_for_outputs = false;
};

/// A call's report, and the values behind it.
struct CallOutcome {
  CallReport call = {};
  /// Its feeds and outputs are None if the call did not get so far.
  Trial trial = {};
  Judgement judgement = {};
  /// The recorded outputs, and the model's in their structure.
  Value recorded = {};
  Value actual = {};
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

/// The recorded outputs, with each flat raw dump in the shape of the model's output if that has as many elements.
inline Value with_shapes_of(const Value& outputs, const Recording& recording) {
  if (recording.unshaped_outputs.empty()) return recording.outputs;
  const bool is_bare = recording.outputs.is_tensor();
  std::vector<Value> items = is_bare ? std::vector{recording.outputs}
                                     : std::vector(recording.outputs.items().begin(), recording.outputs.items().end());
  for (const std::size_t position : recording.unshaped_outputs) {
    if (position >= items.size() || position >= outputs.size() || !outputs.items()[position].is_tensor()) continue;
    const Tensor& actual = outputs.items()[position].tensor();
    if (items[position].tensor().count() == actual.count())
      items[position] = reshaped(items[position].tensor(), actual.shape());
  }
  return is_bare ? items[0] : ValueAccess::with_items(recording.outputs, std::move(items));
}

/// A recording's name without its folder.
inline std::string call_label(const std::string& name) {
  const std::string file = utf8_of(path_of(name).filename());
  return name.empty() ? "a call" : printable(file.empty() ? name : file);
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
  /// The options of the latest call, with the names of outputs turned into recorded paths.
  CompareOptions by_path_;

 public:
  CallChecker(const onnx::ModelProto& model, Subject subject, const CheckOptions& options)
      : examiner(std::move(subject), options.auto_tolerance || has_no_limits(options.tolerance, options.compare)
                                         ? leaves_without_tolerance(options.tolerance, by_path_)
                                         : nullptr),
        model_(model),
        options_(options) {}

  /// @throws Error only for a mistake in the options, or a lack of memory.
  [[nodiscard]] CallOutcome check(const Recording& recording, CacheOrder order) {
    CallOutcome outcome = run(recording, order);
    if (!outcome.call.error) at_place(recording.name, {}, [&] { judge(recording, order, outcome); });
    return outcome;
  }

  /// The other orders that map this call differently. There are none when the names settle the order.
  [[nodiscard]] std::vector<CacheOrder> rival_orders(const Recording& recording, const CallOutcome& outcome) const {
    if (outcome.call.error) return {};
    const MapOptions turned = map_options(true);
    const bool inputs =
        map_inputs(model_, recording.inputs, graph::options_for_inputs(turned, recording.outputs)).mapping !=
        outcome.call.inputs;
    const bool outputs = map_outputs(outcome.trial.outputs, outcome.recorded, turned) != outcome.call.outputs;
    if (inputs && outputs) return {{true, true}, {true, false}, {false, true}};
    return inputs || outputs ? std::vector<CacheOrder>{{inputs, outputs}} : std::vector<CacheOrder>();
  }

  Examiner examiner;
  /// Why the model did not load. Every call then fails with it.
  std::optional<ErrorInfo> load_failure;

 private:
  [[nodiscard]] MapOptions map_options(bool turned) const {
    return {options_.map.rules, options_.map.other_cache_order != turned};
  }

  [[nodiscard]] CallOutcome run(const Recording& recording, CacheOrder order) {
    CallOutcome outcome{.call = {.name = recording.name}, .trial = {.label = call_label(recording.name)}};
    try {
      MappedInputs mapped = map_inputs(
          model_, recording.inputs, graph::options_for_inputs(map_options(order.other_for_inputs), recording.outputs));
      outcome.trial.feeds = std::move(mapped.feeds);
      outcome.call.inputs = std::move(mapped.mapping);
      outcome.call.error = load_failure;
      if (!load_failure) outcome.trial.outputs = examiner.session().run(outcome.trial.feeds);
    } catch (const Error& error) {
      if (runtime::is_machine_failure(error.info()) || is_among(error.info().code, {"bad_map", "no_engine"}))
        rethrow_at(error, recording.name, {});
      outcome.call.error = error.info();
    }
    return outcome;
  }

  void judge(const Recording& recording, CacheOrder order, CallOutcome& outcome) {
    Trial& trial = outcome.trial;
    const Value& recorded = outcome.recorded = with_shapes_of(trial.outputs, recording);
    const Mapping mapping = map_outputs(trial.outputs, recorded, map_options(order.other_for_outputs));
    by_path_ = with_recorded_paths(options_.compare, mapping);
    trial.links = mapping.links;
    trial.expected = linked_values(recorded, mapping);
    trial.compare = [this, mapping, recorded, by_path = by_path_](const Value& outputs) {
      Report report = compare_outputs(recorded, nested_like(recorded, outputs, mapping), options_.tolerance, by_path);
      account_for_leftovers(outputs, options_.map.rules, mapping, report);
      return report;
    };
    outcome.call.outputs = mapping;
    outcome.judgement = examiner.judge(trial);
    outcome.call.report = outcome.judgement.report;
    outcome.call.undecided = outcome.judgement.is_undecided();
    outcome.actual = nested_like(recorded, outcome.judgement.outputs, mapping);
  }

  const onnx::ModelProto& model_;
  const CheckOptions& options_;
};

}  // namespace onnxprobe::detail::check
