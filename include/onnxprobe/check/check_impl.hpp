#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/check/check.hpp>
#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/diagnosis.hpp>
#include <onnxprobe/check/evidence.hpp>
#include <onnxprobe/check/first_step.hpp>
#include <onnxprobe/check/unread_inputs.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/lint/versions.hpp>
#include <onnxprobe/store/structure.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

/// @throws Error if a rule names what the model lacks, or leaves out what no recording has.
inline void validate_rules(const onnx::ModelProto& model, const LazyRecordings& recordings,
                           const std::vector<MapRule>& rules) {
  for (const MapRule& rule : rules) {
    if (!rule.name.empty()) {
      if (parse_map_rule(model, rule.name + '=').name == rule.name) continue;
      fail("bad_map", concat("the model has no input or output ", quoted_name(rule.name)));
    }
    const auto has_item = [&](const Value& tree) {
      const std::vector<Leaf> all = leaves(tree);
      return std::any_of(all.begin(), all.end(),
                         [&](const Leaf& leaf) { return is_within_left_out(leaf.path, {rule}); });
    };
    bool is_found = false;
    for (std::size_t i = 0; !is_found && i < recordings.size(); ++i) {
      const Recording call = recordings[i];
      is_found = has_item(call.inputs) || has_item(call.outputs);
    }
    if (!is_found) {
      fail("bad_map", concat("no recording has an item ", quoted_name(rule.path), " to leave out"));
    }
  }
}

inline Subject with_reference(Subject subject, const std::optional<Runtime>& reference) {
  subject.reference = reference;
  return subject;
}

class CheckRun {
 public:
  CheckRun(const onnx::ModelProto& model, Subject subject, const LazyRecordings& recordings,
           const CheckOptions& options)
      : model_(model),
        recordings_(recordings),
        options_(options),
        runtime_(subject.runtime.info()),
        inputs_(graph::feedable_inputs(model)),
        in_use_(values_in_use(model.graph())),
        lint_warnings_(lint_warnings(model)),
        checker_(model, with_reference(std::move(subject), options.reference_runtime), options) {
    if (recordings.size() == 0) fail("no_recordings", "there is no call to check the model against");
    validate_rules(model, recordings, options.map.rules);
  }

  CheckReport run() && {
    CheckReport report{.findings = graph::lint_versions(model_, {runtime_, options_.max_opset}), .engine = runtime_};
    load();
    for (std::size_t i = 0; i < recordings_.size(); ++i) check_call(i);
    if (!first_steps_.empty()) remarks_.add_finding(first_step_finding(first_steps_));
    std::vector<Finding> classic = classic_mistakes();
    if (graph::has_code(classic, "baked-dim")) {
      std::erase_if(remarks_.findings, [](const Finding& finding) { return finding.code == "batch-dependent"; });
    }
    if (graph::has_code(classic, "baked-value")) {
      std::erase_if(remarks_.warnings, [](const Finding& warning) { return warning.code == "unread-input"; });
    }
    for (const Finding& warning : lint_warnings_) remarks_.add_warning(warning);
    for (auto* findings : {&classic, &remarks_.findings})
      report.findings.insert(report.findings.end(), findings->begin(), findings->end());
    report.warnings = std::move(remarks_.warnings);
    evidence_.report(report.warnings);
    for (CallFacts& facts : facts_) report.calls.push_back(std::move(facts.call));
    report.other_input_order = order_.other_for_inputs;
    report.other_output_order = order_.other_for_outputs;
    return report;
  }

