// With: -DONNXPROBE_DETAIL_PREBUILT -DONNX_ML=1 -DONNX_NAMESPACE=onnx

#include <map>
#include <onnxprobe/testing.hpp>

namespace op = onnxprobe;

class Unknown {
  int hidden_;
};

void store(const Eigen::MatrixXf& x, const float* data, const std::map<std::string, Unknown>& unknown) {
  // Says: onnxprobe::view(pointer, shape)
  op::save("x.onnx", data);
  // Says: onnxprobe::view(pointer, shape)
  op::save("x.onnx", data, {2, 3});
  // Says: specialise TensorAdapter or use ONNXPROBE_STRUCT
  op::save("x.onnx", unknown);
  // Says: specialise TensorAdapter or use ONNXPROBE_STRUCT
  op::save("x.onnx", unknown, {.flush = true});
  // Says: Pass the file, then one tree
  op::save(x, "x.onnx");
  // Says: Pass the file, then one tree
  op::save("x.onnx", x, x);
  // Says: onnxprobe::dict(...)
  op::save("x.onnx", op::kw("x", x));
  // Says: onnxprobe::view(pointer, shape)
  op::save("x.onnx", op::dict(op::kw("x", data)));
  // Says: {.atol = 1e-3}
  op::assert_matches_golden("x.onnx", x, 1e-3);
  // Says: onnxprobe::view(pointer, shape)
  op::MiniOnnxBuilder().append_output_initializer("x", data);
  // Says: onnxprobe::view(pointer, shape)
  op::create_onnx_model_from_input_tensors(data);
  // Says: TensorAdapter with a `from`
  (void)op::load<std::vector<Unknown>>("x.onnx");
}
