#pragma once

#include <cstdint>
#include <onnxprobe/compare/hints/hints.hpp>
#include <onnxprobe/compare/quality/gates.hpp>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/scan/error_histogram.hpp>
#include <onnxprobe/compare/scan/error_quantile.hpp>
#include <onnxprobe/compare/scan/scan.hpp>
#include <onnxprobe/compare/scan/ulp.hpp>
#include <onnxprobe/compare/scan/worst.hpp>
#include <onnxprobe/compare/tensors.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <optional>

namespace onnxprobe::detail::compare {

/// What keeps two tensors' elements from being compared, if anything.
inline Problem structural_problem(const TensorView& expected, const TensorView& actual, bool check_dtype) {
  if (expected.shape() != actual.shape()) return Problem::shape;
  const bool involves_text = expected.dtype() == DType::string || actual.dtype() == DType::string;
  return expected.dtype() != actual.dtype() && (check_dtype || involves_text) ? Problem::dtype : Problem::none;
}

/// Integers, such as token ids, have no signal and no noise. Rows of one element pass every gate but that on SNR.
inline bool takes_gates(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance) {
  const bool has_rows = expected.rank() > 0 && expected.shape()[expected.rank() - 1] > 1;
  return (is_floating(expected.dtype()) || is_floating(actual.dtype())) && !is_complex(expected.dtype()) &&
         !is_complex(actual.dtype()) && (has_rows || tolerance.min_snr);
}

ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_DEFINE bool tensors_match(const TensorView& expected,
                                                                     const TensorView& actual,
                                                                     const Tolerance& tolerance, unsigned threads,
                                                                     ChooseKernels choose) {
  if (structural_problem(expected, actual, tolerance.check_dtype) != Problem::none) return false;
  const KeepSubnormals keep;
  if (const JudgeByGates judge = judge_of(tolerance); judge != nullptr && takes_gates(expected, actual, tolerance)) {
    if (!judge(expected, actual, tolerance, nullptr)) return false;
    if (!has_elementwise_rule(tolerance)) return true;
  }
  const Limits limits = limits_for(tolerance, expected.dtype(), actual.dtype());
  const Kernels kernels = choose(expected.dtype(), actual.dtype());
  if (kernels.short_runs_match != nullptr && are_short_runs(expected, actual, kernels.codec.lane_size) &&
      kernels.short_runs_match(expected, actual, limits))
    return true;
  const Pairing pairing(expected, actual, limits);
  return !Scan(pairing, kernels, Work::verdict).run(threads).has_failed(pairing);
}

inline void fill_statistics(const Totals& totals, LeafReport& leaf) {
  const NonFiniteCounts& non_finite = totals.non_finite;
  leaf.mismatches = totals.mismatches + non_finite.mismatches;
  leaf.non_finite_mismatches = non_finite.mismatches;
  leaf.expected.nans = non_finite.expected_nans;
  leaf.expected.infinities = non_finite.expected_infinities;
  leaf.actual.nans = non_finite.actual_nans;
  leaf.actual.infinities = non_finite.actual_infinities;
  if (leaf.count == non_finite.pairs) return;
  const Sums& sums = totals.sums;
  const auto finite = static_cast<double>(leaf.count - non_finite.pairs);
  leaf.mean_abs = sums.errors.over(finite);
  leaf.mse = sums.squared_errors.over(finite);
  if (sums.squared_errors.mantissa > 0)
    leaf.cosine = cosine_of(sums.products, sums.squared_expected, sums.squared_actual);
}

/// Scans for the statistics, and finds the quantiles of the error.
ONNXPROBE_DETAIL_RARE inline Totals scan_with_quantiles(const Pairing& pairing, const Kernels& kernels,
                                                        const CompareOptions& options, LeafReport& leaf) {
  const std::vector<double>& shares = options.error_quantiles;
  QuantileSearch search(pairing, kernels);
  Bracket* bracket = options.threads == 1 ? search.lend_first_pass(shares[0]) : nullptr;
  const Totals totals = Scan(pairing, kernels, Work::statistics, bracket).run(options.threads);
  const std::int64_t finite = pairing.expected().count() - totals.non_finite.pairs;
  if (finite == 0) return totals;
  leaf.error_quantiles = std::vector<ErrorQuantile>(shares.size());
  for (std::size_t i = 0; i < shares.size(); ++i) leaf.error_quantiles[i] = {shares[i], search.find(shares[i], finite)};
  return totals;
}

ONNXPROBE_DETAIL_RARE inline void fill_requested(const Pairing& pairing, std::int64_t finite,
                                                 const CompareOptions& options, LeafReport& leaf) {
  const DType dtype = pairing.expected().dtype();
  if (options.ulp && is_floating(dtype) && dtype == pairing.actual().dtype()) {
    leaf.max_ulp = max_ulp_distance(pairing);
  }
  if (options.histogram && finite > 0 && dtype != DType::string) leaf.histogram = error_histogram(pairing);
}

ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_DEFINE void compare_tensors(const TensorView& expected,
                                                                       const TensorView& actual,
                                                                       const Tolerance& tolerance,
                                                                       const CompareOptions& options,
                                                                       ChooseKernels choose, LeafReport& leaf) {
  const KeepSubnormals keep;
  const Limits limits = limits_for(tolerance, expected.dtype(), actual.dtype());
  describe_side(expected.dtype(), expected.shape(), leaf.expected);
  describe_side(actual.dtype(), actual.shape(), leaf.actual);
  leaf.atol = limits.atol;
  leaf.rtol = limits.rtol;
  leaf.quantile = limits.quantile;
  leaf.problem = structural_problem(expected, actual, tolerance.check_dtype);
  if (leaf.problem == Problem::shape && options.hints) add_shape_hints(expected, actual, limits, leaf.hints);
  if (leaf.problem != Problem::none) return;

  const JudgeByGates judge = takes_gates(expected, actual, tolerance) ? judge_of(tolerance) : nullptr;
  const bool fails_gate = judge != nullptr && !judge(expected, actual, tolerance, &leaf);
  const bool is_elementwise = judge == nullptr || has_elementwise_rule(tolerance);
  const bool wants_more = options.ulp || options.histogram || !options.error_quantiles.empty();
  if (!fails_gate && !is_elementwise && !wants_more) return;

  const Pairing pairing(expected, actual, limits);
  const Kernels kernels = choose(expected.dtype(), actual.dtype());
  const bool wants_quantiles = !options.error_quantiles.empty() && expected.dtype() != DType::string;
  const Totals totals = wants_quantiles ? scan_with_quantiles(pairing, kernels, options, leaf)
                                        : Scan(pairing, kernels, Work::statistics).run(options.threads);
  leaf.count = expected.count();
  fill_statistics(totals, leaf);
  fill_largest_errors(pairing, totals, leaf);
  if (leaf.mismatches > 0) fill_worst(pairing, totals, leaf);
  if (wants_more) fill_requested(pairing, leaf.count - totals.non_finite.pairs, options, leaf);
  if (!is_elementwise) leaf.atol_needed.reset();
  if (fails_gate || (is_elementwise && totals.has_failed(pairing))) {
    leaf.problem = Problem::values;
    if (options.hints) add_value_hints(pairing, totals, leaf);
  } else if (!is_elementwise) {
    leaf.mismatches = 0;
    leaf.worst.clear();
  } else if (is_integer(expected.dtype()) && is_integer(actual.dtype()) && leaf.max_abs > 0) {
    leaf.warnings.push_back(concat("integers that differ by up to ", leaf.max_abs, " pass at this tolerance"));
  }
}

}  // namespace onnxprobe::detail::compare
