#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/check/check.hpp>
#include <onnxprobe/check/diagnosis.hpp>
#include <onnxprobe/check/failed_calls.hpp>
#include <onnxprobe/check/first_step.hpp>
#include <onnxprobe/check/lead.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/lint/versions.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <onnxprobe/judge/unread_inputs.hpp>
#include <onnxprobe/probes/batch.hpp>
#include <onnxprobe/probes/explanations.hpp>
#include <onnxprobe/probes/optimizer.hpp>
#include <onnxprobe/probes/repeat.hpp>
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

class CheckRun {
 public:
  CheckRun(judge::Subject& subject, const LazyRecordings& recordings, const CheckOptions& options)
      : subject_(subject),
        model_(subject.structure()),
        recordings_(recordings),
        options_(options),
        runtime_(subject.engine.info()),
        inputs_(graph::feedable_inputs(model_)),
        in_use_(judge::values_in_use(model_.graph())),
        lint_warnings_(lint_warnings(model_)),
        checker_(subject, options) {
    if (recordings.size() == 0) fail("no_recordings", "there is no call to check the model against");
    if (options.pool && !judge::has_gates(options.tolerance, options.compare))
      fail("bad_argument", "only gates can be pooled, and none is given",
           "add one, such as --min-top1 0.99 or --min-snr 30");
    validate_rules(model_, recordings, options.map.rules);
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
    failed_calls_.report(report.warnings);
    Pool pool;
    for (CallFacts& facts : facts_) {
      pool.add(report.calls.size(), facts.contributions);
      report.calls.push_back(std::move(facts.call));
    }
    report.pooled = pool.outputs();
    if (report.findings.empty()) report.lead = lead_for(report.calls, subject_.file, options_.map);
    report.other_input_order = checker_.feeder.order.other_for_inputs;
    report.other_output_order = checker_.feeder.order.other_for_outputs;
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
    const std::optional<ErrorInfo> failure = subject_.load();
    has_loaded_ = !failure;
    if (!failure || !graph::lint_versions(model_, {runtime_}).empty()) return;
    const std::optional<Finding> optimizer = probes::failure_of_optimizer(subject_, *failure, {});
    if (runtime::is_fatal(*failure)) remarks_.add_finding(judge::fatal_finding("every call", *failure));
    if (optimizer) remarks_.add_finding(*optimizer);
    if (remarks_.findings.empty()) throw Error(*failure);
  }

  /// For a call that matches: whether it does so only since the optimiser drops a node that is in training mode.
  static bool matches_by_optimizer(CallOutcome& outcome) {
    const Value exposed = outcome.measure_floor().exposed;
    return exposed.size() == outcome.trial.outputs.size() && !outcome.is_right(exposed);
  }

  void check_call(std::size_t index) {
    progress(concat("call ", index + 1, " of ", recordings_.size()));
    const Recording recording = recordings_[index];
    CallOutcome outcome = checker_.check(recording, checker_.feeder.order);
    if (!outcome.threw_when_recorded && !outcome.call.error && !outcome.passes_alone() && order_trials_left_ > 0) {
      --order_trials_left_;
      try_other_orders(recording, outcome);
    }
    if (outcome.call.error && runtime::is_fatal(*outcome.call.error))
      remarks_.add_finding(judge::fatal_finding(outcome.trial.label, *outcome.call.error));
    auto examination = CallFacts::Examination::none;
    differing_ += outcome.call.verdict() == Verdict::different ? 1 : 0;
    judge::tell_interim(options_.on_interim, differing_, index + 1, recordings_.size());
    const bool fails = outcome.call.verdict() == Verdict::different && has_loaded_;
    if (fails && is_first_step(recording)) {
      first_steps_.push_back(outcome.trial.label);
      outcome.call.finding = first_step_finding(first_steps_).code;
      examination = CallFacts::Examination::explained;
    } else if (fails && examinations_left_ > 0) {
      progress(concat("looking into call ", index + 1));
      examination = examine(outcome);
      if (!outcome.remarks.findings.empty()) outcome.call.finding = outcome.remarks.findings.back().code;
    }
    if (!recording.training_modules.empty()) {
      Finding recorded = judge::recorded_training_finding(outcome.trial.label, recording.training_modules);
      const bool may_be_cause = !outcome.call.error && examination == CallFacts::Examination::inconclusive;
      remarks_.add(std::move(recorded), may_be_cause);
      if (may_be_cause) examination = CallFacts::Examination::explained;
    }
    const auto training = std::ranges::find(lint_warnings_, "training-mode", &Finding::code);
    if (training != lint_warnings_.end() && outcome.call.match() &&
        !graph::has_code(remarks_.findings, training->code) && matches_by_optimizer(outcome)) {
      remarks_.add_finding(judge::lucky_match_finding(outcome.trial.label, *training));
    }
    remarks_.add({.warnings = judge::unread_inputs(recording.inputs, outcome.call.inputs, in_use_)});
    remarks_.add(outcome.remarks);
    evidence_.add(outcome.trial, outcome.call.report);
    if (outcome.threw_when_recorded) {
      failed_calls_.add(outcome.trial.label, recording.failure, outcome.call);
    } else if (options_.on_call && !outcome.call.error) {
      options_.on_call(outcome.call, outcome.expected, outcome.actual);
    }
    facts_.push_back(facts_of(outcome, inputs_));
    facts_.back().examination = examination;
  }

