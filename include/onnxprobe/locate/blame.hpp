#pragma once

// Weighs the nodes at which the error jumps, and picks the culprit.

#include <algorithm>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/locate/counterpart.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

inline constexpr std::size_t largest_region = 12;

struct Blame {
  /// Where the error shows.
  Step step = {};
  /// From that node back to the one that causes it.
  std::vector<Twins> trail = {};
  double score = 0;
  graph::Id culprit = graph::no_id;
  Counterpart counterpart = {};
  /// The suspects, the likeliest first.
  graph::Ids region = {};

  [[nodiscard]] const Twins& twins() const { return trail.back(); }
  /// Rounding and its amplification stay below this.
  [[nodiscard]] bool is_jump() const { return step.ratio() >= 4 && score >= 8; }
};

class Judge {
 public:
  Judge(Matching& matching, const ErrorFlow& errors, const std::vector<WrongOutput>& wrong)
      : matching_(matching), errors_(errors), wrong_(wrong), flow_(matching.candidate.flow) {}

  /// The likeliest of `steps`, of which there is at least one.
  Blame pick(std::vector<Step> steps) {
    constexpr std::size_t most_weighed = 32;
    sort_stably(steps, [](const Step& left, const Step& right) { return left.ratio() > right.ratio(); });
    std::vector<Blame> weighed;
    for (const Step& step : std::span(steps).first(std::min(most_weighed, steps.size()))) {
      const bool is_hopeless = step.ratio() < 4 || (!weighed.empty() && step.ratio() * strong < best_score_ / 10);
      if (!weighed.empty() && is_hopeless) break;
      weighed.push_back(weigh(step));
      best_score_ = std::max(best_score_, weighed.back().score);
    }
    // Among those that are about as likely, a cause comes before its effects.
    const auto rank = [&](const Blame& blame) {
      return blame.score >= best_score_ / 3 ? blame.twins().node : graph::no_id;
    };
    Blame best = *std::min_element(weighed.begin(), weighed.end(),
                                   [&](const Blame& left, const Blame& right) { return rank(left) < rank(right); });
    if (best.is_jump()) look_behind(best);
    complete(best);
    // Whatever follows an infinity is suspect, and none of it is to blame.
    if (errors_.is_blown(best.step.output)) return best;
    for (const Blame& rival : weighed) {
      if (rival.score >= best_score_ / 10 && rival.is_jump() && best.region.size() < largest_region)
        graph::add_id(best.region, rival.twins().node);
    }
    return best;
  }

  /// Blames a node that fails to run, unless something before it demonstrably made what it chokes on.
  Blame failure(graph::Id node) {
    const graph::Ids& outputs = flow_.nodes[node].outputs;
    Step step = errors_.step_of(node);
    step.after = trace::unrelated;
    step.before = 0;
    step.output = outputs.empty() ? graph::no_id : outputs[0];
    Blame blame = weigh(step);
    complete(blame);
    return blame;
  }

 private:
  static constexpr double strong = 30;

  [[nodiscard]] bool has_graph() const { return !matching_.reference.flow.nodes.empty(); }

  Blame weigh(const Step& step) {
    graph::Id known_twin = graph::no_id;
    for (const WrongOutput& output : wrong_) {
      if (output.candidate == step.output && output.reference != graph::no_id)
        known_twin = matching_.reference.flow.values[output.reference].maker;
    }
    TwinFinder finder(matching_, step.threshold());
    Blame blame{step, finder.trail(finder.find(step.node, known_twin))};
    blame.score = step.ratio() * evidence(blame, finder);
    return blame;
  }

  /// Whether the node gives back one of its inputs, as a sum with zeros does.
  bool is_idle(graph::Id node, double threshold) {
    const graph::FlowNode& own = flow_.nodes[node];
    if (own.outputs.empty() || !matching_.candidate.can_feed(own.outputs[0]) || own.op() == "Cast") return false;
    const Match& match = matching_.of(own.outputs[0]);
    const graph::Ids kin = matching_.kin(match.error <= threshold ? match.reference : graph::no_id);
    const graph::Ids inputs = flow_.varying_inputs(node);
    return std::any_of(inputs.begin(), inputs.end(), [&](graph::Id id) {
      return matching_.candidate.has(id) && graph::has_id(kin, matching_.of(id).reference);
    });
  }

