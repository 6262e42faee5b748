#pragma once

// Takes one run, or several side by side, through the steps of a graph. Experiments differ in what they do at each.

#include <functional>
#include <map>
#include <onnxprobe/trace/executor.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// The values of one run that were seen.
using Trace = std::map<Id, Kept>;

struct NodeFailure {
  graph::Site site;
  std::string cause;
};

struct Traces {
  std::vector<Trace> runs;
  /// The nodes that failed in the first run. What depends on them stays unknown.
  std::vector<NodeFailure> failures = {};
};

/// Turns a node's inputs in each run into its outputs.
using Step = std::function<std::vector<Values>(Id node, std::vector<Values> inputs)>;

/// A dict of feeds as the start of a run. An input that is neither fed nor has a default is None.
inline Trace trace_of(const Graph& graph, const Value& feeds) {
  Trace run;
  for (Id id = 0; id < graph.values.size(); ++id) {
    const graph::Edge& input = graph.values[id];
    const Value* fed = input.declared == nullptr ? nullptr : feeds.find(input.name);
    if (fed != nullptr || (input.declared != nullptr && input.stored == nullptr))
      run[id] = Kept::borrowed(fed != nullptr ? *fed : Value());
  }
  return run;
}

/// Those of `ids` that the run knows.
inline Values values_in(const Trace& run, const Ids& ids) {
  Values values;
  for (const Id id : ids) {
    if (const auto known = run.find(id); known != run.end()) values[id] = known->second.get();
  }
  return values;
}

inline Values values_in(const Trace& run) {
  Values values;
  for (const auto& [id, value] : run) values[id] = value.get();
  return values;
}

/// The model's outputs that the run knows, as a session gives them.
inline Value outputs_of(const Graph& graph, const Trace& run) {
  std::vector<Entry> outputs;
  for (const Id id : graph.outputs()) {
    if (run.contains(id) || graph.values[id].stored != nullptr)
      outputs.push_back({graph.values[id].name, run.contains(id) ? run.at(id).get() : graph.stored_value(id)});
  }
  return Value::dict(std::move(outputs));
}

inline std::vector<NamedTrace> named_traces(const Graph& graph, const std::vector<Trace>& runs) {
  std::vector<NamedTrace> named(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [id, value] : runs[i]) named[i][graph.values[id].name] = value;
  }
  return named;
}

/// The run must outlive the result.
inline graph::Examples examples_in(const Trace& run) {
  return [&run](Id id) { return run.contains(id) ? run.at(id).get() : Value(); };
}

/// Goes on until the runs know what is wanted. What the first knows already is not computed, and other values are
/// dropped after their last reader.
class Walk {
 public:
  Walk(const Executor& executor, std::vector<Trace> starts, const Ids& wanted)
      : traces{std::move(starts)}, executor_(executor) {
    const auto is_known = [&](Id id) { return traces.runs[0].contains(id); };
    Ids unknown = wanted;
    std::erase_if(unknown, is_known);
    steps_ = executor.steps_for(unknown, is_known);
    for (const Id node : steps_) {
      for (const Id id : executor.reads(node)) last_reader_[id] = node;
    }
    for (const Id id : wanted) last_reader_[id] = no_id;
  }

  [[nodiscard]] std::span<const Id> steps_left() const { return std::span(steps_).subspan(done_); }

  [[nodiscard]] bool is_needed_after(Id id, Id node) const {
    return last_reader_.contains(id) && last_reader_.at(id) > node;
  }

  /// Runs the next step.
  void advance(const Step& step) {
    const Id node = steps_[done_];
    std::vector<Trace>& runs = traces.runs;
    std::vector<Values> outputs(runs.size());
    const auto failure = runtime::engine_failure([&] { outputs = step(node, inputs_of(node)); });
    if (failure) traces.failures.push_back({executor_.graph.nodes[node].site, failure->cause});
    for (std::size_t i = 0; i < runs.size(); ++i) {
      for (const auto& [id, value] : outputs[i]) {
        if (!is_needed_after(id, node) || runs[i].contains(id)) continue;
        const bool is_shared = i > 0 && is_same_data(value, outputs[0][id]);
        runs[i][id] = is_shared ? runs[0][id] : executor_.store.keep(value);
      }
    }
    pass(1);
  }

  /// Goes past steps whose results the runs have been given.
  void pass(std::size_t count) {
    for (const Id node : steps_left().first(count)) {
      for (const Id id : executor_.reads(node)) {
        if (is_needed_after(id, node)) continue;
        for (Trace& run : traces.runs) run.erase(id);
      }
    }
    done_ += count;
  }

  Traces traces;

 private:
  /// What runs share is read from the store once.
  [[nodiscard]] std::vector<Values> inputs_of(Id node) const {
    const std::vector<Trace>& runs = traces.runs;
    std::vector<Values> inputs(runs.size());
    for (const Id id : executor_.reads(node)) {
      for (std::size_t i = 0; i < runs.size(); ++i) {
        const auto known = runs[i].find(id);
        if (known == runs[i].end()) continue;
        const bool is_shared = i > 0 && runs[0].contains(id) && runs[0].at(id) == known->second;
        inputs[i][id] = is_shared ? inputs[0][id] : known->second.get();
      }
    }
    return inputs;
  }

  const Executor& executor_;
  Ids steps_;
  std::size_t done_ = 0;
  std::map<Id, Id> last_reader_;
};

/// Node by node, so that each tensor is rounded to its own dtype, and `step` may see and change it.
inline Traces run_together(const Executor& executor, std::vector<Trace> starts, const Ids& wanted, const Step& step) {
  Walk walk(executor, std::move(starts), wanted);
  while (!walk.steps_left().empty()) walk.advance(step);
  return std::move(walk.traces);
}

/// Every value that the outputs depend on. `on_step` hears of each node before it runs.
inline Traces expose(const Executor& executor, const Value& feeds, const std::function<void(Id)>& on_step = {}) {
  const Graph& graph = executor.graph;
  const Trace start = trace_of(graph, feeds);
  Ids wanted;
  for (const auto& [id, input] : start) wanted.push_back(id);
  for (const Id node : executor.steps_for(graph.outputs()))
    wanted.insert(wanted.end(), graph.nodes[node].outputs.begin(), graph.nodes[node].outputs.end());
  return run_together(executor, {start}, wanted, [&](Id node, std::vector<Values> inputs) {
    if (on_step) on_step(node);
    return executor.isolate(node, std::move(inputs));
  });
}

}  // namespace onnxprobe::detail::trace
