// A user's program for each supported version of ONNX Runtime. It uses what those versions differ in.

#include <iostream>
#include <onnxprobe/adapters/onnxruntime.hpp>

namespace op = onnxprobe;

int main() {
  const op::Runtime runtime = op::OnnxRuntime({.threads = 1});
  const std::vector<float> weights(1000, 0.5F);
  op::save("stored.onnx", op::dict(op::kw("w", weights)), {.external_above = 0});
  onnx::ModelProto model = op::load_structure("stored.onnx");
  model.set_ir_version(8);
  op::ReportFile("stored.onnx").write(model.SerializeAsString());
  const auto gives_weights = [&](const op::Session& session) {
    return session.run(op::dict()).items()[0].as<std::vector<float>>() == weights;
  };

  const op::RuntimeInfo info = runtime.info();
  const bool knows_limits = info.max_opset >= 19 && info.max_ir_version >= 9;
  const bool reads_files = gives_weights(runtime.load("stored.onnx"));
  // The data must be found in the folder that is named, and not in the current one.
  std::filesystem::create_directory("elsewhere");
  std::filesystem::rename("stored.onnx.data", "elsewhere/stored.onnx.data");
  std::filesystem::remove("stored.onnx");
  const bool finds_data = gives_weights(runtime.load(model, "elsewhere"));
  std::cout << info.name << std::boolalpha << ": knows its limits " << knows_limits << ", reads files " << reads_files
            << ", finds external data " << finds_data << '\n';
  return knows_limits && reads_files && finds_data ? 0 : 1;
}
