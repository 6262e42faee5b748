#pragma once

#include <memory>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/compare/trees.hpp>
#include <onnxprobe/core/to_value.hpp>
#include <string_view>

namespace onnxprobe {

/// What `assert_all_close` throws. Its text holds the report's.
class Mismatch : public Error {
 public:
  Mismatch(Report report, std::string_view context)
      : Error({.code = "mismatch", .place = std::string(context), .cause = to_string(report)}),
        report_(std::make_shared<const Report>(std::move(report))) {}

  [[nodiscard]] const Report& report() const noexcept { return *report_; }

 private:
  std::shared_ptr<const Report> report_;
};

namespace detail::compare {

/// One tensor, which is compared without building a Value.
template <class T>
concept OneTensor = Viewable<T> || rule_of<T> == Rule::eigen;

template <class T>
constexpr DTypeSet possible_dtypes() {
  if constexpr (rule_of<T> == Rule::eigen) {
    return dtype_set(dtype_of<EigenScalar<T>>);
  } else if constexpr (rule_of<T> == Rule::scalar_range) {
    return dtype_set(dtype_of<ItemOf<T>>);
  } else {
    return every_dtype;
  }
}

template <OneTensor T>
decltype(auto) in_memory(const T& tensor) {
  if constexpr (Viewable<T>) {
    return (tensor);
  } else {
    return evaluated(tensor);
  }
}

template <class Expected, class Actual>
constexpr DTypeSet possible_dtypes() {
  static_assert(rule_of<Expected> != Rule::string || rule_of<Actual> != Rule::string,
                "two strings would be compared as text; to compare files, open each with onnxprobe::load");
#ifdef ONNXPROBE_DETAIL_PREBUILT
  return every_dtype;
#else
  return possible_dtypes<Expected>() | possible_dtypes<Actual>();
#endif
}

/// For options that have sets. It fills in the report, unless that is null.
template <class Expected, class Actual>
bool match_with_sets(const Expected& expected, const Actual& actual, const Tolerance& tolerance,
                     const CompareOptions& options, ChooseKernels choose, Report* report) {
  if constexpr (OneTensor<Expected> && OneTensor<Actual>) {
    return SetJudges::for_views(options.sets[0])(view_of(in_memory(expected)), view_of(in_memory(actual)), tolerance,
                                                 options, choose, report);
  } else {
    return SetJudges::for_trees(options.sets[0])(expected, actual, tolerance, options, choose, report);
  }
}

/// Any argument, as a worse match than every other overload.
struct NeedsTensorAdapter {
  template <class T>
  NeedsTensorAdapter(const T& object);
};

}  // namespace detail::compare

inline namespace compiled_for {
inline namespace ONNXPROBE_DETAIL_ISA {

/// Whether two trees match: the verdict of `compare`, without its statistics, and with a stop at the first failure.
/// Two small tensors are compared without allocating.
template <Tree Expected, Tree Actual>
[[nodiscard]] bool all_close(const Expected& expected, const Actual& actual, const Tolerance& tolerance = {},
                             const CompareOptions& options = {}) {
  const detail::compare::ChooseKernels choose =
      detail::compare::choose_kernels<detail::compare::possible_dtypes<Expected, Actual>(),
                                      detail::compare::Work::verdict>;
  if (!options.sets.empty())
    return detail::compare::match_with_sets(expected, actual, tolerance, options, choose, nullptr);
  detail::compare::LeafTolerances tolerances(tolerance, options);
  bool match = false;
  if constexpr (detail::compare::OneTensor<Expected> && detail::compare::OneTensor<Actual>) {
    match = detail::compare::tensors_match(detail::view_of(detail::compare::in_memory(expected)),
                                           detail::view_of(detail::compare::in_memory(actual)), tolerances.at({}),
                                           options.threads, choose);
  } else {
    match = detail::compare::trees_match(expected, actual, tolerances, options.threads, choose);
  }
  tolerances.require_all_used();
  return match;
}

/// Compares two trees: structure, shapes, dtypes, then values.
///
/// Finite numbers match when `|actual - expected| <= atol + rtol * |expected|`, with float64's precision. An infinity
/// matches only itself; NaN matches NaN unless `equal_nan` is off. Bools and strings must be equal.
///
/// @return A verdict and statistics for every leaf. The report outlives both arguments.
/// @throws Error for a bad tolerance or a pattern that matches no leaf, never for a mismatch.
template <Tree Expected, Tree Actual>
[[nodiscard]] Report compare(const Expected& expected, const Actual& actual, const Tolerance& tolerance = {},
                             const CompareOptions& options = {}) {
  const detail::compare::ChooseKernels choose =
      detail::compare::choose_kernels<detail::compare::possible_dtypes<Expected, Actual>(),
                                      detail::compare::Work::statistics>;
  detail::compare::LeafTolerances tolerances(tolerance, options);
  Report report;
  if (!options.sets.empty()) {
    detail::compare::match_with_sets(expected, actual, tolerance, options, choose, &report);
    return report;
  }
  if constexpr (detail::compare::OneTensor<Expected> && detail::compare::OneTensor<Actual>) {
    report.leaves = std::vector<LeafReport>(1);
    detail::compare::compare_tensors(detail::view_of(detail::compare::in_memory(expected)),
                                     detail::view_of(detail::compare::in_memory(actual)), tolerances.at({}), options,
                                     choose, report.leaves[0]);
  } else {
    detail::compare::compare_trees(expected, actual, tolerances, options, choose, report);
  }
  tolerances.require_all_used();
  return report;
}

/// Compares, with hints. @throws Mismatch, whose text begins with `context`, unless the trees match.
template <Tree Expected, Tree Actual>
void assert_all_close(const Expected& expected, const Actual& actual, const Tolerance& tolerance = {},
                      std::string_view context = {}, CompareOptions options = {}) {
  options.hints = true;
  Report report = onnxprobe::compare(expected, actual, tolerance, options);
  if (!report.match()) detail::throw_error(Mismatch(std::move(report), context));
}

// A misuse picks one of these. The compiler's one error then quotes its line, and with that the advice.
// clang-format off
bool all_close(detail::compare::NeedsTensorAdapter, detail::compare::NeedsTensorAdapter, const Tolerance& = {}, const CompareOptions& = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter, or use ONNXPROBE_STRUCT.
Report compare(detail::compare::NeedsTensorAdapter, detail::compare::NeedsTensorAdapter, const Tolerance& = {}, const CompareOptions& = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter, or use ONNXPROBE_STRUCT.
void assert_all_close(detail::compare::NeedsTensorAdapter, detail::compare::NeedsTensorAdapter, const Tolerance& = {}, std::string_view = {}, CompareOptions = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter, or use ONNXPROBE_STRUCT.
template <Tree E, Tree A, Scalar Number> bool all_close(const E&, const A&, Number) = delete;  // Name the tolerance, as in {.atol = 1e-3}.
template <Tree E, Tree A, Scalar Number> Report compare(const E&, const A&, Number) = delete;  // Name the tolerance, as in {.atol = 1e-3}.
template <Tree E, Tree A, Scalar Number> void assert_all_close(const E&, const A&, Number) = delete;  // Name the tolerance, as in {.atol = 1e-3}.
// clang-format on

}  // namespace ONNXPROBE_DETAIL_ISA
}  // namespace compiled_for
}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/compare/sets/arrange.hpp>
#endif
