// The graph helpers on 100,000 nodes against ten runs on 10,000, and on a file with many weights against one with few.
// In both cases the ideal ratio is 1.

#include <filesystem>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/tensor_writer.hpp>

#include "ratio.hpp"

namespace op = onnxprobe;

namespace {

void declare(onnx::ValueInfoProto& value, const std::string& name) {
  value.set_name(name);
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  type.mutable_shape()->add_dim()->set_dim_value(16);
}

/// A chain of nodes, each with a weight of its own.
onnx::ModelProto chain(int nodes, std::int64_t weight_rows = 1) {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  onnx::GraphProto& graph = *model.mutable_graph();
  declare(*graph.add_input(), "v0");
  declare(*graph.add_output(), op::detail::concat('v', nodes));
  const op::Tensor weight(std::vector<float>(static_cast<std::size_t>(16 * weight_rows)), {weight_rows, 1, 16});
  for (int i = 0; i < nodes; ++i) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type("Add");
    node.add_input(op::detail::concat('v', i));
    node.add_input(op::detail::concat('w', i));
    node.add_output(op::detail::concat('v', i + 1));
    *graph.add_initializer() = op::detail::store::tensor_to_proto(weight, node.input(1));
  }
  return model;
}

/// Each function calls the next, so all must move.
onnx::ModelProto calls(int functions) {
  onnx::ModelProto model;
  for (int i = 0; i < functions; ++i) {
    onnx::FunctionProto& function = *model.add_functions();
    function.set_name(op::detail::concat('f', i));
    function.add_node()->set_op_type(op::detail::concat('f', i + 1));
  }
  return model;
}

using Helper = void (*)(const onnx::ModelProto&);

void add_growth(const char* name, onnx::ModelProto (*make)(int), Helper helper) {
  bench::add(name, 5, [=](benchmark::State& state) {
    const onnx::ModelProto small = make(10'000);
    const onnx::ModelProto large = make(100'000);
    const auto ten_small = [&] {
      for (int run = 0; run < 10; ++run) helper(small);
    };
    bench::measure(state, 0, ten_small, [&] { helper(large); });
  });
}

void read_file(const std::filesystem::path& file) {
  benchmark::DoNotOptimize(op::inputs_from_onnx_model(file, {.init = true}));
  benchmark::DoNotOptimize(op::lint(file));
  benchmark::DoNotOptimize(op::to_dot(file));
  op::reorder_functions_in_proto(file);
}

void weights(benchmark::State& state) {
  const op::detail::store::StagedFile light(std::filesystem::temp_directory_path() / "light.onnx");
  const op::detail::store::StagedFile heavy(std::filesystem::temp_directory_path() / "heavy.onnx");
  op::detail::store::write_file_atomically(light.path(), op::detail::store::proto_bytes(chain(64, 1 << 12)));
  op::detail::store::write_file_atomically(heavy.path(), op::detail::store::proto_bytes(chain(64, 1 << 16)));
  bench::measure(state, 0, [&] { read_file(light.path()); }, [&] { read_file(heavy.path()); });
}

}  // namespace

int main(int argc, char** argv) {
  const auto nodes = [](int count) { return chain(count); };
  add_growth("growth/lint", nodes, [](const auto& model) { benchmark::DoNotOptimize(op::lint(model)); });
  add_growth("growth/to_dot", nodes, [](const auto& model) { benchmark::DoNotOptimize(op::to_dot(model)); });
  add_growth("growth/inputs", nodes,
             [](const auto& model) { benchmark::DoNotOptimize(op::inputs_from_onnx_model(model, {.init = true})); });
  add_growth("growth/matching_inputs", nodes, [](const auto& model) {
    benchmark::DoNotOptimize(op::build_matching_inputs(model, op::tuple(Eigen::MatrixXf::Zero(2, 16)), model));
  });
  add_growth("growth/reorder_functions", calls, [](const auto& model) {
    onnx::ModelProto copy = model;
    op::reorder_functions_in_proto(copy);
  });
  bench::add("256 MiB of weights against 16 MiB", 15, weights);
  return bench::run(argc, argv);
}
