#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../map_flags.hpp"
#include "../recorded_outputs.hpp"
#include "../runtime_flags.hpp"
#include "../set_flags.hpp"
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
    return {"onnxprobe check model.onnx recordings/",
            "onnxprobe check model.onnx recordings/ --atol 1e-4",
            "onnxprobe check model.onnx call0.inputs.onnx --map 'past_0=past.key_cache[0]'",
            "onnxprobe check int8.onnx validation/ --min-top1 0.99 --pool",
            "onnxprobe check detector.onnx recordings/ --set boxes,scores,labels",
            "onnxprobe check model.onnx test_data_set_0 --max-opset 17",
            "onnxprobe check model.onnx recordings/ --engine openvino --timeout 60"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.with_reference_after(tolerance_.after(sets_.after(map_.after(
        verdict_.after({{"MODEL", &model_, "An ONNX model"},
                        {"RECORDING", &recordings_,
                         "NAME.inputs.EXT beside its outputs, a test_data_set folder, or a folder of either"},
                        auto_flag(auto_),
                        {"--pool", &pool_, "Hold the gates over all calls together, as over a data set"},
                        max_opset_flag(max_opset_)})))));
  }

  int run() override {
    const Runtime runtime = runtime_.runtime();
    runtime_.choose_reference_for(model_);
    const onnx::ModelProto model = load_structure(model_);
    CheckOptions options{.tolerance = tolerance_.tolerance(),
                         .compare = sets_.added_to(tolerance_.options()),
                         .map = map_.options(model),
                         .max_opset = max_opset_,
                         .on_progress = show_progress,
                         .auto_tolerance = auto_,
                         .reference_runtime = runtime_.other_reference(),
                         .memory = runtime_.memory(),
                         .on_interim = show_interim,
                         .pool = pool_};
    CheckPage page;
    if (verdict_.html) options.on_call = std::ref(page);
    const std::vector<std::filesystem::path> paths = find_recordings({recordings_.begin(), recordings_.end()});
    const LazyRecordings recordings(paths.size(), [&](std::size_t i) { return load_recording(paths[i], &model); });
    options.load_steps = [&](std::size_t i) { return load_steps_beside(paths[i], ".inputs"); };
    CheckReport report = onnxprobe::check(runtime, model_, recordings, options);
    // `repair` holds the model to itself, so a path of a recorded output would mean nothing there.
    const bool is_mendable = has_mendable_finding(report) && options.map.rules.empty() &&
                             options.compare.per_leaf.empty() && options.compare.sets.empty() && !pool_;
    const int status = conclude(report, verdict_, recordings_, {}, is_mendable ? repair_line(recordings_) : "");
    if (verdict_.html) ReportFile(*verdict_.html).write(page.to_html(report, model_));
    return status;
  }

 private:
  std::string model_;
  std::vector<std::string> recordings_;
  std::optional<std::int64_t> max_opset_;
  MapFlags map_;
  ToleranceFlags tolerance_;
  RuntimeFlags runtime_;
  SetFlags sets_;
  bool auto_ = false;
  bool pool_ = false;
  VerdictFlags verdict_;
};

const Registration check_command = register_command<CheckCommand>("check");

}  // namespace
}  // namespace onnxprobe::cli
