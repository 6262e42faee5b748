#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../input_flags.hpp"
#include "../map_flags.hpp"
#include "../runtime_flags.hpp"
#include "../tolerance_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

class RepairCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Write a model that is right on your engine, with the fewest edits";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe repair good.onnx bad.onnx --inputs recordings/ -o fixed.onnx",
            "onnxprobe repair model.onnx -o fixed.onnx",
            "onnxprobe repair float32.onnx int8.onnx --inputs calls/ --max-kl logits=0.1 -o mixed.onnx",
            "onnxprobe repair float32.onnx float16.onnx --python python3 --provider webgpu --min-snr 40 -o mixed.onnx"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtimes_.with_reference_after(tolerances_.after(map_.after(generated_.after(verdict_.after(
        {{"REFERENCE", &first_, "A model that is right; or the model to repair, if there is no other"},
         {.names = "MODEL", .destination = &second_, .help = "The model to repair", .may_be_omitted = true},
         {"-o,--output", &output_, "The model to write", "FIXED", true, {}, Writes::data},
         {"--inputs", &inputs_, "A file of inputs, or a folder of recordings; generated calls by default", "PATH"},
         auto_flag(auto_)})))));
  }

  int run() override {
    const std::string& file = second_.empty() ? first_ : second_;
    if (!second_.empty() && !is_model_file(first_))
      refuse_argument("the reference of `repair` must be a model",
                      "`locate` takes activations, and says which edit mends the node");
    const Runtime runtime = runtimes_.runtime();
    runtimes_.choose_reference_for(first_);
    const onnx::ModelProto model = load_structure(file);
    const RepairOptions options{.reference = first_,
                                .tolerance = tolerances_.tolerance(),
                                .compare = tolerances_.options(),
                                .map = map_.options(model),
                                .auto_tolerance = auto_,
                                .generate = generated_.options(runtimes_, first_),
                                .reference_runtime = runtimes_.reference(),
                                .memory = runtimes_.memory(),
                                .strict = verdict_.strict,
                                .on_progress = show_progress};
    if (!inputs_.empty()) generated_.refuse_any();
    const std::vector<std::filesystem::path> paths =
        inputs_.empty() ? std::vector<std::filesystem::path>() : find_inputs({inputs_.begin(), inputs_.end()});
    const LazyRecordings calls(paths.size(), [&](std::size_t i) { return load_call(paths[i], model); });
    RepairReport report = onnxprobe::repair(runtime, file, output_, calls, options);

    const int status = conclude(report, verdict_, {});
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report));
    return status;
  }

 private:
  std::string first_;
  std::string second_;
  std::string output_;
  std::vector<std::string> inputs_;
  InputFlags generated_;
  MapFlags map_;
  ToleranceFlags tolerances_;
  RuntimeFlags runtimes_;
  bool auto_ = false;
  VerdictFlags verdict_;
};

const Registration repair_command = register_command<RepairCommand>("repair");

}  // namespace
}  // namespace onnxprobe::cli
