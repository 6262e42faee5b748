// A worker for tool_test.cpp. Its engine knows Relu and Neg on vectors, and crashes on any other operator.

#include <cstdlib>
#include <map>
#include <onnxprobe/engine.hpp>

namespace op = onnxprobe;

namespace {

struct ToyEngine {
  static auto load(const onnx::ModelProto& model, const std::filesystem::path& /*data_folder*/) {
    return [graph = model.graph()](const op::Value& feeds) {
      std::map<std::string, Eigen::VectorXf> values;
      for (const auto& input : graph.input()) values[input.name()] = feeds[input.name()].as<Eigen::VectorXf>();
      for (const onnx::NodeProto& node : graph.node()) {
        if (node.op_type() != "Relu" && node.op_type() != "Neg") std::_Exit(7);
        const Eigen::VectorXf& x = values.at(node.input(0));
        values[node.output(0)] = node.op_type() == "Neg" ? (-x).eval() : x.cwiseMax(0).eval();
      }
      std::vector<op::Entry> outputs;
      for (const auto& output : graph.output()) outputs.push_back({output.name(), std::move(values.at(output.name()))});
      return op::Value::dict(std::move(outputs));
    };
  }

  static op::RuntimeInfo info() { return {.name = "the toy", .max_opset = 18}; }
};

}  // namespace

int main() { return op::serve(ToyEngine()); }
