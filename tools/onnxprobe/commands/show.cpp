#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "../command.hpp"

namespace onnxprobe::cli {
namespace {

class ShowCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "List the tensors of a data file, or a model's inputs, outputs and weights";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe show call0.inputs.onnx", "onnxprobe show model.onnx", "onnxprobe show logits.npy --json"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return {{"FILE", &file_, "An .onnx, .npy, .npz, .safetensors or .pb file"}, json_flag(json_)};
  }

  int run() override {
    const Inventory found = inventory_of_file(file_);
    std::cout << (json_ ? to_json(found) + '\n' : to_string(found));
    return exit_fine;
  }

 private:
  std::string file_;
  bool json_ = false;
};

const Registration show_command = register_command<ShowCommand>("show");

}  // namespace
}  // namespace onnxprobe::cli
