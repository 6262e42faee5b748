#pragma once

// The items of a recorded call that a model does not read.

#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <vector>

namespace onnxprobe::detail::judge {

inline graph::NameSet values_in_use(const onnx::GraphProto& graph) {
  graph::NameSet names;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string_view name : graph::values_read(node)) names.insert(name);
  }
  for (const onnx::ValueInfoProto& output : graph.output()) names.insert(output.name());
  return names;
}

/// Some exporters keep an input for an argument that they have baked in, so one that no node reads counts too.
inline std::vector<Path> ignored_paths(const Mapping& inputs, const graph::NameSet& values_in_use) {
  std::vector<Path> paths = inputs.unused;
  for (const Link& link : inputs.links) {
    if (!values_in_use.contains(link.name)) paths.push_back(link.path);
  }
  return paths;
}

/// A warning, if there are tensors among the ignored items. A match cannot show that an export lost a mask of ones.
inline std::vector<Finding> unread_inputs(const Value& inputs, const Mapping& mapping,
                                          const graph::NameSet& values_in_use) {
  graph::FindingBuilder unread("unread-input",
                               "if it matters, export with it as an input, and record a call in which it hides or "
                               "changes something; if not, leave it out with --map =PATH");
  for (const Path& path : ignored_paths(mapping, values_in_use)) {
    const Value& item = inputs.at(path);
    if (item.is_tensor() && !item.is_number() && item.tensor().count() > 0)
      unread.add(place_text(path), concat("the model does not read the recorded tensor ", place_text(path)));
  }
  std::vector<Finding> warnings;
  unread.report(warnings);
  return warnings;
}

}  // namespace onnxprobe::detail::judge
