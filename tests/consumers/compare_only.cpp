// The part of a user's program that needs Eigen alone.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/shapes.hpp>

namespace op = onnxprobe;

bool compares_and_infers() {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Zero(5, 6);
  const Eigen::MatrixXf longer = Eigen::MatrixXf::Zero(7, 6);
  return op::all_close(x, longer.topRows(5)) && !op::all_close(x, x.array() + 1) &&
         op::to_string(op::guess_dynamic_dimensions(x, longer)) == "{0:DYNAMIC}";
}
