#pragma once

// Lays the nodes of a mend's stretch beside their twins, the reference's nodes that do the same jobs there.

#include <map>
#include <onnxprobe/locate/causes.hpp>
#include <onnxprobe/locate/mend.hpp>
#include <onnxprobe/locate/proposals.hpp>
#include <onnxprobe/locate/suspects.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::locate {

class Twins {
 public:
  Twins(Sweep& sweep, const Mend& mend)
      : sweep_(sweep), reference_(sweep.reference), flow_(sweep.lab.flow), mend_(mend) {
    Proposals proposals(sweep, mend.before);
    sources_ = proposals.sources_of(mend.expected());
    std::set<Id> nodes{reference_.flow.values[mend.expected()].maker};
    for (const Id id : sources_) {
      if (proposals.is_lost(id)) nodes.insert(reference_.flow.values[id].maker);
    }
    nodes.erase(no_id);
    counterparts.assign(nodes.begin(), nodes.end());
    // From the end, where the two are known to meet.
    for (const Id node : Ids(mend.stretch.nodes.rbegin(), mend.stretch.nodes.rend())) {
      const std::string job = job_of(flow_.nodes[node].op());
      const auto twin = std::find_if(nodes.rbegin(), nodes.rend(),
                                     [&](Id other) { return job_of(reference_.flow.nodes[other].op()) == job; });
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
      return !reference_.flow.nodes[node].is_constant &&
             !is_among(job_of(reference_.flow.nodes[node].op()), {"reshape", "transpose", "cast", "clone", "expand"});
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
  std::vector<Cause> differences(Id node) {
    std::vector<Cause> causes;
    if (of(node) == no_id || reference_.kind != Reference::Kind::model) return causes;
    const graph::FlowNode& own = flow_.nodes[node];
    const graph::FlowNode& twin = reference_.flow.nodes[of(node)];
    const Value first = own.inputs.empty() ? Value() : sweep_.value_of(mend_.before, own.inputs[0]);
    for (auto& difference : graph::attribute_differences(ours(node), theirs(of(node)),
                                                         first.is_tensor() ? std::ssize(first.tensor().shape()) : 0)) {
      causes.emplace_back(std::move(difference));
    }
    // A weight into which a normalisation was folded differs for good reason.
    const bool are_comparable = own.op() == twin.op() && !graph::rearranges(*own.proto) && !has_folded_normalization();
    for (std::size_t i = 0; are_comparable && i < std::min(own.inputs.size(), twin.inputs.size()); ++i) {
      if (own.inputs[i] == no_id || twin.inputs[i] == no_id || flow_.values[own.inputs[i]].stored == nullptr) continue;
      const Tensor value = sweep_.lab.value_in({}, own.inputs[i]).tensor();
      const auto holds_it = [&](Id other) {
        return other != no_id && reference_.value(other).count() == value.count() &&
               (value.count() == 0 ||
                reference_.measure(value, other).distance <= constant_rounding(value, reference_.value(other)));
      };
      if (reference_.flow.values[twin.inputs[i]].is_constant && reference_.value(twin.inputs[i]).is_tensor() &&
          (graph::commutes(*own.proto) ? std::ranges::none_of(twin.inputs, holds_it) : !holds_it(twin.inputs[i]))) {
        causes.emplace_back(constant_cause(own.inputs[i], twin.inputs[i]));
      }
    }
    return causes;
  }

  cause::Constant constant_cause(Id own, Id other) {
    const graph::FlowValue& theirs = reference_.flow.values[other];
    return {flow_.values[own].name, sweep_.lab.value_in({}, own).tensor(), theirs.name,
            reference_.value(other).tensor(), !theirs.is_constant};
  }

  /// Whether only one side has a BatchNormalization here.
  [[nodiscard]] bool has_folded_normalization() const {
    const auto has_one = [](const Flow& flow, const Ids& nodes) {
      return std::ranges::any_of(nodes, [&](Id node) { return job_of(flow.nodes[node].op()) == "batchnormalization"; });
    };
    return has_one(flow_, mend_.stretch.nodes) != has_one(reference_.flow, counterparts);
  }

  [[nodiscard]] graph::VersionedNode ours(Id node) const {
    return {*flow_.nodes[node].proto, graph::opset_of(flow_.model.proto)};
  }

  [[nodiscard]] graph::VersionedNode theirs(Id node) const {
    return {*reference_.flow.nodes[node].proto, graph::opset_of(reference_.flow.model.proto)};
  }

  /// The reference's nodes that make the mend's tensor from tensors that the candidate has.
  Ids counterparts;

 private:
  /// Converters raise an epsilon to the least number that float16 holds.
  static double constant_rounding(const Tensor& own, const Kept& other) {
    const bool is_tiny =
        own.dtype() == DType::float16 && own.count() == 1 && std::abs(element_as(own.view(), 0)) < 0x1p-14;
    const double exact = is_tiny && other.is_float() ? std::abs(element_as(other.tensor().view(), 0)) : 0;
    return exact > 0 ? 0x1p-23 / exact : std::max(trace::roundoff(own.dtype()), trace::roundoff(other.dtype()));
  }

  Sweep& sweep_;
  Reference& reference_;
  const Flow& flow_;
  const Mend& mend_;
  Ids sources_;
  std::map<Id, Id> twins_;
  Ids unpaired_;
};

}  // namespace onnxprobe::detail::locate
