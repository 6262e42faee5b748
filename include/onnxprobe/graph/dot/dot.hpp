#pragma once

// Draws a model for Graphviz. Inputs are green, outputs blue, initializers yellow and nodes grey; a tiny constant
// stands inside the nodes that read it. A subgraph is a cluster, and the values that it captures come in dotted.

#include <filesystem>
#include <map>
#include <onnxprobe/store/onnx.hpp>
#include <string>

namespace onnxprobe::detail::graph {

struct NodeMark {
  /// A Graphviz colour, such as "#ffcccc"; empty for the usual one.
  std::string fill = {};
  /// More lines for the label.
  std::string note = {};
};

struct Drawing {
  /// By the node's index in the main graph.
  std::map<int, NodeMark> marks = {};
  /// Leave out the other nodes, and the inputs, outputs and initializers that no marked node touches.
  bool only_marked = false;
};

std::string draw_graph(const onnx::GraphProto& graph, const Drawing& drawing);

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

/// The main graph in Graphviz's DOT language. A call of a local function is one node.
[[nodiscard]] std::string to_dot(const onnx::ModelProto& model);

/// Leaves the weights unread.
[[nodiscard]] std::string to_dot(const std::filesystem::path& model);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/dot/dot_impl.hpp>
#endif
