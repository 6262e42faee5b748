#pragma once

// Holds each output to its gates over several calls together.

#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/pooled_sums.hpp>

namespace onnxprobe::detail::costs {

class Pooled {
 public:
  /// Of no call.
  explicit Pooled(const PrecisionOptions& options) : options_(options) {}

  /// Of one call. Both are dicts by the names of the candidate's outputs. KL takes longer than all other figures.
  Pooled(const PrecisionOptions& options, const Value& expected, const Value& actual, bool with_kl)
      : options_(options), with_kl_(with_kl) {
    for (const Leaf& leaf : leaves(expected)) {
      const judge::OutputLeaf place{leaf.path.keys[0].str(), {{leaf.path.keys.begin() + 1, leaf.path.keys.end()}}};
      measure(leaf.value, place.in(actual), outputs_.emplace_back(Output{.leaf = {.path = leaf.path}}));
    }
  }

  /// `one` is of one call.
  void add(std::size_t call, const Pooled& one) {
    with_kl_ = one.with_kl_;
    for (const Output& part : one.outputs_) {
      auto output = std::ranges::find(outputs_, part.leaf.path, [](const Output& known) { return known.leaf.path; });
      if (output == outputs_.end()) output = outputs_.insert(output, Output());
      output->sums.add(call, part.sums.all);
      if (!output->leaf.match()) continue;
      output->leaf = part.leaf;
      output->count += part.count;
      output->unequal += part.unequal;
      output->nonzero += part.nonzero;
    }
  }

  /// @throws Error if a pattern of the tolerances matches no output of any call.
  void require_patterns_used() const {
    compare::LeafTolerances tolerances(options_.tolerance, options_.compare);
    for (const Output& output : outputs_) tolerances.at(output.leaf.path);
    tolerances.require_all_used();
  }

  [[nodiscard]] Report report() const {
    Report report;
    for (const Output& output : outputs_) {
      LeafReport leaf = output.leaf;
      const Tolerance given = tolerance_at(leaf.path);
      if (output.sums.all.count > 0 && (leaf.match() || leaf.problem == Problem::values)) {
        compare::fill_quality(output.sums.all, given, with_kl_, leaf);
        leaf.quality = output.sums.judged(given, with_kl_);
        leaf.non_finite_mismatches = output.sums.all.non_finite;
        if (!leaf.quality->gate_failure.empty()) leaf.problem = Problem::values;
      }
      if (leaf.match() && output.unequal > 0 && output.unequal >= output.nonzero) {
        leaf.problem = Problem::values;
        leaf.count = output.count;
        leaf.mismatches = output.unequal;
      }
      report.leaves.push_back(std::move(leaf));
    }
    return report;
  }

 private:
  struct Output {
    /// What the first call that fails says of it, or else the last call.
    LeafReport leaf = {};
    judge::PooledSums sums = {};
    /// For labels and the like that have no tolerance: how many there are, how many differ, and how many zeros would.
    std::int64_t count = 0;
    std::int64_t unequal = 0;
    std::int64_t nonzero = 0;
  };

  [[nodiscard]] Tolerance tolerance_at(const Path& path) const {
    return compare::tolerance_at(path, options_.tolerance, options_.compare);
  }

  void measure(const Value& expected, const Value& actual, Output& output) const {
    LeafReport& leaf = output.leaf;
    const Tolerance given = tolerance_at(leaf.path);
    const bool are_floats = expected.is_tensor() && actual.is_tensor() &&
                            expected.tensor().shape() == actual.tensor().shape() &&
                            is_floating(expected.tensor().dtype()) && is_floating(actual.tensor().dtype());
    if (are_floats)
      output.sums.add(0, compare::measure_quality(expected.tensor().view(), actual.tensor().view(), with_kl_));
    // As in `compare`, rows of one element would pass any gate but that on SNR.
    const bool is_gated = compare::judge_of(given) != nullptr;
    const bool has_rows =
        are_floats && (given.min_snr ||
                       (expected.tensor().rank() > 0 && expected.tensor().shape()[expected.tensor().rank() - 1] > 1));
    const bool is_elementwise = compare::has_elementwise_rule(given) || (is_gated && !has_rows);
    if (are_floats && !is_elementwise) {
      compare::describe_side(&expected, leaf.expected);
      return compare::describe_side(&actual, leaf.actual);
    }
    Tolerance rule{.atol = given.atol, .rtol = given.rtol, .quantile = given.quantile, .check_dtype = false};
    if (expected.is_tensor() && is_integer(expected.tensor().dtype()))
      rule.rtol = compare::tolerance_at(leaf.path, {}, options_.compare).rtol;
    LeafReport compared = onnxprobe::compare(expected, actual, rule).leaves.at(0);
    compared.path = leaf.path;
    if (!is_elementwise && judge::has_values(compared)) {
      output.count = compared.count;
      output.unequal = compared.mismatches;
      output.nonzero = *compared.expected.dtype == DType::string
                           ? compared.count
                           : onnxprobe::compare(expected, judge::zeros_like(expected), rule).leaves.at(0).mismatches;
      compared.problem = Problem::none;
    }
    leaf = std::move(compared);
  }

  const PrecisionOptions& options_;
  bool with_kl_ = true;
  std::vector<Output> outputs_;
};

}  // namespace onnxprobe::detail::costs
