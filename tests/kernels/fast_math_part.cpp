// Compiled with and without -ffast-math, with PART as the function's name.

#include <onnxprobe/compare.hpp>

#include "fast_math.hpp"

namespace op = onnxprobe;

namespace {

Answers judge(const op::TensorView& expected, const op::TensorView& actual, const Demands& demands) {
  op::Tolerance tolerance{
      .atol = demands.atol, .rtol = demands.rtol, .quantile = demands.quantile, .equal_nan = demands.equal_nan};
  if (demands.min_snr) tolerance.min_snr = *demands.min_snr;
  if (demands.max_kl) tolerance.max_kl = *demands.max_kl;
  Answers answers{op::all_close(expected, actual, tolerance), true,
                  op::compare(expected, actual, tolerance, {.error_quantiles = {1}})};
  try {
    op::assert_all_close(expected, actual, tolerance);
  } catch (const op::Mismatch&) {
    answers.assertion_holds = false;
  }
  return answers;
}

bool numbers_equal(const float& expected, const float& actual) {
  return op::all_close(expected, actual, {.atol = 0, .rtol = 0});
}

}  // namespace

Build PART() { return {judge, numbers_equal, op::summarize}; }
