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

  [[nodiscard]] Pooled measured(const Value& expected, const Value& actual, bool with_kl = true) const {
    return {options_, expected, actual, with_kl};
  }

  /// `measure(i)` gives what is `measured` of call number `i`.
  [[nodiscard]] Report judged(std::size_t calls, const std::function<Pooled(std::size_t)>& measure) const {
    Pooled pooled(options_);
    for (std::size_t call = 0; call < calls; ++call) pooled.add(call, measure(call));
    pooled.require_patterns_used();
    return pooled.report();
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
    return compare::tolerance_at(leaf.path, options_.tolerance, options_.compare);
  }

  const PrecisionOptions& options_;
};

}  // namespace onnxprobe::detail::costs
