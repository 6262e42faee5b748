#pragma once

// Puts the reference's version of a unit in the place of the candidate's.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <onnxprobe/costs/units.hpp>
#include <onnxprobe/graph/in_file.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::costs {

/// Positions among the units.
using Restored = std::set<std::size_t>;

class Restoration {
 public:
  /// An anchor is the reference's if all the owners are restored.
  struct Switch {
    std::size_t segment;
    Restored owners;
  };

  Restoration(const Graph& candidate, const Graph& precise, const std::vector<Segment>& all, const Units& units)
      : reference(precise), segments(all), graph_(candidate) {
    for (std::size_t unit = 0; unit < units.units.size(); ++unit) {
      for (const std::size_t segment : units.units[unit].segments) add_switch(segment, {unit});
    }
    for (const Pair& pair : units.pairs) add_switch(pair.segment, pair.owners);
  }

  /// The edit of the candidate's file that restores these units.
  [[nodiscard]] graph::Patch patch(const Restored& restored) const {
    const auto is_on = [&](Id anchor) {
      return switches.contains(anchor) && std::ranges::includes(restored, switches.at(anchor).owners);
    };
    graph::Patch whole;
    for (Id node = 0; node < graph_.nodes.size(); ++node) {
      if (std::ranges::any_of(graph_.nodes[node].outputs, is_on))
        whole.merge(graph::in_file(graph_, node, patch_of_node(node, is_on)));
    }
    whole.additions = reference_functions();
    return whole;
  }

  /// Whether the unit can be restored. One that holds a subgraph cannot.
  [[nodiscard]] bool has_switch(const Unit& unit) const { return switches.contains(segments[unit.segments[0]].anchor); }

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

  /// Whether restored units read the anchor in another form than the candidate's nodes do.
  [[nodiscard]] bool has_wide_form(Id anchor) const {
    if (!switches.contains(anchor)) return false;
    const Segment& segment = segments[switches.at(anchor).segment];
    return segment.dtype != segment.reference_dtype || maker_of_codes(anchor) != nullptr;
  }

  /// Makes `result` with the reference's nodes. They read the wide form of an anchor where `offers_wide_form`.
  void add_reference_nodes(const Segment& segment, const std::string& result, graph::Graft& graft,
                           const std::function<bool(Id anchor)>& offers_wide_form,
                           const std::function<std::string(Id)>& add_weight) const {
    std::map<std::string, std::string> names;
    for (const Id source : segment.reference.sources) {
      const auto anchor = segment.sources.find(source);
      names[reference.values[source].name] = anchor == segment.sources.end() ? add_weight(source)
                                             : has_wide_form(anchor->second) && offers_wide_form(anchor->second)
                                                 ? graph::wide_name(graph_.values[anchor->second].name)
                                                 : converted(anchor->second, source, graft);
    }
    const std::string& counterpart = reference.values[segment.counterpart].name;
    if (segment.reference.nodes.empty())
      return static_cast<void>(graft.make(result, "Identity", {names.at(counterpart)}));
    names[counterpart] = result;
    for (const Id id : segment.reference.nodes) {
      const graph::Node& original = reference.nodes[id];
      if (reference.values[original.outputs[0]].stored != nullptr) {
        names[original.proto->output(0)] = add_weight(original.outputs[0]);
        continue;
      }
      onnx::NodeProto& node = graft.nodes.emplace_back(*original.proto);
      graph::rename_values(node, [&](const std::string& name) {
        return names.contains(name) ? names.at(name) : names[name] = graft.fresh_name();
      });
    }
  }

  /// The functions and opsets that the reference's nodes need.
  [[nodiscard]] onnx::ModelProto reference_functions() const {
    const onnx::ModelProto& model = graph_.model.proto;
    onnx::ModelProto needed;
    for (const onnx::FunctionProto& function : reference.model.proto.functions()) {
      const auto is_same = [&](const onnx::FunctionProto& candidate) {
        return candidate.name() == function.name() && candidate.domain() == function.domain();
      };
      if (std::ranges::none_of(model.functions(), is_same)) *needed.add_functions() = function;
    }
    for (const onnx::OperatorSetIdProto& opset : reference.model.proto.opset_import()) {
      if (std::ranges::none_of(model.opset_import(),
                               [&](const auto& candidate) { return candidate.domain() == opset.domain(); }))
        *needed.add_opset_import() = opset;
    }
    store::inline_external_data(needed, reference.model.external);
    needed.clear_graph();
    return needed;
  }

  const Graph& reference;
  const std::vector<Segment>& segments;
  /// By their anchors.
  std::map<Id, Switch> switches;

 private:
  void add_switch(std::size_t position, Restored owners) {
    const Segment& segment = segments[position];
    bool is_whole = !owners.empty() && std::ranges::all_of(segment.reference.sources, [&](Id source) {
      return segment.sources.contains(source) || reference.values[source].stored != nullptr;
    });
    for (const Id node : segment.reference.nodes)
      is_whole = is_whole && !graph::has_subgraph(*reference.nodes[node].proto);
    if (is_whole) switches[segment.anchor] = {position, std::move(owners)};
  }

  /// The anchor, in the dtype of the reference's `source`.
  std::string converted(Id anchor, Id source, graph::Graft& graft) const {
    const auto made = std::ranges::find(segments, anchor, &Segment::anchor);
    const auto declared = [](const graph::Edge& input) {
      return input.declared != nullptr ? graph::value_info(*input.declared).dtype : std::nullopt;
    };
    const std::optional<DType> own = made != segments.end() ? made->dtype : declared(graph_.values[anchor]);
    const std::optional<DType> wanted =
        made != segments.end() ? made->reference_dtype : declared(reference.values[source]);
    if (!wanted || (own == wanted && maker_of_codes(anchor) == nullptr)) return graph_.values[anchor].name;
    std::string name = graft.fresh_name();
    add_conversion(graft, anchor, "DequantizeLinear", graph_.values[anchor].name, name, *wanted);
    return name;
  }

  /// The node stays, under other names for the anchors. It goes in the end unless another of its outputs is needed.
  [[nodiscard]] graph::Patch patch_of_node(Id id, const std::function<bool(Id)>& is_on) const {
    const graph::Node& node = graph_.nodes[id];
    graph::Patch patch;
    graph::Graft& graft = patch.replace(*node.proto);
    for (std::string& name : *patch.edit(*node.proto).mutable_output())
      name = is_on(graph_.find(name)) ? graft.fresh_name() : name;
    const auto offers_wide_form = [&](Id anchor) {
      return is_on(anchor) && graph::are_neighbours(graph_.nodes[graph_.values[anchor].maker].site, node.site);
    };
    const auto add_weight = [&](Id weight) {
      return patch.weights
          .emplace(concat(reference.values[weight].name, graph::mended_mark, "weight"),
                   reference.stored_value(weight).tensor())
          .first->first;
    };
    for (const Id anchor : node.outputs) {
      if (!is_on(anchor)) continue;
      const Segment& segment = segments[switches.at(anchor).segment];
      const std::string& name = graph_.values[anchor].name;
      add_reference_nodes(segment, has_wide_form(anchor) ? graph::wide_name(name) : name, graft, offers_wide_form,
                          add_weight);
      if (has_wide_form(anchor))
        add_conversion(graft, anchor, "QuantizeLinear", graph::wide_name(name), name, segment.dtype);
    }
    return patch;
  }

  const Graph& graph_;
};

}  // namespace onnxprobe::detail::costs
