#pragma once

// Nodes that make a model's result change from run to run, or from batch to batch.

#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// Whether the graph alone shows that the node is in training mode.
inline bool trains(const onnx::NodeProto& node, const Constants& constants) {
  if (is_op(node, "BatchNormalization")) {
    // Before opset 14, only asking for the running statistics selects training.
    const onnx::AttributeProto* mode = find_attribute(node, "training_mode");
    return mode != nullptr ? mode->i() != 0 : node.output_size() > 1 && !node.output(1).empty();
  }
  if (!is_op(node, "Dropout") || node.input_size() < 3) return false;
  const std::optional<Tensor> ratio = constants.tiny(node.input(1));
  const std::optional<Tensor> mode = constants.tiny(node.input(2));
  const auto is_zero = [](const Tensor& scalar) { return scalar.count() != 1 || element_as(scalar.view(), 0) == 0; };
  return mode && !is_zero(*mode) && !(ratio && is_zero(*ratio));
}

inline std::vector<Finding> lint_behaviour(const onnx::ModelProto& model) {
  FindingBuilder random("random", "make the noise an input of the model, or compare what is computed before it");
  FindingBuilder training("training-mode", "call eval() on the module before exporting it");
  const auto scan = [&](const auto& self, const auto& body, const std::vector<const Constants*>& scopes) -> void {
    for (const onnx::NodeProto& node : body.node()) {
      const std::string place = place_of(node);
      if (is_random(node)) random.add(place, describe_node(node) + " draws random numbers");
      if (std::any_of(scopes.begin(), scopes.end(), [&](const Constants* known) { return trains(node, *known); })) {
        training.add(place, describe_node(node) + " is in training mode");
      }
      for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& inner) {
        const Constants local(inner);
        std::vector<const Constants*> nested = scopes;
        nested.push_back(&local);
        self(self, inner, nested);
      });
    }
  };
  const Constants outer(model);
  scan(scan, model.graph(), {&outer});
  for (const onnx::FunctionProto& function : model.functions()) {
    onnx::GraphProto body;
    *body.mutable_node() = function.node();
    const Constants local(body);
    scan(scan, body, {&local});
  }
  std::vector<Finding> warnings;
  random.report(warnings);
  training.report(warnings);
  return warnings;
}

}  // namespace onnxprobe::detail::graph
