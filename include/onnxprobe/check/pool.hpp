#pragma once

// Holds the gates over all the calls of a check together.

#include <algorithm>
#include <onnxprobe/check/intervals.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/judge/gates.hpp>
#include <vector>

namespace onnxprobe::detail::check {

/// What one call adds to the figures of one output.
struct Contribution {
  Path path;
  Tolerance gates;
  compare::QualitySums sums;
};

/// Integers, such as the labels beside the logits, are choices already. Under a gate on top-1, each counts as a row.
inline bool holds_pooled_labels(const LeafReport& leaf, const Tolerance& given) {
  return judge::has_values(leaf) && is_integer(*leaf.expected.dtype) && is_integer(*leaf.actual.dtype) &&
         given.min_top1 && !compare::has_elementwise_rule(given);
}

/// Of the leaves that have figures. The trees are those that the report compares.
inline std::vector<Contribution> contributions_of(const Report& report, const Value& expected, const Value& actual,
                                                  const judge::Limits& limits) {
  std::vector<Contribution> contributions;
  compare::LeafTolerances tolerances(limits.tolerance, limits.options);
  for (const LeafReport& leaf : report.leaves) {
    Tolerance gates = tolerances.at(leaf.path);
    const bool are_labels = holds_pooled_labels(leaf, gates);
    if (!leaf.quality && !are_labels) continue;
    if (are_labels) gates = {.min_top1 = gates.min_top1};
    compare::QualitySums sums = compare::measure_quality(
        expected.at(leaf.path).tensor().view(), actual.at(leaf.path).tensor().view(), static_cast<bool>(gates.max_kl));
    if (are_labels) std::tie(sums.rows, sums.agreeing_rows) = std::pair(leaf.count, leaf.count - leaf.mismatches);
    contributions.push_back({leaf.path, gates, sums});
  }
  return contributions;
}

class Pool {
 public:
  void add(std::size_t call, const std::vector<Contribution>& contributions) {
    for (const Contribution& part : contributions) {
      auto output = std::ranges::find(outputs_, part.path, &Output::path);
      if (output == outputs_.end()) output = outputs_.insert(output, {part.path, part.gates});
      if (part.sums.count > 0) output->parts.push_back({call, part.sums});
    }
  }

  [[nodiscard]] std::vector<PooledOutput> outputs() const {
    std::vector<PooledOutput> pooled;
    pooled.reserve(outputs_.size());
    for (const Output& output : outputs_) pooled.push_back(judged(output));
    sort_by(pooled, [](const PooledOutput& output) { return std::pair(output.match(), !output.gated); });
    return pooled;
  }

 private:
  struct Part {
    std::size_t call;
    compare::QualitySums sums;
  };

  struct Output {
    Path path;
    Tolerance gates;
    std::vector<Part> parts = {};
  };

  static PooledOutput judged(const Output& output) {
    const bool with_kl = static_cast<bool>(output.gates.max_kl);
    compare::QualitySums all;
    for (const Part& part : output.parts) all.add(part.sums);
    PooledOutput pooled{.path = output.path,
                        .gated = compare::judge_of(output.gates) != nullptr,
                        .calls = output.parts.size(),
                        .rows = all.rows,
                        .quality = all.figures(with_kl)};
    pooled.quality.gate_failure = compare::gate_failure(all, pooled.quality, output.gates);
    if (!pooled.gated) judge::hold_to_zeros(pooled.quality);
    if (pooled.match() && (output.gates.min_snr || !pooled.gated)) refuse_loud_minority(output, pooled.quality);
    add_intervals(output.parts, all, pooled);
    pooled.worst = worst_calls(output);
    return pooled;
  }

  /// One call with large values would carry the SNR of all.
  static void refuse_loud_minority(const Output& output, Quality& quality) {
    const auto lost = std::ranges::count_if(output.parts, [&](const Part& part) {
      return part.sums.figures(false).snr_db <= std::min(0.0, *output.gates.min_snr);
    });
    if (2 * lost > std::ssize(output.parts))
      quality.gate_failure = concat("in ", lost, " of ", output.parts.size(),
                                    " calls it is no nearer to the reference than zeros would be");
  }

  static void add_intervals(const std::vector<Part>& parts, const compare::QualitySums& all, PooledOutput& pooled) {
    std::vector<Ratio> agreements;
    std::vector<Ratio> divergences;
    std::vector<Ratio> noises;
    for (const Part& part : parts) {
      const compare::QualitySums& sums = part.sums;
      agreements.push_back({static_cast<double>(sums.agreeing_rows), static_cast<double>(sums.rows)});
      divergences.push_back({sums.divergences, static_cast<double>(sums.rows)});
      noises.push_back(
          {sums.error_squares.over(all.expected_squares), sums.expected_squares.over(all.expected_squares)});
    }
    pooled.top1_interval = interval_of_share(agreements);
    if (pooled.quality.kl) pooled.kl_interval = interval_of_ratio(divergences);
    if (const std::optional<Interval> noise = interval_of_ratio(noises))
      pooled.snr_db_interval = Interval{-10 * std::log10(noise->high), -10 * std::log10(noise->low)};
  }

  /// By the figures that have gates.
  static std::vector<PooledCall> worst_calls(const Output& output) {
    constexpr std::size_t most = 5;
    const Tolerance& gates = output.gates;
    std::vector<PooledCall> calls;
    for (const Part& part : output.parts) {
      if (part.sums.error_squares.mantissa > 0)
        calls.push_back({part.call, part.sums.figures(static_cast<bool>(gates.max_kl))});
    }
    sort_by(calls, [&](const PooledCall& call) {
      const Quality& quality = call.quality;
      return std::tuple(-quality.kl.value_or(0), gates.min_top1 ? quality.top1 : 0,
                        gates.min_cosine ? quality.row_cosine : 0, quality.snr_db);
    });
    calls.resize(std::min(calls.size(), most));
    return calls;
  }

  std::vector<Output> outputs_;
};

}  // namespace onnxprobe::detail::check
