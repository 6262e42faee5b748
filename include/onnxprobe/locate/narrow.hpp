#pragma once

// Moves a splice that mends back along the graph, for as long as an earlier one does as well. That also finds a node
// whose result looks right, such as a wrong Transpose or a step that was dropped.

#include <onnxprobe/locate/mend.hpp>
#include <onnxprobe/locate/proposals.hpp>
#include <onnxprobe/trace/ties.hpp>
#include <optional>

namespace onnxprobe::detail::locate {

/// The splice, and those for the other outputs of its node if the reference's node has as many.
inline std::vector<Splice> with_sibling_outputs(Sweep& sweep, const State& state, const Splice& splice) {
  std::vector<Splice> splices{splice};
  const Id node = sweep.lab.flow.values[splice.tensor].maker;
  const graph::FlowNode* twin = sweep.reference.maker(splice.match.reference);
  if (node == no_id || twin == nullptr) return splices;
  const Ids& ours = sweep.lab.flow.nodes[node].outputs;
  const auto position = std::ranges::find(ours, splice.tensor) - ours.begin();
  if (ours.size() != twin->outputs.size() ||
      twin->outputs[static_cast<std::size_t>(position)] != splice.match.reference)
    return splices;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] != splice.tensor && sweep.reference.value(twin->outputs[i]))
      splices.push_back(sweep.splice_of(state, ours[i], {twin->outputs[i]}, false));
  }
  return splices;
}

class Narrowing {
 public:
  Narrowing(Sweep& sweep, const State& state)
      : sweep_(sweep), reference_(sweep.reference), flow_(sweep.lab.flow), state_(state), proposals_(sweep, state) {}

  Mend narrow(Splice splice) {
    Mend mend{state_, state_, {}};
    do {
      mend.splices = {splice};
      mend.stretch = stretch_to(sweep_.lab, state_, splice.tensor, longest_stretch);
      mend.surroundings = stretch_to(sweep_.lab, state_, splice.tensor, mend.stretch.nodes.size() + most_surrounding,
                                     [&](Id id) { return only_passes_on(id); });
      // Cutting the surroundings short must not cost the stretch a node.
      if (!std::ranges::includes(mend.surroundings.nodes, mend.stretch.nodes)) mend.surroundings = mend.stretch;
    } while (step_back(mend, splice));
    mend.splices = with_sibling_outputs(sweep_, state_, mend.splices[0]);
    mend.after = sweep_.spliced(state_, mend.splices);
    if (mend.reason == Mend::Reason::missing_step) {
      // The step may be missing for the tensor's other readers too.
      State for_all = sweep_.spliced(state_, {mend.input});
      if (right_tensors(for_all) > right_tensors(mend.after)) mend.after = std::move(for_all);
    }
    if (mend.reason == Mend::Reason::stretch || mend.reason == Mend::Reason::idle_neighbour) excuse(mend);
    return mend;
  }

 private:
  static constexpr std::size_t most_surrounding = 24;

  static std::size_t right_tensors(const State& state) {
    std::size_t count = 0;
    for (Id id = 0; id < state.size(); ++id) count += state[id].is_right ? 1U : 0U;
    return count;
  }

  [[nodiscard]] bool only_passes_on(Id id) const {
    const Id node = flow_.values[id].maker;
    return !flow_.values[id].is_constant && !sweep_.roles.is_size(id, state_[id].value) &&
           (graph::rearranges(*flow_.nodes[node].proto) || is_idle(sweep_, state_, id));
  }

  /// What the stretch reads and makes: the tensors that are not right, then those that seem so, then the weights.
  [[nodiscard]] Ids earlier_tensors(const Mend& mend) const {
    Ids ids;
    for (const Id node : mend.surroundings.nodes) {
      for (const Id id : sweep_.lab.reads(node)) {
        if (!sweep_.roles.is_inner(id) && !graph::reads_shape(*flow_.nodes[node].proto)) graph::add_id(ids, id);
      }
    }
    std::ranges::sort(ids, std::greater(),
                      [&](Id id) { return std::tuple(flow_.values[id].stored == nullptr, !state_[id].is_right, id); });
    return ids;
  }

