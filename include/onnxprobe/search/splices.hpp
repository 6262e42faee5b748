#pragma once

// Splices the reference's tensors into the candidate until its outputs are right.

#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/search/blame.hpp>
#include <onnxprobe/search/narrow.hpp>
#include <onnxprobe/search/twins.hpp>

namespace onnxprobe::detail::search {

struct Mended {
  /// In the graph's order.
  std::vector<Mend> mends;
  /// Whether the outputs are right after all of them.
  bool is_complete = false;
};

inline bool is_met(Sweep& sweep, const State& state, const Goal& goal) {
  const Value candidate = sweep.value_of(state, goal.output);
  const Value expected = sweep.reference.value(goal.reference).get();
  if (goal.adapt && candidate.is_tensor() && sweep.is_same(goal.adapt(expected), goal.adapt(candidate))) return true;
  const bool is_scalar =
      candidate.is_tensor() && expected.is_tensor() && candidate.tensor().count() == 1 && expected.tensor().rank() == 0;
  return sweep.is_same(expected, is_scalar && sweep.reference.kind != Reference::Kind::model
                                     ? Value(reshaped(candidate.tensor(), {}))
                                     : candidate);
}

/// The goals whose outputs are not the reference's in this state.
inline std::vector<Goal> unmet(Sweep& sweep, const State& state, const std::vector<Goal>& goals) {
  std::vector<Goal> left = goals;
  std::erase_if(left, [&](const Goal& goal) { return state[goal.output].computed || is_met(sweep, state, goal); });
  return left;
}

/// The tensors that are not right, and from which a wrong output is computed by others that are not; in order.
inline Ids wrong_tensors_before(const Sweep& sweep, const State& state, const std::vector<Goal>& goals) {
  std::set<Id> wrong_tensors;
  for (const Goal& goal : goals) {
    for (const Id node : stretch_to(sweep.executor, state, goal.output, sweep.executor.graph.nodes.size()).nodes) {
      for (const Id id : sweep.executor.graph.nodes[node].outputs) {
        if (!state[id].is_right && (!sweep.readers(id).empty() || sweep.executor.graph.values[id].is_output))
          wrong_tensors.insert(id);
      }
    }
  }
  Ids ids(wrong_tensors.begin(), wrong_tensors.end());
  sort_by(ids, [&](Id id) { return sweep.executor.graph.values[id].maker; });
  return ids;
}

/// Looks for a splice after which a later node makes a tensor of the reference that the candidate lacked.
class SpliceSearch {
 public:
  SpliceSearch(Sweep& sweep, const State& state, const std::vector<Goal>& goals)
      : sweep_(sweep),
        graph_(sweep.executor.graph),
        state_(state),
        goals_(goals),
        proposals_(sweep, state),
        wrong_tensors_(wrong_tensors_before(sweep, state, goals)) {
    // Sizes, weights and the insides of units are reached from their readers, when a splice is narrowed.
    std::erase_if(wrong_tensors_, [&](Id id) {
      const Kept& value = state[id].value;
      return graph_.values[id].is_constant || sweep.roles.is_inner(id) || sweep.is_size(id, value) ||
             (value ? !value.is_tensor() : state[id].failure.empty());
    });
  }

  /// Nothing if the trials run out.
  std::optional<Splice> find() {
    return sweep_.reference.kind == Reference::Kind::submodules ? by_value() : by_structure();
  }

 private:
  /// For each way of proposing. The first few trials mostly succeed.
  static constexpr int most_trials = 100;

  bool gains(const Splice& splice) {
    // How many tensors may pass without a gain: the nodes of one operator, or of one submodule.
    const std::size_t patience = sweep_.reference.kind == Reference::Kind::submodules ? 96 : 32;
    --trials_left_;
    const auto meets_goal = [&](const State& state, Id id) {
      return std::ranges::any_of(goals_,
                                 [&](const Goal& goal) { return goal.output == id && is_met(sweep_, state, goal); });
    };
    bool has_gained = false;
    std::size_t seen = 0;
    const State tried = sweep_.spliced(state_, splice, {.stops = [&](const State& state, Id id, const Tracked& before) {
                                         has_gained = meets_goal(state, id) ||
                                                      (!before.is_right && mends_a_later_tensor(state, id, splice));
                                         return has_gained || ++seen == patience;
                                       }});
    return has_gained || meets_goal(tried, splice.tensor);
  }

  /// Whether the tensor has become right by work of its own, and not by chance.
  bool mends_a_later_tensor(const State& state, Id id, const Splice& splice) {
    const Id other = state[id].match.reference;
    return state[id].is_right && other != no_id && !sweep_.is_size(id, state[id].value) && proposals_.is_lost(other) &&
           sweep_.reference.group(splice.match.reference) != sweep_.reference.group(other);
  }

  std::optional<Splice> first_to_gain(const std::vector<Splice>& splices) {
    for (const Splice& splice : splices) {
      if (trials_left_ > 0 && gains(splice)) return splice;
    }
    return std::nullopt;
  }

