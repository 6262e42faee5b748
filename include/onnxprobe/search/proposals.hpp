#pragma once

// Guesses which of the reference's tensors a wrong tensor should have been. Only a splice decides.

#include <functional>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/search/sweep.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::search {

/// The most nodes that are looked at behind one tensor. A layer of a transformer has about this many.
inline constexpr std::size_t longest_stretch = 128;

class Proposals {
 public:
  Proposals(Sweep& sweep, const State& state)
      : sweep_(sweep), reference_(sweep.reference), graph_(sweep.executor.graph), state_(state) {
    for (Id id = 0; id < state.size(); ++id) {
      if (state[id].is_right) held_.insert(reference_.group(state[id].match.reference));
    }
  }

  /// Whether the reference computes the tensor, and no tensor of the candidate is right by it.
  bool is_lost(Id id) {
    const graph::Edge& value = reference_.graph.values[id];
    const bool is_given =
        value.stored != nullptr || (value.maker == no_id && reference_.kind != Reference::Kind::submodules);
    return !is_given && (!reference_.value(id).is_tensor() ||
                         (reference_.value(id).count() > 0 && !held_.contains(reference_.group(id))));
  }

  /// The nodes of a stretch that compute something of their own.
  [[nodiscard]] Ids working_nodes(const Stretch& stretch) const {
    Ids nodes = stretch.nodes;
    std::erase_if(nodes, [&](Id node) {
      const graph::Node& candidate = graph_.nodes[node];
      return candidate.is_constant || sweep_.roles.converts(node) || graph::rearranges(*candidate.proto) ||
             sweep_.is_size(candidate.outputs[0], state_[candidate.outputs[0]].value);
    });
    return nodes;
  }

  /// What the reference computes next from the inputs of the stretch, the likeliest first.
  std::vector<Splice> by_structure(Id id, const Stretch& stretch, std::size_t most) {
    // An exporter may split one operator into about this many in a row.
    constexpr int deepest = 5;
    const Ids working = working_nodes(stretch);
    const graph::Node& candidate = graph_.nodes[working.empty() ? graph_.values[id].maker : working.back()];
    std::map<Id, int> depths;
    Ids front;
    for (const Id input : stretch.inputs) {
      if (!state_[input].is_right || sweep_.is_size(input, state_[input].value)) continue;
      for (const Id equal : reference_.equal_tensors(state_[input].match.reference)) front.push_back(equal);
    }
    for (int depth = 0; depth < deepest && depths.size() < longest_stretch; ++depth)
      front = next_tensors(front, depth, depths);
    for (const Id other : {reference_.graph.find(graph_.values[id].name), state_[id].match.reference}) {
      if (other != no_id) depths.emplace(other, 1);
    }
    std::vector<std::pair<double, Match>> ranked;
    for (const auto& [other, depth] : depths) {
      if (!may_stand_for(id, other)) continue;
      const Match match = measure(id, other);
      ranked.emplace_back(likeness(id, candidate, stretch, match) - depth, match);
    }
    std::vector<Splice> splices = splices_of(id, std::move(ranked), most, graph::job_of(candidate.op()));
    if (const std::optional<Splice> past = working.empty() ? std::nullopt : bypass(id, candidate, stretch))
      splices.insert(splices.begin(), *past);
    return splices;
  }

  /// Without a graph to go by: those of `tensors` that could be the reference's `other`, the nearest first.
  std::vector<Splice> by_value(Id other, const Ids& tensors, std::size_t most) {
    std::vector<std::pair<double, Splice>> ranked;
    for (const Id id : tensors) {
      if (state_[id].value.count() != reference_.value(other).count() || !may_stand_for(id, other)) continue;
      const Match match = measure(id, other);
      if (match.distance >= judge::farthest_match && state_[id].value.shape() != reference_.value(other).shape())
        continue;
      ranked.emplace_back(std::min(match.distance, judge::farthest_match),
                          Splice{id, match.distance < judge::farthest_match ? match : Match{other}});
      if (ranked.size() == longest_stretch) break;
    }
    sort_by(ranked, [](const auto& entry) { return entry.first; });
    std::vector<Splice> splices;
    for (const auto& [distance, guess] : ranked) {
      if (splices.size() < most) splices.push_back(sweep_.splice_of(state_, guess.tensor, guess.match, true));
    }
    return splices;
  }

