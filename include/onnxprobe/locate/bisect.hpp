#pragma once

// Finds a fault that vanishes when each node runs on its own, because the engine then fuses nothing.

#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/expose.hpp>
#include <optional>

namespace onnxprobe::detail::locate {

/// A stretch of nodes that are right one by one, and wrong together.
struct WrongFusion {
  graph::Cut cut;
  /// The values that it is fed, and what its first wanted value should be.
  trace::Values inputs;
  Value expected;
  double distance;
  /// What it gives in the place of `expected`, if it runs.
  Value actual = {};

  /// The last node first. Those that make constants are left out, unless there are no others.
  [[nodiscard]] graph::Ids suspects(const graph::Flow& flow) const {
    graph::Ids nodes(cut.nodes.rbegin(), cut.nodes.rend());
    std::erase_if(nodes, [&](graph::Id node) { return flow.nodes[node].is_constant && node != cut.nodes.back(); });
    return nodes;
  }
};

/// Runs stretches of the graph on the optimising engine, and compares what they give with a run node by node.
class FusionSearch {
 public:
  /// A stretch is wrong beyond the distance `threshold`; without one, when it fails to load or run.
  FusionSearch(const Runtime& runtime, const trace::Lab& lab, const Value& feeds, std::optional<double> threshold)
      : FusionSearch(runtime, lab.flow, std::move(trace::expose(lab, feeds).runs[0]), threshold, {}) {}

  /// For a run that is at hand. The `mended` values are fed from it, since their nodes are known to be wrong.
  FusionSearch(const Runtime& runtime, const graph::Flow& flow, trace::Run exposed, std::optional<double> threshold,
               graph::Ids mended)
      : runtime_(runtime),
        flow_(flow),
        exposed_(std::move(exposed)),
        threshold_(threshold),
        mended_(std::move(mended)) {}

  /// The shortest stretch that goes wrong, if any does.
  std::optional<WrongFusion> shortest() {
    const graph::Id count = flow_.nodes.size();
    std::optional<WrongFusion> found = probe(0, count);
    if (!found) {
      sizes_ = trace::Sizes::open;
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

  /// The failure that is sought is a crash or a timeout, and no refusal.
  bool seeks_death = false;

 private:
  template <class Probe>
  static void halve(std::optional<WrongFusion>& found, graph::Id& wrong, graph::Id& fine, const Probe& attempt) {
    const graph::Id middle = (wrong + fine) / 2;
    std::optional<WrongFusion> result = attempt(middle);
    (result ? wrong : fine) = middle;
    if (result) found = std::move(result);
  }

  /// Constants are better computed again, since an optimiser folds them.
  [[nodiscard]] bool can_feed(graph::Id id) const { return exposed_.contains(id) && !flow_.values[id].is_constant; }

  [[nodiscard]] WrongFusion stretch(graph::Ids wanted, graph::Id first) const {
    const auto is_earlier = [&](graph::Id id) {
      return (flow_.values[id].maker < first && can_feed(id)) || graph::has_id(mended_, id);
    };
    WrongFusion part{flow_.cut(std::move(wanted), is_earlier), {}, {}, trace::unrelated};
    for (const graph::Id id : part.cut.sources) {
      if (exposed_.contains(id)) part.inputs[id] = exposed_.at(id).get();
    }
    part.expected = exposed_.at(part.cut.wanted.back()).get();
    return part;
  }

  /// Exposes only what the nodes after the stretch need.
  std::optional<WrongFusion> probe(graph::Id first, graph::Id end) {
    graph::Ids wanted;
    for (graph::Id node = first; node < end; ++node) {
      for (const graph::Id id : flow_.nodes[node].outputs) {
        const graph::FlowValue& value = flow_.values[id];
        const auto is_outside = [&](graph::Id reader) {
          return reader >= end || std::ranges::any_of(flow_.nodes[reader].outputs,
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
    const auto failure = trace::engine_failure([&] {
      results = trace::Isolated(runtime_, flow_, wanted, whole.inputs, sizes_, nullptr, trace::examples_in(exposed_))
                    .run(whole.inputs);
    });
    const bool shows_failure = failure && !threshold_ && runtime::is_fatal(*failure) == seeks_death;
    if (!threshold_ || failure) return shows_failure ? std::optional(std::move(whole)) : std::nullopt;
    for (const graph::Id id : wanted) {
      if (!exposed_.at(id).is_tensor() || !results[id].is_tensor()) continue;
      const double distance = trace::distance(exposed_.at(id).tensor(), results[id].tensor());
      if (distance <= *threshold_) continue;
      WrongFusion found = stretch({id}, first);
      found.distance = distance;
      found.actual = results[id];
      return found;
    }
    return std::nullopt;
  }

  const Runtime& runtime_;
  const graph::Flow& flow_;
  trace::Run exposed_;
  std::optional<double> threshold_;
  graph::Ids mended_;
  trace::Sizes sizes_ = trace::Sizes::fixed;
};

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

}  // namespace onnxprobe::detail::locate
