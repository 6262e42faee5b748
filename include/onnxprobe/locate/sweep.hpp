#pragma once

// Goes forward through the candidate, and puts the reference's values in the place of each tensor that is right. No
// node then inherits rounding, and after a splice only what it changes is run again.

#include <functional>
#include <onnxprobe/locate/judge.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::locate {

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
  /// Stands in for the node that has its outputs.
  const onnx::NodeProto* changed = nullptr;
};

class Sweep : public Judge {
 public:
  Sweep(const trace::Lab& candidate, Reference& truth)
      : Judge(candidate, truth),
        steps(candidate.steps_for(candidate.flow.outputs(), [](Id) { return false; })),
        readers_(candidate.flow.values.size()) {
    for (const Id node : steps) {
      for (const Id id : lab.reads(node)) readers_[id].push_back(node);
    }
  }

  /// The whole model, without a splice.
  State start(const Value& feeds, const std::function<void(Id)>& on_step) {
    State state(lab.flow.values.size());
    for (const auto& [id, feed] : trace::run_from(lab.flow, feeds)) {
      state.set(
          id,
          {.value = feed, .match = feed.count() > 0 ? reference.nearest(feed.tensor()) : Match{}, .is_right = true});
    }
    is_first_ = true;
    advance(state, {steps.begin(), steps.end()}, {.stops = [&](const State&, Id id, const Tracked&) {
              on_step(lab.flow.values[id].maker);
              return false;
            }});
    is_first_ = false;
    return state;
  }

  /// The state after the splices.
  State spliced(State state, const std::vector<Splice>& splices, const Reach& reach = {}) {
    std::set<Id> pending;
    for (const Splice& splice : splices) {
      const Tracked& before = state[splice.tensor];
      state.set(
          splice.tensor,
          {.value = splice.value, .match = splice.match, .is_right = true, .own = before.own.value_or(before.value)});
      pending.insert(readers_[splice.tensor].begin(), readers_[splice.tensor].end());
    }
    advance(state, std::move(pending), reach);
    return state;
  }

  /// The state when the node runs again, with its outputs spliced no longer.
  State rerun(State state, Id node, const Reach& reach = {}) {
    for (const Id id : lab.flow.nodes[node].outputs) {
      Tracked unspliced = state[id];
      unspliced.own.reset();
      state.set(id, std::move(unspliced));
    }
    advance(state, {node}, reach);
    return state;
  }

  /// The state when the readers of the node's outputs run again.
  State after_change_of(State state, Id node, const Reach& reach) {
    std::set<Id> pending;
    for (const Id id : lab.flow.nodes[node].outputs) pending.insert(readers_[id].begin(), readers_[id].end());
    advance(state, std::move(pending), reach);
    return state;
  }

  /// The reference's tensor in the place of `tensor`. It keeps its own shape, unless `reshapes`.
  Splice splice_of(const State& state, Id tensor, const Match& match, bool reshapes) {
    const Kept& theirs = reference.value(match.reference);
    const Value own = value_of(state, tensor);
    if (!theirs.is_tensor()) return {tensor, match, theirs};
    Tensor value = reshapes && own.is_tensor() ? reference.laid_out(match, own.tensor().shape()) : theirs.tensor();
    if (const std::optional<trace::Grid> grid = result_grid(state, tensor); grid && is_floating(value.dtype())) {
      value = grid->quantized(value, own.tensor().dtype());
    } else if (own.is_tensor() && is_integer(own.tensor().dtype()) && is_integer(value.dtype()) &&
               !is_packed(own.tensor().dtype())) {
      value = facts(own.tensor().dtype()).bits >= facts(value.dtype()).bits &&
                      family(own.tensor().dtype()) == family(value.dtype())
                  ? cast(value, own.tensor().dtype())
                  : value;
    } else if (is_floating(value.dtype())) {
      value =
          own.is_tensor() ? in_place_of(value, own.tensor()) : cast(value, likely_dtype(state, tensor, value.dtype()));
    }
    return {tensor, {match.reference, 0, match.order}, lab.store.keep(value)};
  }

  /// For the codes that a QLinear operator makes.
  [[nodiscard]] std::optional<trace::Grid> result_grid(const State& state, Id id) const {
    const Id node = lab.flow.values[id].maker;
    if (node == no_id || !state[id].value.is_tensor() || !graph::computes_quantized(*lab.flow.nodes[node].proto))
      return std::nullopt;
    return trace::grid_of(lab, node, inputs_of(state, node), state[id].value.tensor());
  }

  [[nodiscard]] trace::Values inputs_of(const State& state, Id node) const {
    trace::Values inputs;
    for (const Id id : lab.reads(node)) {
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
    const Id node = lab.flow.values[id].maker;
    for (const Id input : node == no_id ? Ids{} : lab.reads(node)) {
      if (state[input].value.is_float() && trace::takes_noise(state[input].value.dtype()))
        return state[input].value.dtype();
    }
    return otherwise;
  }

  /// @throws Error if the node fails.
  trace::Values run(Id node, trace::Values& inputs, const onnx::NodeProto* changed) {
    std::vector<trace::Values> runs{inputs};
    const bool is_shifted = trace::read_operands_unsigned(lab, node, runs);
    trace::Values outputs = lab.isolate(node, runs, changed)[0];
    if (is_shifted && is_first_ && saturating_kernel == no_id) {
      const trace::Values as_stored = lab.isolate(node, {inputs})[0];
      for (const auto& [id, value] : as_stored) {
        if (trace::distance(outputs[id].tensor(), value.tensor()) > trace::same_within(DType::float32))
          saturating_kernel = node;
      }
    }
    return outputs;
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
      const graph::FlowNode& own = lab.flow.nodes[node];
      const bool is_changed =
          reach.changed != nullptr && std::ranges::equal(reach.changed->output(), own.proto->output());
      trace::Values inputs = inputs_of(state, node);
      trace::Values outputs;
      std::string failure;
      try {
        outputs = run(node, inputs, is_changed ? reach.changed : nullptr);
      } catch (const Error& error) {
        // A trial may hand a node sizes for which no memory suffices.
        if (!runtime::is_engine_failure(error.info()) && (is_first_ || error.info().code != "out_of_memory")) throw;
        failure = error.info().cause;
      }
      for (const Id id : own.outputs) {
        const Tracked before = state[id];
        Tracked after = before.own             ? before
                        : outputs.contains(id) ? judge(state, id, outputs[id], inputs)
                                               : Tracked{.failure = failure};
        if (before.own) after.own = outputs.contains(id) ? lab.store.keep(outputs[id]) : Kept();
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
};

}  // namespace onnxprobe::detail::locate