  Ids sources_of(const Mend& mend) {
    Ids sources = proposals_.sources_of(mend.expected());
    for (Id id = mend.expected(); reference_.kind == Reference::Kind::submodules && id-- > 0;) {
      if (proposals_.is_lost(id) && sources.size() < longest_stretch) sources.push_back(id);
    }
    return sources;
  }

  /// Finds an earlier splice that makes the mend's tensor right. @return Whether the blame moves on to that one.
  bool step_back(Mend& mend, Splice& earlier) {
    const Id node = flow_.values[mend.tensor()].maker;
    if (mend.stretch.nodes.empty()) return false;
    const Ids sources = sources_of(mend);
    const bool passes_on = is_idle(sweep_, state_, mend.tensor()) || sweep_.roles.converts(node) ||
                           graph::rearranges(*flow_.nodes[node].proto);
    const Value wanted = mend.splices[0].value.get();
    const Ids up_to_node(sweep_.steps.begin(), std::ranges::upper_bound(sweep_.steps, node));
    for (const Id id : earlier_tensors(mend)) {
      const bool is_direct = reads_directly(node, id);
      Ids choices = sources;
      if (passes_on && is_direct) choices.push_back(mend.expected());
      for (const Splice& trial : proposals_.on_the_way_to(mend.expected(), choices, id, is_direct)) {
        // Another shape also reaches the stretch through the nodes that compute sizes from it.
        const Kept& own = state_[id].value;
        const bool resizes = own.is_tensor() && trial.value.is_tensor() && own.count() != trial.value.count();
        const State tried =
            sweep_.spliced(state_, {trial}, {.nodes = resizes ? &up_to_node : &mend.surroundings.nodes});
        if (!tried[mend.tensor()].value || !sweep_.agree(wanted, tried[mend.tensor()].value.get())) continue;
        mend.reason = reason_to_stay(mend, trial);
        mend.input = earlier = trial;
        return mend.reason == Mend::Reason::stretch;
      }
    }
    mend.input = {};
    return false;
  }

  /// Whether the node reads `id`, perhaps through the inside of a quantised unit.
  [[nodiscard]] bool reads_directly(Id node, Id id) const {
    return std::ranges::any_of(sweep_.lab.reads(node), [&](Id input) {
      return input == id || (sweep_.roles.is_inner(input) && reads_directly(flow_.values[input].maker, id));
    });
  }

  /// Whether the splice makes a tensor wrong that was right, or spoils the mend's own by another way. Its values are
  /// then needed elsewhere.
  bool does_harm(const Mend& mend, const Splice& splice) {
    constexpr std::size_t most_tensors = 64;
    bool harms = false;
    std::size_t seen = 0;
    sweep_.spliced(state_, {splice}, {.stops = [&](const State& state, Id id, const Tracked& before) {
                     if (id == mend.tensor()) {
                       harms = !sweep_.agree(mend.splices[0].value.get(), sweep_.value_of(state, id));
                       return harms || ++seen == most_tensors;
                     }
                     harms = before.is_right && !state[id].is_right &&
                             !graph::has_id(mend.surroundings.nodes, flow_.values[id].maker) &&
                             !is_idle(sweep_, state_, id) &&
                             !graph::is_exact(*flow_.nodes[flow_.values[id].maker].proto);
                     return harms || ++seen == most_tensors;
                   }});
    return harms;
  }

  /// Whether a node of the reference that makes `other` or its equal does the job of the maker of `id`.
  bool has_twin_at(Id id, Id other) {
    const std::string job = job_of(flow_.nodes[flow_.values[id].maker].op());
    return std::ranges::any_of(reference_.equal_tensors(other),
                               [&](Id equal) { return is_made_by(reference_, equal, job); });
  }

  /// Whether the reference computes `later` from the values of `id`.
  bool follows_from(Id later, Id id) {
    const Id source = state_[id].match.reference;
    if (reference_.kind == Reference::Kind::submodules) return source < later;
    return std::ranges::any_of(proposals_.sources_of(later), [&](Id other) {
      return reference_.value(other).count() == state_[id].value.count() &&
             reference_.group(other) == reference_.group(source);
    });
  }

