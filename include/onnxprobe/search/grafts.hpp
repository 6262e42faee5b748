#pragma once

// Copies the reference's nodes into the candidate: a step that it lacks, or a stretch that it has wrong.

#include <algorithm>
#include <map>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/search/proposals.hpp>
#include <onnxprobe/search/trials.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

/// Adds nodes to a graft that compute a tensor of the reference from tensors that the candidate has right.
class Transplant {
 public:
  /// The graft stands in the place of `node`.
  Transplant(Trials& trials, Id node, graph::Patch& patch)
      : trials_(trials),
        reference_(trials.sweep.reference),
        node_(node),
        patch_(patch),
        graft_(patch.replace(*trials.graph.nodes[node].proto)) {}

  /// @return The tensor's name, with that dtype if it holds floats; nothing if it cannot be had.
  std::optional<std::string> name_for(Id id, std::optional<DType> dtype) {
    const std::optional<std::string> name = name_for(id);
    return name && dtype ? converted(*name, reference_.value(id), *dtype) : name;
  }

  /// Of the nodes that were copied, in order.
  std::vector<std::string> ops;

 private:
  std::string converted(const std::string& name, const Kept& value, DType dtype) {
    if (!value.is_float() || !is_floating(dtype) || value.dtype() == dtype) return name;
    return graft_.step("Cast", {name}, {graph::int_attribute("to", static_cast<int>(dtype))});
  }

  std::optional<std::string> name_for(Id id) {
    if (names_.contains(id)) return names_.at(id);
    if (reference_.graph.values[id].stored != nullptr)
      return names_[id] = patch_.constant(graft_, reference_.value(id).tensor());
    if (const Id held = holder_of(id); held != no_id)
      return names_[id] = converted(trials_.graph.values[held].name, trials_.mend.before[held].value,
                                    reference_.value(id).dtype());
    const graph::Node* maker = reference_.maker(id);
    return maker != nullptr && copy(*maker) ? std::optional(names_.at(id)) : std::nullopt;
  }

  /// The candidate's tensor that equals it, from before the graft. Sizes and masks are too often equal by chance.
  Id holder_of(Id id) {
    const Kept& wanted = reference_.value(id);
    const graph::Edge& edge = reference_.graph.values[id];
    if (!wanted.is_tensor() || edge.is_constant || (!wanted.is_float() && edge.maker != no_id)) return no_id;
    const auto holds = [&](Id other) {
      const Tracked& tracked = trials_.mend.before[other];
      const Id maker = trials_.graph.values[other].maker;
      return tracked.is_right && (maker == no_id || (maker < node_ && wanted.is_float())) &&
             tracked.value.is_tensor() && tracked.value.shape() == wanted.shape() &&
             (wanted.is_float() ? tracked.value.is_float() : tracked.value.dtype() == wanted.dtype()) &&
             reference_.group(tracked.match.reference) == reference_.group(id) &&
             trials_.sweep.is_same(wanted.get(), tracked.value.get());
    };
    const Ids& nearest = trials_.mend.stretch.inputs;
    if (const auto found = std::ranges::find_if(nearest, holds); found != nearest.end()) return *found;
    for (Id other = trials_.mend.before.size(); other-- > 0;) {
      if (holds(other)) return other;
    }
    return no_id;
  }

  bool copy(const graph::Node& original) {
    // More would be no step, but another model.
    constexpr auto most_nodes = static_cast<int>(longest_stretch);
    onnx::NodeProto node;
    if (reference_.kind == Reference::Kind::model) {
      if (graph::has_subgraph(*original.proto) ||
          graph::function_called_by(*original.proto, reference_.graph.original()) != nullptr)
        return false;
      node.set_op_type(original.op());
      if (!graph::is_default_domain(original.proto->domain())) add_domain(original.proto->domain(), node);
      *node.mutable_attribute() = original.proto->attribute();
    } else if (const char* function = graph::plain_function_for(graph::job_of(original.op()))) {
      node.set_op_type(function);
    }
    if (node.op_type().empty() || ++copies_ > most_nodes) return false;
    for (const Id input : original.inputs) {
      const std::optional<std::string> name = input == no_id ? std::string() : name_for(input);
      if (!name) return false;
      node.add_input(*name);
    }
    for (const std::string& output : original.proto->output())
      node.add_output(output.empty() ? output : names_[reference_.graph.find(output)] = graft_.fresh_name());
    if (!original.is_constant) ops.push_back(node.op_type());
    graft_.nodes.push_back(std::move(node));
    return true;
  }

