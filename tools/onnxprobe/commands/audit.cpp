#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../input_flags.hpp"
#include "../map_flags.hpp"
#include "../runtime_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

class AuditCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Test a model against itself, with nothing but its file";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe audit model.onnx",
            "onnxprobe audit model.onnx --dim seq=1,128 --keep failures/ --html audit.html",
            "onnxprobe audit model.onnx --inputs recordings/ --engine openvino"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.with_reference_after(map_.after(generated_.after(verdict_.after(
        {{"MODEL", &model_, "An ONNX model"},
         {"--inputs", &inputs_, "A file of inputs, or a folder of recordings; generated calls by default", "PATH"},
         {"--keep", &keep_, "Write a call that shows each failure", "DIR"},
         max_opset_flag(max_opset_)}))));
  }

  int run() override {
    const Runtime runtime = runtime_.runtime();
    runtime_.choose_reference_for(model_);
    const onnx::ModelProto model = load_structure(model_);
    const AuditOptions options{.map = map_.options(model),
                               .generate = generated_.options(runtime_, model_),
                               .reference_runtime = runtime_.other_reference(),
                               .max_opset = max_opset_,
                               .on_progress = show_progress,
                               .memory = runtime_.memory(),
                               .on_interim = show_interim};
    AuditReport report = inputs_.empty()
                             ? onnxprobe::audit(runtime, model_, options)
                             : onnxprobe::audit(runtime, model_, generated_.given_calls(inputs_, model), options);
    const int status = conclude(report, verdict_, inputs_, {}, has_mendable_finding(report) ? repair_line() : "");
    for (const AuditTest& test : report.tests) {
      if (test.evidence && !keep_.empty()) save_call(keep_, *test.evidence);
    }
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report, model_));
    return status;
  }

 private:
  std::string model_;
  std::vector<std::string> inputs_;
  std::string keep_;
  std::optional<std::int64_t> max_opset_;
  InputFlags generated_;
  MapFlags map_;
  RuntimeFlags runtime_;
  VerdictFlags verdict_;
};

const Registration audit_command = register_command<AuditCommand>("audit");

}  // namespace
}  // namespace onnxprobe::cli
