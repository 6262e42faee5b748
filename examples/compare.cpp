// Compares tensors and trees. This program needs Eigen alone.

#include <iostream>
#include <onnxprobe/compare.hpp>

namespace op = onnxprobe;

int main() {
  const Eigen::MatrixXf expected = Eigen::VectorXf::LinSpaced(512, -4, 4).reshaped(8, 64);
  Eigen::MatrixXf actual = expected.array() + 1e-6F;
  actual(7, 3) += 0.25F;

  const bool close = op::all_close(expected, actual, {.atol = 1e-4, .rtol = 1e-3});
  const op::Report report = op::compare(expected, actual, {.atol = 1e-4, .quantile = 0.99});
  std::cout << report;

  const op::Value reference = op::dict(op::kw("logits", expected), op::kw("past", op::list(expected, expected)));
  const op::Value exported = op::dict(op::kw("logits", actual), op::kw("past", op::list(expected, expected / 8)));
  try {
    op::assert_all_close(reference, exported, {.atol = 1e-5}, "decoder step 3",
                         {.per_leaf = {{.pattern = "logits", .atol = 0.5}}});
  } catch (const op::Mismatch& mismatch) {
    std::cout << '\n' << mismatch.report();
    return !close && report.match() ? 0 : 1;
  }
  return 1;
}
