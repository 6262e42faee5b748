#pragma once

// Finds the node that keeps the size of the export's example. It need not be the node that fails: an Expand to a
// constant shape runs, and the Add after it does not. So the search walks back from the symptom.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <onnxprobe/check/call_facts.hpp>
#include <onnxprobe/graph/lint/dims.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::check {

/// A size that all the sound calls share, and that another call changes.
struct ChangedSize {
  std::string input;
  std::size_t axis;
  std::int64_t example;
  std::int64_t now;
};

inline std::vector<ChangedSize> changed_sizes(const std::vector<const CallFacts*>& sound, const CallFacts& failing) {
  std::vector<ChangedSize> changes;
  for (const Link& link : failing.call.inputs.links) {
    const auto size_in = [&](const CallFacts& facts, std::size_t axis) -> std::int64_t {
      const auto found = facts.input_shapes.find(link.name);
      return found != facts.input_shapes.end() && axis < found->second.size() ? found->second[axis] : -1;
    };
    for (std::size_t axis = 0; !sound.empty() && size_in(failing, axis) >= 0; ++axis) {
      const std::int64_t example = size_in(*sound.front(), axis);
      const bool shared = std::all_of(sound.begin(), sound.end(),
                                      [&](const CallFacts* facts) { return size_in(*facts, axis) == example; });
      if (shared && example >= 0 && example != size_in(failing, axis)) {
        changes.push_back({link.name, axis, example, size_in(failing, axis)});
      }
    }
  }
  return changes;
}

class BakedDimSearch {
 public:
  explicit BakedDimSearch(const onnx::ModelProto& model)
      : graph_(model.graph()), constants_(model), producers_(graph::producers(graph_)) {
    for (graph::BakedNode& baked : graph::DimLinter(model).baked_nodes())
      proven_.emplace(baked.index, std::move(baked.evidence));
  }

  /// The place and the explanation, if a kept size explains why the call fails.
  [[nodiscard]] std::optional<std::pair<std::string, std::string>> explain(
      const CallFacts& failing, const std::vector<ChangedSize>& changes) const {
    const std::vector<int> starts = symptoms(failing);
    const std::vector<int> nodes = upstream(starts);
    const bool values_only = !failing.call.error && !failing.has_wrong_shape();
    const auto blame = [&](int index, const std::string& evidence) {
      return std::pair(graph::place_of(graph_.node(index)),
                       concat(graph::describe_node(graph_.node(index)), ' ', evidence));
    };
    for (const int index : nodes) {
      if (!values_only && proven_.contains(index)) return blame(index, proven_.at(index));
    }
    // Constants are full of ones, so a size of 1 is the weakest evidence; and values alone are weaker than shapes.
    for (const std::int64_t smallest : {3, 2, 1}) {
      const std::vector<std::int64_t> sizes = example_sizes(changes, smallest);
      for (const int index : nodes) {
        const std::string evidence = kept_size(graph_.node(index), sizes, values_only);
        // That a constant equals the example's size may be chance, unless its own node fails.
        const bool is_certain = failing.call.error && std::ranges::count(starts, index) > 0;
        if (!evidence.empty()) return blame(index, is_certain ? evidence : "probably " + evidence);
      }
      if (values_only) return std::nullopt;
    }
    if (!failing.call.error || starts.empty() || changes.empty()) return std::nullopt;
    if (graph_.node(starts.front()).op_type().starts_with("Gather")) return std::nullopt;  // An index is at fault.
    return blame(starts.front(), "probably works only at the example's size");
  }

 private:
  /// The node that failed, or those that make the wrong outputs.
  [[nodiscard]] std::vector<int> symptoms(const CallFacts& failing) const {
    std::vector<int> found;
    for (int index = 0; failing.call.error && index < graph_.node_size(); ++index) {
      const std::string& name = graph_.node(index).name();
      if (!name.empty() && name == failing.call.error->place) found.push_back(index);
    }
    for (const LeafReport& leaf : failing.call.report.leaves) {
      for (const Link& link : failing.call.outputs.links) {
        if (!leaf.match() && link.path == leaf.path && producers_.contains(link.name)) {
          found.push_back(producers_.at(link.name));
        }
      }
    }
    return found;
  }

