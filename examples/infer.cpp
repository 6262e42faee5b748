// Finds the dynamic dimensions of a model's inputs from a few calls.

#include <iostream>
#include <onnxprobe/shapes.hpp>

namespace op = onnxprobe;

int main() {
  // A decoder's step: the mask covers the cached tokens and the new ones.
  const auto step = [](int batch, int tokens, int cached) {
    return op::call(Eigen::MatrixXi::Zero(batch, tokens), op::kw("mask", Eigen::MatrixXi::Ones(batch, cached + tokens)),
                    op::kw("cache", Eigen::MatrixXf::Zero(cached, 64)));
  };
  const op::ModelInputs calls({"Decoder", {"ids", "mask", "cache"}}, {step(2, 3, 5), step(3, 9, 7), step(1, 1, 6)});

  std::cout << calls.guess_dynamic_shapes() << "\n\n";
  const op::SymbolicShapes shapes = calls.guess_symbolic_shapes();
  std::cout << shapes << '\n' << op::to_trtexec(shapes);
}
