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

class PrecisionCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Measure a quantised or float16 model, and name the nodes to keep precise";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe precision float32.onnx int8.onnx --inputs calls/ --keep 5",
            "onnxprobe precision float32.onnx int8.onnx --inputs calls/ --max-kl 0.1 --html report.html"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtimes_.with_reference_after(tolerances_.after(map_.after(generated_.after(verdict_.after(
        {{"REFERENCE", &reference_, "The model in full precision"},
         {"CANDIDATE", &candidate_, "The same model, quantised or in float16"},
         {"--inputs", &inputs_, "A file of inputs, or a folder of recordings; generated calls by default", "PATH"},
         {"--keep", &keep_, "Name this many of the reference's nodes to leave in full precision", "N"}})))));
  }

  int run() override {
    if (keep_.value_or(0) < 0) refuse_argument("--keep must be 0 or more");
    const Runtime runtime = runtimes_.runtime();
    runtimes_.choose_reference_for(reference_);
    const onnx::ModelProto candidate = load_structure(candidate_);
    const PrecisionOptions options{.tolerance = tolerances_.tolerance(),
                                   .compare = tolerances_.options(),
                                   .map = map_.options(candidate),
                                   .keep = keep_,
                                   .reference_runtime = runtimes_.reference(),
                                   .memory = runtimes_.memory(),
                                   .on_progress = show_progress,
                                   .on_interim = show_interim};
    PrecisionReport report = onnxprobe::precision(runtime, reference_, candidate_, calls(candidate), options);
    if (inputs_.empty())
      report.notes.emplace_back(
          "the inputs were generated; quantisation is fitted to real data, so give that with --inputs");
    const int status =
        conclude(report, verdict_, inputs_, {}, !report.match() && !report.keep.empty() ? repair_line() : "");
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report));
    return status;
  }

 private:
  /// The model must outlive the result.
  LazyRecordings calls(const onnx::ModelProto& candidate) {
    if (!inputs_.empty()) return generated_.given_calls(inputs_, candidate);
    const std::vector<Recording> made = generated_.generate(runtimes_, reference_).calls;
    return LazyRecordings(made.size(), [made](std::size_t i) { return made[i]; });
  }

  std::string reference_;
  std::string candidate_;
  std::vector<std::string> inputs_;
  std::optional<std::int64_t> keep_;

  InputFlags generated_;
  MapFlags map_;
  ToleranceFlags tolerances_;
  RuntimeFlags runtimes_;
  VerdictFlags verdict_;
};

const Registration precision_command = register_command<PrecisionCommand>("precision");

}  // namespace
}  // namespace onnxprobe::cli
