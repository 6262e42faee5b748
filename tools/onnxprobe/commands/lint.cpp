#include <iostream>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/render.hpp>

#include "../ci_flags.hpp"
#include "../command.hpp"
#include "../runtime_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

class LintCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Find the mistakes that show in a model alone"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe lint model.onnx", "onnxprobe lint model.onnx --max-opset 17"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return {{"MODEL", &model_, "An ONNX model"},
            max_opset_flag(max_opset_),
            strict_flag(strict_),
            json_flag(json_),
            text_flag(text_),
            ci_.junit_flag(),
            ci_.markdown_flag()};
  }

  int run() override {
    const LintReport report{lint(model_, {RuntimeFlags::info(), max_opset_}), lint_warnings(load_structure(model_)),
                            strict_};
    std::cout << (json_ ? to_json(report) + '\n' : to_string(report, {.color = use_color()}));
    if (text_) ReportFile(*text_).write(to_string(report));
    ci_.write(report);
    return report.verdict() == Verdict::match ? exit_fine : exit_different;
  }

 private:
  std::string model_;
  CiFlags ci_;
  std::optional<std::int64_t> max_opset_;
  std::optional<std::string> text_;
  bool json_ = false;
  bool strict_ = false;
};

const Registration lint_command = register_command<LintCommand>("lint");

}  // namespace
}  // namespace onnxprobe::cli
