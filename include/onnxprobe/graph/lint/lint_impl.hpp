#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/behaviour.hpp>
#include <onnxprobe/graph/lint/dims.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/lint/structure.hpp>
#include <onnxprobe/graph/lint/tensors.hpp>
#include <onnxprobe/graph/lint/versions.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

inline std::vector<Finding> lint_model(const onnx::ModelProto& model, store::ExternalData* external,
                                       const LintOptions& options) {
  std::vector<Finding> findings = lint_versions(model, options);
  lint_names(model, findings);
  lint_domains(model, findings);
  lint_functions(model, findings);
  lint_tensors(model, external, findings);
  DimLinter(model).report(findings);
  return findings;
}

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<Finding> lint(const onnx::ModelProto& model, const LintOptions& options) {
  return detail::graph::lint_model(model, nullptr, options);
}

ONNXPROBE_DETAIL_DEFINE std::vector<Finding> lint(const std::filesystem::path& file, const LintOptions& options) {
  detail::store::ModelFile model = detail::store::read_model_file(file);
  return detail::graph::lint_model(model.proto, &model.external, options);
}

ONNXPROBE_DETAIL_DEFINE std::vector<Finding> lint_warnings(const onnx::ModelProto& model) {
  return detail::graph::lint_behaviour(model);
}

}  // namespace onnxprobe
