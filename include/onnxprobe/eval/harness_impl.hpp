#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <iostream>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/discover.hpp>
#include <onnxprobe/eval/harness.hpp>
#include <onnxprobe/eval/matrix.hpp>
#include <onnxprobe/eval/pytorch.hpp>
#include <onnxprobe/eval/select.hpp>
#include <onnxprobe/eval/trial.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

inline Availability availability_of(const Exporter& exporter) {
  require_file_name("an exporter", exporter.name);
  return exporter.availability ? exporter.availability() : Availability{};
}

/// Empties the folder of what an earlier run kept there, and of nothing else.
inline std::filesystem::path fresh_keep_folder(const std::filesystem::path& root, const Record& record,
                                               std::size_t sets) {
  if (root.empty()) return {};
  std::filesystem::path folder =
      root / path_of(record.exporter) / path_of(concat(record.case_name, '.', mode_name(record.dynamic)));
  make_folder(folder);
  for (const char* name : {"model.onnx", "export.log"}) std::filesystem::remove(folder / name);
  for (std::size_t set = 0; set < sets; ++set) {
    for (const char* side : {"inputs", "outputs"}) std::filesystem::remove(set_file(folder, set, side));
  }
  return folder;
}

inline void try_exporter(const Runtime& runtime, const Exporter& exporter, const Case& a_case,
                         const std::filesystem::path& keep_root, Record& record) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  Trial trial(a_case, record);
  Export exported;
  trial.step("export", [&] { exported = exporter.run(a_case, record.dynamic); });
  record.export_seconds = elapsed();
  // Only now, as the exporter may have read its model from this very folder.
  const std::filesystem::path keep = fresh_keep_folder(keep_root, record, a_case.input_sets.size());
  if (!keep.empty() && !exported.log.empty()) store::write_file_atomically(keep / "export.log", exported.log);
  if (exported.model) {
    if (!keep.empty()) store::write_file_atomically(keep / "model.onnx", store::proto_bytes(*exported.model));
    trial.judge(runtime, *exported.model, keep);
  } else {
    trial.note(Outcome::failed, exported.error_step, exported.error);
  }
  record.seconds = elapsed();
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE Record run_exporter(const Runtime& runtime, const Exporter& exporter, const Case& a_case,
                                            const RunOptions& options) {
  detail::eval::validate(a_case);
  Record record{.case_name = a_case.name, .exporter = exporter.name, .dynamic = options.dynamic};
  if (const Availability status = detail::eval::availability_of(exporter); status.available) {
    detail::eval::try_exporter(runtime, exporter, a_case, options.keep, record);
  } else {
    record.outcome = Outcome::unavailable;
    record.error_step = "export";
    record.error = status.detail;
  }
  if (options.verbose) std::clog << record << '\n';
  if (options.quiet || record.success()) return record;
  throw Error({.code = "evaluation_" + to_string(record.outcome), .place = a_case.name, .cause = to_string(record)});
}

ONNXPROBE_DETAIL_DEFINE Evaluation evaluation(const Runtime& runtime, const EvaluationOptions& options) {
  const std::vector<Case> cases = select_cases(options.catalogue, options.cases);
  if (cases.empty() || options.exporters.empty() || options.dynamic.empty()) {
    detail::fail("bad_argument", "there is nothing to evaluate: no case, no exporter or no mode");
  }
  for (const Case& a_case : cases) detail::eval::validate(a_case);
  Evaluation results{.engine = runtime.info()};
  std::vector<const Exporter*> usable;
  for (const Exporter& exporter : options.exporters) {
    if (std::ranges::count(options.exporters, exporter.name, &Exporter::name) > 1) {
      detail::fail("bad_argument", detail::concat("two exporters are called '", printable(exporter.name), "'"));
    }
    if (options.on_progress) options.on_progress("starting " + exporter.name);
    const Availability status = detail::eval::availability_of(exporter);
    results.exporters.push_back({exporter.name, status.available, status.detail});
    if (status.available || !options.quiet) usable.push_back(&exporter);
  }
  const std::size_t total = cases.size() * options.dynamic.size() * usable.size();
  for (const Case& a_case : cases) {
    for (const bool dynamic : options.dynamic) {
      for (const Exporter* exporter : usable) {
        if (options.on_progress) {
          options.on_progress(detail::concat(results.size() + 1, '/', total, ' ', a_case.name, ' ', exporter->name));
        }
        const RunOptions run{dynamic, options.quiet, options.verbose, options.keep};
        results.records.push_back(run_exporter(runtime, *exporter, a_case, run));
      }
    }
  }
  return results;
}

}  // namespace onnxprobe::eval
