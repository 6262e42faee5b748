#pragma once

// Finds the mistakes that show in a model alone. It runs nothing, reads no weight and does not use ONNX's checker.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint_dims.hpp>
#include <onnxprobe/graph/lint_structure.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

struct LintOptions {
  /// The engine that is to run the model, as `Runtime::info` gives it.
  RuntimeInfo runtime = {};
  /// A further limit, such as that of the device on which the model will ship.
  std::optional<std::int64_t> max_opset = {};
};

namespace detail {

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

inline std::vector<Finding> lint_model(const onnx::ModelProto& model, ExternalData* external,
                                       const LintOptions& options) {
  std::vector<Finding> findings = lint_versions(model, options);
  lint_names(model, findings);
  lint_domains(model, findings);
  lint_functions(model, findings);
  lint_tensors(model, external, findings);
  DimLinter(model).report(findings);
  return findings;
}

}  // namespace detail

[[nodiscard]] inline std::vector<Finding> lint(const onnx::ModelProto& model, const LintOptions& options = {}) {
  return detail::lint_model(model, nullptr, options);
}

/// Also checks that the external data is there. @throws Error if the file is no model.
[[nodiscard]] inline std::vector<Finding> lint(const std::filesystem::path& file, const LintOptions& options = {}) {
  detail::ModelFile model = detail::read_model_file(file);
  return detail::lint_model(model.proto, &model.external, options);
}

}  // namespace onnxprobe
