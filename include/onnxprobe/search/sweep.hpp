#pragma once

// Goes forward through the candidate, and puts the reference's values in the place of each tensor that is right. No
// node then inherits rounding, and after a splice only what it changes is run again.

#include <functional>
#include <onnxprobe/judge/identical_nodes.hpp>
#include <onnxprobe/search/alignment.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::search {

/// One of the candidate's tensors, and the values to put in its place.
struct Splice {
  Id tensor = no_id;
  Match match = {};
  Kept value = {};
};

/// How far a change is followed.
struct Reach {
  /// If not null, only these nodes run. They ascend.
  const Ids* nodes = nullptr;
  /// Hears of each tensor that is made again, with what it was before. True ends the sweep.
  std::function<bool(const State& state, Id id, const Tracked& before)> stops = {};
  /// Changes nodes while they run.
  const graph::Patch* patch = nullptr;
};

class Sweep : public Alignment {
 public:
  Sweep(const trace::Executor& candidate, Reference& tensors)
      : Alignment(candidate, tensors),
        steps(candidate.steps_for(candidate.graph.outputs())),
        readers_(candidate.graph.values.size()) {
    for (const Id node : steps) {
      for (const Id id : executor.reads(node)) readers_[id].push_back(node);
    }
  }

  /// The whole model, without a splice.
  State start(const Value& feeds, const std::function<void(Id)>& on_step) {
    State state(executor.graph.values.size());
    for (const auto& [id, feed] : trace::trace_of(executor.graph, feeds)) {
      state.set(
          id,
          {.value = feed, .match = feed.count() > 0 ? reference.nearest(feed.tensor()) : Match{}, .is_right = true});
    }
    is_first_ = true;
    advance(state, {steps.begin(), steps.end()}, {.stops = [&](const State&, Id id, const Tracked&) {
              on_step(executor.graph.values[id].maker);
              return false;
            }});
    is_first_ = false;
    return state;
  }

  /// The state after the splice.
  State spliced(State state, const Splice& splice, const Reach& reach = {}) {
    const Tracked& before = state[splice.tensor];
    state.set(splice.tensor, {.value = splice.value,
                              .match = splice.match,
                              .is_right = true,
                              .computed = before.computed.value_or(before.value)});
    advance(state, {readers_[splice.tensor].begin(), readers_[splice.tensor].end()}, reach);
    return state;
  }

  /// The state when these constants have other values.
  State with_constants(State state, const std::map<Id, Tensor>& constants, const Reach& reach) {
    std::set<Id> pending;
    for (const auto& [id, value] : constants) {
      state.set(id, {.value = Kept::borrowed(value), .is_right = true});
      pending.insert(readers_[id].begin(), readers_[id].end());
    }
    advance(state, std::move(pending), reach);
    return state;
  }

  /// The state when the node runs again.
  State rerun(State state, Id node, const Reach& reach) {
    advance(state, {node}, reach);
    return state;
  }

  /// The state when the readers of the node's outputs run again.
  State after_change_of(State state, Id node, const Reach& reach) {
    std::set<Id> pending;
    for (const Id id : executor.graph.nodes[node].outputs) pending.insert(readers_[id].begin(), readers_[id].end());
    advance(state, std::move(pending), reach);
    return state;
  }

  /// The reference's tensor in the place of `tensor`. It keeps its own shape, unless `reshapes`.
  Splice splice_of(const State& state, Id tensor, const Match& match, bool reshapes) {
    const Kept& in_reference = reference.value(match.reference);
    const Value candidate = value_of(state, tensor);
    if (!in_reference.is_tensor()) return {tensor, match, in_reference};
    Tensor value = reshapes && candidate.is_tensor() ? reference.laid_out(match, candidate.tensor().shape())
                                                     : in_reference.tensor();
    if (const std::optional<trace::Grid> grid = result_grid(state, tensor); grid && is_floating(value.dtype())) {
      value = grid->quantized(value, candidate.tensor().dtype());
    } else if (candidate.is_tensor() && is_integer(candidate.tensor().dtype()) && is_integer(value.dtype()) &&
               !is_packed(candidate.tensor().dtype())) {
      value = facts(candidate.tensor().dtype()).bits >= facts(value.dtype()).bits &&
                      family(candidate.tensor().dtype()) == family(value.dtype())
                  ? cast(value, candidate.tensor().dtype())
                  : value;
    } else if (is_floating(value.dtype())) {
      value = candidate.is_tensor() ? in_place_of(value, candidate.tensor())
                                    : cast(value, likely_dtype(state, tensor, value.dtype()));
    }
    return {tensor, {match.reference, 0, match.order}, executor.store.keep(value)};
  }

  /// For the codes that a QLinear operator makes.
  [[nodiscard]] std::optional<trace::Grid> result_grid(const State& state, Id id) const {
    const Id node = executor.graph.values[id].maker;
    if (node == no_id || !state[id].value.is_tensor() || !graph::computes_quantized(*executor.graph.nodes[node].proto))
      return std::nullopt;
    return trace::grid_of(executor, node, inputs_of(state, node), state[id].value.tensor());
  }

