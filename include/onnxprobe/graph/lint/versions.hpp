#pragma once

// Opsets and IR versions that are too new for where the model is to run.

#include <cstdint>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::graph {

inline std::int64_t default_opset(const onnx::ModelProto& model) {
  std::int64_t newest = 0;
  const auto scan = [&](const auto& imports) {
    for (const onnx::OperatorSetIdProto& opset : imports) {
      if (is_default_domain(opset.domain())) newest = std::max(newest, opset.version());
    }
  };
  scan(model.opset_import());
  for (const onnx::FunctionProto& function : model.functions()) scan(function.opset_import());
  return newest;
}

inline std::vector<Finding> lint_versions(const onnx::ModelProto& model, const LintOptions& options) {
  if (options.max_opset && *options.max_opset < 1) {
    fail("bad_argument", concat("the newest opset allowed is ", *options.max_opset, ", but opsets start at 1"));
  }
  std::vector<Finding> findings;
  const RuntimeInfo& runtime = options.runtime;
  const bool user_limits = options.max_opset && (!runtime.max_opset || *options.max_opset < *runtime.max_opset);
  const std::optional<std::int64_t> limit = user_limits ? options.max_opset : runtime.max_opset;
  if (const std::int64_t opset = default_opset(model); limit && opset > *limit) {
    findings.push_back({"opset",
                        {},
                        concat("the model uses opset ", opset, ", but ", user_limits ? "the target" : runtime.name,
                               " supports up to ", *limit),
                        concat("export with opset_version=", *limit,
                               ", convert with onnx.version_converter, or use a newer runtime")});
  }
  if (runtime.max_ir_version && model.ir_version() > *runtime.max_ir_version) {
    findings.push_back({"opset",
                        {},
                        concat("the model has IR version ", model.ir_version(), ", but ", runtime.name,
                               " supports up to ", *runtime.max_ir_version),
                        concat("set the model's ir_version to ", *runtime.max_ir_version,
                               " if it uses nothing newer, or use a newer runtime")});
  }
  return findings;
}

}  // namespace onnxprobe::detail::graph
