#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/shapes.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../map_flags.hpp"
#include "../recorded_outputs.hpp"

namespace onnxprobe::cli {
namespace {

/// Only dtypes and shapes are needed, so a call's memory is freed before the next is read.
Value without_elements(const Value& tree) {
  return map_tensors(tree,
                     [](const Tensor& tensor) { return Tensor(TensorView(nullptr, tensor.dtype(), tensor.shape())); });
}

class ShapesCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Find the dynamic dimensions of recorded calls, and how they are related";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe shapes recordings/", "onnxprobe shapes first.npz second.npz third.npz --format torch",
            "onnxprobe shapes recordings/ --model model.onnx --format trtexec"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return map_.after(
        {{"INPUTS", &paths_, "One file of inputs for each call, or folders of recordings; the first is the example"},
         json_flag(json_),
         {"--format",
          &format_,
          "Print what an exporter or TensorRT takes",
          "FORMAT",
          false,
          {"text", "torch", "dynamic-axes", "trtexec"}},
         {"--model", &model_, "An export that lends the names of its inputs, outputs and axes", "FILE"}});
  }

  int run() override {
    if (json_ && format_ != "text") refuse_argument("--json and --format exclude each other");

    const onnx::ModelProto model = model_ ? load_structure(*model_) : onnx::ModelProto();
    const SymbolicShapes shapes = guess(model);
    if (json_) {
      std::cout << to_json(shapes) << '\n';
    } else if (format_ == "trtexec") {
      print_profile(shapes, model);
    } else if (format_ == "torch") {
      std::cout << to_torch_dynamic_shapes(shapes, load_python_signature(find_recordings({paths_.front()}).front()));
    } else {
      std::cout << (format_ == "text" ? to_string(shapes) : to_dynamic_axes(shapes));
    }
    return exit_fine;
  }

 private:
  void print_profile(const SymbolicShapes& shapes, const onnx::ModelProto& model) const {
    const std::string flags = model_ ? to_trtexec(shapes, model) : to_trtexec(shapes);
    std::cout << flags;
    if (flags.empty()) {
      std::cerr << (model_ ? "no input is dynamic" : "no dimension varies") << ", so trtexec needs no profile\n";
    }
    for (const std::string& warning : shapes.warnings) {
      // The other warnings concern exporters.
      if (warning.starts_with("the model ")) std::cerr << "warning: " << warning << '\n';
    }
  }

  [[nodiscard]] SymbolicShapes guess(const onnx::ModelProto& model) const {
    const onnx::ModelProto* declared = model_ ? &model : nullptr;
    std::vector<Value> inputs;
    SymbolicShapeOptions options;
    for (const std::filesystem::path& path : find_recordings({paths_.begin(), paths_.end()})) {
      // A shell's `calls/*` would otherwise double the calls.
      if (const auto role = path.stem().extension(); role == ".outputs" || role == ".activations" || role == ".steps") {
        throw Error({.code = "bad_argument",
                     .file = path.string(),
                     .cause = "it holds a call's results, not its inputs",
                     .remedy = "name the folder, or the inputs files alone"});
      }
      options.call_names.push_back(path.string());
      inputs.push_back(without_elements(load_inputs(path, declared)));
      if (format_ == "dynamic-axes") options.outputs.push_back(without_elements(load_outputs_if_any(path, declared)));
    }
    return guess_symbolic_shapes(model, inputs, options, map_.options(model));
  }

  std::vector<std::string> paths_;
  std::string format_ = "text";
  std::optional<std::string> model_;
  MapFlags map_;
  bool json_ = false;
};

const Registration shapes_command = register_command<ShapesCommand>("shapes");

}  // namespace
}  // namespace onnxprobe::cli
