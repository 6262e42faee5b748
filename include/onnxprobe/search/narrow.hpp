#pragma once

// Moves a splice that mends back along the graph, for as long as an earlier one does as well. That also finds a node
// whose result looks right, such as a wrong Transpose or a step that was dropped.

#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/proposals.hpp>
#include <onnxprobe/trace/ties.hpp>
#include <optional>

namespace onnxprobe::detail::search {

class Narrowing {
 public:
  Narrowing(Sweep& sweep, const State& state)
      : sweep_(sweep),
        reference_(sweep.reference),
        graph_(sweep.executor.graph),
        state_(state),
        proposals_(sweep, state) {}

  Mend narrow(Splice splice) {
    Mend mend{state_, state_, {}};
    do {
      mend.splice = splice;
      mend.stretch = stretch_to(sweep_.executor, state_, splice.tensor, longest_stretch);
      mend.surroundings =
          stretch_to(sweep_.executor, state_, splice.tensor, mend.stretch.nodes.size() + most_surrounding,
                     [&](Id id) { return is_doubtful(id); });
      // Cutting the surroundings short must not cost the stretch a node.
      if (!std::ranges::includes(mend.surroundings.nodes, mend.stretch.nodes)) mend.surroundings = mend.stretch;
    } while (step_back(mend, splice));
    mend.after = sweep_.spliced(state_, mend.splice);
    if (mend.reason == Mend::Reason::stretch) excuse(mend);
    return mend;
  }

 private:
  static constexpr std::size_t most_surrounding = 24;

  /// Whether a right tensor may still carry a fault: it was only moved, or the reference has it in another layout.
  [[nodiscard]] bool is_doubtful(Id id) const {
    const Id node = graph_.values[id].maker;
    return !graph_.values[id].is_constant && !sweep_.is_size(id, state_[id].value) &&
           (graph::rearranges(*graph_.nodes[node].proto) || is_idle(sweep_, state_, id) ||
            !state_[id].match.order.empty() ||
            (!state_[id].value.is_float() && !is_laid_out_alike(reference_, state_[id])));
  }

  /// What the stretch reads and makes: the tensors that are not right, then those that seem so, then the weights.
  [[nodiscard]] Ids earlier_tensors(const Mend& mend) const {
    Ids ids;
    for (const Id node : mend.surroundings.nodes) {
      for (const Id id : sweep_.executor.reads(node)) {
        // The weights that a body captures are tried once it is unfolded.
        const bool is_captured_weight =
            graph_.values[id].stored != nullptr && graph::has_subgraph(*graph_.nodes[node].proto) &&
            std::ranges::count(graph_.nodes[node].proto->input(), graph_.values[id].name) == 0;
        if (!sweep_.roles.is_inner(id) && !graph::reads_shape(*graph_.nodes[node].proto) && !is_captured_weight)
          graph::add_id(ids, id);
      }
    }
    std::ranges::sort(ids, std::greater(),
                      [&](Id id) { return std::tuple(graph_.values[id].stored == nullptr, !state_[id].is_right, id); });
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
    const Id node = graph_.values[mend.tensor()].maker;
    if (mend.stretch.nodes.empty()) return false;
    const Ids sources = sources_of(mend);
    const bool passes_on = is_idle(sweep_, state_, mend.tensor()) || sweep_.roles.converts(node) ||
                           graph::rearranges(*graph_.nodes[node].proto);
    const Value wanted = mend.splice.value.get();
    // The stretch is then extra work, although a node that is applied twice would be right on an earlier tensor too.
    const auto is_wanted = [&](Id id) {
      return state_[id].is_right && state_[id].value && !graph_.values[id].is_constant &&
             sweep_.is_same(wanted, state_[id].value.get());
    };
    if (!passes_on && mend.splice.value.is_float() && std::ranges::any_of(mend.stretch.inputs, is_wanted)) {
      mend.input = {};
      return false;
    }
    const Ids up_to_node(sweep_.steps.begin(), std::ranges::upper_bound(sweep_.steps, node));
    for (const Id id : earlier_tensors(mend)) {
      const bool is_direct = reads_directly(node, id);
      Ids choices = sources;
      if (passes_on && is_direct) choices.push_back(mend.expected());
      for (const Splice& trial : proposals_.on_the_way_to(mend.expected(), choices, id, is_direct)) {
        // Another shape also reaches the stretch through the nodes that compute sizes from it.
        const Kept& now = state_[id].value;
        const bool resizes = now.is_tensor() && trial.value.is_tensor() && now.shape() != trial.value.shape() &&
                             !graph_.values[id].is_constant;
        const State tried = sweep_.spliced(state_, trial, {.nodes = resizes ? &up_to_node : &mend.surroundings.nodes});
        if (!tried[mend.tensor()].value || !sweep_.is_same(wanted, tried[mend.tensor()].value.get())) continue;
        mend.reason = reason_for(mend, trial);
        mend.input = earlier = trial;
        return mend.reason == Mend::Reason::stretch;
      }
    }
    mend.input = {};
    return false;
  }