  bool is_first_step(const Recording& recording) {
    const std::optional<Recording> filled = with_filled_cross_cache(recording);
    return filled && checker_.check(*filled, checker_.feeder.order).call.match();
  }

  /// The surest experiments come first.
  CallFacts::Examination examine(CallOutcome& outcome) {
    using Examination = CallFacts::Examination;

    const judge::Trial& trial = outcome.trial;

    if (outcome.call.error && !is_among(outcome.call.error->code, {"run_failed", "crash"})) return Examination::none;
    --examinations_left_;
    if (outcome.call.error) {
      const std::optional<Finding> optimizer = probes::failure_of_optimizer(subject_, *outcome.call.error, trial.feeds);
      if (optimizer) outcome.remarks.add_finding(*optimizer);
      return optimizer ? Examination::explained : Examination::inconclusive;
    }
    const bool is_explained = graph::has_code(outcome.remarks.findings, "float16-overflow") ||
                              probes::is_random(outcome) || judge::blame_stray_casts(outcome) ||
                              probes::is_rounding(outcome) || probes::is_optimizer(outcome) ||
                              probes::has_swapped_inputs(outcome) || judge::excuse_ties(outcome) ||
                              probes::is_tf32(outcome) || probes::is_engine(outcome);
    const bool is_batch = !is_explained && probes::depends_on_batch(outcome);
    const bool fails_by_floor = std::ranges::any_of(outcome.report.leaves, [](const LeafReport& leaf) {
      return !leaf.match() && leaf.floor && leaf.floor->decides;
    });
    if (!is_explained && fails_by_floor && subject_.is_quantized)
      outcome.remarks.add_warning(judge::quantized_warning(trial.label));
    outcome.call.report = outcome.report;
    return is_explained ? Examination::explained : is_batch ? Examination::batch : Examination::inconclusive;
  }

  /// Adopts another order of the cache only if this call, and every earlier one that matched, then matches.
  void try_other_orders(const Recording& recording, CallOutcome& outcome) {
    for (const judge::CacheOrder order : checker_.feeder.rival_orders(recording, outcome)) {
      CallOutcome retried = checker_.check(recording, order);
      bool holds = retried.passes_alone();
      std::vector<CallFacts> earlier;
      for (std::size_t i = 0; holds && i < facts_.size(); ++i) {
        earlier.push_back(facts_of(checker_.check(recordings_[i], order), inputs_));
        holds = earlier.back().call.match() || !facts_[i].call.match();
      }
      if (!holds) continue;
      checker_.feeder.order = order;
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
      const std::vector<Path> paths = judge::ignored_paths(facts_[i].call.inputs, in_use_);
      const Value inputs = paths.empty() ? Value() : recordings_[i].inputs;
      for (const Path& path : paths) facts_[i].ignored[place_text(path)] = ignored_argument(inputs.at(path));
    }
    const Retrial retrial{
        .outline = [&] { return subject_.outline(); },
        .check = [&](std::size_t call, const graph::Patch& patch) { return check_patched(call, patch); },
        .load_steps = options_.load_steps};
    return Diagnosis(model_, facts_, retrial).findings();
  }

  CallFacts check_patched(std::size_t call, const graph::Patch& patch) {
    progress(concat("trying another size for call ", call + 1));
    const std::unique_ptr<judge::Subject> patched = subject_.patched(patch);
    const CallChecker checker(*patched, options_);
    const runtime::TimeLimit limit(subject_.workspace.trial_limit());
    return facts_of(checker.check(recordings_[call], checker_.feeder.order), inputs_);
  }

  judge::Subject& subject_;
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
  judge::Remarks remarks_;
  judge::Evidence evidence_;
  FailedCalls failed_calls_;
  bool has_loaded_ = false;
  std::size_t differing_ = 0;
  /// More than one, since a call may fail for another reason under every order.
  int order_trials_left_ = 3;
  /// Each costs several runs of the model, and calls mostly fail alike.
  int examinations_left_ = 4;
};

}  // namespace onnxprobe::detail::check

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                          const LazyRecordings& recordings, const CheckOptions& options) {
  detail::judge::Subject subject(runtime, model, detail::trace::Workspace(options.memory), options.reference_runtime);
  return detail::check::CheckRun(subject, recordings, options).run();
}

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  return check(runtime, model, detail::store::recordings_in(recordings), options);
}

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const onnx::ModelProto& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  detail::judge::Subject subject(runtime, detail::store::ModelFile{.proto = model},
                                 detail::trace::Workspace(options.memory), options.reference_runtime);
  const LazyRecordings calls = detail::store::recordings_in(recordings);
  return detail::check::CheckRun(subject, calls, options).run();
}

}  // namespace onnxprobe
