#pragma once

// Exports cases, runs the models and compares them with the eager results.
//
// A combination succeeds when, on every input set that applies, the outputs have the eager shapes and dtypes and are
// within 1e-4. A dynamic export must also keep a symbolic dimension.

#include <filesystem>
#include <functional>
#include <onnxprobe/eval/discover.hpp>
#include <onnxprobe/eval/pytorch.hpp>
#include <onnxprobe/eval/results.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <string>
#include <vector>

namespace onnxprobe::eval {

/// For `run_exporter`.
struct RunOptions {
  bool dynamic = false;
  /// Give a failure as a record, instead of throwing it.
  bool quiet = false;
  /// Print the record on standard error.
  bool verbose = false;
  /// If not empty, `keep/EXPORTER/CASE.MODE/` receives model.onnx, its recordings and the exporter's log.
  std::filesystem::path keep = {};
};

/// For `evaluation`, which tries each case with each exporter in each mode of `dynamic`.
struct EvaluationOptions {
  std::vector<Exporter> exporters = find_exporters({"export-strict", "export-nostrict", "export-nostrict-decall"});
  std::vector<bool> dynamic = {false, true};
  /// Names or regular expressions, as for `select_cases`; all cases if empty.
  std::vector<std::string> cases = {};
  bool verbose = false;
  /// Give failures as records, instead of throwing the first.
  bool quiet = true;
  /// What `cases` chooses from. Add your own here.
  std::vector<Case> catalogue = discover();
  std::filesystem::path keep = {};
  /// Told of each combination before it starts.
  std::function<void(const std::string&)> on_progress = {};
};

/// Tries one combination. @throws Error for a malformed case and, unless `quiet`, for any outcome but success.
Record run_exporter(const Runtime& runtime, const Exporter& exporter, const Case& a_case,
                    const RunOptions& options = {});

/// Tries every combination. @throws Error for an unknown case, and, unless `quiet`, at the first failure.
Evaluation evaluation(const Runtime& runtime, const EvaluationOptions& options = {});

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/eval/harness_impl.hpp>
#endif
