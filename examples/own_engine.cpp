// Plugs a toy engine, which knows two operators, into op::Runtime, and checks a model with it.

#include <iostream>
#include <map>
#include <onnxprobe/engine.hpp>
#include <onnxprobe/verify.hpp>

namespace op = onnxprobe;

namespace {

struct ToyEngine {
  auto load(const onnx::ModelProto& model, const std::filesystem::path& /*data_folder*/) const {
    for (const onnx::NodeProto& node : model.graph().node()) {
      if (node.op_type() == "Relu" || node.op_type() == "Neg") continue;
      throw op::Error({.code = "no_kernel", .place = node.name(), .cause = "the toy has no " + node.op_type()});
    }
    return [graph = model.graph()](const op::Value& feeds) {
      std::map<std::string, Eigen::VectorXf> values;
      for (const auto& input : graph.input()) values[input.name()] = feeds[input.name()].as<Eigen::VectorXf>();
      for (const onnx::NodeProto& node : graph.node()) {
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

onnx::ModelProto relu_model() {
  onnx::ModelProto model;
  model.add_opset_import()->set_version(17);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.add_input()->set_name("x");
  graph.add_output()->set_name("y");
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type("Relu");
  node.add_input("x");
  node.add_output("y");
  return model;
}

}  // namespace

int main() {
  const op::Runtime runtime = ToyEngine();
  const op::Recording recording{"first", op::tuple(Eigen::Vector3f(-1, 0, 2)), Eigen::Vector3f(0, 0, 2)};
  const op::CheckReport report = op::check(runtime, relu_model(), {recording}, {.tolerance = {.atol = 1e-6}});
  std::cout << report;
  return report ? 0 : 1;
}
