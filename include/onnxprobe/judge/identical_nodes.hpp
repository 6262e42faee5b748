#pragma once

// Finds the nodes of a candidate that need no run: the reference has the same node, and gave it the same inputs.

#include <algorithm>
#include <functional>
#include <onnxprobe/judge/reference.hpp>

namespace onnxprobe::detail::judge {

/// Whether two weights are the same bytes of one file, so that neither needs to be read.
inline bool is_stored_alike(const Graph& one, Id id, const Graph& other, Id other_id) {
  const onnx::TensorProto* left = one.values[id].stored;
  const onnx::TensorProto* right = other.values[other_id].stored;
  return left != nullptr && right != nullptr && !left->external_data().empty() &&
         store::proto_bytes(*left) == store::proto_bytes(*right) &&
         std::ranges::all_of(left->external_data(), [&](const onnx::StringStringEntryProto& entry) {
           return entry.key() != "location" ||
                  one.model.external.find(entry.value()) == other.model.external.find(entry.value());
         });
}

class IdenticalNodes {
 public:
  /// What the candidate's run holds for a value, which is nothing for a weight; and the reference's value for it, if
  /// any.
  using Known = std::function<std::pair<Kept, Id>(Id)>;

  IdenticalNodes(const trace::Executor& candidate, Reference& reference)
      : graph_(candidate.graph),
        reference_(reference),
        has_same_engine_(reference.executor && reference.executor->engine.info() == candidate.engine.info() &&
                         graph::opset_of(reference.graph.model.proto) == graph::opset_of(graph_.model.proto)) {}

  /// The reference's node, whose results are all known; null if there is none.
  const graph::Node* twin_of(Id node, const Known& known) {
    const graph::Node& candidate = graph_.nodes[node];
    const onnx::NodeProto& proto = *candidate.proto;
    if (!has_same_engine_ || !graph::is_default_domain(proto.domain()) || graph::has_subgraph(proto) ||
        graph::may_draw(proto) || graph::is_quantized(proto))
      return nullptr;
    const graph::Node* namesake = reference_.maker(reference_.graph.find(graph_.values[candidate.outputs[0]].name));
    if (namesake != nullptr && is_identical(candidate, *namesake, known)) return namesake;
    const Ids inputs = graph_.varying_inputs(node);
    const Id counterpart = inputs.empty() ? no_id : known(inputs[0]).second;
    if (counterpart == no_id) return nullptr;
    for (const Id reader : reference_.graph.values[counterpart].readers) {
      if (is_identical(candidate, reference_.graph.nodes[reader], known)) return &reference_.graph.nodes[reader];
    }
    return nullptr;
  }

 private:
  bool is_identical(const graph::Node& candidate, const graph::Node& twin, const Known& known) {
    // A tensor in an attribute may refer to a file beside either model.
    const auto is_alike = [](const onnx::AttributeProto& one, const onnx::AttributeProto& other) {
      return one.t().external_data().empty() && store::proto_bytes(one) == store::proto_bytes(other);
    };
    const auto is_omitted = [](const std::string& name) { return name.empty(); };
    return graph::is_op(*twin.proto, candidate.op()) &&
           std::ranges::equal(candidate.proto->output(), twin.proto->output(), {}, is_omitted, is_omitted) &&
           std::ranges::all_of(twin.outputs, [&](Id id) { return reference_.value(id).count() > 0; }) &&
           std::ranges::equal(candidate.proto->attribute(), twin.proto->attribute(), is_alike) &&
           std::ranges::equal(candidate.inputs, twin.inputs,
                              [&](Id id, Id other) { return is_same_input(id, other, known); });
  }

  bool is_same_input(Id id, Id other, const Known& known) {
    if (id == no_id || other == no_id) return id == other;
    const Kept given = known(id).first;
    const Kept& counterpart = reference_.value(other);
    if (given ? given == counterpart : is_stored_alike(graph_, id, reference_.graph, other)) return true;
    const Value value = given ? given.get() : graph_.stored_value(id);
    return value.is_tensor() && counterpart.is_tensor() && value.tensor().shape() == counterpart.shape() &&
           trace::is_copy(value.tensor(), counterpart.tensor());
  }

  const Graph& graph_;
  Reference& reference_;
  bool has_same_engine_;
};

}  // namespace onnxprobe::detail::judge
