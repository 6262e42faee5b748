// A worker for tool_test.cpp. Its engine knows models of one Relu or Neg, and crashes on any other.

#include <cstdlib>
#include <onnxprobe/engine.hpp>

namespace op = onnxprobe;

namespace {

struct OneNodeEngine {
  static auto load(const onnx::ModelProto& model, const std::filesystem::path& /*data_folder*/) {
    return [node = model.graph().node(0)](const op::Value& feeds) -> op::Value {
      if (node.op_type() != "Relu" && node.op_type() != "Neg") std::_Exit(7);
      const auto x = feeds[node.input(0)].as<Eigen::VectorXf>();
      return op::Value::dict({{node.output(0), node.op_type() == "Neg" ? (-x).eval() : x.cwiseMax(0).eval()}});
    };
  }

  static op::RuntimeInfo info() { return {.name = "the toy", .max_opset = 18}; }
};

}  // namespace

int main() { return op::serve(OneNodeEngine()); }
