// The whole job on a two-layer Llama: first from its file alone, and then with its recorded calls. Run it from the
// project's root.

#include <filesystem>
#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/onnxprobe.hpp>
#include <onnxprobe/verify.hpp>
#include <random>

#ifdef ONNXPROBE_WITH_ONNXRUNTIME
#include <onnxprobe/adapters/onnxruntime.hpp>
#endif

namespace fs = std::filesystem;
namespace op = onnxprobe;

namespace {

constexpr const char* folder = "examples/data/tiny-llm";

void heading(const char* title) { std::cout << "\n=== " << title << "\n\n"; }

fs::path temporary_file() {
  return fs::temp_directory_path() / ("onnxprobe-demo-" + std::to_string(std::random_device{}()) + ".onnx");
}

void show_structure(const op::Recording& call) {
  heading("The first recorded call");
  std::cout << "inputs:  " << op::string_type(call.inputs, {.with_shape = true}) << '\n'
            << "outputs: " << op::string_type(call.outputs, {.with_shape = true}) << '\n';
}

bool survives_saving(const op::Value& inputs) {
  heading("Its inputs, saved and loaded again");
  const fs::path file = temporary_file();
  op::save(file, inputs);
  const op::Report report = op::compare(inputs, op::load(file), {.atol = 0, .rtol = 0});
  fs::remove(file);
  std::cout << report;
  return report.match();
}

void infer_shapes(const std::vector<op::Recording>& calls) {
  heading("The dynamic dimensions of all four calls");
  std::vector<op::Value> inputs;
  inputs.reserve(calls.size());
  for (const op::Recording& call : calls) inputs.push_back(call.inputs);
  std::cout << op::guess_symbolic_shapes(inputs);
}

bool rounding_passes_only_by_quantile(const op::Value& outputs) {
  const op::Value rounded =
      op::map_tensors(outputs, [](const op::Tensor& tensor) { return op::cast(tensor, op::DType::float16); });

  heading("Its outputs against a float16 copy, strictly");
  const op::Report strict = op::compare(outputs, rounded, {.atol = 4e-4, .rtol = 0, .check_dtype = false});
  std::cout << op::to_string(strict, {.max_leaves = 1});

  heading("The same, when 98% of each tensor is enough");
  const op::Report lenient =
      op::compare(outputs, rounded, {.atol = 4e-4, .rtol = 0, .quantile = 0.98, .check_dtype = false});
  std::cout << op::to_string(lenient, {.max_leaves = 1});
  return !strict.match() && lenient.match();
}

#ifdef ONNXPROBE_WITH_ONNXRUNTIME
bool passes_audit(const op::Runtime& runtime) {
  heading("The model tested against itself, with nothing but its file");
  const op::AuditReport report = op::audit(runtime, fs::path(folder) / "model.onnx");
  std::cout << report;
  return report.match();
}

bool export_is_right(const op::Runtime& runtime, const std::vector<op::Recording>& calls) {
  heading("The exported model, checked against every call, with no tolerance to guess");
  const op::CheckReport report = op::check(runtime, fs::path(folder) / "model.onnx", calls);
  std::cout << report;
  return report.match();
}

bool fault_is_found(const op::Runtime& runtime, const std::vector<op::Recording>& calls) {
  heading("A copy of the model with one wrong constant");
  const op::LocateReport report =
      op::locate(runtime, fs::path(folder) / "model.onnx", fs::path(folder) / "faulty.onnx", calls);
  std::cout << report;
  return report.proven && report.culprit->op == "Add";
}

bool fault_is_mended(const op::Runtime& runtime, const std::vector<op::Recording>& calls) {
  heading("The same copy, repaired");
  const fs::path fixed = temporary_file();
  const op::RepairReport report = op::repair(runtime, fs::path(folder) / "faulty.onnx", fixed, calls,
                                             {.reference = fs::path(folder) / "model.onnx"});
  std::cout << report;
  return fs::remove(fixed) && report.edits.size() == 1;
}
#endif

}  // namespace

int main() {
  bool as_expected = true;
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
  const op::Runtime runtime = op::OnnxRuntime();
  as_expected &= passes_audit(runtime);
#endif
  const std::vector<op::Recording> calls = op::load_recordings({folder});
  show_structure(calls[0]);
  as_expected &= survives_saving(calls[0].inputs);
  infer_shapes(calls);
  as_expected &= rounding_passes_only_by_quantile(calls[0].outputs);
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
  as_expected &= export_is_right(runtime, calls);
  as_expected &= fault_is_found(runtime, calls);
  as_expected &= fault_is_mended(runtime, calls);
#else
  std::cout << "\nWith ONNX Runtime, the demo also audits and checks the model, and finds and mends a fault in it.\n";
#endif
  return as_expected ? 0 : 1;
}
