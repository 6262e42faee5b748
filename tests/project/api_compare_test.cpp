// The public names of compare/ and testing/. See api.hpp.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/testing.hpp>

#include "api.hpp"

namespace api {

static_assert(std::derived_from<op::Mismatch, op::Error>);

template <class T>
concept TakesBareNumbers = requires { T{1e-3, 0.99}; };
static_assert(!TakesBareNumbers<op::Tolerance>);

inline void comparing(const op::Value& expected, const op::Value& actual, const File& file) {
  const op::Tolerance tolerance{.atol = 1e-3, .rtol = 0, .quantile = 0.99, .equal_nan = false, .check_dtype = false};
  const op::LeafTolerance leaf{
      .pattern = "past.*", .atol = 1e-3, .rtol = 0, .quantile = 0.99, .equal_nan = false, .check_dtype = false};
  const op::CompareOptions options{
      .per_leaf = {leaf}, .threads = 2, .hints = true, .ulp = true, .histogram = true, .error_quantiles = {0.5}};
  are<bool>(op::all_close(expected, actual), op::all_close(expected, actual, tolerance, options));
  are<op::Report>(op::compare(expected, actual), op::compare(expected, actual, tolerance, options),
                  op::Mismatch(op::Report{}, "context").report());
  op::assert_all_close(expected, actual);
  op::assert_all_close(expected, actual, tolerance, "context", options);
  op::assert_matches_golden(file, actual);
  op::assert_matches_golden("golden.onnx", actual, tolerance, options);
}

static_assert(requires(Eigen::MatrixXf x, std::vector<float> y, op::TensorView view, op::Tensor tensor) {
  op::all_close(x, x * 2);
  op::compare(y, view);
  op::assert_all_close(tensor, x.transpose());
});

inline void reports(const op::Report& report, std::ostream& out) {
  using Problem = op::Problem;
  const op::LeafReport& leaf = report.leaves[0];
  are<bool>(report.match(), leaf.match());
  are<op::Path>(leaf.path);
  are<Problem>(leaf.problem, Problem::none, Problem::values, Problem::shape, Problem::dtype, Problem::kind,
               Problem::missing, Problem::unexpected);
  are<op::LeafSide>(leaf.expected, leaf.actual);
  are<double>(leaf.atol, leaf.rtol, leaf.max_abs, leaf.max_rel, leaf.mean_abs, leaf.mse, leaf.cosine);
  are<std::optional<double>>(leaf.quantile, leaf.atol_needed);
  are<std::int64_t>(leaf.count, leaf.mismatches, leaf.non_finite_mismatches, leaf.actual.nans, leaf.actual.infinities);
  are<std::optional<op::DType>>(leaf.actual.dtype);
  are<std::optional<std::uint64_t>>(leaf.max_ulp);
  are<Strings>(leaf.warnings);

  const op::WorstElement& worst = leaf.worst[0];
  const op::Hint& hint = leaf.hints[0];
  const op::ErrorQuantile& quantile = leaf.error_quantiles[0];
  const op::HistogramBin& bin = leaf.histogram[0];
  are<op::Shape>(leaf.actual.shape, worst.index);
  are<std::string>(leaf.actual.type, worst.expected, worst.actual, hint.code, hint.message);
  are<double>(worst.error, worst.allowed, quantile.share, quantile.error, bin.low, bin.high);
  are<std::int64_t>(bin.count);

  prints(out, report);
  are<std::string>(op::to_string(report, op::TextOptions{.color = true, .max_leaves = 3}), op::to_string(leaf.problem));
}

inline void gates(const op::Value& tree) {
  const op::Tolerance tolerance{.min_snr = 30, .min_cosine = 0.99, .min_top1 = 0.9F, .max_kl = 0.1};
  const op::LeafTolerance rule{
      .pattern = "logits", .min_snr = 30, .min_cosine = 0.99, .min_top1 = 0.9, .max_kl = op::Gate()};
  const op::Quality quality = op::compare(tree, tree, tolerance, {.per_leaf = {rule}}).leaves[0].quality.value();
  are<double>(quality.snr_db, quality.row_cosine, quality.top1, quality.kl.value(), *tolerance.min_snr);
  are<bool>(static_cast<bool>(tolerance.max_kl));
  are<std::string>(quality.gate_failure);
}

inline void validating(const op::Tolerance& tolerance) { op::validate_tolerance(tolerance); }

}  // namespace api

namespace api {

inline void pairs_sets(const op::Value& tree) {
  op::ItemSet wanted({"boxes", "scores"}, 0.95);
  wanted.axis = 1;
  const op::SetReport set = *op::compare(tree, tree, {}, {.sets = {wanted}}).leaves[0].set;
  const op::UnpairedItem& item = set.unpaired[0];
  are<Strings>(wanted.paths);
  are<double>(wanted.min_matched, set.min_matched);
  are<std::size_t>(set.axis);
  are<std::int64_t>(set.expected_count, set.actual_count, set.matched);
  are<op::Shape>(item.expected.value(), item.actual.value());
  are<std::string>(item.values, set.obstacle, op::to_string(op::Problem::items));
  are<bool>(set.has_leaf(set.paths[0]));
}

}  // namespace api
