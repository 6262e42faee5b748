#pragma once

// Finds the mistakes that show in a model alone. It runs nothing, reads no weight and does not use ONNX's checker.

#include <filesystem>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <vector>

namespace onnxprobe {

[[nodiscard]] std::vector<Finding> lint(const onnx::ModelProto& model, const LintOptions& options = {});

/// Also checks that the external data is there. @throws Error if the file is no model.
[[nodiscard]] std::vector<Finding> lint(const std::filesystem::path& file, const LintOptions& options = {});

/// The warnings that `lint` leaves out, since they concern what may be meant: nodes that are random, or that train.
[[nodiscard]] std::vector<Finding> lint_warnings(const onnx::ModelProto& model);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/lint/lint_impl.hpp>
#endif
