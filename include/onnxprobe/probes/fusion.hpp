#pragma once

// Finds a fault that vanishes when each node runs on its own, because the engine then fuses nothing.

#include <onnxprobe/trace/bodies.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <optional>

namespace onnxprobe::detail::probes {

/// A stretch of nodes that are right one by one, and wrong together.
struct WrongFusion {
  /// That of the graph which is cut.
  std::shared_ptr<const trace::Executor> executor;
  graph::Cut cut;
  /// The values that it is fed, and what its first wanted value should be.
  trace::Values inputs;
  Value expected;
  double distance;
  /// What it gives in the place of `expected`, if it runs.
  Value actual = {};

  /// The last node first. Those that make constants are left out, unless there are no others.
  [[nodiscard]] std::vector<graph::Site> suspects() const {
    const graph::Graph& graph = executor->graph;
    graph::Ids nodes(cut.nodes.rbegin(), cut.nodes.rend());
    std::erase_if(nodes, [&](graph::Id node) { return graph.nodes[node].is_constant && node != cut.nodes.back(); });
    std::vector<graph::Site> sites;
    sites.reserve(nodes.size());
    for (const graph::Id node : nodes) sites.push_back(graph.nodes[node].site);
    return sites;
  }
};

/// What makes a stretch wrong.
struct Symptom {
  /// A result beyond this distance; without one, a failure to load or run.
  std::optional<double> threshold = {};
  /// That failure is a crash or a timeout, and no refusal.
  bool is_fatal = false;
};

/// Runs stretches of the graph on the optimising engine, and compares what they give with a run node by node.
class FusionSearch {
 public:
  /// `exposed` is the run node by node. The `mended` values are fed from it, since their nodes are known to be wrong.
  FusionSearch(const Runtime& engine, const trace::Executor& executor, trace::Trace exposed, Symptom symptom,
               graph::Ids mended = {})
      : engine_(engine),
        executor_(executor),
        graph_(executor.graph),
        exposed_(std::move(exposed)),
        symptom_(symptom),
        mended_(std::move(mended)) {}

  /// The shortest stretch that goes wrong, if any does.
  std::optional<WrongFusion> shortest() {
    const graph::Id count = graph_.nodes.size();
    std::optional<WrongFusion> found = probe(0, count);
    if (!found) {
      sizes_ = graph::Sizes::open;
      found = probe(0, count);
    }
    if (!found) return std::nullopt;
    graph::Id end = count;
    for (graph::Id fine = 0; end - fine > 1;)
      halve(found, end, fine, [&](graph::Id middle) { return probe(0, middle); });
    graph::Id first = 0;
    for (graph::Id fine = end; fine - first > 1;)
      halve(found, first, fine, [&](graph::Id middle) { return probe(middle, end); });
    return found;
  }

 private:
  template <class Probe>
  static void halve(std::optional<WrongFusion>& found, graph::Id& wrong, graph::Id& fine, const Probe& attempt) {
    const graph::Id middle = (wrong + fine) / 2;
    std::optional<WrongFusion> result = attempt(middle);
    (result ? wrong : fine) = middle;
    if (result) found = std::move(result);
  }

  /// Constants are better computed again, since an optimiser folds them.
  [[nodiscard]] bool can_feed(graph::Id id) const { return exposed_.contains(id) && !graph_.values[id].is_constant; }

  [[nodiscard]] WrongFusion stretch(graph::Ids wanted, graph::Id first) const {
    const auto is_earlier = [&](graph::Id id) {
      return (graph_.values[id].maker < first && can_feed(id)) || graph::has_id(mended_, id);
    };
    WrongFusion part{executor_.shared_from_this(), graph_.cut(std::move(wanted), is_earlier), {}, {}, trace::unrelated};
    part.inputs = trace::values_in(exposed_, part.cut.sources);
    part.expected = exposed_.at(part.cut.wanted.back()).get();
    return part;
  }

  /// Exposes only what the nodes after the stretch need.
  std::optional<WrongFusion> probe(graph::Id first, graph::Id end) {
    graph::Ids wanted;
    for (graph::Id node = first; node < end; ++node) {
      for (const graph::Id id : graph_.nodes[node].outputs) {
        const graph::Edge& value = graph_.values[id];
        const auto is_outside = [&](graph::Id reader) {
          return reader >= end || std::ranges::any_of(graph_.nodes[reader].outputs,
                                                      [&](graph::Id made) { return graph::has_id(mended_, made); });
        };
        if (can_feed(id) && !graph::has_id(mended_, id) &&
            (value.is_output || std::ranges::any_of(value.readers, is_outside)))
          wanted.push_back(id);
      }
    }
    if (wanted.empty()) return std::nullopt;
    WrongFusion whole = stretch(wanted, first);
    trace::Values results;
    const auto failure = runtime::engine_failure([&] {
      results = executor_.part(wanted, whole.inputs, {sizes_, nullptr, &engine_, trace::examples_in(exposed_)})
                    .run(whole.inputs);
    });
    const bool shows_failure = failure && !symptom_.threshold && failure->code != "trial_timeout" &&
                               runtime::is_fatal(*failure) == symptom_.is_fatal;
    if (!symptom_.threshold || failure) return shows_failure ? std::optional(std::move(whole)) : std::nullopt;
    for (const graph::Id id : wanted) {
      if (!exposed_.at(id).is_tensor() || !results[id].is_tensor()) continue;
      const double distance = trace::distance(exposed_.at(id).tensor(), results[id].tensor());
      if (distance <= *symptom_.threshold) continue;
      WrongFusion found = stretch({id}, first);
      found.distance = distance;
      found.actual = results[id].clone();
      return found;
    }
    return std::nullopt;
  }

  const Runtime& engine_;
  const trace::Executor& executor_;
  const graph::Graph& graph_;
  trace::Trace exposed_;
  Symptom symptom_;
  graph::Ids mended_;
  graph::Sizes sizes_ = graph::Sizes::fixed;
};

/// The shortest stretch that goes wrong in a call. If it has a body, a stretch within that is preferred.
inline std::optional<WrongFusion> find_fusion(const Runtime& engine, const trace::Executor& executor,
                                              const Value& feeds, Symptom symptom) {
  const auto search = [&](const trace::Executor& within) {
    return FusionSearch(engine, within, trace::expose(within, feeds).runs[0], symptom).shortest();
  };
  std::optional<WrongFusion> outer = search(executor);
  const auto has_body = [&](graph::Id node) { return graph::body_of(executor.graph, node) != nullptr; };
  if (!outer || std::ranges::none_of(outer->cut.nodes, has_body)) return outer;
  const std::optional<WrongFusion> inner = search(*trace::unfolded(executor, {feeds}).executor);
  return inner ? inner : outer;
}

/// Halfway, on a logarithmic scale, between rounding and the distance that fusing puts between these outputs.
inline double fusion_threshold(const Value& exposed, const Value& fused, DType dtype) {
  double distance = 0;
  for (std::size_t i = 0; i < exposed.size(); ++i) {
    const Value* other = fused.find(exposed.key(i));
    if (other != nullptr && other->is_tensor() && exposed.items()[i].is_tensor()) {
      distance = std::max(distance, trace::distance(exposed.items()[i].tensor(), other->tensor()));
    }
  }
  return std::sqrt(distance * trace::roundoff(dtype));
}

}  // namespace onnxprobe::detail::probes
