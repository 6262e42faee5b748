#include <iostream>
#include <onnxprobe/graph.hpp>

#include "../command.hpp"

namespace onnxprobe::cli {
namespace {

class DotCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Draw a model in Graphviz's DOT language"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe dot model.onnx | dot -Tsvg -o model.svg"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override { return {{"MODEL", &model_, "An ONNX model"}}; }

  int run() override {
    std::cout << to_dot(model_);
    return exit_fine;
  }

 private:
  std::string model_;
};

const Registration dot_command = register_command<DotCommand>("dot");

}  // namespace
}  // namespace onnxprobe::cli
