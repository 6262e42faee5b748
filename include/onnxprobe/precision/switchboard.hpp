#pragma once

// The candidate with a switch on each unit, which puts the reference's version in its place.
//
// Loading a model costs more than running it. So there is one model for all trials, in which an If follows each unit.

#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/precision/units.hpp>

namespace onnxprobe::detail::precision {

/// Positions among the units.
using Restored = std::set<std::size_t>;

class Switchboard {
 public:
  /// @throws Error if the engine does not load it.
  Switchboard(const trace::Executor& executor, const Graph& reference, const std::vector<Segment>& segments,
              const Units& units)
      : graph_(executor.graph), reference_(reference), segments_(segments) {
    for (std::size_t unit = 0; unit < units.units.size(); ++unit) {
      for (const std::size_t segment : units.units[unit].segments) add_switch(segment, {unit});
    }
    for (const Pair& pair : units.pairs) add_switch(pair.segment, pair.owners);
    // The two models may keep their weights in different folders.
    onnx::ModelProto candidate = graph_.model.proto;
    candidate.mutable_graph()->clear_value_info();
    const std::filesystem::path folder = graph::point_at_real_data(candidate, graph_.model.external);
    graph::Patch patch;
    for (const onnx::NodeProto& node : candidate.graph().node()) {
      const auto has_switch = [&](const std::string& name) { return switches_.contains(graph_.find(name)); };
      if (std::ranges::none_of(node.output(), has_switch)) continue;
      for (std::string& name : *patch.edit(node).mutable_output()) name += has_switch(name) ? "/candidate" : "";
      for (const std::string& name : node.output()) {
        if (!has_switch(name)) continue;
        patch.feed(name + "/restored", DType::boolean);
        add_choice(segments_[switches_.at(graph_.find(name)).segment], patch.replace(node));
      }
    }
    patch.additions.MergeFrom(reference_constants());
    session_ = executor.engine.load(graph::apply(candidate, patch), folder);
  }

  [[nodiscard]] Value run(const Value& feeds, const Restored& restored) const {
    std::vector<Entry> entries;
    entries.reserve(feeds.size() + switches_.size());
    for (std::size_t i = 0; i < feeds.size(); ++i) entries.push_back({feeds.key(i), feeds.items()[i]});
    for (const auto& [id, one] : switches_) {
      const NewTensor is_on = allocate_tensor(DType::boolean, {});
      *is_on.as<bool>() = std::ranges::includes(restored, one.owners);
      entries.push_back({graph_.values[id].name + "/restored", is_on.tensor});
    }
    return session_->run(Value::dict(std::move(entries)));
  }

  /// Whether the unit can be restored. One that holds a subgraph cannot.
  [[nodiscard]] bool has_switch(const Unit& unit) const {
    return switches_.contains(segments_[unit.segments[0]].anchor);
  }

 private:
  struct Switch {
    std::size_t segment;
    Restored owners;
  };

  void add_switch(std::size_t position, Restored owners) {
    const Segment& segment = segments_[position];
    bool is_whole = !owners.empty() && std::ranges::all_of(segment.reference.sources, [&](Id source) {
      return segment.sources.contains(source) || reference_.values[source].stored != nullptr;
    });
    for (const Id node : segment.reference.nodes)
      is_whole = is_whole && !graph::has_subgraph(*reference_.nodes[node].proto);
    if (is_whole) switches_[segment.anchor] = {position, std::move(owners)};
  }

  /// The node that makes an anchor of codes; null for an anchor of floats.
  [[nodiscard]] const onnx::NodeProto* maker_of_codes(Id anchor) const {
    const Id maker = graph_.values[anchor].maker;
    const onnx::NodeProto* node = maker == no_id ? nullptr : graph_.nodes[maker].proto;
    const auto position =
        node != nullptr && graph::computes_quantized(*node) ? graph::operator_of(*node).scale : std::nullopt;
    return position && std::cmp_less(*position + 1, node->input_size()) ? node : nullptr;
  }

  /// Converts between an anchor's own form and the reference's dtype.
  void add_conversion(graph::Graft& graft, Id anchor, const char* op_for_codes, const std::string& input,
                      const std::string& output, DType dtype) const {
    if (const onnx::NodeProto* maker = maker_of_codes(anchor)) {
      const auto scale = static_cast<int>(*graph::operator_of(*maker).scale);
      graft.make(output, op_for_codes, {input, maker->input(scale), maker->input(scale + 1)});
    } else {
      graft.make(output, "Cast", {input}, {graph::int_attribute("to", static_cast<std::int64_t>(dtype))});
    }
  }

