#pragma once

// The part that each node and tensor of the candidate plays, as far as the graph shows it.

#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/locate/reference.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

/// One name for the operators that do the same job in ONNX, in its quantised and fused forms, and in PyTorch.
inline std::string job_of(std::string_view op) {
  if (op.starts_with("aten.")) op = op.substr(5, op.find('.', 5) - 5);
  for (const std::string_view prefix : {"Fused", "QLinear", "DynamicQuantize", "native_", "_native_"}) {
    if (op.starts_with(prefix) && op != "DynamicQuantizeLinear") op.remove_prefix(prefix.size());
  }
  std::string job = ascii_lowercase(op.substr(0, std::min(op.find("Integer"), op.find("NBits"))));
  std::erase(job, '_');
  static const std::vector<std::vector<std::string_view>> synonyms{
      {"matmul", "gemm", "qgemm", "mm", "bmm", "addmm", "baddbmm", "linear"},
      {"conv", "convolution", "convtranspose"},
      {"reshape", "view", "unsafeview", "flatten", "squeeze", "unsqueeze"},
      {"transpose", "permute", "t"},
      {"concat", "cat", "stack"},
      {"gather", "embedding", "index", "select", "indexselect", "gathernd", "gatherelements"},
      {"cast", "tocopy", "castlike"},
      {"softmax", "safesoftmax"},
      {"sub", "rsub"},
      {"reducemean", "mean", "globalaveragepool"},
      {"reducesum", "sum"},
      {"layernormalization", "layernorm"},
      {"instancenormalization", "groupnormalization", "groupnorm"},
      {"batchnormalization", "batchnorm", "batchnormlegitnotraining"},
      {"clip", "clamp", "hardtanh"},
      {"where", "maskedfill"},
      {"equal", "eq"},
      {"greater", "gt"},
      {"greaterorequal", "ge"},
      {"less", "lt"},
      {"lessorequal", "le"},
      {"min", "minimum"},
      {"max", "maximum"},
      {"pad", "constantpadnd"},
      {"split", "splitwithsizes"},
      {"maxpool", "maxpool2dwithindices"},
      {"averagepool", "avgpool2d"},
  };
  for (const auto& names : synonyms) {
    if (std::ranges::find(names, job) != names.end()) return std::string(names.front());
  }
  return job.starts_with("upsample") ? "resize" : job;
}

/// Whether a node of the reference makes its tensor `id`, and does that job.
inline bool is_made_by(const Reference& reference, Id id, std::string_view job) {
  const graph::FlowNode* maker = reference.maker(id);
  return maker != nullptr && job_of(maker->op()) == job;
}

class Roles {
 public:
  explicit Roles(const Flow& flow) : flow_(flow), from_shapes_(flow.values.size()), inner_(flow.values.size()) {
    std::vector<bool> sums(flow.values.size());
    for (const graph::FlowNode& node : flow.nodes) {
      const Ids inputs = flow.varying_inputs(static_cast<Id>(&node - flow.nodes.data()));
      const auto all_are = [&](const std::vector<bool>& flags) {
        return !inputs.empty() && std::ranges::all_of(inputs, [&](Id id) { return flags[id]; });
      };
      const bool makes_sums = graph::is_any_op(*node.proto, {"ConvInteger", "MatMulInteger"});
      const bool quantizes = graph::is_any_op(*node.proto, {"DynamicQuantizeLinear", "QuantizeLinear"});
      // What is computed from the sums, other than by a Cast, is the unit's result.
      const bool stays_inside = all_are(inner_) && !graph::is_quantized(*node.proto) &&
                                (node.op() == "Cast" || std::ranges::none_of(inputs, [&](Id id) { return sums[id]; }));
      for (const Id id : node.outputs) {
        from_shapes_[id] = graph::reads_shape(*node.proto) || all_are(from_shapes_);
        sums[id] = makes_sums || (node.op() == "Cast" && all_are(sums));
        inner_[id] = makes_sums || quantizes || stays_inside;
      }
      has_quantization = has_quantization || graph::is_quantized(*node.proto);
    }
  }

  /// A few numbers that are computed from shapes alone. Exporters do that in many ways.
  [[nodiscard]] bool is_size(Id id, const Kept& value) const {
    constexpr std::int64_t highest_rank = 8;
    return from_shapes_[id] && value.is_tensor() && value.shape().size() <= 1 && value.count() <= highest_rank;
  }

  /// Codes, sums or scales within a quantised unit, which a model of floats cannot have.
  [[nodiscard]] bool is_inner(Id id) const { return inner_[id]; }

  /// Whether the node only converts, within a unit or between precisions. It counts as a part of its neighbour.
  [[nodiscard]] bool converts(Id node) const {
    const graph::FlowNode& own = flow_.nodes[node];
    if (graph::computes_quantized(*own.proto)) return false;
    const Ids inputs = flow_.varying_inputs(node);
    return graph::is_quantized(*own.proto) || own.op() == "Cast" ||
           (!inputs.empty() && std::ranges::all_of(inputs, [&](Id id) { return inner_[id]; }));
  }

  bool has_quantization = false;

 private:
  const Flow& flow_;
  std::vector<bool> from_shapes_;
  std::vector<bool> inner_;
};

}  // namespace onnxprobe::detail::locate