  /// Whether the node reads `id`, perhaps through the inside of a quantised unit.
  [[nodiscard]] bool reads_directly(Id node, Id id) const {
    return std::ranges::any_of(sweep_.executor.reads(node), [&](Id input) {
      return input == id || (sweep_.roles.is_inner(input) && reads_directly(graph_.values[input].maker, id));
    });
  }

  /// Whether the splice makes a tensor wrong that was right, or spoils the mend's own by another way. Its values are
  /// then needed elsewhere.
  bool does_harm(const Mend& mend, const Splice& splice) {
    constexpr std::size_t most_tensors = 64;
    bool harms = false;
    std::size_t seen = 0;
    sweep_.spliced(state_, splice, {.stops = [&](const State& state, Id id, const Tracked& before) {
                     if (id == mend.tensor()) {
                       harms = !sweep_.is_same(mend.splice.value.get(), sweep_.value_of(state, id));
                       return harms || ++seen == most_tensors;
                     }
                     harms = before.is_right && !state[id].is_right &&
                             !graph::has_id(mend.surroundings.nodes, graph_.values[id].maker) &&
                             !is_idle(sweep_, state_, id) &&
                             !graph::is_exact(*graph_.nodes[graph_.values[id].maker].proto);
                     return harms || ++seen == most_tensors;
                   }});
    return harms;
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

  /// Whether the reference, on its way to `later`, makes the very tensor `id` by the same job.
  bool is_made_alike_before(Id later, Id id) {
    const std::string job = graph::job_of(graph_.nodes[graph_.values[id].maker].op());
    return std::ranges::any_of(proposals_.sources_of(later), [&](Id other) {
      return judge::is_made_by(reference_, other, job) && reference_.value(other) &&
             sweep_.is_same(reference_.value(other).get(), state_[id].value.get());
    });
  }

  /// `Reason::stretch` if there is none, and the maker of the earlier tensor is to blame.
  Mend::Reason reason_for(const Mend& mend, const Splice& earlier) {
    using Reason = Mend::Reason;
    const Id id = earlier.tensor;
    const graph::Edge& source = graph_.values[id];
    if (source.stored != nullptr || source.maker == no_id) return Reason::other_input;
    if (!state_[id].is_right) return Reason::stretch;
    if (does_harm(mend, earlier)) return Reason::other_input;
    const bool is_reordered = graph::rearranges(*graph_.nodes[source.maker].proto) &&
                              reference_.group(state_[id].match.reference) == reference_.group(earlier.match.reference);
    const bool has_twin =
        judge::is_made_by(reference_, earlier.match.reference, graph::job_of(graph_.nodes[source.maker].op()));
    const bool is_misplaced = (is_reordered || has_twin || !is_laid_out_alike(reference_, state_[id])) &&
                              !is_made_alike_before(earlier.match.reference, id);
    if (is_idle(sweep_, state_, id) || is_misplaced || !follows_from(earlier.match.reference, id))
      return Reason::stretch;
    const bool is_last_idle =
        is_idle(sweep_, state_, mend.tensor()) && !sweep_.roles.converts(graph_.values[mend.tensor()].maker);
    return is_last_idle ? Reason::other_input : Reason::missing_step;
  }

  /// Rounding is no fault, however much the stretch magnifies it. Nor is a tie.
  void excuse(Mend& mend) {
    const Id id = mend.tensor();
    const Kept& candidate = state_[id].value;
    const Stretch stretch = stretch_to(sweep_.executor, state_, id, graph_.nodes.size());
    if (!candidate.is_tensor() || !mend.splice.value.is_tensor() || stretch.nodes.empty()) return;
    const Tensor expected = mend.splice.value.tensor();
    const judge::Making making = sweep_.making_of(state_, stretch, id, reference_.value(mend.expected()).dtype());
    const bool may_round = expected.shape() == candidate.shape() &&
                           (trace::roundoff(candidate.dtype()) > 0 || sweep_.result_grid(state_, id));
    const auto may_choose = [&](Id node) { return graph::may_choose(*graph_.nodes[node].proto); };
    if (!may_round && std::ranges::none_of(stretch.nodes, may_choose)) return;
    const judge::Agreed agreed = judge::agree(making, expected, candidate.tensor());
    if (agreed.agreement == Agreement::tie)
      mend.reason = Mend::Reason::tie;
    else if (may_round && agrees(agreed.agreement))
      mend.reason = Mend::Reason::rounding;
    mend.chooser = agreed.chooser;
  }

  Sweep& sweep_;
  Reference& reference_;
  const Graph& graph_;
  const State& state_;
  Proposals proposals_;
};

}  // namespace onnxprobe::detail::search
