#include <onnxprobe/shapes.hpp>

namespace op = onnxprobe;

void build(const Eigen::MatrixXf& x, const float* data) {
  // Says: onnxprobe::view(pointer, shape)
  op::list(x, data);
  // Says: onnxprobe::view(pointer, shape)
  op::tuple(data, x);
  // Says: onnxprobe::view(pointer, shape)
  op::call(x, data, op::kw("y", x));
  // Says: onnxprobe::kw(key, value)
  op::dict("x", x);
  // Says: onnxprobe::view(pointer, shape)
  op::guess_dynamic_dimensions(data, data);
  // Says: onnxprobe::view(pointer, shape)
  op::guess_dynamic_shape_object(x, data);
}