  /// The reference's nodes, reading the most precise form of each anchor. @return The name of their result.
  std::string add_reference_nodes(const Segment& segment, graph::Graft& branch) {
    const std::string prefix = graph_.values[segment.anchor].name + "/reference/";
    std::map<std::string, std::string> names;
    for (const Id source : segment.reference.sources) {
      const std::string& name = reference_.values[source].name;
      if (!segment.sources.contains(source)) {
        constants_.insert(source);
        names[name] = "reference/" + name;
        continue;
      }
      const Id anchor = segment.sources.at(source);
      const auto made = std::ranges::find(segments_, anchor, &Segment::anchor);
      const onnx::ValueInfoProto* declared = reference_.values[source].declared;
      const auto dtype = made != segments_.end() ? made->reference_dtype
                         : declared != nullptr   ? graph::value_info(*declared).dtype
                                                 : std::nullopt;
      names[name] = switches_.contains(anchor) ? graph_.values[anchor].name + "/wide"
                    : dtype                    ? concat(prefix, name)
                                               : graph_.values[anchor].name;
      if (!switches_.contains(anchor) && dtype)
        add_conversion(branch, anchor, "DequantizeLinear", graph_.values[anchor].name, prefix + name, *dtype);
    }
    onnx::ModelProto copies;
    for (const Id node : segment.reference.nodes) *copies.mutable_graph()->add_node() = *reference_.nodes[node].proto;
    graph::point_at_real_data(copies, reference_.model.external);
    for (onnx::NodeProto& node : *copies.mutable_graph()->mutable_node()) {
      node.clear_name();
      graph::rename_values(
          node, [&](const std::string& name) { return names.try_emplace(name, concat(prefix, name)).first->second; });
      branch.nodes.push_back(node);
    }
    return names.at(reference_.values[segment.counterpart].name);
  }

  /// The If gives the anchor twice: as the candidate's nodes read it, and in the reference's dtype for restored units.
  void add_choice(const Segment& segment, graph::Graft& graft) {
    const std::string& name = graph_.values[segment.anchor].name;
    const std::string restored = name + "/then";
    const std::string kept = name + "/else";
    graph::Graft then_branch(restored);
    then_branch.make(restored + "/wide", "Identity", {add_reference_nodes(segment, then_branch)});
    add_conversion(then_branch, segment.anchor, "QuantizeLinear", restored + "/wide", restored, segment.dtype);
    graph::Graft else_branch(kept);
    else_branch.make(kept, "Identity", {name + "/candidate"});
    add_conversion(else_branch, segment.anchor, "DequantizeLinear", name + "/candidate", kept + "/wide",
                   segment.reference_dtype);
    graft
        .make(name, "If", {name + "/restored"},
              {then_branch.as_branch("then_branch", {restored, restored + "/wide"}),
               else_branch.as_branch("else_branch", {kept, kept + "/wide"})})
        .add_output(name + "/wide");
  }

  /// The weights, functions and opsets that the reference's nodes need.
  [[nodiscard]] onnx::ModelProto reference_constants() const {
    const onnx::ModelProto& model = graph_.model.proto;
    onnx::ModelProto needed;
    for (const Id id : constants_)
      (*needed.mutable_graph()->add_initializer() = *reference_.values[id].stored)
          .set_name("reference/" + reference_.values[id].name);
    for (const onnx::FunctionProto& function : reference_.model.proto.functions()) {
      const auto is_same = [&](const onnx::FunctionProto& candidate) {
        return candidate.name() == function.name() && candidate.domain() == function.domain();
      };
      if (std::ranges::none_of(model.functions(), is_same)) *needed.add_functions() = function;
    }
    for (const onnx::OperatorSetIdProto& opset : reference_.model.proto.opset_import()) {
      if (std::ranges::none_of(model.opset_import(),
                               [&](const auto& candidate) { return candidate.domain() == opset.domain(); }))
        *needed.add_opset_import() = opset;
    }
    graph::point_at_real_data(needed, reference_.model.external);
    return needed;
  }

  const Graph& graph_;
  const Graph& reference_;
  const std::vector<Segment>& segments_;
  /// By their anchors.
  std::map<Id, Switch> switches_;
  std::set<Id> constants_;
  std::optional<Session> session_;
};

}  // namespace onnxprobe::detail::precision
