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
  Switchboard(const trace::Lab& lab, const Flow& reference, const std::vector<Segment>& segments, const Units& units)
      : flow_(lab.flow), reference_(reference), segments_(segments) {
    for (std::size_t unit = 0; unit < units.units.size(); ++unit) {
      for (const std::size_t segment : units.units[unit].segments) add_switch(segment, {unit});
    }
    for (const Pair& pair : units.pairs) add_switch(pair.segment, pair.owners);
    onnx::ModelProto model = flow_.model.proto;
    const std::filesystem::path folder = trace::point_at_real_data(model, flow_);
    model.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
    onnx::GraphProto& graph = *model.mutable_graph();
    const auto nodes = std::move(*graph.mutable_node());
    graph.clear_node();
    graph.clear_value_info();
    for (const graph::FlowNode& node : flow_.nodes) {
      onnx::NodeProto& added = *graph.add_node() = nodes[node.position];
      for (std::string& name : *added.mutable_output()) name += switches_.contains(flow_.find(name)) ? "/own" : "";
      for (const Id id : node.outputs) {
        if (switches_.contains(id)) add_choice(segments_[switches_.at(id).segment], graph);
      }
    }
    add_reference_constants(model);
    session_ = lab.runtime.load(model, folder);
  }

  [[nodiscard]] Value run(const Value& feeds, const Restored& restored) const {
    std::vector<Entry> entries;
    entries.reserve(feeds.size() + switches_.size());
    for (std::size_t i = 0; i < feeds.size(); ++i) entries.push_back({feeds.key(i), feeds.items()[i]});
    for (const auto& [id, one] : switches_) {
      const NewTensor is_on = allocate_tensor(DType::boolean, {});
      *is_on.as<bool>() = std::ranges::includes(restored, one.owners);
      entries.push_back({flow_.values[id].name + "/restored", is_on.tensor});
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
    bool is_whole = !owners.empty() && std::ranges::all_of(segment.theirs.sources, [&](Id source) {
      return segment.sources.contains(source) || reference_.values[source].stored != nullptr;
    });
    for (const Id node : segment.theirs.nodes)
      graph::for_each_subgraph(*reference_.nodes[node].proto, [&](const auto&, const auto&) { is_whole = false; });
    if (is_whole) switches_[segment.anchor] = {position, std::move(owners)};
  }

  static onnx::NodeProto& add_node(onnx::GraphProto& graph, const char* op, const std::string& input,
                                   const std::string& output) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(op);
    node.add_input(input);
    node.add_output(output);
    return node;
  }

  static void add_cast(onnx::GraphProto& graph, const std::string& input, const std::string& output, DType dtype) {
    graph::add_attribute(add_node(graph, "Cast", input, output), "to", onnx::AttributeProto::INT)
        .set_i(static_cast<std::int64_t>(dtype));
  }

  /// The node that makes an anchor of codes; null for an anchor of floats.
  [[nodiscard]] const onnx::NodeProto* maker_of_codes(Id anchor) const {
    const Id maker = flow_.values[anchor].maker;
    const onnx::NodeProto* node = maker == no_id ? nullptr : flow_.nodes[maker].proto;
    const auto position =
        node != nullptr && graph::computes_quantized(*node) ? trace::result_scale_position(*node) : std::nullopt;
    return position && std::cmp_less(*position + 1, node->input_size()) ? node : nullptr;
  }

  /// Converts between an anchor's own form and the reference's dtype.
  void add_conversion(onnx::GraphProto& graph, Id anchor, const char* op_for_codes, const std::string& input,
                      const std::string& output, DType dtype) const {
    const onnx::NodeProto* maker = maker_of_codes(anchor);
    if (maker == nullptr) return add_cast(graph, input, output, dtype);
    onnx::NodeProto& node = add_node(graph, op_for_codes, input, output);
    const auto position = static_cast<int>(*trace::result_scale_position(*maker));
    for (const int at : {position, position + 1}) node.add_input(maker->input(at));
  }

  /// The reference's nodes, reading the most precise form of each anchor. @return The name of their result.
  std::string add_reference_nodes(const Segment& segment, onnx::GraphProto& branch) {
    const std::string prefix = flow_.values[segment.anchor].name + "/reference/";
    std::map<std::string, std::string> names{{"", ""}};
    for (const Id source : segment.theirs.sources) {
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
      names[name] = switches_.contains(anchor) ? flow_.values[anchor].name + "/wide"
                    : dtype                    ? concat(prefix, name)
                                               : flow_.values[anchor].name;
      if (!switches_.contains(anchor) && dtype)
        add_conversion(branch, anchor, "DequantizeLinear", flow_.values[anchor].name, prefix + name, *dtype);
    }
    onnx::ModelProto copies;
    for (const Id node : segment.theirs.nodes) *copies.mutable_graph()->add_node() = *reference_.nodes[node].proto;
    trace::point_at_real_data(copies, reference_);
    for (onnx::NodeProto& node : *copies.mutable_graph()->mutable_node()) {
      node.clear_name();
      for (auto* list : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *list) name = names.try_emplace(name, concat(prefix, name)).first->second;
      }
      *branch.add_node() = node;
    }
    return names.at(reference_.values[segment.counterpart].name);
  }

  /// The If gives the anchor twice: as the candidate's nodes read it, and in the reference's dtype for restored units.
  void add_choice(const Segment& segment, onnx::GraphProto& graph) {
    const std::string& name = flow_.values[segment.anchor].name;
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name + "/restored");
    input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::BOOL);
    input.mutable_type()->mutable_tensor_type()->mutable_shape();
    onnx::NodeProto& choice = add_node(graph, "If", input.name(), name);
    choice.add_output(name + "/wide");
    for (const char* side : {"then_branch", "else_branch"}) {
      onnx::GraphProto& branch = *graph::add_attribute(choice, side, onnx::AttributeProto::GRAPH).mutable_g();
      const std::string narrow = concat(name, '/', side);
      const std::string wide = narrow + "/wide";
      branch.set_name(narrow);
      if (side == std::string_view("then_branch")) {
        add_node(branch, "Identity", add_reference_nodes(segment, branch), wide);
        add_conversion(branch, segment.anchor, "QuantizeLinear", wide, narrow, segment.dtype);
      } else {
        add_node(branch, "Identity", name + "/own", narrow);
        add_conversion(branch, segment.anchor, "DequantizeLinear", name + "/own", wide, segment.reference_dtype);
      }
      for (const std::string& output : {narrow, wide}) branch.add_output()->set_name(output);
    }
  }

  void add_reference_constants(onnx::ModelProto& model) const {
    onnx::ModelProto theirs;
    for (const Id id : constants_)
      (*theirs.mutable_graph()->add_initializer() = *reference_.values[id].stored)
          .set_name("reference/" + reference_.values[id].name);
    for (const onnx::FunctionProto& function : reference_.model.proto.functions()) {
      const auto is_same = [&](const onnx::FunctionProto& own) {
        return own.name() == function.name() && own.domain() == function.domain();
      };
      if (std::ranges::none_of(model.functions(), is_same)) *theirs.add_functions() = function;
    }
    for (const onnx::OperatorSetIdProto& opset : reference_.model.proto.opset_import()) {
      if (std::ranges::none_of(model.opset_import(), [&](const auto& own) { return own.domain() == opset.domain(); }))
        *theirs.add_opset_import() = opset;
    }
    trace::point_at_real_data(theirs, reference_);
    model.MergeFrom(theirs);
  }

  const Flow& flow_;
  const Flow& reference_;
  const std::vector<Segment>& segments_;
  /// By their anchors.
  std::map<Id, Switch> switches_;
  std::set<Id> constants_;
  std::optional<Session> session_;
};

}  // namespace onnxprobe::detail::precision
