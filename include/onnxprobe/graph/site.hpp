#pragma once

// Where a node stands in a model: in the main graph, or within an If, a Loop, a Scan or a local function.

#include <memory>
#include <onnxprobe/graph/walk.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// It points into the model as the file has it. By default it is nowhere.
struct Site {
  const onnx::NodeProto* node = nullptr;
  /// In the main graph's list of nodes: that of the node, or of the outermost one around it.
  int position = 0;
  /// The node around it, and which part of that holds it, such as "the then_branch" or "turn 3".
  std::shared_ptr<const Site> outer = {};
  std::string part = {};

  explicit operator bool() const { return node != nullptr; }
};

/// The nodes around a site, the outermost first, such as "turn 3 of Loop 'layers'".
inline std::vector<std::string> scope_of(const Site& site) {
  if (!site.outer) return {};
  std::vector<std::string> scope = scope_of(*site.outer);
  scope.push_back(concat(site.part, " of ", describe_node(*site.outer->node)));
  return scope;
}

inline std::string describe_node(const Site& site) {
  if (!site) return "an unknown node";
  return site.outer ? concat(describe_node(*site.node), " in ", site.part, " of ", describe_node(*site.outer))
                    : describe_node(*site.node);
}

inline std::string place_of(const Site& site) { return site ? place_of(*site.node) : std::string(); }

}  // namespace onnxprobe::detail::graph
