#pragma once

// Writes the bodies of If, Loop, Scan and local functions out in the main graph, the way one call goes through them.
//
// The result is a graph like any other, so no experiment needs to know of bodies. It holds only for calls that go the
// same way. Each of its nodes keeps its site in the file.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <onnxprobe/graph/apply.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

/// For some nodes, the way that a call takes: 1 or 0 for the branch of an If, the turns of a Loop or a Scan, and 1 for
/// a function.
using Courses = std::map<Id, std::int64_t>;

/// In the place of a course: both branches, or one turn. An If without bodies then joins the results of the branches.
inline constexpr std::int64_t every_way = -1;

/// The nodes of the branch, of one turn, or of the function; null if the node has none that could be unfolded.
inline const NodeList* body_of(const Graph& graph, Id node, std::int64_t course = 1) {
  constexpr std::int64_t first_scan_without_batch = 9;
  const onnx::NodeProto& proto = *graph.nodes[node].proto;
  const std::int64_t opset = opset_of(graph.model.proto);
  if (const onnx::FunctionProto* function = function_called_by(proto, graph.original())) {
    const auto is_other = [&](const auto& used) { return is_default_domain(used.domain()) && used.version() != opset; };
    return course != every_way && std::ranges::any_of(function->opset_import(), is_other) ? nullptr : &function->node();
  }
  const bool repeats = is_op(proto, "Loop") || (is_op(proto, "Scan") && opset >= first_scan_without_batch);
  const onnx::AttributeProto* body = is_op(proto, "If")
                                         ? find_attribute(proto, course != 0 ? "then_branch" : "else_branch")
                                     : repeats ? find_attribute(proto, "body")
                                               : nullptr;
  if (body == nullptr || body->g().sparse_initializer_size() > 0) return nullptr;
  // The node itself wraps and unwraps these.
  const auto is_optional = [](const onnx::ValueInfoProto& value) { return value.type().has_optional_type(); };
  const bool has_optional =
      std::ranges::any_of(body->g().input(), is_optional) || std::ranges::any_of(body->g().output(), is_optional);
  const bool fits = !repeats || (body->g().input_size() == proto.input_size() &&
                                 body->g().output_size() == proto.output_size() + (is_op(proto, "Loop") ? 1 : 0));
  return fits && !has_optional ? &body->g().node() : nullptr;
}

class Unfolder {
 public:
  /// `body_of` must give a body for each of the courses, and a Loop or a Scan must have a turn.
  Unfolder(std::shared_ptr<const Graph> folded, const Courses& courses)
      : folded_(std::move(folded)), model_(folded_->model), flat_(*model_.proto.mutable_graph()) {
    model_.proto.set_ir_version(std::max(model_.proto.ir_version(), first_ir_with_plain_weights));
    flat_.clear_node();
    for (const Edge& value : folded_->values) taken_.insert(value.name);
    for (Id node = 0; node < folded_->nodes.size(); ++node) {
      if (!courses.contains(node)) reserve_inner_names(*folded_->nodes[node].proto);
    }
    for (Id id = 0; id < folded_->nodes.size(); ++id) {
      const Node& node = folded_->nodes[id];
      outer_ = std::make_shared<const Site>(node.site);
      if (!courses.contains(id)) {
        add(*node.proto, node.site);
      } else if (const onnx::FunctionProto* function = function_called_by(*node.proto, folded_->original())) {
        add_call(*node.proto, *function);
      } else if (is_op(*node.proto, "If") && courses.at(id) == every_way) {
        add_both_branches(*node.proto);
      } else if (is_op(*node.proto, "If")) {
        add_branch(*node.proto, courses.at(id) != 0 ? "then_branch" : "else_branch");
      } else {
        add_turns(*node.proto, std::max<std::int64_t>(courses.at(id), 1));
      }
    }
  }

  std::shared_ptr<const Graph> graph() && { return std::make_shared<const Graph>(std::move(model_), folded_, sites_); }

 private:
  using Names = std::vector<std::string>;
  /// What a body's values are called in the result.
  using Scope = std::unordered_map<std::string, std::string>;

