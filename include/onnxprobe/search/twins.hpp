#pragma once

// Lays the nodes of a mend's stretch beside their twins, the reference's nodes that do the same jobs there.

#include <functional>
#include <map>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/search/causes.hpp>
#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/proposals.hpp>
#include <onnxprobe/search/suspects.hpp>
#include <optional>
#include <set>
#include <vector>

namespace onnxprobe::detail::search {

/// A way in which a node differs from its twin, and the edit of the unfolded graph that undoes it. It may be harmless.
struct Discrepancy {
  Difference difference;
  std::function<void(graph::Patch&)> undo;
};

class Twins {
 public:
  Twins(Sweep& sweep, const Mend& mend)
      : sweep_(sweep), reference_(sweep.reference), graph_(sweep.executor.graph), mend_(mend) {
    Proposals proposals(sweep, mend.before);
    sources_ = proposals.sources_of(mend.expected());
    std::set<Id> nodes{reference_.graph.values[mend.expected()].maker};
    for (const Id id : sources_) {
      if (proposals.is_lost(id)) nodes.insert(reference_.graph.values[id].maker);
    }
    nodes.erase(no_id);
    counterparts.assign(nodes.begin(), nodes.end());
    // From the end, where the two are known to meet.
    for (const Id node : Ids(mend.stretch.nodes.rbegin(), mend.stretch.nodes.rend())) {
      const std::string job = graph::job_of(graph_.nodes[node].op());
      const auto twin = std::find_if(nodes.rbegin(), nodes.rend(), [&](Id other) {
        return graph::job_of(reference_.graph.nodes[other].op()) == job;
      });
      if (twin == nodes.rend() || sweep.roles.converts(node)) continue;
      twins_[node] = *twin;
      nodes.erase(*twin);
    }
    unpaired_.assign(nodes.begin(), nodes.end());
  }

  [[nodiscard]] Id of(Id node) const { return twins_.contains(node) ? twins_.at(node) : no_id; }

  /// Whether the reference does some work here that no node of the stretch does.
  [[nodiscard]] bool leaves_work() const {
    return std::ranges::any_of(unpaired_, [&](Id node) {
      return !reference_.graph.nodes[node].is_constant &&
             !is_among(graph::job_of(reference_.graph.nodes[node].op()),
                       {"reshape", "transpose", "cast", "clone", "expand"});
    });
  }

  /// Whether the reference computes the mend's tensor from these very values.
  bool has_source(const Tracked& input) {
    return input.is_right && std::ranges::any_of(sources_, [&](Id source) {
             return reference_.value(source).count() == input.value.count() &&
                    reference_.group(source) == reference_.group(input.match.reference);
           });
  }

  /// How the attributes and constants of a node differ from those of its twin in another model.
  std::vector<Discrepancy> differences(Id node) {
    std::vector<Discrepancy> causes;
    if (of(node) == no_id || reference_.kind != Reference::Kind::model) return causes;
    const graph::Node& candidate = graph_.nodes[node];
    const graph::Node& twin = reference_.graph.nodes[of(node)];
    const bool has_body = graph::has_subgraph(*candidate.proto);
    const Value first = candidate.inputs.empty() ? Value() : sweep_.value_of(mend_.before, candidate.inputs[0]);
    for (auto& difference : graph::attribute_differences(candidate_node(node), reference_node(of(node)),
                                                         first.is_tensor() ? std::ssize(first.tensor().shape()) : 0)) {
      // Bodies are compared once they are unfolded, and the other attributes only if they work on the same values.
      const onnx::AttributeProto* wanted = graph::find_attribute(*twin.proto, difference.name);
      if (has_body &&
          ((wanted != nullptr && wanted->has_g()) || twin.proto->input_size() != candidate.proto->input_size() ||
           twin.proto->output_size() != candidate.proto->output_size()))
        continue;
      const auto undo = [&candidate, wanted, name = difference.name](graph::Patch& patch) {
        if (wanted != nullptr) return patch.set_attribute(*candidate.proto, *wanted);
        auto& attributes = *patch.edit(*candidate.proto).mutable_attribute();
        if (const auto own = std::ranges::find(attributes, name, &onnx::AttributeProto::name); own != attributes.end())
          attributes.erase(own);
      };
      causes.push_back({std::move(difference), undo});
    }
    // A weight into which a normalisation was folded differs for good reason.
    const bool are_comparable =
        candidate.op() == twin.op() && !has_body && !graph::rearranges(*candidate.proto) && !has_folded_normalization();
    for (std::size_t i = 0; are_comparable && i < std::min(candidate.inputs.size(), twin.inputs.size()); ++i) {
      if (candidate.inputs[i] == no_id || twin.inputs[i] == no_id ||
          graph_.values[candidate.inputs[i]].stored == nullptr)
        continue;
      const Tensor value = sweep_.executor.value_in({}, candidate.inputs[i]).tensor();
      const auto holds_it = [&](Id other) {
        return other != no_id && reference_.value(other).count() == value.count() &&
               (value.count() == 0 ||
                reference_.measure(value, other).distance <=
                    trace::roundoff(trace::coarser(value.dtype(), reference_.value(other).dtype())));
      };
      if (reference_.graph.values[twin.inputs[i]].is_constant && reference_.value(twin.inputs[i]).is_tensor() &&
          (graph::has_trait(*candidate.proto, graph::trait::commutes) ? std::ranges::none_of(twin.inputs, holds_it)
                                                                      : !holds_it(twin.inputs[i]))) {
        const auto undo = [&candidate, i, value,
                           wanted = reference_.value(twin.inputs[i]).tensor()](graph::Patch& patch) {
          patch.set_constant(*candidate.proto, static_cast<int>(i),
                             is_floating(wanted.dtype()) ? in_place_of(wanted, value) : wanted);
        };
        causes.push_back({other_constant(candidate.inputs[i], twin.inputs[i]), undo});
      }
    }
    return causes;
  }

