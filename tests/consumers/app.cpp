// A user's program: it saves, infers and compares. Its second file is compare_only.cpp.

#include <iostream>
#include <onnxprobe/onnxprobe.hpp>

namespace op = onnxprobe;

bool compares_and_infers();

int main() {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Constant(5, 6, 0.5F);
  const op::Value inputs = op::dict(op::kw("x", x), op::kw("mask", op::none));
  op::save("inputs.onnx", inputs);
  const op::Report report = op::compare(inputs, op::load("inputs.onnx"));
  std::cout << report;
  return report.match() && compares_and_infers() ? 0 : 1;
}