  /// The reference's nodes from which nothing that the candidate has lies on the way to `twin`.
  std::set<graph::Id> missing_before(graph::Id twin, const TwinFinder& finder) const {
    const graph::Flow& other = matching_.reference.flow;
    graph::Ids wanted = twin == graph::no_id ? graph::Ids{} : other.nodes[twin].outputs;
    for (const WrongOutput& output : wrong_) graph::add_id(wanted, output.reference);
    const graph::Ids nodes = other.cut(wanted, [&](graph::Id id) { return !finder.is_missing(id); }).nodes;
    return {nodes.begin(), nodes.end()};
  }

  /// A block that yields zeros leaves the residual as it was, so that what follows repeats tensors of the block before,
  /// and seems right. The fault is then an earlier node whose twin starts a run of tensors that the candidate lacks.
  void look_behind(Blame& blame) {
    if (!has_graph() || errors_.is_blown(blame.step.output)) return;
    const double threshold = blame.step.threshold();
    TwinFinder finder(matching_, threshold);
    const std::set<graph::Id> missing = missing_before(blame.twins().twin, finder);
    const graph::Ids& outputs = flow_.nodes[blame.twins().node].outputs;
    for (const graph::Id node : flow_.cut(outputs, [&](graph::Id id) { return flow_.values[id].is_constant; }).nodes) {
      const graph::FlowNode& own = flow_.nodes[node];
      if (node == blame.twins().node || own.is_layout() || !matching_.candidate.is_float(own.outputs[0])) continue;
      const double error = matching_.of(own.outputs[0]).error;
      if (error <= threshold && !is_idle(node, threshold)) continue;
      const Twins twins = finder.find(node);
      const bool is_lacking = std::any_of(twins.inputs.begin(), twins.inputs.end(),
                                          [&](const InputPair& pair) { return finder.is_missing(pair.expected); });
      if ((twins.twin == blame.twins().twin && !twins.same_op) || !missing.contains(twins.twin) || is_lacking ||
          !twins.differ() || finder.is_faithful(node))
        continue;
      if (!twins.same_op && (error <= threshold || matching_.candidate.fingerprint(own.outputs[0]).magnitude > 0))
        continue;
      blame.trail.push_back(twins);
      return;
    }
  }

  /// How much the reference's graph speaks for or against a jump.
  double evidence(const Blame& blame, TwinFinder& finder) {
    const Twins& twins = blame.twins();
    const bool is_data = matching_.candidate.is_float(blame.step.output) &&
                         matching_.candidate.fingerprint(blame.step.output).magnitude > 0;
    if (errors_.is_blown(blame.step.output)) return strong;
    if (!has_graph()) return is_data && reads_activation(blame.step) ? 1 : 1 / strong;
    if (is_quantized(flow_.nodes[twins.node])) return 1;
    if (twins.twin == graph::no_id) return is_data ? 1 / strong : 1 / strong / strong;
    if (!twins.differ()) return 1 / strong;
    // An input that the candidate lacks altogether went wrong earlier, or is computed in another way.
    const auto is_lacking = [&](const InputPair& pair) { return finder.is_missing(pair.expected); };
    if (twins.same_op && !twins.differ_in_themselves() &&
        std::any_of(twins.inputs.begin(), twins.inputs.end(), is_lacking))
      return is_data ? 1 : 1 / strong;
    return twins.same_op || blame.trail.size() > 1 ? strong : is_data ? 3 : 1;
  }

  bool reads_activation(const Step& step) {
    const graph::Ids inputs = flow_.varying_inputs(step.node);
    return std::any_of(inputs.begin(), inputs.end(),
                       [&](graph::Id id) {
                         return matching_.candidate.is_float(id) && matching_.of(id).reference != graph::no_id &&
                                matching_.of(id).error <= step.threshold();
                       }) ||
           flow_.nodes[step.node].op() == "Gather";
  }

  /// A mask that overflows to minus infinity is harmless, until it turns into NaN.
  [[nodiscard]] graph::Id origin_of_infinity(graph::Id node) {
    for (const graph::Id id : flow_.varying_inputs(node)) {
      const graph::Id maker = flow_.values[id].maker;
      if (!matching_.candidate.is_float(id) || maker == graph::no_id) continue;
      const graph::Id other = matching_.of(id).reference;
      const std::int64_t expected =
          other == graph::no_id ? 0 : matching_.reference.fingerprint(other).negative_infinities;
      if (matching_.candidate.fingerprint(id).negative_infinities > expected) return origin_of_infinity(maker);
    }
    return node;
  }

