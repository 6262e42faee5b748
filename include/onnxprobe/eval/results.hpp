#pragma once

// What an evaluation finds, as data.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/eval/case.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::eval {

/// What became of one case, through one exporter in one mode.
enum class Outcome : std::uint8_t {
  passed,
  failed,       ///< Some step raised an error.
  wrong,        ///< A silent failure: the model runs, and its results are wrong.
  no_kernel,    ///< The runtime lacks a kernel, which says nothing against the exporter.
  unavailable,  ///< The exporter is not installed. An Evaluation holds no such record.
};

inline std::string to_string(Outcome outcome) {
  constexpr std::array names{"passed", "failed", "wrong", "no_kernel", "unavailable"};
  return names[static_cast<std::size_t>(outcome)];
}

/// One case through one exporter in one mode.
struct Record {
  std::string case_name = {};
  std::string exporter = {};
  bool dynamic = false;
  Outcome outcome = Outcome::passed;
  /// Empty on success; else `export`, `convert`, `inputs`, `ort-init`, `dynamic`, or, for input set K, `eager.K`,
  /// `inputs.K`, `run.K` or `diff.K`. It is the first step that failed, except that wrong results come before all.
  std::string error_step = {};
  std::string error = {};
  /// The worst error over the input sets that ran; infinite for a wrong shape or dtype, or a stray NaN.
  std::optional<double> max_abs = {};
  double seconds = 0;
  /// The part of `seconds` that the exporter took.
  double export_seconds = 0;

  [[nodiscard]] bool success() const { return outcome == Outcome::passed; }
};

/// An exporter that an evaluation asked for, and whether it could be used.
struct ExporterStatus {
  std::string name = {};
  bool available = true;
  /// Its versions; or, if it is unavailable, why, and how to get it.
  std::string detail = {};
};

/// A range of records, ordered by case, then mode, then exporter.
struct Evaluation {
  std::vector<Record> records = {};
  /// Every exporter that was asked for. One that is unavailable has no records.
  std::vector<ExporterStatus> exporters = {};
  /// What ran the models; absent for results that were loaded or merged.
  std::optional<RuntimeInfo> engine = {};

  [[nodiscard]] auto begin() const { return records.begin(); }
  [[nodiscard]] auto end() const { return records.end(); }
  [[nodiscard]] std::size_t size() const { return records.size(); }
  const Record& operator[](std::size_t position) const { return records[position]; }

  /// The record of one combination, or null.
  [[nodiscard]] const Record* find(std::string_view case_name, std::string_view exporter, bool dynamic) const {
    for (const Record& record : records) {
      if (record.dynamic == dynamic && record.case_name == case_name && record.exporter == exporter) return &record;
    }
    return nullptr;
  }
};

/// The records that passed in `baseline` and do not now, or that now fail silently.
/// @throws Error if the two have no combination in common, for then nothing was compared.
inline std::vector<Record> regressions(const Evaluation& baseline, const Evaluation& current) {
  std::vector<Record> worse;
  bool compared = false;
  for (const Record& now : current) {
    const Record* before = baseline.find(now.case_name, now.exporter, now.dynamic);
    if (before == nullptr) continue;
    compared = true;
    if (now.outcome != before->outcome && (before->success() || now.outcome == Outcome::wrong)) worse.push_back(now);
  }
  if (!compared) detail::fail("bad_baseline", "the baseline holds none of the combinations that were evaluated");
  return worse;
}

/// Joins the shards of one evaluation. @throws Error if a combination occurs twice, or an exporter's versions differ.
inline Evaluation merge(const std::vector<Evaluation>& shards) {
  Evaluation whole;
  for (const Evaluation& shard : shards) {
    for (const ExporterStatus& status : shard.exporters) {
      const auto known = std::ranges::find(whole.exporters, status.name, &ExporterStatus::name);
      if (known == whole.exporters.end()) {
        whole.exporters.push_back(status);
      } else if (known->detail != status.detail) {
        detail::fail("bad_results", printable(detail::concat("the shards differ on ", status.name, ": '", known->detail,
                                                             "' and '", status.detail, "'")));
      }
    }
    for (const Record& record : shard) {
      if (whole.find(record.case_name, record.exporter, record.dynamic) != nullptr) {
        detail::fail("bad_results", printable(record.case_name + " is there twice for " + record.exporter));
      }
      whole.records.push_back(record);
    }
  }
  onnxprobe::detail::sort_stably(whole.records, [](const Record& left, const Record& right) {
    return std::tie(left.case_name, left.dynamic) < std::tie(right.case_name, right.dynamic);
  });
  return whole;
}

}  // namespace onnxprobe::eval

namespace onnxprobe::detail::eval {

inline const char* mode_name(bool dynamic) { return dynamic ? "dynamic" : "static"; }

}  // namespace onnxprobe::detail::eval