  /// The reference's tensors from which it computes `id`, the nearest first, back to those that the candidate has.
  Ids sources_of(Id id) {
    Ids found;
    Ids expanded{id};
    for (std::size_t i = 0; i < expanded.size() && found.size() < longest_stretch; ++i) {
      const graph::Node* maker = reference_.maker(expanded[i]);
      if (maker == nullptr) continue;
      for (const Id input : maker->inputs) {
        if (input == no_id || graph::has_id(found, input)) continue;
        found.push_back(input);
        const graph::Node* earlier = reference_.maker(input);
        const bool only_moves = earlier != nullptr && !earlier->inputs.empty() && earlier->inputs[0] != no_id &&
                                reference_.value(input).count() == reference_.value(earlier->inputs[0]).count() &&
                                reference_.group(input) == reference_.group(earlier->inputs[0]);
        // Indices and masks repeat a few values, so the candidate often holds them by chance.
        const bool is_index =
            earlier != nullptr && !reference_.value(input).is_float() && graph::is_exact(*earlier->proto);
        if (earlier != nullptr && !graph::reads_shape(*earlier->proto) && (is_lost(input) || only_moves || is_index))
          expanded.push_back(input);
      }
    }
    return found;
  }

  /// What `id` may have been meant to be, if a later tensor should be the reference's `goal`, which has these
  /// `sources`.
  std::vector<Splice> on_the_way_to(Id goal, const Ids& sources, Id id, bool is_read_directly) {
    constexpr std::size_t most = 4;
    std::vector<std::pair<double, Match>> ranked;
    const Value candidate = sweep_.value_of(state_, id);
    const graph::Node* last = reference_.maker(goal);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const Id other = sources[i];
      const bool is_direct =
          is_read_directly && (other == goal || (last != nullptr && graph::has_id(last->inputs, other)));
      const bool has_count = candidate.is_tensor() && candidate.tensor().count() == reference_.value(other).count();
      const bool is_like = graph_.values[id].is_constant == reference_.graph.values[other].is_constant;
      // Among other sizes, a node's data and its parameters are not tried for one another.
      const bool is_made_alike =
          !graph_.values[id].is_constant && graph_.values[id].maker != no_id && !state_[id].value.is_float() &&
          judge::is_made_by(reference_, other, graph::job_of(graph_.nodes[graph_.values[id].maker].op()));
      const bool may_differ_in_size =
          (is_direct || is_made_alike) && reference_.value(other).is_tensor() &&
          (!candidate.is_tensor() || is_like || candidate.tensor().rank() == reference_.value(other).shape().size());
      if ((candidate.is_tensor() && !has_count && !may_differ_in_size) || !may_stand_for(id, other)) continue;
      const Match match = measure(id, other);
      const bool has_shape = has_count && candidate.tensor().shape() == reference_.value(other).shape();
      ranked.emplace_back(2 * (is_direct + has_shape + is_like - match.distance) -
                              static_cast<double>(i) / static_cast<double>(sources.size()),
                          match);
    }
    return splices_of(id, std::move(ranked), most, {});
  }

 private:
  /// A node that the reference does not apply to its input may have been inserted. That input then takes the place of
  /// `id`.
  std::optional<Splice> bypass(Id id, const graph::Node& candidate, const Stretch& stretch) {
    Ids data = stretch.inputs;
    std::erase_if(data, [&](Id input) { return graph_.values[input].is_constant || !state_[input].value.is_float(); });
    if (data.size() != 1 || !state_[data[0]].is_right || !state_[id].value.is_float()) return std::nullopt;
    const Tracked& source = state_[data[0]];
    if (source.value.dtype() != state_[id].value.dtype() ||
        source.value.shape().size() != state_[id].value.shape().size())
      return std::nullopt;
    const auto does_the_job = [&](Id reader) {
      return graph::job_of(reference_.graph.nodes[reader].op()) == graph::job_of(candidate.op());
    };
    for (const Id equal : reference_.equal_tensors(source.match.reference)) {
      if (std::ranges::any_of(reference_.graph.values[equal].readers, does_the_job)) return std::nullopt;
    }
    return source.match.reference == no_id ? std::nullopt : std::optional(Splice{id, source.match, source.value});
  }

  Ids next_tensors(const Ids& front, int depth, std::map<Id, int>& depths) {
    Ids next;
    for (const Id source : front) {
      for (const Id reader : reference_.graph.values[source].readers) {
        if (graph::reads_shape(*reference_.graph.nodes[reader].proto)) continue;
        for (const Id output : reference_.graph.nodes[reader].outputs) {
          if (depths.emplace(output, depth).second && is_lost(output)) next.push_back(output);
        }
      }
    }
    return next;
  }

  /// Whether the reference's `other` is of the same kind as `id`, and would change it.
  bool may_stand_for(Id id, Id other) {
    const Kept& in_reference = reference_.value(other);
    const Value candidate = sweep_.value_of(state_, id);
    if (!in_reference.is_tensor() || !candidate.is_tensor()) return in_reference.is_tensor() && candidate.is_none();
    const DType dtype = candidate.tensor().dtype();
    const bool is_alike =
        family(dtype) == family(in_reference.dtype()) || (in_reference.is_float() && sweep_.result_grid(state_, id));
    return is_alike &&
           (candidate.tensor().shape() != in_reference.shape() || !sweep_.is_same(in_reference.get(), candidate));
  }

  Match measure(Id id, Id other) {
    const Value candidate = sweep_.value_of(state_, id);
    if (!candidate.is_tensor()) return {other};
    const std::optional<trace::Grid> grid = sweep_.result_grid(state_, id);
    const Match match = reference_.measure(grid ? grid->dequantized(candidate.tensor()) : candidate.tensor(), other);
    return {other, match.distance, match.distance < judge::farthest_match ? match.order : Shape{}};
  }

  /// Each sign counts about alike. The order only saves trials.
  double likeness(Id id, const graph::Node& candidate, const Stretch& stretch, const Match& match) {
    const Kept& in_reference = reference_.value(match.reference);
    const graph::Node* twin = reference_.maker(match.reference);
    const Kept& value = state_[id].value;
    const auto is_at_hand = [&](Id input) {
      return input == no_id || reference_.graph.values[input].is_constant ||
             std::ranges::any_of(stretch.inputs, [&](Id in_candidate) {
               return reference_.group(state_[in_candidate].match.reference) == reference_.group(input);
             });
    };
    const int signs = judge::is_made_by(reference_, match.reference, graph::job_of(candidate.op())) +
                      (twin != nullptr && std::ranges::all_of(twin->inputs, is_at_hand)) +
                      (value.is_tensor() && value.shape() == in_reference.shape()) +
                      (value.count() == in_reference.count()) + 2 * is_lost(match.reference) +
                      (reference_.graph.values[match.reference].name == graph_.values[id].name);
    return 2 * (signs + 2 * (1 - match.distance));
  }

  /// A tensor in another shape is tried both ways: as it is, since the shape may be what is wrong, and reshaped.
  std::vector<Splice> splices_of(Id id, std::vector<std::pair<double, Match>> ranked, std::size_t most,
                                 const std::string& job) {
    sort_by(ranked, [](const auto& entry) { return -entry.first; });
    const Value candidate = sweep_.value_of(state_, id);
    std::vector<Splice> splices;
    const auto add = [&](const Match& match, bool reshapes) {
      Splice splice = sweep_.splice_of(state_, id, reshapes ? match : Match{match.reference}, reshapes);
      const auto is_same = [&](const Splice& other) { return trace::are_equal(other.value.get(), splice.value.get()); };
      if (!sweep_.is_same(splice.value.get(), candidate) && std::ranges::none_of(splices, is_same))
        splices.push_back(std::move(splice));
    };
    for (const auto& [score, match] : ranked) {
      if (splices.size() >= most) break;
      const bool may_reshape =
          candidate.is_tensor() && candidate.tensor().count() == reference_.value(match.reference).count();
      const bool keeps_shape_first = job.empty() || (judge::is_made_by(reference_, match.reference, job) &&
                                                     match.distance >= judge::farthest_match);
      if (may_reshape && !keeps_shape_first) add(match, true);
      add(match, false);
      if (may_reshape && keeps_shape_first) add(match, true);
    }
    return splices;
  }

  Sweep& sweep_;
  Reference& reference_;
  const Graph& graph_;
  const State& state_;
  /// The groups of the reference's tensors that the candidate has.
  std::set<Id> held_;
};

}  // namespace onnxprobe::detail::search