  /// `Reason::stretch` if there is none, and the maker of the earlier tensor is to blame.
  Mend::Reason reason_to_stay(const Mend& mend, const Splice& earlier) {
    using Reason = Mend::Reason;
    const Id id = earlier.tensor;
    const graph::FlowValue& source = flow_.values[id];
    if (source.stored != nullptr || source.maker == no_id) return Reason::other_input;
    if (!state_[id].is_right) return Reason::stretch;
    if (does_harm(mend, earlier)) return Reason::other_input;
    const bool is_last_idle =
        is_idle(sweep_, state_, mend.tensor()) && !sweep_.roles.converts(flow_.values[mend.tensor()].maker);
    if (is_idle(sweep_, state_, id)) {
      const bool is_clear =
          !is_last_idle || has_twin_at(id, earlier.match.reference) || has_twin_at(mend.tensor(), mend.expected());
      return is_clear                              ? Reason::stretch
             : sweep_.roles.converts(source.maker) ? Reason::other_input
                                                   : Reason::idle_neighbour;
    }
    const Id matched = state_[id].match.reference;
    // An idle node in the place of one of its kind has lost its work, whatever a node before it could make up for.
    if (is_last_idle && state_[id].match.order.empty() && has_twin_at(mend.tensor(), mend.expected()))
      return Reason::other_input;
    // A few computed numbers may equal a constant by chance.
    if (matched != no_id && !source.is_constant && reference_.flow.values[matched].is_constant) return Reason::stretch;
    const bool is_reordered = reference_.group(state_[id].match.reference) == reference_.group(earlier.match.reference);
    const bool may_be_misplaced = is_reordered && graph::rearranges(*flow_.nodes[source.maker].proto);
    if (may_be_misplaced || !is_laid_out_alike(reference_, state_[id]) || !follows_from(earlier.match.reference, id))
      return Reason::stretch;
    return is_last_idle ? Reason::other_input : Reason::missing_step;
  }

  /// Rounding is no fault, however much the stretch magnifies it. Nor is a tie.
  void excuse(Mend& mend) {
    const Id id = mend.tensor();
    const Kept& own = state_[id].value;
    const Stretch stretch = stretch_to(sweep_.lab, state_, id, flow_.nodes.size());
    if (!own.is_tensor() || !mend.splices[0].value.is_tensor() || stretch.nodes.empty()) return;
    const Tensor expected = mend.splices[0].value.tensor();
    const double least_roundoff = trace::roundoff(reference_.value(mend.expected()).dtype());
    const bool may_round =
        expected.shape() == own.shape() && (trace::roundoff(own.dtype()) > 0 || sweep_.result_grid(state_, id));
    if (may_round && sweep_.explaining_noise(state_, stretch, id, expected, own.tensor(), least_roundoff)) {
      mend.reason = Mend::Reason::rounding;
      return;
    }
    const auto may_choose = [&](Id node) {
      return graph::chooses(*flow_.nodes[node].proto) || flow_.nodes[node].op() == "Cast";
    };
    if (std::ranges::none_of(stretch.nodes, may_choose)) return;
    const trace::Jittered held = jitter_stretch(sweep_.lab, state_, stretch, id, {.least_roundoff = least_roundoff});
    if (held.choices.empty()) return;
    const trace::Jittered free =
        jitter_stretch(sweep_.lab, state_, stretch, id,
                       {.runs = trace::careful_runs, .least_roundoff = least_roundoff, .frees_choices = true});
    if (trace::tie_in(expected, own.tensor(), held.noise(id).value_or(trace::Noise{}), free, id) == trace::Tie::none)
      return;
    mend.reason = Mend::Reason::tie;
    mend.chooser = free.choices.front();
  }

  Sweep& sweep_;
  Reference& reference_;
  const Flow& flow_;
  const State& state_;
  Proposals proposals_;
};

}  // namespace onnxprobe::detail::locate
