#pragma once

// What to draw of a graph.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace onnxprobe {

struct DotOptions {
  /// Draws only the part around these nodes or values. For one in a subgraph, that is around the node that holds it.
  std::vector<std::string> around = {};
  /// How many steps that part reaches, towards the inputs and towards the outputs.
  std::size_t depth = 3;
};

}  // namespace onnxprobe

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

}  // namespace onnxprobe::detail::graph
