#pragma once

// Finds the first wrong tensor at or after a suspect that the reference has too. One model may do in a single node what
// the other does in several, and recorded activations show only what submodules return.

#include <algorithm>
#include <onnxprobe/locate/twins.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::locate {

struct Counterpart {
  /// The candidate's tensor; `match.reference` is the reference's.
  graph::Id tensor = graph::no_id;
  Match match = {};
  /// Whether more than a like number of elements speaks for the pair.
  bool is_sure = false;
  /// Whether the shapes should be equal too, as they should for the same operator.
  bool is_same_step = false;

  [[nodiscard]] Tensor expected(Matching& matching) const {
    const bool is_misshapen = !matching.candidate.has(tensor) ||
                              matching.candidate.shape(tensor) != matching.reference.shape(match.reference);
    return is_same_step && is_misshapen ? matching.reference.value(match.reference).tensor()
                                        : matching.expected(tensor, match);
  }
};

/// The first `most` values, in the graph's order, that follow from `node` through values that `pass`.
inline graph::Ids values_after(const graph::Flow& flow, graph::Id node, std::size_t most,
                               const std::function<bool(graph::Id)>& pass) {
  graph::Ids found;
  for (std::set<graph::Id> pending{node}; !pending.empty() && found.size() < most; pending.erase(pending.begin())) {
    for (const graph::Id id : flow.nodes[*pending.begin()].outputs) {
      if (*pending.begin() != node && !pass(id)) continue;
      found.push_back(id);
      pending.insert(flow.values[id].readers.begin(), flow.values[id].readers.end());
    }
  }
  return found;
}

/// The nodes on the ways from `node` to `value`, in order.
inline graph::Ids nodes_between(const graph::Flow& flow, graph::Id node, graph::Id value) {
  std::set<graph::Id> reached{node};
  for (const graph::Id next : flow.cut({value}, [&](graph::Id id) { return flow.values[id].maker < node; }).nodes) {
    const graph::Ids inputs = flow.varying_inputs(next);
    if (std::any_of(inputs.begin(), inputs.end(),
                    [&](graph::Id id) { return reached.contains(flow.values[id].maker); }))
      reached.insert(next);
  }
  return {reached.begin(), reached.end()};
}

/// For a Cast of a tensor that the reference has, the value that casts its result back. What the Cast lost shows only
/// there: in the narrow dtype, the expected values would overflow or round in the same way.
inline graph::Id cast_back(Matching& matching, graph::Id node) {
  const graph::Flow& flow = matching.candidate.flow;
  const graph::FlowNode& cast = flow.nodes[node];
  if (cast.op() != "Cast" || cast.inputs.empty() || cast.outputs.empty()) return graph::no_id;
  const graph::Id source = cast.inputs[0];
  if (!matching.candidate.is_float(source) || matching.of(source).reference == graph::no_id) return graph::no_id;
  for (const graph::Id reader : flow.values[cast.outputs[0]].readers) {
    const graph::FlowNode& next = flow.nodes[reader];
    if (next.op() == "Cast" && !next.outputs.empty() && matching.candidate.is_float(next.outputs[0]) &&
        matching.candidate.dtype(next.outputs[0]) == matching.candidate.dtype(source))
      return next.outputs[0];
  }
  return graph::no_id;
}

/// Whether the two are read by the same operator next, or both are outputs.
inline bool go_on_alike(const Matching& matching, graph::Id actual, graph::Id expected) {
  const graph::Flow& own = matching.candidate.flow;
  const graph::Flow& other = matching.reference.flow;
  for (const graph::Id reader : own.values[actual].readers) {
    for (const graph::Id its : other.values[expected].readers) {
      if (base_op(own.nodes[reader].op()) == base_op(other.nodes[its].op())) return true;
    }
  }
  return own.values[actual].is_output && other.values[expected].is_output;
}