  /// These nodes and their ancestors, nearest first. Every node if there are none, as when a fused node fails.
  [[nodiscard]] std::vector<int> upstream(std::vector<int> nodes) const {
    if (nodes.empty()) {
      nodes.resize(static_cast<std::size_t>(graph_.node_size()));
      std::iota(nodes.begin(), nodes.end(), 0);
    }
    std::unordered_set<int> seen(nodes.begin(), nodes.end());
    for (std::size_t next = 0; next < nodes.size(); ++next) {
      for (const std::string_view name : graph::values_read(graph_.node(nodes[next]))) {
        const auto producer = producers_.find(name);
        if (producer != producers_.end() && seen.insert(producer->second).second) nodes.push_back(producer->second);
      }
    }
    return nodes;
  }

  /// The sizes, and what flattening two axes makes of them.
  static std::vector<std::int64_t> example_sizes(const std::vector<ChangedSize>& changes, std::int64_t smallest) {
    std::vector<std::int64_t> sizes;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      sizes.push_back(changes[i].example);
      if (i > 0 && changes[i - 1].input == changes[i].input)
        sizes.push_back(changes[i - 1].example * changes[i].example);
    }
    std::erase_if(sizes, [&](std::int64_t size) { return size < smallest; });
    return sizes;
  }

  /// The tiny constants that a value is assembled from.
  void gather_pieces(const std::string& name, int depth, std::vector<Tensor>& pieces) const {
    if (std::optional<Tensor> tiny = constants_.tiny(name)) return pieces.push_back(std::move(*tiny));
    const auto producer = producers_.find(name);
    if (depth == 0 || producer == producers_.end()) return;
    const onnx::NodeProto& node = graph_.node(producer->second);
    const bool is_choice = graph::is_op(node, "Where");
    const bool passes_on = graph::is_any_op(node, {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"});
    const int count = graph::is_op(node, "Concat") || is_choice ? graph::Constants::most_elements : passes_on ? 1 : 0;
    for (int i = is_choice ? 1 : 0; i < std::min(count, node.input_size()); ++i) {
      gather_pieces(node.input(i), depth - 1, pieces);
    }
  }

  /// The inputs of a node that give sizes, or that scale by one, from the first to before the second.
  static std::pair<int, int> size_operands(const onnx::NodeProto& node, bool values_only) {
    if (graph::is_op(node, "Slice")) return {1, 3};
    if (graph::is_op(node, "Range")) return {0, 2};
    if (values_only) return {0, graph::is_any_op(node, {"Div", "Mul"}) ? 2 : 0};
    if (graph::is_op(node, "Resize")) return {3, 4};
    if (graph::is_op(node, "ConstantOfShape")) return {0, 1};
    return {1, graph::is_any_op(node, {"Expand", "Reshape", "Split", "Tile", "TopK"}) ? 2 : 1};
  }

  static bool holds_size(const Tensor& constant, std::int64_t size, bool as_reciprocal) {
    for (std::int64_t i = 0; i < constant.count(); ++i) {
      const double number = element_as(constant.view(), i);
      if (std::abs((as_reciprocal ? 1 / number : number) - static_cast<double>(size)) < 1e-3) return true;
    }
    return false;
  }

  [[nodiscard]] std::string kept_size(const onnx::NodeProto& node, const std::vector<std::int64_t>& sizes,
                                      bool values_only) const {
    const auto [first, last] = size_operands(node, values_only);
    std::vector<Tensor> pieces;
    for (int i = first; i < std::min(last, node.input_size()); ++i) gather_pieces(node.input(i), 4, pieces);
    const graph::OpClass op_class = graph::class_of(node);
    const bool joins = op_class == graph::OpClass::broadcasts || op_class == graph::OpClass::compares ||
                       graph::is_any_op(node, {"Concat", "Expand", "ScatterND"});
    for (const std::int64_t size : sizes) {
      const auto keeps = [&](const std::string& constant) {
        return concat("keeps the example's size ", size, " in ", constant);
      };
      for (const Tensor& piece : pieces) {
        if (holds_size(piece, size, graph::is_op(node, "Mul")))
          return keeps("the constant " + graph::elements_text(piece));
      }
      for (int i = 0; joins && !values_only && size > 1 && i < node.input_size(); ++i) {
        const std::optional<ValueInfo> constant = constants_.info(node.input(i));
        if (constant && std::count(constant->shape->begin(), constant->shape->end(), DeclaredDim{.size = size}) > 0) {
          return keeps("the shape of a constant " + graph::type_text(*constant));
        }
      }
    }
    return {};
  }

  const onnx::GraphProto& graph_;
  graph::Constants constants_;
  std::unordered_map<std::string_view, int> producers_;
  std::unordered_map<int, std::string> proven_;
};

}  // namespace onnxprobe::detail::check
