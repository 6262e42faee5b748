#include <iostream>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../input_flags.hpp"
#include "../map_flags.hpp"
#include "../recorded_outputs.hpp"
#include "../runtime_flags.hpp"
#include "../tolerance_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

class LocateCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Name the node at which a model first goes wrong, or the tap of a port by hand";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe locate good.onnx bad.onnx --inputs recordings/",
            "onnxprobe locate model.onnx model.onnx --inputs call0.inputs.onnx --optimize all",
            "onnxprobe locate model.onnx model.onnx --inputs recordings/ --engine openvino",
            "onnxprobe locate calls/call0.activations.onnx model.onnx --inputs calls/call0.inputs.onnx",
            "onnxprobe locate model.onnx port.taps.onnx --inputs call0.inputs.onnx",
            "onnxprobe locate good.onnx bad.onnx --inputs in.npz --repro bug/ --html report.html"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtimes_.with_reference_after(tolerances_.after(map_.after(generated_.after(verdict_.after(
        {{"REFERENCE", &reference_, "A model that is right, or a file of activations from the Python recorder"},
         {"CANDIDATE", &candidate_,
          "The model under suspicion, or the taps of a port: a data file, or a folder of .npy files"},
         {"--inputs", &inputs_, "A file of inputs, or a folder of recordings; generated calls by default", "PATH"},
         auto_flag(auto_),
         {"--repro", &repro_, "Write the smallest model that shows the fault, and its recording", "FOLDER"},
         text_file_flag("--dot", dot_, "Draw the culprit's neighbourhood for Graphviz")})))));
  }

  int run() override {
    if (std::filesystem::is_directory(candidate_) || !is_model_file(candidate_)) return run_on_taps();
    const Runtime runtime = runtimes_.runtime();
    runtimes_.choose_reference_for(candidate_);
    const onnx::ModelProto candidate = load_structure(candidate_);
    LocateOptions options = locate_options(candidate);
    if (!inputs_.empty()) generated_.refuse_any();
    const std::vector<std::filesystem::path> paths =
        inputs_.empty() ? std::vector<std::filesystem::path>() : find_inputs({inputs_.begin(), inputs_.end()});
    LocateReport report;
    if (inputs_.empty()) {
      report = onnxprobe::locate(runtime, reference_, candidate_, generated_calls(), options);
    } else if (is_model_file(reference_)) {
      const LazyRecordings calls(paths.size(), [&](std::size_t i) { return load_call(paths[i], candidate); });
      report = onnxprobe::locate(runtime, reference_, candidate_, calls, options);
    } else {
      options.steps = load_steps_beside(reference_, ".activations");
      report =
          locate_by_activations(runtime, load_any(reference_), candidate_, recorded_call(paths, candidate), options);
    }
    const bool has_edit =
        has_mendable_finding(report) || std::ranges::any_of(report.faults, &LocatedFault::mendable) ||
        (report.fault == Fault::jump && report.first_wrong && report.reference_engine != report.engine &&
         report.first_wrong->comparison.actual.dtype == DType::float16);
    const int status =
        conclude(report, verdict_, inputs_, generation_, has_edit && report.reference_engine ? repair_line() : "");
    if (dot_) ReportFile(*dot_).write(to_dot(report, candidate_));
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report, candidate_));
    return status;
  }

 private:
  int run_on_taps() {
    generated_.refuse_any();
    const Taps taps = load_taps(candidate_);
    const bool has_model = is_model_file(reference_);
    if (dot_ && !has_model) refuse_argument("--dot draws the reference of taps, so that must be a model");
    const onnx::ModelProto model = has_model ? load_structure(reference_) : onnx::ModelProto();
    LocateOptions options{.tolerance = tolerances_.tolerance(),
                          .compare = tolerances_.options(),
                          .map = map_.options(model),
                          .memory = runtimes_.memory(),
                          .reproducer = repro_,
                          .on_progress = show_progress,
                          .auto_tolerance = auto_};
    LocateReport report;
    if (has_model) {
      const std::vector<std::filesystem::path> paths =
          inputs_.empty() ? std::vector<std::filesystem::path>() : find_inputs({inputs_.begin(), inputs_.end()});
      if (paths.size() != 1) {
        throw Error({.code = "bad_argument",
                     .file = candidate_,
                     .cause = "it is no model, so it is read as the taps of one call, but --inputs names " +
                              (paths.empty() ? "none" : std::to_string(paths.size())),
                     .remedy = "give --inputs the file of the inputs that the port ran on"});
      }
      const Runtime runtime = runtimes_.runtime();
      options.reference_runtime = runtimes_.other_reference();
      report = onnxprobe::locate(runtime, reference_, taps, load_call(paths[0], model), options);
    } else {
      report = onnxprobe::locate(reference_, taps, options);
    }
    const int status = conclude(report, verdict_, inputs_);
    if (dot_) ReportFile(*dot_).write(to_dot(report, reference_));
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report, reference_));
    return status;
  }

  [[nodiscard]] LocateOptions locate_options(const onnx::ModelProto& candidate) {
    return {.tolerance = tolerances_.tolerance(),
            .compare = tolerances_.options(),
            .map = map_.options(candidate),
            .reference_runtime = runtimes_.reference(),
            .memory = runtimes_.memory(),
            .reproducer = repro_,
            .on_progress = show_progress,
            .auto_tolerance = auto_,
            .on_interim = show_interim};
  }

  std::vector<Recording> generated_calls() {
    if (!is_model_file(reference_)) refuse_argument("activations belong to one call, so --inputs must name it");
    const GeneratedInputs made = generated_.generate(runtimes_, reference_);
    generation_ = "no inputs were given; " + to_string(made) + '\n';
    (verdict_.json ? std::cerr : std::cout) << generation_;
    return made.calls;
  }

  /// Among several calls, NAME.activations.onnx goes with NAME.inputs.onnx.
  [[nodiscard]] Recording recorded_call(std::vector<std::filesystem::path> paths, const onnx::ModelProto& model) const {
    const std::filesystem::path name = std::filesystem::path(reference_).stem().stem();
    const bool is_from_recorder = std::filesystem::path(reference_).stem().extension() == ".activations" &&
                                  paths.size() == 1 && paths[0].stem().extension() == ".inputs" &&
                                  paths[0].parent_path() == std::filesystem::path(reference_).parent_path();
    if (paths.size() > 1 || is_from_recorder)
      std::erase_if(paths, [&](const std::filesystem::path& path) { return path.stem().stem() != name; });
    if (paths.size() != 1) {
      throw Error({.code = "bad_argument",
                   .file = reference_,
                   .cause = "these activations belong to one call, but --inputs names another, or several",
                   .remedy = "name the inputs file of that call"});
    }
    return load_call(paths[0], model);
  }

  std::string reference_;
  std::string candidate_;
  std::vector<std::string> inputs_;
  std::string repro_;
  std::optional<std::string> dot_;
  /// What is said of generated inputs, before the report.
  std::string generation_;

  InputFlags generated_;
  MapFlags map_;
  ToleranceFlags tolerances_;
  RuntimeFlags runtimes_;
  bool auto_ = false;
  VerdictFlags verdict_;
};

const Registration locate_command = register_command<LocateCommand>("locate");

}  // namespace
}  // namespace onnxprobe::cli