  /// Of several nodes that stand for one of the reference, the first with a weight that the reference lacks.
  graph::Id likeliest(const graph::Ids& nodes) {
    for (const graph::Id node : has_graph() ? nodes : graph::Ids{}) {
      for (const graph::Id id : flow_.nodes[node].inputs) {
        const bool is_weight =
            matching_.candidate.is_float(id) && flow_.values[id].is_constant && matching_.candidate.count(id) >= 8;
        if (is_weight && matching_.of(id).error > 2 * trace::rounding_of(matching_.candidate.dtype(id))) return node;
      }
    }
    return nodes[0];
  }

  void complete(Blame& blame) {
    const double threshold = blame.step.threshold();
    const graph::Id node = blame.twins().node;
    blame.counterpart = has_graph() ? counterpart_in_graph(matching_, errors_, blame.twins(), threshold)
                                    : counterpart_in_activations(matching_, errors_, node, threshold);
    const graph::Ids stretch = blame.counterpart.tensor == graph::no_id
                                   ? graph::Ids{node}
                                   : nodes_between(flow_, node, blame.counterpart.tensor);
    blame.culprit = likeliest(stretch);
    if (blame.step.output != graph::no_id && errors_.is_blown(blame.step.output) && blame.trail.size() == 1)
      blame.culprit = origin_of_infinity(node);
    if (has_graph() && blame.twins().twin == graph::no_id) blame.culprit = idle_feeder(blame.culprit, threshold);
    blame.region = {blame.culprit};
    for (const graph::Id id : stretch) graph::add_id(blame.region, id);
    if (!blame.twins().same_op || !blame.twins().differ_in_themselves()) add_followers(blame.region, blame.step);
    for (auto twins = blame.trail.rbegin(); twins != blame.trail.rend(); ++twins)
      graph::add_id(blame.region, twins->node);
    if (!blame.twins().same_op || !blame.twins().differ_in_themselves()) add_feeders(blame.region, node, threshold);
    if (blame.region.size() > largest_region) blame.region.resize(largest_region);
  }

  /// A node that does nothing, and that the reference lacks, is a likelier cause than its reader; else that reader.
  graph::Id idle_feeder(graph::Id node, double threshold) {
    for (const graph::Id id : flow_.varying_inputs(node)) {
      const graph::Id maker = flow_.values[id].maker;
      const bool is_odd = maker != graph::no_id && matching_.candidate.is_float(id) && !flow_.nodes[maker].is_layout();
      if (is_odd && is_idle(maker, threshold) && !TwinFinder(matching_, threshold).is_faithful(maker)) return maker;
    }
    return node;
  }

  /// A tensor that is far more off than what follows has no true counterpart, so the fault may lie a little later.
  void add_followers(graph::Ids& region, const Step& step) {
    constexpr std::size_t most = 4;
    const auto is_unpaired = [&](graph::Id id) {
      return matching_.candidate.can_feed(id) && matching_.of(id).error > 20 * step.after;
    };
    if (step.output == graph::no_id || !is_unpaired(step.output)) return;
    for (const graph::Id id : values_after(flow_, step.node, most, is_unpaired)) {
      for (const graph::Id reader : flow_.values[id].readers) graph::add_id(region, reader);
    }
  }

  /// Where no twin tells what differs, a node that moves elements about, or does nothing, may be at fault.
  void add_feeders(graph::Ids& region, graph::Id node, double threshold) {
    for (const graph::Id id : flow_.varying_inputs(node)) {
      const graph::Id maker = flow_.values[id].maker;
      if (maker == graph::no_id || region.size() >= largest_region || !is_idle(maker, threshold) ||
          !matching_.candidate.is_float(id))
        continue;
      graph::add_id(region, maker);
      add_feeders(region, maker, threshold);
    }
  }

  Matching& matching_;
  const ErrorFlow& errors_;
  const std::vector<WrongOutput>& wrong_;
  const graph::Flow& flow_;
  double best_score_ = 0;
};

}  // namespace onnxprobe::detail::locate
