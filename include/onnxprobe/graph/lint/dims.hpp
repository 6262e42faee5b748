#pragma once

// Dimensions that a model declares dynamic, but that its own nodes or outputs hold fixed.

#include <algorithm>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/shape_rules.hpp>
#include <onnxprobe/graph/types.hpp>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe::detail::graph {

inline constexpr const char* static_output_remedy =
    "declare those axes dynamic for the outputs too (dynamic_axes takes output names); some runtimes trust the "
    "declared size";
inline constexpr const char* baked_dim_remedy =
    "the export turned a size into a constant: avoid int(), len() and .item() on shapes, compute from x.shape or use "
    "-1, and export with an example whose dynamic sizes are not 0 or 1";

struct BakedNode {
  int index;
  /// A clause that follows the node's name.
  std::string evidence;
};

class DimLinter {
 public:
  explicit DimLinter(const onnx::ModelProto& model)
      : graph_(model.graph()), constants_(model), known_(graph_, model.ir_version()) {
    for (const ValueInfo& input : declared_inputs(graph_)) {
      if (!input.shape || input.is_initializer) continue;
      for (const DeclaredDim& dim : *input.shape) {
        if (is_symbol(dim.symbol)) symbols_.insert(dim.symbol);
      }
    }
  }

  /// The nodes that work for only one size of a dynamic dimension, in the graph's order.
  [[nodiscard]] std::vector<BakedNode> baked_nodes() const {
    std::vector<BakedNode> baked;
    for (int index = 0; index < graph_.node_size() && !symbols_.empty(); ++index) {
      const onnx::NodeProto& node = graph_.node(index);
      if (node.input_size() < 2) continue;
      const OpClass op_class = class_of(node);
      std::string evidence = is_op(node, "Reshape") ? fixed_reshape(node) : "";
      if (op_class == OpClass::broadcasts || op_class == OpClass::compares) evidence = fixed_broadcast(node);
      if (!evidence.empty()) baked.push_back({index, std::move(evidence)});
    }
    return baked;
  }

  void report(std::vector<Finding>& findings) const {
    FindingBuilder outputs("static-output-dim", static_output_remedy);
    for (const ValueInfo& output : declared_outputs(graph_)) {
      const ValueInfo& derived = known_[output.name];
      if (!output.shape || !derived.shape || output.shape->size() != derived.shape->size()) continue;
      for (std::size_t axis = 0; axis < output.shape->size(); ++axis) {
        const DeclaredDim& dim = (*derived.shape)[axis];
        if (!(*output.shape)[axis].size || !symbols_.contains(dim.symbol)) continue;
        outputs.add(output.name,
                    concat("the output ", quoted_name(output.name), " is declared ", printable(type_text(output)),
                           ", but its axis ", axis, " is the dynamic ", quoted_name(dim.symbol)));
      }
    }
    outputs.report(findings);

    FindingBuilder nodes("baked-dim", baked_dim_remedy);
    for (const BakedNode& baked : baked_nodes()) {
      nodes.add(place_of(graph_.node(baked.index)),
                concat(describe_node(graph_.node(baked.index)), ' ', baked.evidence));
    }
    nodes.report(findings);
  }

 private:
  [[nodiscard]] std::string fixed_reshape(const onnx::NodeProto& node) const {
    const ValueInfo& data = known_[node.input(0)];
    const auto is_dynamic = [&](const DeclaredDim& dim) { return symbols_.contains(dim.symbol); };
    if (!data.shape || std::none_of(data.shape->begin(), data.shape->end(), is_dynamic)) return {};
    const auto target = constants_.integers(node.input(1));
    if (!target || std::any_of(target->begin(), target->end(), [](std::int64_t size) { return size <= 0; })) return {};
    return concat("reshapes the dynamic ", printable(type_text(data)), " to the constant [", join(*target, ","), ']');
  }

  [[nodiscard]] std::string fixed_broadcast(const onnx::NodeProto& node) const {
    if (node.input_size() > 3) return {};
    for (const std::string& constant_name : node.input()) {
      const std::optional<ValueInfo> constant = constants_.info(constant_name);
      for (int i = 0; constant && i < node.input_size(); ++i) {
        const ValueInfo& data = known_[node.input(i)];
        if (!data.shape || !meets_fixed_size(*data.shape, *constant->shape)) continue;
        return concat("combines the dynamic ", printable(type_text(data)), " with a constant ", type_text(*constant));
      }
    }
    return {};
  }

  [[nodiscard]] bool meets_fixed_size(const shape_rules::Dims& data, const shape_rules::Dims& constant) const {
    auto fixed = constant.rbegin();
    for (auto dim = data.rbegin(); dim != data.rend() && fixed != constant.rend(); ++dim, ++fixed) {
      if (fixed->size > 1 && symbols_.contains(dim->symbol)) return true;
    }
    return false;
  }

  const onnx::GraphProto& graph_;
  Constants constants_;
  KnownValues known_;
  std::unordered_set<std::string> symbols_;
};

}  // namespace onnxprobe::detail::graph
