// Saves a model's inputs, loads them as a tree and as a struct, and converts them for NumPy.

#include <filesystem>
#include <iostream>
#include <onnxprobe/formats.hpp>
#include <random>

namespace op = onnxprobe;

struct Step {
  Eigen::MatrixXf hidden;
  std::vector<std::int64_t> ids;
  std::optional<float> temperature;
};
ONNXPROBE_STRUCT(Step, hidden, ids, temperature);

namespace {

bool store_in(const std::filesystem::path& folder) {
  const std::vector<std::int64_t> ids{101, 2009, 102};
  const Eigen::MatrixXf x = Eigen::MatrixXf::Random(5, 6);
  const Eigen::MatrixXf y = Eigen::MatrixXf::Random(1, 6);

  const op::Value inputs = op::dict(op::kw("ids", ids), op::kw("past", op::list(x, y)), op::kw("mask", op::none));
  op::save(folder / "inputs.onnx", inputs);

  const op::Value loaded = op::load(folder / "inputs.onnx");
  const float* first = loaded["past"][0].tensor().data<float>();  // points into the mapped file
  const auto matrix = loaded["past"][0].as<Eigen::MatrixXf>();    // a copy
  std::cout << op::inventory(loaded);

  op::save(folder / "step.onnx", Step{x, ids, std::nullopt});
  const auto step = op::load<Step>(folder / "step.onnx");

  op::save_any(folder / "past.npz", loaded["past"]);
  const op::Value arrays = op::load_any(folder / "past.npz");  // a dict with the keys "0" and "1"

  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("w", x, {.randomize = true});
  builder.append_output_sequence("s", op::list(x, y));
  builder.append_output_dict("d", op::dict(op::kw("a", x)));
  const onnx::ModelProto model = builder.to_onnx();
  std::cout << op::string_type(op::create_input_tensors_from_onnx_model(model), {.with_shape = true}) << '\n';

  return first[1] == x(0, 1) && matrix == x && step.ids == ids && arrays["1"].as<Eigen::MatrixXf>() == y;
}

}  // namespace

int main() {
  const auto folder = std::filesystem::temp_directory_path() / ("onnxprobe-" + std::to_string(std::random_device{}()));
  std::filesystem::create_directory(folder);
  const bool is_same = store_in(folder);
  std::filesystem::remove_all(folder);
  return is_same ? 0 : 1;
}
