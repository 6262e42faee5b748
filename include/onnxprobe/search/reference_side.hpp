#pragma once

// Runs the reference on each call, and holds it to what was recorded and to itself.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/search/options.hpp>
#include <onnxprobe/search/state.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::search {

class ReferenceSide {
 public:
  ReferenceSide(const Runtime& engine, const std::filesystem::path& file, const trace::Workspace& workspace,
                const MapOptions& map, const SearchOptions& options)
      : subject(engine, file, workspace),
        feeder_(subject, judge::rules_for_inputs(map, subject.structure())),
        options_(options) {}

  /// @return Why the reference does not run, if it does not.
  [[nodiscard]] std::optional<ErrorInfo> run(const Recording& call) {
    judge::Outcome outcome = feeder_.run_in_best_order(call);
    if (outcome.failure) return outcome.failure;
    remarks.add(subject.placement_remarks());
    if (!call.outputs.is_none() && !graph::has_code(remarks.findings, "reference-differs")) hold_to_recording(outcome);
    // The candidate is held to all that the reference gives, and not only to the part that was recorded.
    if (outcome.trial.adapt) outcome.trial.outputs = subject.run(outcome.trial.feeds).outputs;
    results_.push_back(
        {outcome.input_mapping, feeder_.order.other_for_inputs, {subject.workspace.store, outcome.trial.outputs}});
    return std::nullopt;
  }

  [[nodiscard]] Value outputs(std::size_t call) const { return results_[call].outputs.get(); }
  [[nodiscard]] const Mapping& inputs(std::size_t call) const { return results_[call].inputs; }

  /// Tells the candidate's trial of a call how the expected outputs round.
  void describe_itself(std::size_t index, const Recording& call, bool is_one_model, judge::Outcome& candidate) {
    candidate.trial.quantizers = quantizers_;
    if (is_one_model) return;
    candidate.trial.jitter_reference = [this, fed = feeds(index, call),
                                        links = candidate.output_mapping.links](const trace::JitterOptions& options) {
      const auto executor = trace::unfolded(subject.executor(), {fed}).executor;
      std::vector<trace::NamedTrace> renamed;
      for (const trace::Trace& run : trace::jitter(*executor, fed, options).runs) {
        trace::NamedTrace& outputs = renamed.emplace_back();
        for (const Link& link : links) {
          const auto output = run.find(executor->graph.find(link.path.dotted()));
          if (output != run.end()) outputs[link.name] = output->second;
        }
      }
      return renamed;
    };
  }

  /// Makes room for the tensors of another call.
  void forget(std::size_t call) { results_[call].outputs = {}; }

  /// Every tensor of one call.
  judge::Reference expose(std::size_t index, const Recording& call, const trace::Opens& opens) {
    judge::Outcome whole{&subject,
                         {.label = judge::call_label(call.name),
                          .feeds = feeds(index, call),
                          .outputs = outputs(index),
                          .quantizers = quantizers_}};
    const auto executor = trace::unfolded(subject.executor(), {whole.trial.feeds}, opens).executor;
    const graph::Graph& graph = executor->graph;
    trace::Traces exposed =
        trace::expose(*executor, whole.trial.feeds, options_.progress_in("tracing the reference", graph));
    if (!exposed.failures.empty())
      remarks.add_warning(judge::untraced_warning(exposed.failures[0], "the reference's tensors after it are unknown"));
    trace::Trace& run = exposed.runs[0];
    judge::expect(judge::without_padding(trace::outputs_of(graph, run), subject.padding_in(whole.trial.feeds)), {},
                  whole.trial);
    if (!subject.engine.lower_optimization_levels().empty()) hold_to_itself(whole);
    for (std::size_t i = 0; i < whole.trial.outputs.size(); ++i)
      run.try_emplace(graph.find(whole.trial.outputs.key(i).str()),
                      trace::Kept::borrowed(whole.trial.outputs.items()[i]));
    judge::Reference reference(graph, run, judge::Reference::Kind::model);
    reference.executor = executor;
    return reference;
  }

  judge::Subject subject;
  judge::Remarks remarks;

 private:
  struct Result {
    Mapping inputs;
    bool has_other_order;
    trace::KeptDict outputs;
  };

  [[nodiscard]] Value feeds(std::size_t index, const Recording& call) const {
    return feeder_.mapped_inputs(call, results_[index].has_other_order).feeds;
  }

  /// The first leaf whose error rounding does not explain.
  static std::optional<LeafReport> first_wrong_leaf(judge::Outcome& outcome) {
    const judge::Trial& trial = outcome.trial;
    if (judge::is_same(trial.expected, judge::items_named_like(trial.outputs, trial.expected))) return std::nullopt;
    judge::decide(outcome);
    const auto wrong = std::ranges::find_if_not(outcome.report.leaves, &LeafReport::match);
    return wrong == outcome.report.leaves.end() ? std::nullopt : std::optional(*wrong);
  }

  void hold_to_recording(judge::Outcome& outcome) {
    const judge::Trial& trial = outcome.trial;
    const Tolerance& tolerance = options_.limits.tolerance;
    if (judge::sets_limit(tolerance) &&
        judge::compare_outputs(trial.expected, judge::items_named_like(trial.outputs, trial.expected), tolerance, {}))
      return;
    const auto wrong = first_wrong_leaf(outcome);
    if (!wrong) return;
    remarks.add_finding(
        {"reference-differs", place_text(wrong->path),
         concat("the reference itself misses the recorded outputs of ", trial.label, " by more than rounding: in ",
                place_text(wrong->path), ", ", compare::problem_text(*wrong)),
         "run `check` on the reference, since a fault that both models share cannot be found by comparing them"});
  }

  void hold_to_itself(judge::Outcome& whole) {
    if (!first_wrong_leaf(whole)) return;
    const double threshold = probes::fusion_threshold(whole.trial.expected, whole.trial.outputs, subject.dtype);
    const auto found = probes::find_fusion(subject.engine, subject.executor(), whole.trial.feeds, {threshold});
    const graph::Site last = found ? found->suspects()[0] : graph::Site();
    remarks.add_finding({"optimizer", graph::place_of(last),
                         concat("the reference's outputs change beyond rounding when the runtime fuses its nodes",
                                last ? " up to " + graph::describe_node(last) : ""),
                         "run the reference unoptimised, as is the default"});
  }

  judge::Feeder feeder_;
  const SearchOptions& options_;
  std::vector<Result> results_;
  const trace::Quantizers quantizers_ = subject.is_quantized ? trace::Quantizers::flipping : trace::Quantizers::held;
};

}  // namespace onnxprobe::detail::search
