#pragma once

// Judges a set of outputs over all the calls, and turns their figures into one loss.

#include <memory>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/costs/pooled.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/trace/walk.hpp>

namespace onnxprobe::detail::costs {

/// One call. `expected` has the names of the candidate's outputs.
struct Sample {
  trace::KeptDict feeds;
  trace::KeptDict reference_feeds;
  trace::KeptDict expected;
  /// What trials on this call have in common.
  std::shared_ptr<trace::Trace> memo = std::make_shared<trace::Trace>();
};

class Scorer {
 public:
  explicit Scorer(const PrecisionOptions& options) : options_(options) {}

  /// `outputs_of(i)` gives the outputs of sample number `i`.
  [[nodiscard]] Report judged(const std::vector<Sample>& samples, const std::function<Value(std::size_t)>& outputs_of,
                              bool with_kl = true) const {
    Pooled pooled(options_, with_kl);
    for (std::size_t call = 0; call < samples.size(); ++call) {
      // The first run of the candidate is what pairs the outputs, so it comes before they are read.
      const Value actual = outputs_of(call);
      pooled.add(samples[call].expected.get(), actual);
    }
    pooled.tolerances.require_all_used();
    return std::move(pooled).report();
  }

  [[nodiscard]] Report judged_alone(const Value& expected, const Value& actual) const {
    Pooled pooled(options_, judge::sets_limit(options_.tolerance) || !options_.compare.per_leaf.empty());
    pooled.add(expected, actual);
    return std::move(pooled).report();
  }

  [[nodiscard]] bool has_gates(const Report& report) const {
    return std::ranges::any_of(report.leaves,
                               [&](const LeafReport& leaf) { return compare::judge_of(gates_of(leaf)) != nullptr; });
  }

  /// "kl" or "noise".
  [[nodiscard]] const char* objective(const Report& report) const {
    const auto wants_kl = [&](const LeafReport& leaf) {
      return has_gates(report) ? gates_of(leaf).max_kl || gates_of(leaf).min_top1 : holds_logits(leaf);
    };
    return std::ranges::any_of(report.leaves, wants_kl) ? "kl" : "noise";
  }

  /// It changes smoothly, as top-1 agreement does not; so KL stands in for that. `start` is the candidate as it is.
  [[nodiscard]] double loss(const Report& report, const Report& start) const {
    const bool is_gated = has_gates(start);
    const bool by_logits = std::ranges::any_of(start.leaves, holds_logits);
    double sum = 0;
    for (std::size_t i = 0; i < report.leaves.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      if (leaf.non_finite_mismatches > 0) return infinity;
      if (!leaf.quality) continue;
      const Quality& quality = *leaf.quality;
      const auto noise = [](double snr_db) { return std::pow(10, -snr_db / 10); };
      const auto over = [](double figure, double allowed) { return figure / std::max(allowed, 1e-12); };
      const Tolerance gates = gates_of(leaf);
      if (!is_gated) sum += !by_logits ? noise(quality.snr_db) : holds_logits(leaf) ? *quality.kl : 0;
      if (gates.min_snr) sum += noise(quality.snr_db - *gates.min_snr);
      if (gates.min_cosine) sum += over(1 - quality.row_cosine, 1 - *gates.min_cosine);
      if (gates.max_kl) sum += over(*quality.kl, *gates.max_kl);
      if (gates.min_top1 && !gates.max_kl && start.leaves.at(i).quality)
        sum += over(*quality.kl, *start.leaves[i].quality->kl);
    }
    return sum;
  }

 private:
  static bool holds_logits(const LeafReport& leaf) {
    const Shape& shape = leaf.expected.shape;
    return ascii_lowercase(leaf.path.str()).find("logit") != std::string::npos && !shape.empty() &&
           shape[shape.size() - 1] > 1;
  }

  [[nodiscard]] Tolerance gates_of(const LeafReport& leaf) const {
    return compare::LeafTolerances(options_.tolerance, options_.compare).at(leaf.path);
  }

  const PrecisionOptions& options_;
};

}  // namespace onnxprobe::detail::costs