  void add_domain(const std::string& domain, onnx::NodeProto& node) {
    node.set_domain(domain);
    if (std::ranges::count(trials_.graph.model.proto.opset_import(), domain, &onnx::OperatorSetIdProto::domain) > 0)
      return;
    for (const onnx::OperatorSetIdProto& opset : reference_.graph.model.proto.opset_import()) {
      if (opset.domain() == domain) patch_.add_opset(opset);
    }
  }

  Trials& trials_;
  Reference& reference_;
  Id node_;
  graph::Patch& patch_;
  graph::Graft& graft_;
  /// By the reference's tensors.
  std::map<Id, std::string> names_;
  int copies_ = 0;
};

inline std::optional<DType> dtype_of(const Value& value) {
  return value.is_tensor() ? std::optional(value.tensor().dtype()) : std::nullopt;
}

/// Lets the node read the reference's tensor that the mend has put in the place of one of its inputs.
inline std::optional<graph::Patch> with_grafted_input(Trials& trials, Id node) {
  const Splice& input = trials.mend.input;
  graph::Patch patch;
  const std::optional<std::string> name =
      Transplant(trials, node, patch).name_for(input.match.reference, dtype_of(input.value.get()));
  if (!name) return std::nullopt;
  const onnx::NodeProto& proto = *trials.graph.nodes[node].proto;
  std::ranges::replace(*patch.replace(proto).nodes.emplace_back(proto).mutable_input(),
                       trials.graph.values[input.tensor].name, *name);
  return patch;
}

inline std::optional<Cause> graft_input(Trials& trials, Id node, Difference difference) {
  const std::optional<graph::Patch> patch = with_grafted_input(trials, node);
  std::optional<Cause> cause = patch ? trials.cause_if_it_mends(std::move(difference), node, *patch) : std::nullopt;
  for (const Id reader : trials.sweep.readers(trials.mend.input.tensor)) {
    const auto other =
        cause && trials.mend.mends_every_reader && reader != node ? with_grafted_input(trials, reader) : std::nullopt;
    if (other) cause->patch.merge(graph::in_file(trials.graph, reader, *other));
  }
  return cause;
}

/// Makes the mend's tensor as the reference does. `ops` are those of the stretch.
inline std::optional<Cause> graft_stretch(Trials& trials, std::vector<std::string> ops) {
  const Id tensor = trials.mend.tensor();
  const Id node = trials.graph.values[tensor].maker;
  graph::Patch patch;
  graph::Graft& graft = trials.remake(tensor, patch);
  Transplant transplant(trials, node, patch);
  const std::optional<std::string> name =
      transplant.name_for(trials.mend.expected(), dtype_of(trials.mend.splice.value.get()));
  if (!name) return std::nullopt;
  if (!graft.nodes.empty() && graft.nodes.back().output(0) == *name) {
    graft.nodes.back().set_output(0, trials.graph.values[tensor].name);
  } else {
    graft.make(trials.graph.values[tensor].name, "Identity", {*name});
  }
  if (transplant.ops.empty())
    transplant.ops = {trials.sweep.reference.graph.values[trials.mend.expected()].is_constant ? "weight" : "input"};
  return trials.cause_if_it_mends(cause::OtherOperators{std::move(ops), std::move(transplant.ops), true}, node,
                                  std::move(patch));
}

}  // namespace onnxprobe::detail::search
