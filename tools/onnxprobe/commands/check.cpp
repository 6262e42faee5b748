#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../map_flags.hpp"
#include "../runtime_flags.hpp"
#include "../strays.hpp"
#include "../tolerance_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

class CheckCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Run a model on recorded calls, compare its outputs, and explain what differs";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe check model.onnx recordings/ --auto", "onnxprobe check model.onnx recordings/ --atol 1e-4",
            "onnxprobe check model.onnx call0.inputs.onnx --map 'past_0=past.key_cache[0]'",
            "onnxprobe check model.onnx test_data_set_0 --max-opset 17",
            "onnxprobe check model.onnx recordings/ --auto --engine openvino --timeout 60"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.with_reference_after(tolerance_.after(
        map_.after({{"MODEL", &model_, "An ONNX model"},
                    {"RECORDING", &recordings_,
                     "NAME.inputs.EXT beside its outputs, a test_data_set folder, or a folder of either"},
                    auto_flag(auto_),
                    strict_flag(strict_),
                    max_opset_flag(max_opset_),
                    json_flag(json_),
                    text_flag(text_),
                    html_flag(html_)})));
  }

  int run() override {
    const Runtime runtime = runtime_.runtime();
    const onnx::ModelProto model = load_structure(model_);
    CheckOptions options{.tolerance = tolerance_.tolerance(),
                         .compare = tolerance_.options(),
                         .map = map_.options(model),
                         .max_opset = max_opset_,
                         .on_progress = show_progress,
                         .auto_tolerance = auto_,
                         .reference_runtime = runtime_.other_reference()};
    CheckPage page;
    if (html_) options.on_call = std::ref(page);
    const std::vector<std::filesystem::path> paths = find_recordings({recordings_.begin(), recordings_.end()});
    const LazyRecordings recordings(paths.size(), [&](std::size_t i) { return load_recording(paths[i], &model); });
    const CheckReport report = onnxprobe::check(runtime, model_, recordings, options);
    show_progress({});
    std::cout << (json_ ? to_json(with_stray_files(report, recordings_)) + '\n'
                        : to_string(report, {.color = use_color()}));
    if (text_) ReportFile(*text_).write(to_string(report));
    if (html_) ReportFile(*html_).write(page.to_html(report, model_));
    return report.match() ? exit_status(strict_ ? with_stray_files(report, recordings_) : report, strict_)
                          : exit_different;
  }

 private:
  std::string model_;
  std::vector<std::string> recordings_;
  std::optional<std::int64_t> max_opset_;
  std::optional<std::string> text_;
  std::optional<std::string> html_;
  MapFlags map_;
  ToleranceFlags tolerance_;
  RuntimeFlags runtime_;
  bool auto_ = false;
  bool strict_ = false;
  bool json_ = false;
};

const Registration check_command = register_command<CheckCommand>("check");

}  // namespace
}  // namespace onnxprobe::cli
