#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/render.hpp>

#include "../command.hpp"
#include "../map_flags.hpp"
#include "../outputs.hpp"
#include "../runtime_flags.hpp"

namespace onnxprobe::cli {
namespace {

class RunCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Run a model on stored inputs, and store its outputs"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe run model.onnx call0.inputs.onnx -o outputs.onnx",
            "onnxprobe run model.onnx inputs.npz -o outputs.npz --map ids=input_ids"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.after(map_.after(
        {{"MODEL", &model_, "An ONNX model"},
         {"INPUTS", &inputs_, "A data file that holds a dict, a tuple or (args, kwargs); or a test_data_set folder"},
         data_file_argument("-o,--output", output_),
         raw_flag(raw_),
         json_flag(json_)}));
  }

  int run() override {
    refuse_overwriting(output_, {model_, inputs_});
    const Runtime runtime = runtime_.runtime();
    const onnx::ModelProto model = load_structure(model_);
    const MapOptions options = map_.options(model);
    const Value inputs = raw_.empty() ? load_inputs(inputs_, &model) : load_raw(inputs_, raw_);
    const MappedInputs mapped = naming(&ErrorInfo::file, inputs_, [&] { return map_inputs(model, inputs, options); });
    const Session session = runtime.load(model_);
    const Value outputs = session.run(mapped.feeds);
    if (const Placement placement = session.placement(); !placement.on_cpu.empty()) {
      std::cerr << "warning[provider-fallback]: the provider ran " << counted(placement.on_provider, "node", "nodes")
                << ", and left " << placement.on_cpu.size() << " to the CPU\n";
    }
    save_any(output_, outputs);
    if (json_) {
      std::cout << to_json(inventory(outputs), mapped.mapping, runtime.info()) << '\n';
    } else {
      std::cout << "engine: " << to_string(runtime.info()) << "\ninputs:\n"
                << mapped.mapping << "wrote " << printable(output_) << ": " << inventory(outputs);
    }
    return exit_fine;
  }

 private:
  std::string model_;
  std::string inputs_;
  std::string output_;
  std::string raw_;
  MapFlags map_;
  RuntimeFlags runtime_;
  bool json_ = false;
};

const Registration run_command = register_command<RunCommand>("run");

}  // namespace
}  // namespace onnxprobe::cli
