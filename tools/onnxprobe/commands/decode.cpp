#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../input_flags.hpp"
#include "../list_options.hpp"
#include "../map_flags.hpp"
#include "../recorded_outputs.hpp"
#include "../runtime_flags.hpp"
#include "../tolerance_flags.hpp"
#include "../verdict_flags.hpp"

namespace onnxprobe::cli {
namespace {

namespace fs = std::filesystem;

class DecodeCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Generate tokens with two decoders, each on its own cache, and say where they part";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe decode calls/ model.onnx",
            "onnxprobe decode model.onnx int4.onnx --inputs prompt.npz --steps 64 --max-kl 0.1 --html report.html",
            "onnxprobe decode calls/ decoder_model_merged.onnx --encoder encoder_model.onnx"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtimes_.with_reference_after(tolerances_.after(map_.after(verdict_.after(
        {{"REFERENCE", &reference_, "A decoder that is right, or a folder of recorded generate() calls"},
         {"CANDIDATE", &candidate_, "The decoder under suspicion"},
         {"--inputs", &inputs_, "A prompt, or a folder of them; beside a recording, the encoder's inputs", "PATH"},
         {"--steps", &steps_, "The most tokens for each prompt; 32, or all that were recorded, by default", "N"},
         {"--stop", &stop_, "A token that ends a text", "TOKEN"},
         {"--encoder", &encoder_, "The encoder whose result the candidate takes", "MODEL"},
         {"--reference-encoder", &reference_encoder_, "That of the reference; the same by default", "MODEL"}}))));
  }

  int run() override {
    if (steps_ && *steps_ < 1) refuse_argument("--steps must be 1 or more");
    const Runtime runtime = runtimes_.runtime();
    runtimes_.choose_reference_for(candidate_);
    const onnx::ModelProto candidate = load_structure(candidate_);
    const DecodeOptions options{.steps = steps_,
                                .stop_tokens = stop_tokens(),
                                .tolerance = tolerances_.tolerance(),
                                .compare = tolerances_.options(),
                                .map = map_.options(candidate),
                                .encoder = encoder_,
                                .reference_encoder = reference_encoder_,
                                .reference_runtime = runtimes_.reference(),
                                .memory = runtimes_.memory(),
                                .on_progress = show_progress,
                                .on_interim = show_interim};
    const bool is_recorded = fs::is_directory(reference_);
    DecodeReport report =
        is_recorded ? against_recording(runtime, candidate, options) : against_model(runtime, candidate, options);
    std::vector<std::string> sources = inputs_;
    if (is_recorded) sources.push_back(reference_);
    const int status = conclude(report, verdict_, sources);
    if (verdict_.html) ReportFile(*verdict_.html).write(to_html(report));
    return status;
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> stop_tokens() const {
    std::vector<std::int64_t> tokens;
    std::string all;
    for (const std::string& given : stop_) all.append(given).append(",");
    for (const std::string& text : comma_separated(all)) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), tokens.emplace_back());
      if (error != std::errc() || end != text.data() + text.size() || tokens.back() < 0)
        refuse_argument("--stop takes the number of a token, not " + as_typed(text));
    }
    return tokens;
  }

  /// The model must outlive the result.
  static LazyRecordings calls_at(std::vector<fs::path> paths, const onnx::ModelProto& model) {
    const std::size_t count = paths.size();
    return LazyRecordings(count,
                          [files = std::move(paths), &model](std::size_t i) { return load_call(files[i], model); });
  }

  [[nodiscard]] DecodeReport against_model(const Runtime& runtime, const onnx::ModelProto& candidate,
                                           const DecodeOptions& options) const {
    if (!is_model_file(reference_))
      refuse_argument(as_typed(reference_) + " is no model",
                      "name a decoder, or the folder that holds the calls of generate()");
    if (inputs_.empty())
      refuse_argument("a reference model needs a prompt", "name a file that holds input_ids with --inputs");
    return onnxprobe::decode(runtime, reference_, candidate_,
                             calls_at(find_inputs({inputs_.begin(), inputs_.end()}), candidate), options);
  }

  [[nodiscard]] DecodeReport against_recording(const Runtime& runtime, const onnx::ModelProto& candidate,
                                               DecodeOptions options) const {
    if (!inputs_.empty() && encoder_.empty())
      refuse_argument("a recording holds its own prompt",
                      "leave out --inputs, or name the --encoder that they are for");
    const onnx::ModelProto encoder = encoder_.empty() ? onnx::ModelProto() : load_structure(encoder_);
    const fs::path recorded_encoder = fs::path(reference_) / "encoder";
    if (!inputs_.empty()) {
      options.encoder_calls = calls_at(find_inputs({inputs_.begin(), inputs_.end()}), encoder);
    } else if (!encoder_.empty() && fs::is_directory(recorded_encoder)) {
      options.encoder_calls = calls_at(find_recordings({recorded_encoder}), encoder);
    }
    const std::vector<fs::path> paths = find_recordings({reference_});
    const LazyRecordings calls(paths.size(), [&](std::size_t i) { return load_recording(paths[i], &candidate); });
    DecodeReport report = onnxprobe::decode(runtime, calls, candidate_, options);
    try {
      if (report.wrong && !report.wrong->model.empty())
        report.located = located_by_activations(runtime, *report.wrong, options);
    } catch (const Error& error) {
      if (error.info().code != "nothing_matched" && error.info().code != "unmatched_input") throw;
      report.notes.push_back("the guilty node was not searched for: " + error.info().cause);
    }
    return report;
  }

  /// Nothing unless the recorder has written activations beside the call.
  static std::optional<LocateReport> located_by_activations(const Runtime& runtime, const WrongStep& wrong,
                                                            const DecodeOptions& options) {
    const fs::path activations = fs::path(wrong.call).replace_extension().replace_extension(".activations.onnx");
    if (!fs::exists(activations)) return std::nullopt;
    const bool is_encoder = wrong.model == options.encoder;
    return locate_by_activations(runtime, load_any(activations), wrong.model,
                                 load_call(wrong.call, load_structure(wrong.model)),
                                 {.tolerance = options.tolerance,
                                  .compare = is_encoder ? CompareOptions() : options.compare,
                                  .map = is_encoder ? MapOptions() : options.map,
                                  .reference_runtime = options.reference_runtime,
                                  .memory = options.memory,
                                  .on_progress = show_progress,
                                  .steps = load_steps_beside(activations, ".activations")});
  }

  std::string reference_;
  std::string candidate_;
  std::vector<std::string> inputs_;
  std::optional<std::int64_t> steps_;
  std::vector<std::string> stop_;
  std::string encoder_;
  std::string reference_encoder_;

  MapFlags map_;
  ToleranceFlags tolerances_;
  RuntimeFlags runtimes_;
  VerdictFlags verdict_;
};

const Registration decode_command = register_command<DecodeCommand>("decode");

}  // namespace
}  // namespace onnxprobe::cli
