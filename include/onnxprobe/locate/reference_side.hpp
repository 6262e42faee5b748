#pragma once

#include <filesystem>
#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/inquiry.hpp>
#include <onnxprobe/trace/jitter.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::locate {

/// Runs the reference on each call, and holds it to what was recorded and to itself.
class ReferenceSide {
 public:
  ReferenceSide(const Runtime& runtime, const std::filesystem::path& file, const trace::TensorStore& store,
                const LocateOptions& options)
      : runner(runtime, file, store, options.map, no_tolerance, no_options, true),
        runtime_(runtime),
        store_(store),
        tolerance_(options.tolerance) {
    runner.keep_rules_for_inputs();
  }

  /// @return Why the reference does not run, if it does not.
  [[nodiscard]] std::optional<ErrorInfo> run(const Recording& call) {
    Outcome outcome = runner.run(call, call.unshaped_outputs.empty()
                                           ? call.outputs
                                           : check::with_shapes_of(runner.run(call, {}).trial.outputs, call));
    if (outcome.failure) return outcome.failure;
    remarks.add(runner.examiner.placement_remarks());
    if (!is_plainly_right(outcome) && !graph::has_code(remarks.findings, "reference-differs"))
      hold_to_recording(outcome);
    Result& result = results_.emplace_back(Result{.inputs = outcome.inputs});
    for (std::size_t i = 0; i < outcome.trial.outputs.size(); ++i) {
      result.outputs.emplace_back(outcome.trial.outputs.key(i), store_.keep(outcome.trial.outputs.items()[i]));
    }
    result.other_order = runner.turns_inputs();
    return std::nullopt;
  }

  [[nodiscard]] Value outputs(std::size_t call) const {
    std::vector<Entry> entries;
    for (const auto& [name, value] : results_[call].outputs) entries.push_back({name, value.get()});
    return Value::dict(std::move(entries));
  }

  [[nodiscard]] const Mapping& inputs(std::size_t call) const { return results_[call].inputs; }

  /// Tells the candidate's trial of a call how the expected outputs round.
  void describe_itself(std::size_t index, const Recording& call, bool is_one_model, Outcome& candidate) {
    candidate.trial.quantizers = quantizers_;
    if (is_one_model) return;
    candidate.trial.jitter_reference = [this, feeds = runner.feeds(call, results_[index].other_order),
                                        links = candidate.outputs.links](const trace::JitterOptions& options) {
      const trace::Lab& lab = runner.examiner.lab();
      std::vector<trace::NamedRun> renamed;
      for (const trace::Run& run :
           trace::jitter(lab, trace::run_from(lab.flow, feeds), lab.flow.outputs(), options).runs) {
        trace::NamedRun& outputs = renamed.emplace_back();
        for (const Link& link : links) {
          const auto output = run.find(lab.flow.find(link.path.dotted()));
          if (output != run.end()) outputs[link.name] = output->second;
        }
      }
      return renamed;
    };
  }

  /// Every tensor of one call. The outputs of the others are dropped.
  trace::Run expose(std::size_t index, const Recording& call, const LocateOptions& options) {
    Outcome whole{.trial = {.label = check::call_label(call.name),
                            .feeds = runner.feeds(call, results_[index].other_order),
                            .outputs = outputs(index),
                            .quantizers = quantizers_}};
    for (Result& result : results_) result.outputs.clear();
    const trace::Lab& lab = runner.examiner.lab();
    trace::Runs exposed =
        trace::expose(lab, whole.trial.feeds, progress_in(options, "tracing the reference", lab.flow.nodes.size()));
    if (!exposed.failures.empty())
      remarks.add_warning(
          check::untraced_warning(lab.flow, exposed.failures[0], "the reference's tensors after it are unknown"));
    trace::Run& run = exposed.runs[0];
    runner.expect(trace::outputs_of(lab, run), whole.trial);
    if (!is_plainly_right(whole) && !runtime_.lower_optimization_levels().empty()) hold_to_itself(whole, lab);
    for (std::size_t i = 0; i < whole.trial.outputs.size(); ++i) {
      run.try_emplace(lab.flow.find(whole.trial.outputs.key(i).str()), Kept::borrowed(whole.trial.outputs.items()[i]));
    }
    return std::move(run);
  }

  Runner runner;
  check::Remarks remarks;

 private:
  static constexpr Tolerance no_tolerance{.check_dtype = false};
  static inline const CompareOptions no_options;

  struct Result {
    Mapping inputs = {};
    bool other_order = false;
    std::vector<std::pair<Key, Kept>> outputs = {};
  };

  static bool is_plainly_right(const Outcome& outcome) {
    return outcome.distance() <= trace::same_within(DType::float32);
  }

  /// The first leaf whose error rounding does not explain.
  std::optional<LeafReport> first_wrong_leaf(const Outcome& outcome) {
    const Report report = runner.examiner.judge(outcome.trial).report;
    const auto wrong = std::ranges::find_if_not(report.leaves, &LeafReport::match);
    return wrong == report.leaves.end() ? std::nullopt : std::optional(*wrong);
  }

  void hold_to_recording(const Outcome& outcome) {
    const check::Trial& trial = outcome.trial;
    if (!check::has_no_limits(tolerance_, {}) &&
        check::compare_outputs(trial.expected, items_named_like(trial.outputs, trial.expected), tolerance_, {}))
      return;
    const auto wrong = first_wrong_leaf(outcome);
    if (!wrong) return;
    remarks.add_finding(
        {"reference-differs", place_text(wrong->path),
         concat("the reference itself misses the recorded outputs of ", outcome.trial.label,
                " by more than rounding: in ", place_text(wrong->path), ", ", compare::problem_text(*wrong)),
         "run `check` on the reference, since a fault that both models share cannot be found by comparing them"});
  }

  void hold_to_itself(const Outcome& whole, const trace::Lab& lab) {
    if (!first_wrong_leaf(whole)) return;
    const double threshold = fusion_threshold(whole.trial.expected, whole.trial.outputs,
                                              graph::has_float16(runner.structure) ? DType::float16 : DType::float32);
    const std::optional<WrongFusion> found = FusionSearch(runtime_, lab, whole.trial.feeds, threshold).shortest();
    const onnx::NodeProto* last = found ? lab.flow.nodes[found->cut.nodes.back()].proto : nullptr;
    remarks.add_finding({"optimizer", last != nullptr ? check::node_place(*last) : "",
                         concat("the reference's outputs change beyond rounding when the runtime fuses its nodes",
                                last != nullptr ? " up to " + graph::describe_node(*last) : ""),
                         "run the reference unoptimised, as is the default"});
  }

  const Runtime& runtime_;
  trace::TensorStore store_;
  const Tolerance& tolerance_;
  std::vector<Result> results_;
  const trace::Quantizers quantizers_ =
      graph::has_quantization(runner.structure) ? trace::Quantizers::flipping : trace::Quantizers::held;
};

}  // namespace onnxprobe::detail::locate