/// Either the node's own output meets a later tensor of the reference, or the twin's output meets a later one of ours.
inline Counterpart counterpart_in_graph(Matching& matching, const ErrorFlow& errors, const Twins& twins,
                                        double threshold) {
  constexpr std::size_t reach = 12;
  const graph::Flow& own = matching.candidate.flow;
  if (twins.twin == graph::no_id) {
    const graph::Ids& outputs = own.nodes[twins.node].outputs;
    const bool is_near = !outputs.empty() && matching.candidate.can_feed(outputs[0]) &&
                         matching.of(outputs[0]).reference != graph::no_id;
    return is_near && !own.nodes[twins.node].is_layout() ? Counterpart{outputs[0], matching.of(outputs[0]), true}
                                                         : Counterpart{};
  }
  const graph::Flow& other = matching.reference.flow;
  const graph::Ids ours =
      values_after(own, twins.node, reach, [&](graph::Id id) { return errors.lasting(id) > threshold; });
  const graph::Ids theirs =
      values_after(other, twins.twin, reach, [&](graph::Id id) { return matching.reference_errors[id] > threshold; });
  const std::string& op = own.nodes[twins.node].op();
  // A convolution with other weights may have a normalisation folded into it.
  const bool is_same_step = op == other.nodes[twins.twin].op() && (op != "Conv" || twins.constants.empty());
  Counterpart best;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < ours.size(); ++i) {
    for (std::size_t j = 0; j < theirs.size(); ++j) {
      const bool is_own = own.values[ours[i]].maker == twins.node;
      const bool is_twins = other.values[theirs[j]].maker == twins.twin;
      if ((!is_own && !is_twins) || (is_same_step && !(is_own && is_twins && i == j))) continue;
      Match match = matching.measure(ours[i], theirs[j]);
      if (is_same_step && matching.reference.has(theirs[j]))
        match = {theirs[j], matching.error_as_laid_out(ours[i], theirs[j])};
      if (match.reference == graph::no_id ||
          (is_own && own.nodes[twins.node].outputs.size() > 1 && match.error <= threshold))
        continue;
      const bool alike = go_on_alike(matching, ours[i], theirs[j]);
      const double cost = match.error * (alike ? 0.5 : 1) * (1 + 0.05 * static_cast<double>(i + j));
      if (cost >= least) continue;
      least = cost;
      best = {ours[i], match, is_same_step || alike || match.error < farthest_match, is_same_step};
    }
  }
  return best;
}

/// The recorded activations that the candidate lacks, from the last one that went into `node` on, in their order.
inline graph::Ids missing_activations(Matching& matching, graph::Id node, double threshold) {
  constexpr std::size_t most = 8;
  const graph::Flow& own = matching.candidate.flow;
  const auto is_recorded = [&](graph::Id id) {
    return matching.candidate.can_feed(id) && matching.of(id).reference != graph::no_id &&
           matching.of(id).error <= threshold;
  };
  graph::Id next = 0;
  for (const graph::Id id : own.cut(own.nodes[node].outputs, is_recorded).sources) {
    if (!is_recorded(id)) continue;
    const graph::Ids kin = matching.kin(matching.of(id).reference);
    next = std::max(next, *std::min_element(kin.begin(), kin.end()) + 1);
  }
  graph::Ids found;
  for (; next < matching.reference_errors.size() && found.size() < most; ++next) {
    if (matching.reference_errors[next] > threshold) found.push_back(next);
  }
  return found;
}

/// The first missing activation that a tensor after `node` could be, and the tensor that comes nearest to it.
inline Counterpart counterpart_in_activations(Matching& matching, const ErrorFlow& errors, graph::Id node,
                                              double threshold) {
  constexpr std::size_t reach = 48;
  const graph::Ids ours =
      values_after(matching.candidate.flow, node, reach, [&](graph::Id id) { return errors.lasting(id) > threshold; });
  for (const graph::Id activation : missing_activations(matching, node, threshold)) {
    Counterpart best;
    for (const graph::Id id : ours) {
      if (!matching.candidate.has(id) || matching.candidate.shape(id) != matching.reference.shape(activation)) continue;
      const Match match = matching.measure(id, activation);
      if (best.tensor == graph::no_id || match.error < 0.8 * best.match.error)
        best = {id, match, match.error < farthest_match};
    }
    if (best.tensor != graph::no_id) return best;
  }
  return {};
}

}  // namespace onnxprobe::detail::locate
