#pragma once

// The experiments `expose`, which gives every tensor of a run, and `splice`, which runs on from given values.

#include <functional>
#include <map>
#include <numeric>
#include <onnxprobe/trace/isolate.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::trace {

/// The values of one run that are known.
using Run = std::map<Id, Kept>;

struct NodeFailure {
  Id node;
  std::string cause;
  /// That of the Error.
  std::string code = {};
};

struct Runs {
  std::vector<Run> runs;
  /// The nodes that failed in the first run. What depends on them stays unknown.
  std::vector<NodeFailure> failures = {};
};

/// Turns a node's inputs in each run into its outputs. Experiments differ in what they do around `Lab::isolate`.
using Step = std::function<std::vector<Values>(Id node, std::vector<Values> inputs)>;

/// A dict of feeds as the start of a run. An input that is neither fed nor has a default is None.
inline Run run_from(const Flow& flow, const Value& feeds) {
  Run run;
  for (Id id = 0; id < flow.values.size(); ++id) {
    const graph::FlowValue& input = flow.values[id];
    const Value* fed = input.declared == nullptr ? nullptr : feeds.find(input.name);
    if (fed != nullptr || (input.declared != nullptr && input.stored == nullptr))
      run[id] = Kept::borrowed(fed != nullptr ? *fed : Value());
  }
  return run;
}

/// The model's outputs that the run knows, as a session gives them.
inline Value outputs_of(const Lab& lab, const Run& run) {
  std::vector<Entry> outputs;
  for (const Id id : lab.flow.outputs()) {
    const auto known = run.find(id);
    if (known == run.end() && lab.flow.values[id].stored == nullptr) continue;
    outputs.push_back({lab.flow.values[id].name, known != run.end() ? known->second.get() : lab.value_in({}, id)});
  }
  return Value::dict(std::move(outputs));
}

inline std::vector<NamedRun> named_runs(const Flow& flow, const std::vector<Run>& runs) {
  std::vector<NamedRun> named(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [id, value] : runs[i]) named[i][flow.values[id].name] = value;
  }
  return named;
}

/// The run must outlive the result.
inline Examples examples_in(const Run& run) {
  return [&run](Id id) { return run.contains(id) ? run.at(id).get() : Value(); };
}

/// What runs share is read from the store once.
inline std::vector<Values> inputs_of(const Lab& lab, Id node, const std::vector<Run>& runs) {
  std::vector<Values> inputs(runs.size());
  for (const Id id : lab.reads(node)) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const auto known = runs[i].find(id);
      if (known == runs[i].end()) continue;
      const bool is_shared = i > 0 && runs[0].contains(id) && runs[0].at(id) == known->second;
      inputs[i][id] = is_shared ? inputs[0][id] : known->second.get();
    }
  }
  return inputs;
}

/// Takes several runs through the steps side by side, so that each node is loaded once, until they know `wanted`.
///
/// What the first run knows already is not computed. Other values are dropped after their last reader.
inline Runs run_together(const Lab& lab, std::vector<Run> starts, const Ids& wanted, const Step& step) {
  Runs result{std::move(starts)};
  std::vector<Run>& runs = result.runs;
  Ids unknown = wanted;
  std::erase_if(unknown, [&](Id id) { return runs[0].contains(id); });
  const Ids steps = lab.steps_for(unknown, [&](Id id) { return runs[0].contains(id); });
  std::map<Id, Id> last_reader;
  for (const Id node : steps) {
    for (const Id id : lab.reads(node)) last_reader[id] = node;
  }
  for (const Id id : wanted) last_reader[id] = no_id;

  for (const Id node : steps) {
    std::vector<Values> outputs(runs.size());
    const auto failure = engine_failure([&] { outputs = step(node, inputs_of(lab, node, runs)); });
    if (failure) result.failures.push_back({node, failure->cause, failure->code});
    for (std::size_t i = 0; i < runs.size(); ++i) {
      for (const auto& [id, value] : outputs[i]) {
        if (!last_reader.contains(id) || runs[i].contains(id)) continue;
        const bool is_shared = i > 0 && is_same_data(value, outputs[0][id]);
        runs[i][id] = is_shared ? runs[0][id] : lab.store.keep(value);
      }
      for (const Id id : lab.reads(node)) {
        if (last_reader[id] == node) runs[i].erase(id);
      }
    }
  }
  return result;
}

inline Step plain_step(const Lab& lab) {
  return [&lab](Id node, const std::vector<Values>& inputs) { return lab.isolate(node, inputs); };
}

/// Every value that the outputs depend on. `on_step` hears of each node before it runs.
inline Runs expose(const Lab& lab, const Value& feeds, const std::function<void(Id)>& on_step = {}) {
  const Run start = run_from(lab.flow, feeds);
  Ids wanted;
  for (const auto& [id, input] : start) wanted.push_back(id);
  for (const Id node : lab.steps_for(lab.flow.outputs(), [](Id) { return false; })) {
    wanted.insert(wanted.end(), lab.flow.nodes[node].outputs.begin(), lab.flow.nodes[node].outputs.end());
  }
  return run_together(lab, {start}, wanted, [&](Id node, const std::vector<Values>& inputs) {
    if (on_step) on_step(node);
    return lab.isolate(node, inputs);
  });
}

/// The model's outputs when the `given` values stand in for what their nodes would make.
inline Value splice(const Lab& lab, const Value& feeds, Run given) {
  given.merge(run_from(lab.flow, feeds));
  return outputs_of(lab, run_together(lab, {std::move(given)}, lab.flow.outputs(), plain_step(lab)).runs[0]);
}

}  // namespace onnxprobe::detail::trace
