#pragma once

// The candidate with a switch on each unit, which puts the reference's version in its place.
//
// Loading a model costs more than running it. So there is one model for all trials, in which an If follows each unit.

#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/precision/units.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <onnxprobe/trace/stages.hpp>

namespace onnxprobe::detail::precision {

/// Positions among the units.
using Restored = std::set<std::size_t>;

class Switchboard {
 public:
  /// A trial is quickest if it restores little more than the units of `base`.
  Switchboard(const trace::Executor& executor, const Graph& reference, const std::vector<Segment>& segments,
              const Units& units, Restored base)
      : graph_(executor.graph), reference_(reference), segments_(segments), base_(std::move(base)) {
    for (std::size_t unit = 0; unit < units.units.size(); ++unit) {
      for (const std::size_t segment : units.units[unit].segments) add_switch(segment, {unit});
    }
    for (const Segment& segment : segments) anchors_.insert(segment.anchor);
    for (const Pair& pair : units.pairs) add_switch(pair.segment, pair.owners);
    // The two models may keep their weights in different folders.
    onnx::ModelProto candidate = graph_.model.proto;
    candidate.mutable_graph()->clear_value_info();
    const std::filesystem::path folder = graph::point_at_real_data(candidate, graph_.model.external);
    graph::Patch patch;
    const Graph pointed({.proto = std::move(candidate)});
    for (const auto& [anchor, one] : switches_) patch.feed(graph_.values[anchor].name + "/restored", DType::boolean);
    for (Id node = 0; node < pointed.nodes.size(); ++node) add_choices(pointed, node, patch);
    for (const auto& [name, weight] : fed_weights_)
      *patch.additions.mutable_graph()->add_input() =
          graph::open_tensor(name, weight.value.dtype(), weight.value.rank());
    patch.additions.MergeFrom(reference_functions());
    board_ = std::make_shared<const Graph>(store::ModelFile{.proto = graph::apply(pointed.model.proto, patch),
                                                            .external = store::ExternalData::in_folder(folder)});
    stages_.emplace(std::make_shared<trace::Executor>(executor.engine, board_, executor.workspace));
  }

  /// `memo` belongs to the call, and is empty at first. @throws Error if the engine fails.
  [[nodiscard]] Value run(const Value& feeds, const Restored& restored, trace::Stages::Memo& memo) {
    static const std::array<Value, 2> settings{cast(Tensor(std::vector{0}, {}), DType::boolean),
                                               cast(Tensor(std::vector{1}, {}), DType::boolean)};
    std::vector<Entry> entries;
    entries.reserve(feeds.size() + switches_.size());
    for (std::size_t i = 0; i < feeds.size(); ++i) entries.push_back({feeds.key(i), feeds.items()[i]});
    Ids changed;
    for (const auto& [id, one] : switches_) {
      const std::string name = graph_.values[id].name + "/restored";
      const bool is_on = std::ranges::includes(restored, one.owners);
      if (is_on != std::ranges::includes(base_, one.owners)) changed.push_back(board_->find(name));
      entries.push_back({name, settings[is_on ? 1 : 0]});
    }
    for (const auto& [name, weight] : fed_weights_) {
      const bool is_read = std::ranges::includes(restored, switches_.at(weight.anchor).owners);
      entries.push_back({name, is_read ? weight.value : trace::slab(weight.value, 0, 0, 0)});
    }
    return stages_->run(Value::dict(std::move(entries)), changed, memo);
  }

  /// Whether the unit can be restored. One that holds a subgraph cannot.
  [[nodiscard]] bool has_switch(const Unit& unit) const {
    return switches_.contains(segments_[unit.segments[0]].anchor);
  }

 private:
  static constexpr std::size_t smallest_fed_weight = std::size_t{1} << 20U;

  struct Switch {
    std::size_t segment;
    Restored owners;
  };

  /// A large weight of the reference. An engine would keep a packed copy of each, though few trials read it.
  struct FedWeight {
    Id anchor;
    Tensor value;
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
    onnx::ModelProto copies;
    for (const Id source : segment.reference.sources) {
      const std::string& name = reference_.values[source].name;
      const Value weight = segment.sources.contains(source) ? Value() : reference_.stored_value(source);
      if (trace::takes_noise(weight) && trace::stored_bytes(*reference_.values[source].stored) >= smallest_fed_weight) {
        fed_weights_.emplace(names[name] = prefix + name, FedWeight{segment.anchor, weight.tensor()});
        continue;
      }
      if (!segment.sources.contains(source)) {
        (*copies.mutable_graph()->add_initializer() = *reference_.values[source].stored)
            .set_name(names[name] = prefix + name);
        continue;
      }
      const Id anchor = segment.sources.at(source);
      const auto made = std::ranges::find(segments_, anchor, &Segment::anchor);
      const onnx::ValueInfoProto* declared = reference_.values[source].declared;
      const auto dtype = made != segments_.end() ? made->reference_dtype
                         : declared != nullptr   ? graph::value_info(*declared).dtype
                                                 : std::nullopt;
      const std::string& plain = graph_.values[anchor].name;
      const bool is_converted = !switches_.contains(anchor) && dtype &&
                                (made == segments_.end() || made->dtype != *dtype || maker_of_codes(anchor) != nullptr);
      names[name] = has_wide_form(anchor) ? plain + "/wide" : is_converted ? prefix + name : plain;
      if (is_converted) add_conversion(branch, anchor, "DequantizeLinear", plain, prefix + name, *dtype);
    }
    for (const Id node : segment.reference.nodes) *copies.mutable_graph()->add_node() = *reference_.nodes[node].proto;
    graph::point_at_real_data(copies, reference_.model.external);
    branch.weights.assign(copies.graph().initializer().begin(), copies.graph().initializer().end());
    for (onnx::NodeProto& node : *copies.mutable_graph()->mutable_node()) {
      node.clear_name();
      graph::rename_values(
          node, [&](const std::string& name) { return names.try_emplace(name, concat(prefix, name)).first->second; });
      branch.nodes.push_back(node);
    }
    return names.at(reference_.values[segment.counterpart].name);
  }