  /// The candidate has the constant `id` where the reference has `other`.
  cause::Constant other_constant(Id id, Id other) {
    const graph::Edge& in_reference = reference_.graph.values[other];
    return {graph_.values[id].name, graph_.stored_value(id).tensor(), in_reference.name,
            reference_.value(other).tensor(), !in_reference.is_constant};
  }

  /// An input of the node that is right by its values, but that its twin does not read there; with the tensor that it
  /// does.
  std::optional<std::pair<Id, Id>> misplaced_input(Id node) {
    const graph::Node& candidate = graph_.nodes[node];
    const graph::Node& twin = reference_.graph.nodes[of(node)];
    if (graph::has_trait(*candidate.proto, graph::trait::commutes)) return std::nullopt;
    for (std::size_t i = 0; i < std::min(candidate.inputs.size(), twin.inputs.size()); ++i) {
      const Id input = candidate.inputs[i];
      const Id other = twin.inputs[i];
      if (input == no_id || other == no_id || graph_.values[input].maker == no_id) continue;
      const Tracked& tracked = mend_.before[input];
      if (tracked.is_right && tracked.value.is_float() && sweep_.readers(input).size() == 1 &&
          reference_.value(other).is_float() && reference_.value(other).shape() == tracked.value.shape() &&
          reference_.group(other) != reference_.group(tracked.match.reference) &&
          judge::is_made_by(reference_, other, graph::job_of(graph_.nodes[graph_.values[input].maker].op())))
        return std::pair(input, other);
    }
    return std::nullopt;
  }

  /// Whether only one side has a BatchNormalization here.
  [[nodiscard]] bool has_folded_normalization() const {
    const auto has_one = [](const Graph& graph, const Ids& nodes) {
      return std::ranges::any_of(
          nodes, [&](Id node) { return graph::job_of(graph.nodes[node].op()) == "batchnormalization"; });
    };
    return has_one(graph_, mend_.stretch.nodes) != has_one(reference_.graph, counterparts);
  }

  [[nodiscard]] graph::VersionedNode candidate_node(Id node) const {
    return {*graph_.nodes[node].proto, graph::opset_of(graph_.model.proto)};
  }

  [[nodiscard]] graph::VersionedNode reference_node(Id node) const {
    return {*reference_.graph.nodes[node].proto, graph::opset_of(reference_.graph.model.proto)};
  }

  /// The reference's nodes that make the mend's tensor from tensors that the candidate has.
  Ids counterparts;

 private:
  Sweep& sweep_;
  Reference& reference_;
  const Graph& graph_;
  const Mend& mend_;
  Ids sources_;
  std::map<Id, Id> twins_;
  Ids unpaired_;
};

}  // namespace onnxprobe::detail::search