 private:
  void progress(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  /// A model that is too new, that kills the engine, or that only the optimiser fails on, is a finding. Any other must
  /// load.
  void load() {
    progress("loading the model");
    checker_.load_failure = trace::engine_failure([&] { checker_.examiner.session(); });
    if (!checker_.load_failure || !graph::lint_versions(model_, {runtime_}).empty()) return;
    const std::optional<Finding> optimizer = checker_.examiner.failure_of_optimizer(*checker_.load_failure, {});
    if (runtime::is_fatal(*checker_.load_failure))
      remarks_.add_finding(fatal_finding("every call", *checker_.load_failure));
    if (optimizer) remarks_.add_finding(*optimizer);
    if (remarks_.findings.empty()) throw Error(*checker_.load_failure);
  }

  void check_call(std::size_t index) {
    progress(concat("call ", index + 1, " of ", recordings_.size()));
    const Recording recording = recordings_[index];
    CallOutcome outcome = checker_.check(recording, order_);
    if (!outcome.call.error && !outcome.call.match() && order_trials_left_ > 0) {
      --order_trials_left_;
      try_other_orders(recording, outcome);
    }
    if (outcome.call.error && runtime::is_fatal(*outcome.call.error))
      remarks_.add_finding(fatal_finding(outcome.trial.label, *outcome.call.error));
    auto examination = CallFacts::Examination::none;
    const bool fails = outcome.call.verdict() == Verdict::different && !checker_.load_failure;
    if (fails && is_first_step(recording)) {
      first_steps_.push_back(outcome.trial.label);
      examination = CallFacts::Examination::explained;
    } else if (fails && examinations_left_ > 0) {
      progress(concat("looking into call ", index + 1));
      examination = examine(outcome);
    }
    if (!recording.training_modules.empty()) {
      Finding recorded = recorded_training_finding(outcome.trial.label, recording.training_modules);
      const bool may_be_cause = !outcome.call.error && examination == CallFacts::Examination::inconclusive;
      may_be_cause ? remarks_.add_finding(std::move(recorded)) : remarks_.add_warning(std::move(recorded));
      if (may_be_cause) examination = CallFacts::Examination::explained;
    }
    const auto training = std::ranges::find(lint_warnings_, "training-mode", &Finding::code);
    if (training != lint_warnings_.end() && outcome.call.match() &&
        !graph::has_code(remarks_.findings, training->code) &&
        checker_.examiner.matches_by_optimizer(outcome.trial, outcome.judgement)) {
      remarks_.add_finding(lucky_match_finding(outcome.trial.label, *training));
    }
    remarks_.add({.warnings = unread_inputs(recording.inputs, outcome.call.inputs, in_use_)});
    remarks_.add(outcome.judgement.remarks);
    evidence_.add(outcome.trial, outcome.call.report);
    if (options_.on_call && !outcome.call.error) options_.on_call(outcome.call, outcome.recorded, outcome.actual);
    facts_.push_back(facts_of(outcome, inputs_));
    facts_.back().examination = examination;
  }

  bool is_first_step(const Recording& recording) {
    const std::optional<Recording> filled = with_filled_cross_cache(recording);
    return filled && checker_.check(*filled, order_).call.match();
  }

  /// The surest experiments come first.
  CallFacts::Examination examine(CallOutcome& outcome) {
    using Examination = CallFacts::Examination;
    Examiner& examiner = checker_.examiner;
    const Trial& trial = outcome.trial;
    Judgement& judgement = outcome.judgement;
    if (outcome.call.error && !is_among(outcome.call.error->code, {"run_failed", "crash"})) return Examination::none;
    --examinations_left_;
    if (outcome.call.error) {
      const std::optional<Finding> optimizer = examiner.failure_of_optimizer(*outcome.call.error, trial.feeds);
      if (optimizer) judgement.remarks.add_finding(*optimizer);
      return optimizer ? Examination::explained : Examination::inconclusive;
    }
    const bool is_explained = graph::has_code(judgement.remarks.findings, "float16-overflow") ||
                              examiner.is_random(trial, judgement) || examiner.has_stray_cast(trial, judgement) ||
                              examiner.is_rounding(trial, judgement) || examiner.is_optimizer(trial, judgement) ||
                              examiner.has_swapped_inputs(trial, judgement) || examiner.is_tie(trial, judgement) ||
                              examiner.is_tf32(trial, judgement) || examiner.is_engine(trial, judgement);
    const bool is_batch = !is_explained && examiner.depends_on_batch(trial, judgement);
    const bool fails_by_floor = std::ranges::any_of(judgement.report.leaves, [](const LeafReport& leaf) {
      return !leaf.match() && leaf.floor && leaf.floor->decides;
    });
    if (!is_explained && fails_by_floor && graph::has_quantization(model_))
      judgement.remarks.add_warning(quantized_warning(trial.label));
    outcome.call.report = judgement.report;
    return is_explained ? Examination::explained : is_batch ? Examination::batch : Examination::inconclusive;
  }

  /// Adopts another order of the cache only if this call, and every earlier one that matched, then matches.
  void try_other_orders(const Recording& recording, CallOutcome& outcome) {
    for (const CacheOrder order : checker_.rival_orders(recording, outcome)) {
      CallOutcome retried = checker_.check(recording, order);
      bool holds = retried.call.match();
      std::vector<CallFacts> earlier;
      for (std::size_t i = 0; holds && i < facts_.size(); ++i) {
        earlier.push_back(facts_of(checker_.check(recordings_[i], order), inputs_));
        holds = earlier.back().call.match() || !facts_[i].call.match();
      }
      if (!holds) continue;
      order_ = order;
      order_trials_left_ = 0;
      facts_ = std::move(earlier);
      outcome = std::move(retried);
      return;
    }
  }

  std::vector<Finding> classic_mistakes() {
    const bool any_is_wrong =
        std::any_of(facts_.begin(), facts_.end(), [](const CallFacts& facts) { return facts.ran_wrong(); });
    for (std::size_t i = 0; any_is_wrong && i < facts_.size(); ++i) {
      const std::vector<Path> paths = ignored_paths(facts_[i].call.inputs, in_use_);
      const Value inputs = paths.empty() ? Value() : recordings_[i].inputs;
      for (const Path& path : paths) facts_[i].ignored[place_text(path)] = ignored_argument(inputs.at(path));
    }
    const Retrial retrial{
        .model = [&]() -> const onnx::ModelProto& { return checker_.examiner.lab().flow.model.proto; },
        .check = [&](std::size_t call, const graph::Patch& patch) { return check_patched(call, patch); },
        .load_steps = options_.load_steps};
    return Diagnosis(model_, facts_, retrial).findings();
  }

  CallFacts check_patched(std::size_t call, const graph::Patch& patch) {
    progress(concat("trying another size for call ", call + 1));
    CallChecker checker(model_, checker_.examiner.patched(patch), options_);
    return facts_of(checker.check(recordings_[call], order_), inputs_);
  }

  const onnx::ModelProto& model_;
  const LazyRecordings& recordings_;
  const CheckOptions& options_;
  RuntimeInfo runtime_;
  std::vector<ValueInfo> inputs_;
  graph::NameSet in_use_;
  std::vector<Finding> lint_warnings_;
  CallChecker checker_;
  std::vector<CallFacts> facts_;
  /// The labels of the calls that only lack their cross-attention cache.
  std::vector<std::string> first_steps_;
  Remarks remarks_;
  Evidence evidence_;
  CacheOrder order_;
  /// More than one, since a call may fail for another reason under every order.
  int order_trials_left_ = 3;
  /// Each costs several runs of the model, and calls mostly fail alike.
  int examinations_left_ = 4;
};

}  // namespace onnxprobe::detail::check

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                          const LazyRecordings& recordings, const CheckOptions& options) {
  const onnx::ModelProto structure = load_structure(model);
  return detail::check::CheckRun(structure, detail::check::subject_in_file(runtime, model, structure), recordings,
                                 options)
      .run();
}

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  return check(runtime, model, detail::store::recordings_in(recordings), options);
}

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const onnx::ModelProto& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  detail::check::Subject subject{runtime, [&](const Runtime& engine) { return engine.load(model); },
                                 [&] { return detail::store::ModelFile{.proto = model}; },
                                 detail::graph::has_float16(model)};
  const LazyRecordings calls = detail::store::recordings_in(recordings);
  return detail::check::CheckRun(model, std::move(subject), calls, options).run();
}

}  // namespace onnxprobe
