#pragma once

// Draws a model for Graphviz. Inputs are green, outputs blue, initializers yellow and nodes grey; a tiny constant
// stands inside the nodes that read it. A subgraph is a cluster, and the values that it captures come in dotted.

#include <filesystem>
#include <map>
#include <onnxprobe/store/onnx.hpp>
#include <string>
#include <vector>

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

struct DotOptions {
  /// Draws only the part around these nodes or values. For one in a subgraph, that is around the node that holds it.
  std::vector<std::string> around = {};
  /// How many steps that part reaches, towards the inputs and towards the outputs.
  std::size_t depth = 3;
};

/// The main graph in Graphviz's DOT language. A call of a local function is one node.
/// @throws Error if the model lacks one of the names in `options`.
[[nodiscard]] std::string to_dot(const onnx::ModelProto& model, const DotOptions& options = {});

/// Leaves the weights unread.
[[nodiscard]] std::string to_dot(const std::filesystem::path& model, const DotOptions& options = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/dot/dot_impl.hpp>
#endif