  /// First the tensors whose nodes read only what is right, and then those after them.
  std::optional<Splice> by_structure() {
    constexpr std::size_t proposals_each = 3;
    for (const bool is_first_step : {true, false}) {
      trials_left_ = most_trials;
      for (const Id id : std::span(wrong_tensors_).first(std::min(wrong_tensors_.size(), 8 * longest_stretch))) {
        if (trials_left_ <= 0) break;
        const Stretch stretch = stretch_to(sweep_.executor, state_, id, longest_stretch);
        if ((proposals_.working_nodes(stretch).size() <= 1) != is_first_step || !(is_first_step || stretch.is_whole))
          continue;
        if (auto found = first_to_gain(proposals_.by_structure(id, stretch, proposals_each - (is_first_step ? 0 : 1))))
          return found;
      }
    }
    return std::nullopt;
  }

  /// An export lacks some of the reference's tensors even when it is right, but seldom two in a row.
  std::optional<Splice> by_value() {
    trials_left_ = most_trials;
    Ids lost;
    for (Id id = 0; id < sweep_.reference.graph.values.size(); ++id) {
      const bool varies = !sweep_.reference.graph.values[id].is_constant && sweep_.reference.value(id).count() > 1;
      if (varies && proposals_.is_lost(id)) lost.push_back(id);
    }
    sort_by(lost,
            [&](Id id) { return !proposals_.is_lost(std::min(id + 1, sweep_.reference.graph.values.size() - 1)); });
    std::set<Id> tried;
    for (const Id other : lost) {
      if (trials_left_ <= 0) break;
      if (!tried.insert(sweep_.reference.group(other)).second) continue;
      if (auto found = first_to_gain(proposals_.by_value(other, wrong_tensors_, 8))) return found;
    }
    return std::nullopt;
  }

