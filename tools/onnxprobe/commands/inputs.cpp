#include <iostream>
#include <onnxprobe/render.hpp>

#include "../command.hpp"
#include "../input_flags.hpp"
#include "../outputs.hpp"
#include "../runtime_flags.hpp"

namespace onnxprobe::cli {
namespace {

class InputsCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Generate calls that a model accepts"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe inputs model.onnx -o calls/",
            "onnxprobe inputs model.onnx -o calls/ --dim seq=1,4,9 --range pixels=0:255"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.after(inputs_.after(
        {{"MODEL", &model_, "An ONNX model"},
         {"-o,--output", &folder_, "The folder for callN.inputs.onnx; it must hold no recordings", "DIR", true},
         json_flag(json_)}));
  }

  int run() override {
    refuse_folder_of_recordings(folder_);
    const GeneratedInputs generated = inputs_.generate(runtime_, model_);
    for (const Recording& call : generated.calls) save_call(folder_, call);
    std::cout << (json_ ? to_json(generated) : to_string(generated) + "wrote them to " + printable(folder_)) << '\n';
    return exit_fine;
  }

 private:
  std::string model_;
  std::string folder_;
  InputFlags inputs_;
  RuntimeFlags runtime_;
  bool json_ = false;
};

const Registration inputs_command = register_command<InputsCommand>("inputs");

}  // namespace
}  // namespace onnxprobe::cli
