// A user's program for onnxprobe::compiled. It is built with other flags than the library was.

#include <cstdint>
#include <iostream>
#include <limits>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/eval.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/verify.hpp>

namespace op = onnxprobe;

bool compares_and_infers();

namespace {

/// The library's exporter cases use this very type.
using Grid = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void write_model(const char* file, const char* op_type) {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("one_node");
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(op_type);
  node.add_input("x");
  node.add_output("y");
  for (const auto& [value, name] : {std::pair(graph.add_input(), "x"), std::pair(graph.add_output(), "y")}) {
    value->set_name(name);
    value->mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  }
  op::ReportFile(file).write(model.SerializeAsString());
}

bool stores(const Grid& x) {
  op::save("x.onnx", x);
  op::save_any("x.npz", op::dict(op::kw("x", x)));
  const Grid loaded = op::load<Grid>("x.onnx");
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(loaded.data()) % EIGEN_MAX_ALIGN_BYTES == 0;
  return is_aligned && (loaded == x).all() && op::compare(x, op::load_any("x.npz")["x"]).match();
}

bool sees_nan(const Grid& x) {
  Grid broken = x;
  broken(3, 3) = std::numeric_limits<float>::quiet_NaN();
  return !op::all_close(x, broken, {.atol = 1e9});
}

bool checks_and_locates(const Grid& x) {
  write_model("good.onnx", "Relu");
  write_model("bad.onnx", "Abs");
  const op::Runtime runtime = op::OnnxRuntime({.threads = 1});
  const Grid y = x.max(0);
  const std::vector<op::Recording> calls{{.inputs = op::dict(op::kw("x", x)), .outputs = y}};
  const op::LocateReport located = op::locate(runtime, "good.onnx", "bad.onnx", calls);
  return op::check(runtime, "good.onnx", calls).match() && !op::check(runtime, "bad.onnx", calls).match() &&
         located.culprit && located.culprit->op == "Abs";
}

/// In these cases the library allocates and frees Eigen's arrays.
bool runs_cases() {
  std::size_t tensors = 0;
  for (const op::eval::Case& a_case : op::eval::discover())
    tensors += op::leaves(a_case.eager(a_case.input_sets[0])).size();
  return tensors >= op::eval::discover().size();
}

/// No package lies beside this program, so the interpreter must have it. The test names one in ONNXPROBE_PYTHON.
bool runs_a_worker(const Grid& x) {
  try {
    const op::Runtime runtime = op::Worker::in_python("reference");
    return op::all_close(x.max(0).eval(), runtime.load("good.onnx").run(op::dict(op::kw("x", x)))["y"]);
  } catch (const op::Error& error) {
    std::cout << error.what() << '\n';
    return false;
  }
}

}  // namespace

int main() {
  const Grid x = Eigen::ArrayXf::LinSpaced(35, -1, 1).reshaped(5, 7);
  bool passes = true;
  for (const auto& [name, holds] : {std::pair("compares", compares_and_infers()),
                                    {"stores", stores(x)},
                                    {"sees a NaN", sees_nan(x)},
                                    {"checks and locates", checks_and_locates(x)},
                                    {"runs cases", runs_cases()},
                                    {"runs a worker", runs_a_worker(x)}}) {
    std::cout << name << ": " << (holds ? "yes" : "NO") << '\n';
    passes = passes && holds;
  }
  return passes ? 0 : 1;
}
