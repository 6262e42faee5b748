#pragma once

// Holds the gates over all the calls of a check together.

#include <algorithm>
#include <onnxprobe/check/intervals.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/judge/pooled_sums.hpp>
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
  for (const LeafReport& leaf : report.leaves) {
    const Tolerance given = limits.at(leaf.path);
    if (holds_pooled_labels(leaf, given)) {
      compare::QualitySums sums =
          compare::measure_quality(expected.at(leaf.path).tensor().view(), actual.at(leaf.path).tensor().view(), false);
      std::tie(sums.rows, sums.agreeing_rows) = std::pair(leaf.count, leaf.count - leaf.mismatches);
      contributions.push_back({leaf.path, {.min_top1 = given.min_top1}, sums});
    } else if (leaf.quality) {
      contributions.push_back({leaf.path, given, *leaf.quality->sums});
    }
  }
  return contributions;
}

class Pool {
 public:
  void add(std::size_t call, const std::vector<Contribution>& contributions) {
    for (const Contribution& part : contributions) {
      auto output = std::ranges::find(outputs_, part.path, &Output::path);
      if (output == outputs_.end()) output = outputs_.insert(output, {part.path, part.gates});
      output->sums.add(call, part.sums);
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
  using Part = judge::PooledSums::Part;

  struct Output {
    Path path;
    Tolerance gates;
    judge::PooledSums sums = {};
  };

  static PooledOutput judged(const Output& output) {
    PooledOutput pooled{.path = output.path,
                        .gated = compare::sets_gate(output.gates),
                        .calls = output.sums.parts.size(),
                        .rows = output.sums.all.rows,
                        .quality = output.sums.judged(output.gates, static_cast<bool>(output.gates.max_kl))};
    add_intervals(output.sums.parts, output.sums.all, pooled);
    pooled.worst = worst_calls(output);
    return pooled;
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
    for (const Part& part : output.sums.parts) {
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