  void add(const onnx::NodeProto& node, const Site& site) {
    *flat_.add_node() = node;
    sites_.push_back(site);
  }

  /// A value keeps its name if that is free.
  std::string free_name(const std::string& name) {
    std::string found = name;
    while (!taken_.insert(found).second) found = concat(name, '#', ++copies_[name]);
    return found;
  }

  void reserve_inner_names(const onnx::NodeProto& node) {
    for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) {
      for (const onnx::ValueInfoProto& input : body.input()) taken_.insert(input.name());
      for (const onnx::TensorProto& weight : body.initializer()) taken_.insert(weight.name());
      for (const onnx::NodeProto& inner : body.node()) {
        taken_.insert(inner.output().begin(), inner.output().end());
        reserve_inner_names(inner);
      }
    });
  }

  /// Adds a step that the outer node does by itself. @return The name of its result.
  std::string add_outer_step(const char* op, const Names& inputs,
                             const std::vector<onnx::AttributeProto>& attributes = {}, const std::string& output = {}) {
    const std::string name = output.empty() ? free_name(concat(place_of(*outer_), '/', op)) : output;
    add(Graft(name).make(name, op, inputs, attributes), *outer_);
    return name;
  }

  template <class Number>
  std::string add_constant(Number number, const Shape& shape, const std::string& name = {}) {
    const Tensor value(std::vector<std::int64_t>{number}, shape);
    return add_outer_step("Constant", {}, {Graft::tensor_attribute(cast(value, dtype_of<Number>))}, name);
  }

  /// Adds a body's nodes, whose `originals` are in the file. Its results get the names `wanted`, unless those are
  /// empty.
  /// @return What its results are called.
  Names add_nodes(NodeList nodes, const NodeList* originals, const std::string& part, Scope& scope, Names results,
                  const Names& wanted) {
    for (const onnx::NodeProto& node : nodes) reserve_inner_names(node);
    for (const onnx::NodeProto& node : nodes) {
      for (const std::string& name : node.output()) {
        const auto result = static_cast<std::size_t>(std::ranges::find(results, name) - results.begin());
        const bool is_named = result < std::min(wanted.size(), results.size()) && !wanted[result].empty();
        if (!name.empty()) scope[name] = is_named ? wanted[result] : free_name(name);
      }
    }
    const Renaming renamed = [&](const std::string& name) { return scope.contains(name) ? scope.at(name) : name; };
    const bool has_originals = originals != nullptr && originals->size() == nodes.size();
    for (int i = 0; i < nodes.size(); ++i) {
      rename_values(nodes[i], renamed);
      // Engines refuse two nodes of one name.
      if (!nodes[i].name().empty()) nodes[i].set_name(concat(nodes[i].name(), '#', sites_.size()));
      add(nodes[i], has_originals ? Site{&(*originals)[i], outer_->position, outer_, part} : *outer_);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = renamed(results[i]);
      if (i < wanted.size() && !wanted[i].empty() && results[i] != wanted[i])
        add_outer_step("Identity", {results[i]}, {}, wanted[i]);
    }
    return results;
  }

  Scope add_weights(const onnx::GraphProto& body) {
    Scope scope;
    for (const onnx::TensorProto& weight : body.initializer())
      (*flat_.add_initializer() = weight).set_name(scope[weight.name()] = free_name(weight.name()));
    return scope;
  }

  Names add_body(const onnx::AttributeProto& body, const std::string& part, Scope scope, const Names& wanted) {
    const onnx::AttributeProto* original = find_attribute(*outer_->node, body.name());
    Names results;
    for (const onnx::ValueInfoProto& output : body.g().output()) results.push_back(output.name());
    results =
        add_nodes(body.g().node(), original != nullptr ? &original->g().node() : nullptr, part, scope, results, wanted);
    for (const auto* infos : {&body.g().value_info(), &body.g().output()}) {
      for (const onnx::ValueInfoProto& info : *infos) {
        if (scope.contains(info.name())) (*flat_.add_value_info() = info).set_name(scope.at(info.name()));
      }
    }
    return results;
  }

  void add_branch(const onnx::NodeProto& node, const char* name) {
    const onnx::AttributeProto& branch = *find_attribute(node, name);
    add_body(branch, concat("the ", name), add_weights(branch.g()), {node.output().begin(), node.output().end()});
  }

  void add_both_branches(const onnx::NodeProto& node) {
    std::vector<Names> choices(static_cast<std::size_t>(node.output_size()),
                               Names(node.input().begin(), node.input().end()));
    for (const onnx::AttributeProto& branch : node.attribute()) {
      const Names results = add_body(branch, "the " + branch.name(), add_weights(branch.g()), {});
      for (std::size_t i = 0; i < std::min(results.size(), choices.size()); ++i) choices[i].push_back(results[i]);
    }
    for (int i = 0; const Names& choice : choices) add_outer_step("If", choice, {}, node.output(i++));
  }

  /// Puts the `given` attributes, of which the last of a name holds, in the place of references to them.
  static void resolve_attributes(NodeList& nodes, const std::vector<onnx::AttributeProto>& given) {
    for (onnx::NodeProto& node : nodes) {
      const auto attributes = std::exchange(*node.mutable_attribute(), {});
      for (const onnx::AttributeProto& attribute : attributes) {
        const auto is_meant = [&](const onnx::AttributeProto& one) { return one.name() == attribute.ref_attr_name(); };
        const auto meant = std::find_if(given.rbegin(), given.rend(), is_meant);
        if (attribute.has_ref_attr_name() && meant == given.rend()) continue;
        onnx::AttributeProto& resolved = *node.add_attribute() = attribute.has_ref_attr_name() ? *meant : attribute;
        resolved.set_name(attribute.name());
        if (attribute.has_g()) resolve_attributes(*resolved.mutable_g()->mutable_node(), given);
      }
    }
  }

  void add_call(const onnx::NodeProto& call, const onnx::FunctionProto& function) {
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      const auto is_same = [&](const onnx::OperatorSetIdProto& other) { return other.domain() == opset.domain(); };
      if (!is_default_domain(opset.domain()) && std::ranges::none_of(model_.proto.opset_import(), is_same))
        *model_.proto.add_opset_import() = opset;
    }
    // A function sees no name of its caller, so those in its own bodies may clash with them too.
    Scope scope;
    for (const onnx::NodeProto& node : function.node()) {
      onnx::NodeProto probe = node;
      probe.clear_input();
      probe.clear_output();
      rename_values(
          probe, [&](const std::string& name) { return scope.contains(name) ? name : scope[name] = free_name(name); });
    }
    for (int i = 0; i < function.input_size(); ++i)
      scope[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    std::vector<onnx::AttributeProto> attributes = default_attributes(function);
    attributes.insert(attributes.end(), call.attribute().begin(), call.attribute().end());
    NodeList nodes = function.node();
    resolve_attributes(nodes, attributes);
    add_nodes(std::move(nodes), &function.node(), "the function", scope,
              {function.output().begin(), function.output().end()}, {call.output().begin(), call.output().end()});
  }

  static std::int64_t listed(const onnx::NodeProto& scan, const char* attribute, std::size_t position) {
    const onnx::AttributeProto* list = find_attribute(scan, attribute);
    return list != nullptr && std::cmp_less(position, list->ints_size()) ? list->ints(static_cast<int>(position)) : 0;
  }

  /// A Loop's counter and condition are scalars, or vectors of one.
  static Shape scalar_shape(const onnx::ValueInfoProto& input) {
    return input.type().tensor_type().shape().dim_size() == 1 ? Shape{1} : Shape{};
  }

  void add_stack(Names items, std::int64_t axis, const std::string& output) {
    constexpr std::int64_t first_with_axes_as_input = 13;
    onnx::AttributeProto axes;
    axes.set_name("axes");
    axes.set_type(onnx::AttributeProto::INTS);
    axes.add_ints(axis);
    const std::string fed_axes = opset_of(model_.proto) >= first_with_axes_as_input ? add_constant(axis, {1}) : "";
    for (std::string& item : items)
      item = fed_axes.empty() ? add_outer_step("Unsqueeze", {item}, {axes})
                              : add_outer_step("Unsqueeze", {item, fed_axes});
    add_outer_step("Concat", items, {int_attribute("axis", axis)}, output);
  }

  /// A Loop's body takes its counter, its condition and what it carries. A Scan's takes what it carries and a slice of
  /// each scanned input. Both give what they carry and then items to stack, a Loop's after its condition.
  void add_turns(const onnx::NodeProto& node, std::int64_t turns) {
    const onnx::AttributeProto& body = *find_attribute(node, "body");
    const int skipped = is_op(node, "Loop") ? 1 : 0;
    const int first_scanned = node.input_size() - static_cast<int>(integer_attribute(node, "num_scan_inputs", 0));
    Names carried(node.input().begin() + skipped, node.input().begin() + first_scanned);
    if (skipped > 0 && carried.at(0).empty()) carried[0] = add_constant(true, scalar_shape(body.g().input(1)));
    Names outputs(static_cast<std::size_t>(skipped));
    outputs.insert(outputs.end(), node.output().begin(), node.output().end());
    Names last_carried = outputs;
    last_carried.resize(carried.size());
    std::vector<Names> stacks(outputs.size());
    Scope scope = add_weights(body.g());
    for (std::int64_t turn = 0; turn < turns; ++turn) {
      const onnx::ValueInfoProto& counter = body.g().input(0);
      if (skipped > 0) scope[counter.name()] = add_constant(turn, scalar_shape(counter), free_name(counter.name()));
      for (int i = skipped; i < first_scanned; ++i)
        scope[body.g().input(i).name()] = carried[static_cast<std::size_t>(i - skipped)];
      for (int i = first_scanned; i < node.input_size(); ++i) {
        const auto scanned = static_cast<std::size_t>(i - first_scanned);
        const std::int64_t index = listed(node, "scan_input_directions", scanned) != 0 ? turns - 1 - turn : turn;
        scope[body.g().input(i).name()] =
            add_outer_step("Gather", {node.input(i), add_constant(index, {})},
                           {int_attribute("axis", listed(node, "scan_input_axes", scanned))});
      }
      const Names results = add_body(body, concat("turn ", turn), scope, turn + 1 == turns ? last_carried : Names());
      for (std::size_t i = 0; i < results.size(); ++i) stacks[i].push_back(results[i]);
      for (std::size_t i = 0; i < carried.size(); ++i) carried[i] = results.at(i);
    }
    for (std::size_t i = carried.size(); i < outputs.size(); ++i) {
      if (listed(node, "scan_output_directions", i - carried.size()) != 0) std::ranges::reverse(stacks[i]);
      if (!outputs[i].empty()) add_stack(stacks[i], listed(node, "scan_output_axes", i - carried.size()), outputs[i]);
    }
  }

  std::shared_ptr<const Graph> folded_;
  store::ModelFile model_;
  onnx::GraphProto& flat_;
  std::vector<Site> sites_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, std::size_t> copies_;
  /// The node that is being unfolded.
  std::shared_ptr<const Site> outer_;
};

inline std::shared_ptr<const Graph> unfold(std::shared_ptr<const Graph> folded, const Courses& courses) {
  return Unfolder(std::move(folded), courses).graph();
}

/// A graph of this many nodes takes some seconds to examine. A body that would unfold to more stays as it is.
inline constexpr std::size_t most_unfolded_nodes = 20000;

/// Functions that call one another in a ring would never end.
inline constexpr int deepest_body = 32;

/// The graph with every way through its bodies written out. It cannot run, but shows all that may become of a value.
inline std::shared_ptr<const Graph> outline(std::shared_ptr<const Graph> graph) {
  for (int depth = 0; depth < deepest_body; ++depth) {
    Courses courses;
    std::size_t size = graph->nodes.size();
    for (Id node = 0; node < graph->nodes.size(); ++node) {
      const NodeList* body = body_of(*graph, node, every_way);
      size += body != nullptr ? static_cast<std::size_t>(body->size()) : 0;
      if (body != nullptr && (has_subgraph(*graph->nodes[node].proto) || size <= most_unfolded_nodes))
        courses[node] = every_way;
    }
    if (courses.empty()) break;
    graph = unfold(std::move(graph), courses);
  }
  return graph;
}

}  // namespace onnxprobe::detail::graph
