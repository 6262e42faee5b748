#pragma once

// Holds each output to its gates over several calls together.

#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/gates.hpp>

namespace onnxprobe::detail::costs {

class Pooled {
 public:
  /// KL takes longer than all other figures together.
  Pooled(const PrecisionOptions& options, bool with_kl)
      : tolerances(options.tolerance, options.compare), options_(options), with_kl_(with_kl) {}

  /// Both are dicts by the names of the candidate's outputs.
  void add(const Value& expected, const Value& actual) {
    for (const Leaf& leaf : leaves(expected)) {
      auto output = std::ranges::find(outputs_, leaf.path, [](const Output& one) { return one.leaf.path; });
      if (output == outputs_.end()) output = outputs_.insert(output, {.leaf = {.path = leaf.path}});
      const judge::OutputLeaf place{leaf.path.keys[0].str(), {{leaf.path.keys.begin() + 1, leaf.path.keys.end()}}};
      add(leaf.value, place.in(actual), *output);
    }
  }

  Report report() && {
    Report report;
    for (Output& output : outputs_) {
      LeafReport& leaf = output.leaf;
      const Tolerance given = tolerances.at(leaf.path);
      if (output.sums.count > 0 && (leaf.match() || leaf.problem == Problem::values)) {
        compare::fill_quality(output.sums, given, with_kl_, leaf);
        leaf.non_finite_mismatches = output.sums.non_finite;
        if (!judge::sets_limit(given)) judge::hold_to_zeros(*leaf.quality);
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

  compare::LeafTolerances tolerances;

 private:
  struct Output {
    /// What the first call that fails says of it, or else the last call.
    LeafReport leaf;
    compare::QualitySums sums = {};
    /// For labels and the like that have no tolerance: how many there are, how many differ, and how many zeros would.
    std::int64_t count = 0;
    std::int64_t unequal = 0;
    std::int64_t nonzero = 0;
  };

  void add(const Value& expected, const Value& actual, Output& output) {
    LeafReport& leaf = output.leaf;
    const Tolerance given = tolerances.at(leaf.path);
    const bool are_floats = expected.is_tensor() && actual.is_tensor() &&
                            expected.tensor().shape() == actual.tensor().shape() &&
                            is_floating(expected.tensor().dtype()) && is_floating(actual.tensor().dtype());
    if (are_floats)
      output.sums.add(compare::measure_quality(expected.tensor().view(), actual.tensor().view(), with_kl_));
    if (!leaf.match()) return;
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
      rule.rtol = compare::LeafTolerances({}, options_.compare).at(leaf.path).rtol;
    LeafReport compared = onnxprobe::compare(expected, actual, rule).leaves.at(0);
    compared.path = leaf.path;
    if (!is_elementwise && judge::has_values(compared)) {
      output.count += compared.count;
      output.unequal += compared.mismatches;
      output.nonzero += *compared.expected.dtype == DType::string
                            ? compared.count
                            : onnxprobe::compare(expected, judge::zeros_like(expected), rule).leaves.at(0).mismatches;
      compared.problem = Problem::none;
    }
    leaf = std::move(compared);
  }

  const PrecisionOptions& options_;
  bool with_kl_;
  std::vector<Output> outputs_;
};

}  // namespace onnxprobe::detail::costs