  Sweep& sweep_;
  const Graph& graph_;
  const State& state_;
  const std::vector<Goal>& goals_;
  Proposals proposals_;
  Ids wrong_tensors_;
  int trials_left_ = 0;
};

/// Two faults in a row show as one stretch. If it has the reference's very operators, and two of them differ from their
/// twins, this is the splice for the first.
inline std::optional<Splice> first_of_two(Sweep& sweep, const Mend& mend) {
  if (mend.reason != Mend::Reason::stretch || mend.stretch.nodes.size() < 2 ||
      sweep.reference.kind != Reference::Kind::model)
    return std::nullopt;
  Twins twins(sweep, mend);
  Ids differing;
  for (const Id node : Proposals(sweep, mend.before).working_nodes(mend.stretch)) {
    if (twins.of(node) == no_id ||
        sweep.reference.graph.nodes[twins.of(node)].op() != sweep.executor.graph.nodes[node].op())
      return std::nullopt;
    if (!twins.differences(node).empty()) differing.push_back(node);
  }
  if (differing.size() < 2 || twins.leaves_work()) return std::nullopt;
  const Id other = sweep.reference.graph.nodes[twins.of(differing[0])].outputs[0];
  if (!sweep.reference.value(other)) return std::nullopt;
  return sweep.splice_of(mend.before, sweep.executor.graph.nodes[differing[0]].outputs[0], {other}, false);
}

/// Two layers with exchanged weights each make a tensor that the reference has, and values alone find nothing wrong
/// until those are read. This is the splice for the first, by where the reference reads it.
inline std::optional<Splice> misplaced_tensor(Sweep& sweep, const Mend& mend) {
  if (mend.reason != Mend::Reason::stretch || sweep.reference.kind != Reference::Kind::model) return std::nullopt;
  Twins twins(sweep, mend);
  const Ids nodes = Proposals(sweep, mend.before).working_nodes(mend.stretch);
  const auto is_like_its_twin = [&](Id node) {
    return twins.of(node) != no_id &&
           sweep.reference.graph.nodes[twins.of(node)].op() == sweep.executor.graph.nodes[node].op() &&
           twins.differences(node).empty();
  };
  if (nodes.size() < 2 || !std::ranges::all_of(nodes, is_like_its_twin)) return std::nullopt;
  for (const Id node : nodes) {
    if (const auto pair = twins.misplaced_input(node))
      return sweep.splice_of(mend.before, pair->first, {pair->second}, false);
  }
  return std::nullopt;
}

/// If what mends `earlier` is another value for a tensor, and that mends `later` too: the state in which every reader
/// has it.
inline std::optional<State> with_shared_remedy(Sweep& sweep, const Mend& earlier, const Mend& later) {
  const Graph& graph = sweep.executor.graph;
  if (earlier.input.tensor != no_id) {
    const bool is_shared = earlier.input.tensor == later.input.tensor &&
                           trace::are_equal(earlier.input.value.get(), later.input.value.get());
    return is_shared ? std::optional(sweep.spliced(later.after, later.input)) : std::nullopt;
  }
  const auto is_shared = [&](Id id) {
    return graph.values[id].stored != nullptr && trace::takes_noise(graph.stored_value(id)) &&
           graph::has_id(later.stretch.inputs, id);
  };
  if (!earlier.is_fault() || !later.is_fault() || std::ranges::none_of(earlier.stretch.inputs, is_shared))
    return std::nullopt;
  const Causes causes = Blaming(sweep, earlier).blame({}).causes;
  if (causes.empty() || causes[0].constants.empty()) return std::nullopt;
  const auto with_constants = [&](const State& state, const Reach& reach) {
    return sweep.with_constants(state, causes[0].constants, reach);
  };
  Trials trials(sweep, later);
  if (!trials.is_mended(trials.distance_in(with_constants(later.before, {.nodes = &later.surroundings.nodes}))))
    return std::nullopt;
  return with_constants(later.after, {});
}

/// Whether `later` only gives some readers back what `earlier` took from them. The tensor that `earlier` replaced was
/// right, then, and another of its readers should not have read it.
inline bool undoes(Sweep& sweep, const Mend& later, const Mend& earlier) {
  const Tracked& candidate = earlier.before[earlier.tensor()];
  if (!candidate.is_right || !candidate.value || !graph::has_id(later.surroundings.inputs, earlier.tensor()))
    return false;
  const State tried =
      sweep.spliced(later.before, {.tensor = earlier.tensor(), .match = candidate.match, .value = candidate.value},
                    {.nodes = &later.surroundings.nodes});
  return tried[later.tensor()].value && sweep.is_same(later.splice.value.get(), tried[later.tensor()].value.get());
}

/// Moves the blame from `earlier` to the reader that `later` did not have to mend. If there are several, it only
/// withdraws the proof.
inline void blame_other_reader(Sweep& sweep, Mend& earlier, const Mend& later) {
  const Graph& graph = sweep.executor.graph;
  Ids readers = sweep.readers(earlier.tensor());
  std::erase_if(readers, [&](Id node) {
    return graph::has_id(later.surroundings.nodes, node) || graph::reads_shape(*graph.nodes[node].proto);
  });
  const Id made = readers.size() == 1 ? graph.nodes[readers[0]].outputs[0] : no_id;
  earlier.is_next_to_another_fault = made == no_id || earlier.after[made].match.reference == no_id;
  if (earlier.is_next_to_another_fault) return;
  earlier.input = earlier.splice;
  earlier.splice = {.tensor = made, .match = earlier.after[made].match, .value = earlier.after[made].value};
  earlier.surroundings = earlier.stretch = stretch_to(sweep.executor, earlier.before, made, longest_stretch);
  earlier.reason = Mend::Reason::other_input;
}

/// `suffices` ends the search early, once a fault is found.
inline Mended mend_all(Sweep& sweep, const State& start, const std::vector<Goal>& goals,
                       const std::function<bool(const State&)>& suffices) {
  // Beyond this, the report has enough to go on.
  constexpr std::size_t most_mends = 24;
  Mended result;
  State state = start;
  bool follows_closely = false;
  for (std::size_t round = 0; round < most_mends; ++round) {
    const std::vector<Goal> left = unmet(sweep, state, goals);
    result.is_complete = left.empty() || (std::ranges::any_of(result.mends, &Mend::is_fault) && suffices(state));
    if (result.is_complete) break;
    const std::optional<Splice> found = SpliceSearch(sweep, state, left).find();
    // The reference's output in the place of the candidate's is a mend for sure, if a coarse one.
    Mend mend = Narrowing(sweep, state)
                    .narrow(found ? *found : sweep.splice_of(state, left[0].output, {left[0].reference}, false));
    std::optional<Splice> first = first_of_two(sweep, mend);
    if (!first) first = misplaced_tensor(sweep, mend);
    if (first) mend = Narrowing(sweep, state).narrow(*first);
    // A tensor that needs a second splice got the wrong one, and all that was found since stands on that.
    if (const auto refuted = std::ranges::find(result.mends, mend.tensor(), &Mend::tensor);
        refuted != result.mends.end()) {
      mend = Narrowing(sweep, refuted->before).narrow(mend.splice);
      result.mends.erase(refuted, result.mends.end());
    }
    mend.is_next_to_another_fault = std::exchange(follows_closely, first.has_value()) || first;
    state = mend.after;
    // Layers follow one another, so it is the latest mend that a shared tensor shows in.
    if (const std::optional<State> shared =
            result.mends.empty() ? std::nullopt : with_shared_remedy(sweep, result.mends.back(), mend)) {
      result.mends.back().mends_every_reader = true;
      state = *shared;
      continue;
    }
    const auto undone = std::ranges::find_if(result.mends, [&](const Mend& old) { return undoes(sweep, mend, old); });
    if (undone == result.mends.end()) {
      result.mends.push_back(std::move(mend));
    } else {
      blame_other_reader(sweep, *undone, mend);
    }
  }
  sort_by(result.mends, [&](const Mend& mend) { return sweep.executor.graph.values[mend.tensor()].maker; });
  return result;
}

}  // namespace onnxprobe::detail::search