  /// The nodes of a segment that no other needs. Weights that they dequantise are then in memory one at a time.
  [[nodiscard]] Ids private_nodes(const Segment& segment) const {
    Ids nodes;
    for (const Id node : Ids(segment.candidate.nodes.rbegin(), segment.candidate.nodes.rend())) {
      const auto is_private = [&](Id id) {
        const graph::Edge& value = graph_.values[id];
        return id == segment.anchor ||
               (!value.is_output && value.stored == nullptr && !anchors_.contains(id) &&
                std::ranges::all_of(value.readers, [&](Id reader) { return graph::has_id(nodes, reader); }));
      };
      // The conversion of codes reads the scale of their node.
      if (maker_of_codes(segment.anchor) == nullptr && std::ranges::all_of(graph_.nodes[node].outputs, is_private))
        nodes.insert(nodes.begin(), node);
    }
    return nodes;
  }

  /// Puts an If after each anchor that the node makes.
  void add_choices(const Graph& graph, Id node, graph::Patch& patch) {
    const onnx::NodeProto& proto = *graph.nodes[node].proto;
    const auto has_switch = [&](const std::string& name) { return switches_.contains(graph.find(name)); };
    if (std::ranges::none_of(proto.output(), has_switch)) return;
    for (std::string& name : *patch.edit(proto).mutable_output()) name += has_switch(name) ? "/candidate" : "";
    for (const Id id : graph.nodes[node].outputs) {
      if (!switches_.contains(id)) continue;
      const Segment& segment = segments_[switches_.at(id).segment];
      std::vector<onnx::NodeProto> moved;
      for (const Id step : private_nodes(segment)) {
        moved.push_back(patch.edit(*graph.nodes[step].proto));
        patch.replace(*graph.nodes[step].proto).nodes.clear();
      }
      add_choice(segment, std::move(moved), patch.replace(proto));
    }
  }

  /// Whether restored units read the anchor in another form than the candidate's nodes do.
  [[nodiscard]] bool has_wide_form(Id anchor) const {
    if (!switches_.contains(anchor)) return false;
    const Segment& segment = segments_[switches_.at(anchor).segment];
    return segment.dtype != segment.reference_dtype || maker_of_codes(anchor) != nullptr;
  }

  /// The If gives the anchor as the candidate's nodes read it, and then in its wide form, if it has one.
  void add_choice(const Segment& segment, std::vector<onnx::NodeProto> candidate_nodes, graph::Graft& graft) {
    const std::string& name = graph_.values[segment.anchor].name;
    graph::Graft then_branch(name + "/then");
    graph::Graft else_branch(name + "/else");
    std::vector restored{add_reference_nodes(segment, then_branch)};
    std::vector kept{name + "/candidate"};
    else_branch.nodes = std::move(candidate_nodes);
    // A branch may not give a value of the graph around it.
    if (segment.reference.nodes.empty()) restored[0] = then_branch.step("Identity", restored);
    if (else_branch.nodes.empty()) kept[0] = else_branch.step("Identity", kept);
    if (has_wide_form(segment.anchor)) {
      restored.insert(restored.begin(), then_branch.fresh_name());
      kept.push_back(else_branch.fresh_name());
      add_conversion(then_branch, segment.anchor, "QuantizeLinear", restored[1], restored[0], segment.dtype);
      add_conversion(else_branch, segment.anchor, "DequantizeLinear", kept[0], kept[1], segment.reference_dtype);
    }
    onnx::NodeProto& choice =
        graft.make(name, "If", {name + "/restored"},
                   {then_branch.as_branch("then_branch", restored), else_branch.as_branch("else_branch", kept)});
    if (has_wide_form(segment.anchor)) choice.add_output(name + "/wide");
  }

  /// The functions and opsets that the reference's nodes need.
  [[nodiscard]] onnx::ModelProto reference_functions() const {
    const onnx::ModelProto& model = graph_.model.proto;
    onnx::ModelProto needed;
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
  Restored base_;
  /// By their anchors.
  std::map<Id, Switch> switches_;
  std::set<Id> anchors_;
  std::map<std::string, FedWeight> fed_weights_;

  std::shared_ptr<const Graph> board_;
  std::optional<trace::Stages> stages_;
};

}  // namespace onnxprobe::detail::precision
