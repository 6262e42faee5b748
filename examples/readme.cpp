// The program on the README's first screen.

#include <iostream>
#include <onnxprobe/onnxprobe.hpp>
#include <random>

namespace op = onnxprobe;

int main() {
  const auto folder = std::filesystem::temp_directory_path() / ("onnxprobe-" + std::to_string(std::random_device{}()));
  std::filesystem::create_directory(folder);
  std::filesystem::current_path(folder);

  const Eigen::MatrixXf logits = Eigen::MatrixXf::Random(4, 128);
  op::save("outputs.onnx", op::dict(op::kw("logits", logits), op::kw("mask", op::none)));  // Python reads it too

  const op::Value expected = op::load("outputs.onnx");  // mapped, not copied
  const op::Value actual = op::dict(op::kw("logits", logits / 8), op::kw("mask", op::none));
  const op::Report report = op::compare(expected, actual, {.atol = 1e-4, .quantile = 0.99}, {.hints = true});
  std::cout << report;  // ... hint: actual is expected times 0.125

  std::cout << op::guess_dynamic_dimensions(logits, logits.topRows(2));  // {0:DYNAMIC}

  std::filesystem::remove_all(folder);
  return report.leaves[0].hints.size() == 1 ? 0 : 1;
}
