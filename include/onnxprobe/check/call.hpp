#pragma once

// Runs one recording, and compares what comes out with what was recorded.

#include <algorithm>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

namespace onnxprobe::detail::check {

struct CacheOrder {
  bool other_for_inputs = false;
  bool other_for_outputs = false;
};

/// A call's report, and the values behind it.
struct CallOutcome {
  CallReport call = {};
  /// Flat, by the model's names; None if the call did not get so far.
  Value feeds = {};
  Value outputs = {};
  /// The model's outputs in the structure of the recorded ones.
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

/// What is on one side only fails, unless a rule leaves it out.
inline void account_for_leftovers(const Value& outputs, const std::vector<MapRule>& rules, CallReport& call) {
  std::vector<LeafReport>& all = call.report.leaves;
  std::erase_if(all, [&](const LeafReport& leaf) { return is_within_left_out(leaf.path, rules); });
  for (LeafReport& leaf : all) {
    const std::vector<Path>& unused = call.outputs.unused;
    if (leaf.match() || std::find(unused.begin(), unused.end(), leaf.path) == unused.end()) continue;
    leaf.problem = Problem::missing;
    leaf.actual = {};
  }
  for (const std::string& name : call.outputs.unmatched) {
    all.push_back({.path = {{name}}, .problem = Problem::unexpected, .actual = {describe(outputs[name])}});
  }
}

class CallChecker {
 public:
  /// `session` holds why the model did not load, if it did not.
  CallChecker(const onnx::ModelProto& model, std::variant<Session, ErrorInfo> session, const CheckOptions& options)
      : model_(model), session_(std::move(session)), options_(options) {}

  /// @throws Error only for a mistake in the options.
  [[nodiscard]] CallOutcome check(const Recording& recording, CacheOrder order) const {
    CallOutcome outcome = run(recording, order);
    if (!outcome.call.error) judge(recording, order, outcome);
    return outcome;
  }

  /// The other orders that map this call differently. There are none when the names settle the order.
  [[nodiscard]] std::vector<CacheOrder> rival_orders(const Recording& recording, const CallOutcome& outcome) const {
    if (outcome.call.error) return {};
    const MapOptions turned = map_options(true);
    const bool inputs =
        map_inputs(model_, recording.inputs, graph::options_for_inputs(turned, recording.outputs)).mapping !=
        outcome.call.inputs;
    const bool outputs = map_outputs(outcome.outputs, recording.outputs, turned) != outcome.call.outputs;
    if (inputs && outputs) return {{true, true}, {true, false}, {false, true}};
    return inputs || outputs ? std::vector<CacheOrder>{{inputs, outputs}} : std::vector<CacheOrder>();
  }

 private:
  [[nodiscard]] MapOptions map_options(bool turned) const {
    return {options_.map.rules, options_.map.other_cache_order != turned};
  }

  [[nodiscard]] CallOutcome run(const Recording& recording, CacheOrder order) const {
    CallOutcome outcome{.call = {.name = recording.name}};
    try {
      MappedInputs mapped = map_inputs(
          model_, recording.inputs, graph::options_for_inputs(map_options(order.other_for_inputs), recording.outputs));
      outcome.feeds = std::move(mapped.feeds);
      outcome.call.inputs = std::move(mapped.mapping);
      if (const auto* session = std::get_if<Session>(&session_)) {
        outcome.outputs = session->run(outcome.feeds);
      } else {
        outcome.call.error = std::get<ErrorInfo>(session_);
      }
    } catch (const Error& error) {
      if (error.info().code == "bad_map") rethrow_at(error, recording.name, {});
      outcome.call.error = error.info();
    }
    return outcome;
  }

  void judge(const Recording& recording, CacheOrder order, CallOutcome& outcome) const {
    CallReport& call = outcome.call;
    at_place(recording.name, {}, [&] {
      call.outputs = map_outputs(outcome.outputs, recording.outputs, map_options(order.other_for_outputs));
      outcome.actual = nested_like(recording.outputs, outcome.outputs, call.outputs);
      call.report = onnxprobe::compare(recording.outputs, outcome.actual, options_.tolerance,
                                       with_recorded_paths(options_.compare, call.outputs));
    });
    account_for_leftovers(outcome.outputs, options_.map.rules, call);
  }

  const onnx::ModelProto& model_;
  std::variant<Session, ErrorInfo> session_;
  const CheckOptions& options_;
};

}  // namespace onnxprobe::detail::check