  [[nodiscard]] trace::Values inputs_of(const State& state, Id node) const {
    trace::Values inputs;
    for (const Id id : executor.reads(node)) {
      if (state[id].value) inputs[id] = state[id].value.get();
    }
    return inputs;
  }

  /// The steps that read a value.
  [[nodiscard]] const Ids& readers(Id id) const { return readers_[id]; }

  /// The nodes that the outputs depend on, in order.
  const Ids steps;
  /// The first node whose result changes when its int8 weights are given as uint8.
  Id saturating_kernel = no_id;

 private:
  /// For a tensor that is unknown, that of its node's first input of floats.
  [[nodiscard]] DType likely_dtype(const State& state, Id id, DType otherwise) const {
    const Id node = executor.graph.values[id].maker;
    if (node == no_id) return otherwise;
    for (const Id input : executor.reads(node)) {
      if (state[input].value.is_float() && trace::takes_noise(state[input].value.dtype()))
        return state[input].value.dtype();
    }
    return otherwise;
  }

  /// A graft may read other tensors than its node does.
  void add_inputs_of(const graph::Graft& graft, const State& state, Id node, trace::Values& inputs) const {
    for (const onnx::NodeProto& added : graft.nodes) {
      for (const std::string& name : added.input()) {
        const Id id = executor.graph.find(name);
        if (id != no_id && executor.graph.values[id].maker != node && state[id].value)
          inputs[id] = state[id].value.get();
      }
    }
  }

  /// @throws Error if the node fails.
  trace::Values run(Id node, const trace::Values& inputs, const graph::Patch* patch) {
    std::vector<trace::Values> runs{inputs};
    const bool is_shifted = trace::read_operands_unsigned(executor, node, runs);
    trace::Values outputs = executor.isolate(node, runs, patch)[0];
    if (is_shifted && is_first_ && saturating_kernel == no_id) {
      const trace::Values as_stored = executor.isolate(node, {inputs})[0];
      for (const auto& [id, value] : as_stored) {
        if (!judge::is_same(outputs[id], value)) saturating_kernel = node;
      }
    }
    return outputs;
  }

  /// What the node makes of each of its outputs in this state. For a spliced one, only the value.
  std::vector<Tracked> results_of(const State& state, Id node, const graph::Patch* patch) {
    const graph::Node& candidate = executor.graph.nodes[node];
    std::vector<Tracked> results;
    const bool is_patched = patch != nullptr && patch->grafts.contains(candidate.proto);
    const auto known = [&](Id id) { return std::pair(state[id].value, state[id].match.reference); };
    const auto is_wrong = [&](Id id) { return state[id].value && !state[id].is_right; };
    const bool may_be_identical =
        !is_patched && !roles.is_inner(candidate.outputs[0]) && std::ranges::none_of(executor.reads(node), is_wrong);
    if (const graph::Node* twin = may_be_identical ? identical_.twin_of(node, known) : nullptr) {
      for (const Id id : twin->outputs)
        results.push_back({.value = reference.value(id), .match = {id, 0}, .is_right = true});
      if (graph::rearranges(*candidate.proto)) results[0].slack = state[candidate.inputs[0]].slack;
      return results;
    }
    trace::Values inputs = inputs_of(state, node);
    if (is_patched) add_inputs_of(patch->grafts.at(candidate.proto), state, node, inputs);
    trace::Values outputs;
    std::string failure;
    try {
      outputs = run(node, inputs, patch);
    } catch (const Error& error) {
      // A trial may hand a node sizes for which no memory suffices.
      if (!runtime::is_engine_failure(error.info()) && (is_first_ || error.info().code != "out_of_memory")) throw;
      failure = error.info().cause;
    }
    for (const Id id : candidate.outputs) {
      results.push_back(!outputs.contains(id) ? Tracked{.failure = failure}
                        : state[id].computed  ? Tracked{.value = executor.store.keep(outputs[id])}
                                              : align(state, id, outputs[id], inputs));
    }
    return results;
  }

  static bool is_unchanged(const Tracked& before, const Tracked& after) {
    if (before.value == after.value) return before.is_right == after.is_right;
    return before.value && after.value && before.is_right == after.is_right &&
           trace::are_equal(before.value.get(), after.value.get());
  }

  void advance(State& state, std::set<Id> pending, const Reach& reach) {
    while (!pending.empty()) {
      const Id node = pending.extract(pending.begin()).value();
      if (reach.nodes != nullptr && !std::ranges::binary_search(*reach.nodes, node)) continue;
      std::vector<Tracked> results = results_of(state, node, reach.patch);
      for (std::size_t i = 0; const Id id : executor.graph.nodes[node].outputs) {
        const Tracked before = state[id];
        Tracked after = std::move(results[i++]);
        if (before.computed) {
          const Kept made = after.value;
          after = before;
          after.computed = made;
        }
        // Codes may stay the same while the input of their quantiser changes, and a pair passes that input on.
        if (roles.is_inner(id) || !is_unchanged(before, after))
          pending.insert(readers_[id].begin(), readers_[id].end());
        state.set(id, std::move(after));
        if (reach.stops && reach.stops(state, id, before)) return;
      }
    }
  }

  std::vector<Ids> readers_;
  bool is_first_ = false;
  judge::IdenticalNodes identical_{executor, reference};
};

}  // namespace onnxprobe::detail::search
