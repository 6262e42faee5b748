// Seeded faults in real exports. benchmarks/faults has more kinds, and fuses them too.

#include <map>

#include "support.hpp"

namespace {

/// Replaces the operator, or scales the node's first weight. @return Whether the node lends itself to either.
bool break_node(onnx::GraphProto& graph, onnx::NodeProto& node) {
  const std::map<std::string, std::string> others{
      {"Add", "Sub"}, {"Relu", "Elu"}, {"Erf", "Tanh"}, {"Softmax", "LogSoftmax"},
      {"Cos", "Sin"}, {"Neg", "Abs"},  {"Sqrt", "Abs"}, {"Sigmoid", "Tanh"}};
  if (const auto other = others.find(node.op_type()); other != others.end()) {
    node.set_op_type(other->second);
    return true;
  }
  for (std::string& input : *node.mutable_input()) {
    for (const onnx::TensorProto& stored : graph.initializer()) {
      if (stored.name() != input || stored.data_type() != onnx::TensorProto::FLOAT) continue;
      const op::Tensor weight = op::detail::store::tensor_from_proto(stored);
      std::vector<float> elements(weight.data<float>(), weight.data<float>() + weight.count());
      for (float& element : elements) element *= 0.99F;
      input += "_changed";
      *graph.add_initializer() = op::detail::store::tensor_to_proto(op::Tensor(elements, weight.shape()), input);
      return true;
    }
  }
  return false;
}

void rename_all(onnx::GraphProto& graph) {
  std::map<std::string, std::string> names{{"", ""}};
  for (const auto* values : {&graph.input(), &graph.output()}) {
    for (const onnx::ValueInfoProto& value : *values) names[value.name()] = value.name();
  }
  const auto rename = [&](std::string& name) {
    name = names.emplace(name, "v" + std::to_string(names.size())).first->second;
  };
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    node.clear_name();
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
  }
  graph.clear_value_info();
}

}  // namespace

TEST_CASE("the node that was broken is the culprit, whatever the names") {
  const test::TempFolder folder;
  std::mt19937 random(6);
  for (const std::filesystem::path source :
       {"examples/data/tiny-llm", "tests/data/models/tiny-bert", "tests/data/models/tiny-convnet"}) {
    const op::Recording call{.inputs = op::load(source / "call0.inputs.onnx")};
    const onnx::ModelProto good = op::detail::store::read_whole_model(source / "model.onnx");
    const op::Value feeds = op::map_inputs(good, call.inputs).feeds;
    const op::Value expected = test::runtime().load(good).run(feeds);
    for (int faults = 0; faults < 8;) {
      onnx::ModelProto bad = good;
      const auto position = random() % static_cast<unsigned>(bad.graph().node_size());
      if (!break_node(*bad.mutable_graph(), *bad.mutable_graph()->mutable_node(static_cast<int>(position)))) continue;
      rename_all(*bad.mutable_graph());
      // The bare runtime says whether the change is a fault.
      const op::Value actual = test::runtime().load(bad).run(feeds);
      if (op::all_close(expected, actual, {.atol = 2e-4})) continue;
      const op::LocateReport report =
          op::locate(test::runtime(), source / "model.onnx", test::written(folder / "bad.onnx", bad), {call},
                     {.tolerance = {.atol = 1e-4}});
      INFO(source.string(), ", node ", position, ": ", op::to_string(report));
      CHECK(report.culprit.value().position == position);
      CHECK(report.faults.size() == 1);
      ++faults;
    }
  }
}
