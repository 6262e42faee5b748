// How many of ONNX's node tests each engine of $ONNXPROBE_PYTHON passes, at the tolerance of ONNX's own runner.
//
// bench_node_tests [FOLDER [ENGINE...]]

#include <iostream>
#include <map>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/verify.hpp>

namespace {

namespace op = onnxprobe;

std::string outcome_of(const op::Runtime& engine, const std::filesystem::path& test) {
  const onnx::ModelProto model = op::load_structure(test / "model.onnx");
  try {
    const op::Recording call = op::load_recording(test / "test_data_set_0", &model);
    const op::Value outputs = engine.load(test / "model.onnx").run(op::map_inputs(model, call.inputs).feeds);
    const auto agree = [](const op::Value& expected, const op::Value& actual) {
      return op::all_close(expected, actual, {.atol = 1e-7, .rtol = 1e-3});
    };
    return std::ranges::equal(call.outputs.items(), outputs.items(), agree) ? "pass" : "differ";
  } catch (const op::Error& error) {
    return error.info().code == "crash" || error.info().code == "timeout" ? "crash or hang" : "are refused";
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::filesystem::path root = argc > 1 ? argv[1] : "/usr/share/libonnx-testdata/data/node";
  std::vector<std::string> engines(argv + std::min(argc, 2), argv + argc);
  if (engines.empty()) engines = {"onnxruntime", "openvino", "opencv", "reference"};
  for (const std::string& name : engines) {
    try {
      const op::Runtime engine = op::Worker::in_python(name, {.timeout = std::chrono::seconds(20)});
      std::cout << op::to_string(engine.info()) << ':';
      std::map<std::string, int> counts;
      for (const auto& entry : std::filesystem::directory_iterator(root)) ++counts[outcome_of(engine, entry.path())];
      for (const auto& [outcome, count] : counts) std::cout << "  " << count << ' ' << outcome;
      std::cout << '\n';
    } catch (const std::exception& error) {
      std::cout << "Skipped " << name << ": " << error.what() << '\n';
    }
  }
}
