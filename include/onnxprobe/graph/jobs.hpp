#pragma once

// Pairs the operators of two exporters, or of ONNX and PyTorch, by what they do.

#include <algorithm>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::graph {

/// ONNX's operator of one input and no attribute that does a job; null if there is none.
inline const char* plain_function_for(std::string_view job) {
  for (const char* op :
       {"Abs", "Cos", "Erf", "Exp", "Log", "Neg", "Reciprocal", "Relu", "Sigmoid", "Sin", "Softplus", "Sqrt", "Tanh"}) {
    if (ascii_lowercase(op) == job) return op;
  }
  return nullptr;
}

/// The same, or else the function at the heart of an operator that exporters write as several nodes.
inline const char* function_within(std::string_view job) {
  if (job == "gelu") return "Erf";
  if (is_among(job, {"silu", "swish"})) return "Sigmoid";
  if (is_among(job, {"layernormalization", "rmsnormalization", "rsqrt"})) return "Sqrt";
  return job == "softmax" ? "Exp" : plain_function_for(job);
}

/// The operators that are easily taken for this one, and that read the same inputs.
inline std::vector<std::string_view> siblings_of(std::string_view op) {
  for (std::string_view family :
       {"Add Sub", "Div Mul", "Max Min", "Ceil Floor Round", "And Or", "Cos Sin", "Greater GreaterOrEqual",
        "Less LessOrEqual", "LogSoftmax Softmax", "ReduceMean ReduceSum", "ReduceMax ReduceMin"}) {
    std::vector<std::string_view> names;
    while (!family.empty()) names.push_back(next_word(family));
    if (std::erase(names, op) > 0) return names;
  }
  return {};
}

/// One name for the operators that do the same job in ONNX, in its quantised and fused forms, and in PyTorch.
inline std::string job_of(std::string_view op) {
  if (op.starts_with("aten.")) op = op.substr(5, op.find('.', 5) - 5);
  for (const std::string_view prefix : {"Fused", "QLinear", "DynamicQuantize", "native_", "_native_"}) {
    if (op.starts_with(prefix) && op != "DynamicQuantizeLinear") op.remove_prefix(prefix.size());
  }
  std::string job = ascii_lowercase(
      op.substr(0, std::min({op.find("Integer"), op.find("NBits"), op.find("Bnb4"), op.find("BlockQuantized")})));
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

}  // namespace onnxprobe::detail::graph
