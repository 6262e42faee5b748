#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "../command.hpp"

namespace onnxprobe::cli {
namespace {

class ShowCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "List the tensors of a data file, or a model's inputs, outputs, operators and weights";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe show call0.inputs.onnx", "onnxprobe show model.onnx", "onnxprobe show logits.npy --json"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return {{"FILE", &file_, "An .onnx, .npy, .npz, .safetensors, .pb, .json, .bin or .raw file"},
            {"--all", &all_, "List every tensor, input and output, however many there are"},
            raw_flag(raw_),
            json_flag(json_)};
  }

  int run() override {
    const Inventory found = raw_.empty() ? inventory_of_file(file_) : inventory(load_raw(file_, raw_));
    const TextOptions brief{.max_leaves = found.model ? most_weights : most_leaves};
    std::cout << (json_ ? to_json(found) + '\n' : all_ ? to_string(found) : to_string(found, brief));
    return exit_fine;
  }

 private:
  /// A model's weights are seldom what one looks for. Data gets about one screen.
  static constexpr std::size_t most_weights = 5;
  static constexpr std::size_t most_leaves = 40;

  std::string file_;
  std::string raw_;
  bool all_ = false;
  bool json_ = false;
};

const Registration show_command = register_command<ShowCommand>("show");

}  // namespace
}  // namespace onnxprobe::cli
