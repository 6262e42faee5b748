#pragma once

// The candidate with a switch on each unit, which puts the reference's version in its place.
//
// Loading a model costs more than running it. So there is one model for all trials, in which an If follows each unit.

#include <onnxprobe/costs/restoration.hpp>
#include <onnxprobe/costs/units.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <onnxprobe/trace/stages.hpp>

namespace onnxprobe::detail::costs {

class Switchboard {
 public:
  /// A trial is quickest if it restores little more than the units of `base`.
  Switchboard(const trace::Executor& executor, const Restoration& restoration, Restored base)
      : restoration_(restoration),
        graph_(executor.graph),
        reference_(restoration.reference),
        segments_(restoration.segments),
        switches_(restoration.switches),
        base_(std::move(base)) {
    for (const Segment& segment : segments_) anchors_.insert(segment.anchor);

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
    patch.additions.MergeFrom(restoration_.reference_functions());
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

 private:
  static constexpr std::size_t smallest_fed_weight = std::size_t{1} << 20U;

  /// A large weight of the reference. An engine would keep a packed copy of each, though few trials read it.
  struct FedWeight {
    Id anchor;
    Tensor value;
  };

  /// Puts one of the reference's weights within reach of a branch. @return Its name there.
  std::string add_weight(Id anchor, Id weight, graph::Graft& branch) {
    std::string name = branch.fresh_name();
    const Tensor value = reference_.stored_value(weight).tensor();
    if (trace::takes_noise(value.dtype()) &&
        trace::stored_bytes(*reference_.values[weight].stored) >= smallest_fed_weight) {
      fed_weights_.emplace(name, FedWeight{anchor, value});
    } else {
      branch.weights.push_back(store::tensor_to_proto(value, name));
    }
    return name;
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
      if (restoration_.maker_of_codes(segment.anchor) == nullptr &&
          std::ranges::all_of(graph_.nodes[node].outputs, is_private))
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

  /// The If gives the anchor as the candidate's nodes read it, and then in its wide form, if it has one.
  void add_choice(const Segment& segment, std::vector<onnx::NodeProto> candidate_nodes, graph::Graft& graft) {
    const std::string& name = graph_.values[segment.anchor].name;
    graph::Graft then_branch(name + "/then");
    graph::Graft else_branch(name + "/else");
    std::vector restored{then_branch.fresh_name()};
    restoration_.add_reference_nodes(
        segment, restored[0], then_branch, [](Id) { return true; },
        [&](Id weight) { return add_weight(segment.anchor, weight, then_branch); });
    std::vector kept{name + "/candidate"};
    else_branch.nodes = std::move(candidate_nodes);

    for (onnx::NodeProto& node : then_branch.nodes) node.clear_name();
    // A branch may not give a value of the graph around it.
    if (else_branch.nodes.empty()) kept[0] = else_branch.step("Identity", kept);
    if (restoration_.has_wide_form(segment.anchor)) {
      restored.insert(restored.begin(), then_branch.fresh_name());
      kept.push_back(else_branch.fresh_name());
      restoration_.add_conversion(then_branch, segment.anchor, "QuantizeLinear", restored[1], restored[0],
                                  segment.dtype);
      restoration_.add_conversion(else_branch, segment.anchor, "DequantizeLinear", kept[0], kept[1],
                                  segment.reference_dtype);
    }
    onnx::NodeProto& choice =
        graft.make(name, "If", {name + "/restored"},
                   {then_branch.as_branch("then_branch", restored), else_branch.as_branch("else_branch", kept)});
    if (restoration_.has_wide_form(segment.anchor)) choice.add_output(graph::wide_name(name));
  }

  const Restoration& restoration_;
  const Graph& graph_;
  const Graph& reference_;
  const std::vector<Segment>& segments_;
  const std::map<Id, Restoration::Switch>& switches_;
  Restored base_;
  std::set<Id> anchors_;
  std::map<std::string, FedWeight> fed_weights_;

  std::shared_ptr<const Graph> board_;
  std::optional<trace::Stages> stages_;
};

}  // namespace onnxprobe::detail::costs
