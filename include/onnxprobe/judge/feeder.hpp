#pragma once

// Feeds a model a recorded call, by the user's rules, and pairs its outputs with those that were recorded.

#include <algorithm>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/judge/as_runtimes_do.hpp>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/runtime/machine_failure.hpp>
#include <onnxprobe/store/recording.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::judge {

/// Which sides have a cache in the other order than that which the names suggest.
struct CacheOrder {
  bool other_for_inputs = false;
  bool other_for_outputs = false;
};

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

/// The rules that tie one of the model's inputs.
inline MapOptions rules_for_inputs(MapOptions map, const onnx::ModelProto& model) {
  const std::vector<ValueInfo> inputs = graph::feedable_inputs(model);
  std::erase_if(map.rules, [&](const MapRule& rule) {
    return rule.path.empty() || std::ranges::count(inputs, rule.name, &ValueInfo::name) == 0;
  });
  return map;
}

class Feeder {
 public:
  Feeder(Subject& model, MapOptions map, Limits limits = {})
      : subject(model), map_(std::move(map)), limits_(std::move(limits)) {}

  /// The call's outputs may be None. The outcome is not decided yet. Inputs that do not fit the model are its failure.
  /// @throws Error only for a mistake in the rules, or a lack of memory.
  [[nodiscard]] Outcome run(const Recording& call, CacheOrder turned) const {
    Outcome outcome{&subject, {.label = call_label(call.name)}};
    Trial& trial = outcome.trial;
    try {
      MappedInputs mapped = mapped_inputs(call, turned.other_for_inputs);
      trial.feeds = std::move(mapped.feeds);
      outcome.input_mapping = std::move(mapped.mapping);
    } catch (const Error& error) {
      if (runtime::is_machine_failure(error.info()) || error.info().code == "bad_map") throw;
      outcome.failure = error.info();
      return outcome;
    }
    Result result = subject.run(trial.feeds);
    trial.outputs = std::move(result.outputs);
    outcome.failure = std::move(result.failure);
    if (call.outputs.is_none() && (!expects_outputs || !call.failure.empty())) return outcome;
    const MapOptions options = output_options(call, turned.other_for_outputs);
    outcome.expected_tree = outcome.failure ? call.outputs : with_shapes_of(trial.outputs, call);
    outcome.output_mapping = outcome.failure ? graph::map_declared(graph::declared_outputs(subject.structure().graph()),
                                                                   call.outputs, false, options)
                                             : map_outputs(trial.outputs, outcome.expected_tree, options);
    if (!outcome.failure) adapt_outputs(outcome);
    if (!call.unfetched_outputs.empty()) {
      outcome.output_mapping.notes.push_back("not fetched, so not compared: " +
                                             printable(first_few(call.unfetched_outputs, ", ")));
    }
    expect(linked_values(outcome.expected_tree, outcome.output_mapping), limits_, trial);
    return outcome;
  }

  /// The other orders that would map the call differently. There are none when the names settle the order.
  [[nodiscard]] std::vector<CacheOrder> rival_orders(const Recording& call, const Outcome& outcome) const {
    if (outcome.failure || call.outputs.is_none()) return {};
    const bool inputs = mapped_inputs(call, !order.other_for_inputs).mapping != outcome.input_mapping;
    const bool outputs =
        map_outputs(outcome.trial.outputs, outcome.expected_tree, output_options(call, !order.other_for_outputs))
            .links != outcome.output_mapping.links;
    std::vector<CacheOrder> orders;
    if (inputs && outputs) orders.push_back({!order.other_for_inputs, !order.other_for_outputs});
    if (inputs) orders.push_back({!order.other_for_inputs, order.other_for_outputs});
    if (outputs) orders.push_back({order.other_for_inputs, !order.other_for_outputs});
    return orders;
  }

  /// Runs the call in the order that brings its outputs nearest, and keeps that order for later calls.
  /// @throws Error if the inputs do not fit the model.
  Outcome run_in_best_order(const Recording& call) {
    // Another order counts only if it ends most of the difference, since the model may be wrong as well.
    constexpr double most_left = 0.5;
    Outcome best = run(call, order);
    if (best.failure && !call.failure.empty()) {
      best.failure->remedy = concat(best.trial.label, " threw when it was recorded too; to go on without it, name the ",
                                    "files of the other calls, as in FOLDER/call*.inputs.onnx");
    }
    if (best.failure && best.trial.feeds.is_none()) rethrow_at(Error(*best.failure), utf8_of(subject.file), {});
    for (const CacheOrder rival : rival_orders(call, best)) {
      if (is_same(best.trial.expected, items_named_like(best.trial.outputs, best.trial.expected))) break;
      Outcome other = run(call, rival);
      if (!(other.distance() < most_left * best.distance())) continue;
      best = std::move(other);
      order = rival;
    }
    return best;
  }

  [[nodiscard]] MappedInputs mapped_inputs(const Recording& call, bool turned) const {
    return map_inputs(subject.structure(), call.inputs, graph::options_for_inputs(map_options(turned), call.outputs));
  }

  /// The same feeding, for an edit of the model.
  [[nodiscard]] Feeder for_edited(Subject& edited) const {
    Feeder other(edited, map_, limits_);
    other.order = order;
    return other;
  }

  Subject& subject;
  CacheOrder order;
  /// A call without outputs is taken to have returned None.
  bool expects_outputs = false;

 private:
  [[nodiscard]] MapOptions map_options(bool turned) const { return {map_.rules, map_.other_cache_order != turned}; }

  /// Leaves out just the outputs that the call did not ask for, so that one which is lost otherwise still fails.
  [[nodiscard]] MapOptions output_options(const Recording& call, bool turned) const {
    MapOptions options = map_options(turned);
    // The user's rules come later, and so prevail.
    for (const std::string& name : call.unfetched_outputs) options.rules.insert(options.rules.begin(), {.name = name});
    return options;
  }

  MapOptions map_;
  Limits limits_;
};

}  // namespace onnxprobe::detail::judge
