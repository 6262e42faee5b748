#pragma once

// Chooses the nodes around a name, since Graphviz cannot lay out the thousands of nodes of a whole large model.

#include <algorithm>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/graph/dot/drawing.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

class Neighbourhood {
 public:
  explicit Neighbourhood(const onnx::GraphProto& graph)
      : graph_(graph), before_(static_cast<std::size_t>(graph.node_size())), after_(before_.size()) {
    const auto made_by = producers(graph);
    for (int index = 0; index < graph.node_size(); ++index) {
      for (const std::string_view name : values_read(graph.node(index))) {
        const auto producer = made_by.find(name);
        // A constant is drawn with the node that reads it.
        if (producer == made_by.end() || is_op(graph.node(producer->second), "Constant")) continue;
        before_[static_cast<std::size_t>(index)].insert(producer->second);
        after_[static_cast<std::size_t>(producer->second)].insert(index);
      }
    }
  }

  [[nodiscard]] Drawing drawing(const DotOptions& options) const {
    std::set<int> centre;
    for (const std::string& name : options.around) centre.merge(nodes_named(name));
    std::set<int> drawn = reach(centre, before_, options.depth);
    drawn.merge(reach(centre, after_, options.depth));
    Drawing part{.only_marked = true};
    for (const int index : drawn) {
      const auto hidden = std::ranges::count_if(after_[static_cast<std::size_t>(index)],
                                                [&](int reader) { return !drawn.contains(reader); });
      part.marks[index] = {.fill = centre.contains(index) ? "#ffd8a8" : "",
                           .note = hidden == 0 ? "" : concat('(', counted(hidden, "reader"), " not drawn)")};
    }
    return part;
  }

 private:
  using Edges = std::vector<std::set<int>>;

  static std::set<int> reach(const std::set<int>& start, const Edges& edges, std::size_t depth) {
    std::set<int> reached = start;
    for (std::vector<int> front(start.begin(), start.end()); depth > 0 && !front.empty(); --depth) {
      for (const int index : std::exchange(front, {})) {
        for (const int next : edges[static_cast<std::size_t>(index)]) {
          if (reached.insert(next).second) front.push_back(next);
        }
      }
    }
    return reached;
  }

  /// The main graph's nodes for which, or for a node inside which, `test` holds.
  template <class Test>
  [[nodiscard]] std::set<int> nodes_where(const Test& test) const {
    std::set<int> found;
    for (int index = 0; index < graph_.node_size(); ++index) {
      const auto visit = [&](const onnx::NodeProto& node) {
        if (test(node)) found.insert(index);
      };
      visit(graph_.node(index));
      for_each_subgraph(graph_.node(index),
                        [&](const auto&, const onnx::GraphProto& graph) { for_each_node(graph, visit); });
    }
    return found;
  }

  /// The node of this name; else the one that makes this value; else, as for an input or a weight, those that read it.
  [[nodiscard]] std::set<int> nodes_named(const std::string& name) const {
    const auto has = [&](const auto& names) { return std::find(names.begin(), names.end(), name) != names.end(); };
    if (name.empty()) refuse_name(name);
    std::set<int> found = nodes_where([&](const onnx::NodeProto& node) { return node.name() == name; });
    if (found.empty()) found = nodes_where([&](const onnx::NodeProto& node) { return has(node.output()); });
    if (found.empty()) found = nodes_where([&](const onnx::NodeProto& node) { return has(node.input()); });
    if (found.empty()) refuse_name(name);
    return found;
  }

  [[noreturn]] void refuse_name(const std::string& name) const {
    std::vector<std::string> similar;
    for_each_node(graph_, [&](const onnx::NodeProto& node) {
      const std::string place = place_of(node);
      if (ascii_lowercase(concat(place, ' ', node.op_type())).find(ascii_lowercase(name)) != std::string::npos) {
        similar.push_back(quoted_name(place));
      }
    });
    fail("bad_argument", concat("the graph has no node or value named ", quoted_name(name)),
         similar.empty() ? "" : concat("these come near: ", first_few(similar, ", ")));
  }

  const onnx::GraphProto& graph_;
  Edges before_;
  Edges after_;
};

}  // namespace onnxprobe::detail::graph
