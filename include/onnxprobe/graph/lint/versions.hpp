#pragma once

// Opsets and IR versions that are too new for where the model is to run.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <optional>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::graph {

/// The newest version that the model or one of its functions imports of each domain. The default domain is "".
inline std::map<std::string_view, std::int64_t> imported_opsets(const onnx::ModelProto& model) {
  std::map<std::string_view, std::int64_t> newest;
  const auto scan = [&](const auto& imports) {
    for (const onnx::OperatorSetIdProto& opset : imports) {
      std::int64_t& version = newest[is_default_domain(opset.domain()) ? std::string_view() : opset.domain()];
      version = std::max(version, opset.version());
    }
  };
  scan(model.opset_import());
  for (const onnx::FunctionProto& function : model.functions()) scan(function.opset_import());
  return newest;
}

inline std::int64_t default_opset(const onnx::ModelProto& model) { return imported_opsets(model)[""]; }

/// The newest version of another domain in a runtime that supports the default domain up to `opset`, since each release
/// of ONNX fixes them together. It is not known for a user's own domain, nor for releases after 1.21.
inline std::optional<std::int64_t> newest_version(std::string_view domain, std::int64_t opset) {
  constexpr std::int64_t last_known_opset = 26;
  // The default opsets that came with versions 1, 2 and so on of ai.onnx.ml.
  constexpr std::array ml_releases{1, 11, 16, 20, 21};
  if (opset > last_known_opset) return std::nullopt;
  if (domain == "ai.onnx.ml") return std::ranges::count_if(ml_releases, [&](int first) { return first <= opset; });
  const bool has_one_version = is_among(domain, {"ai.onnx.training", "ai.onnx.preview.training", "com.microsoft",
                                                 "com.microsoft.nchwc", "com.microsoft.experimental"});
  return has_one_version ? std::optional<std::int64_t>(1) : std::nullopt;
}

inline void lint_other_domains(const onnx::ModelProto& model, const RuntimeInfo& runtime,
                               std::vector<Finding>& findings) {
  if (!runtime.max_opset) return;
  for (const auto& [domain, version] : imported_opsets(model)) {
    const std::optional<std::int64_t> limit = newest_version(domain, *runtime.max_opset);
    if (!limit || version <= *limit) continue;
    findings.push_back(
        {"opset",
         {},
         concat("the model uses opset ", version, " of ", domain, ", but ", runtime.name, " supports up to ", *limit),
         concat("export with version ", *limit, " of ", domain, ", or use a newer runtime")});
  }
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
  lint_other_domains(model, runtime, findings);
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
