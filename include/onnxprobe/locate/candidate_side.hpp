#pragma once

#include <filesystem>
#include <map>
#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/evidence.hpp>
#include <onnxprobe/check/unread_inputs.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/locate/engines.hpp>
#include <onnxprobe/locate/inquiry.hpp>
#include <string>

namespace onnxprobe::detail::locate {

/// Runs the candidate on each call, and then looks into the one that is furthest off.
class CandidateSide {
 public:
  CandidateSide(const Runtime& runtime, const std::filesystem::path& file, const trace::TensorStore& store,
                const LocateOptions& options)
      : runner(runtime, file, store, options.map, options.tolerance, options.compare, options.auto_tolerance,
               options.reference_runtime),
        runtime_(runtime),
        options_(options) {}

  /// `prepare` may tell the trial more of where `expected` comes from.
  void run(const Recording& call, const Value& expected, const std::function<void(Outcome&)>& prepare = {}) {
    Outcome outcome = runner.run(call, expected);
    if (!outcome.failure && outcome.outputs.links.empty()) {
      throw Error({.code = "nothing_matched",
                   .file = utf8_of(runner.file),
                   .cause = concat(
                       "none of its outputs, ", printable(string_type(outcome.trial.outputs, {.with_shape = true})),
                       ", pairs with one of the reference's, ", printable(string_type(expected, {.with_shape = true}))),
                   .remedy = "pair them with --map NAME=PATH"});
    }
    if (prepare) prepare(outcome);
    if (!outcome.failure) outcome.judgement = runner.examiner.judge(outcome.trial);
    remarks.add(outcome.judgement.remarks);
    remarks.add({.warnings = check::unread_inputs(call.inputs, outcome.inputs, in_use_)});
    evidence_.add(outcome.trial, outcome.judgement.report);
    report.calls.push_back({call.name.empty() ? concat("call ", report.calls.size()) : call.name,
                            !outcome.failure && outcome.judgement.is_match(),
                            outcome.failure ? outcome.failure->cause : ""});
    if (report.calls.size() > 1 && outcome.badness() <= worst.badness()) return;
    report.call = report.calls.size() - 1;
    worst = std::move(outcome);
  }

  /// For a call that has killed the reference, which is the same model, so that nothing is expected of it.
  bool fails_too(const Recording& call) {
    worst = runner.run(call, {});
    runner.expect(Value::dict({}), worst.trial);
    runner.examiner.close_session();
    if (worst.failure) report.calls.push_back({call.name.empty() ? "a call" : call.name, false, worst.failure->cause});
    return worst.failure.has_value();
  }

  [[nodiscard]] bool has_died() const { return worst.failure && runtime::is_fatal(*worst.failure); }

  /// The experiments that need the whole model loaded. Its session ends with them.
  void finish_calls() {
    if (!worst.failure && !worst.match() && !runner.examiner.is_random(worst.trial, worst.judgement)) {
      runner.examiner.has_swapped_inputs(worst.trial, worst.judgement);
      runner.examiner.is_tf32(worst.trial, worst.judgement);
    }
    runner.examiner.close_session();
  }

  /// Whether the call that is furthest off goes wrong on this engine only, and not on the reference's.
  bool is_engine_to_blame() {
    const Runtime* trusted = worst.match() ? nullptr : runner.examiner.other_engine();
    bool is_right = false;
    if (trusted == nullptr) return false;
    trace::engine_failure([&] {
      Outcome there{.trial = worst.trial};
      there.trial.outputs = trusted->load(runner.file).run(there.trial.feeds).clone();
      is_right =
          there.distance() <= trace::same_within(DType::float32) || runner.examiner.judge(there.trial).is_match();
    });
    return is_right;
  }

  LocateReport conclude(Reference& reference, std::map<std::string, std::string> counterparts) && {
    inquire({runtime_, options_, runner, worst, reference, std::move(counterparts)}, report);
    return std::move(*this).finish();
  }

  /// For one model on two engines, or one that kills its engine. It needs no other model.
  LocateReport conclude_by_node() && {
    if (!worst.match() || worst.judgement.is_undecided()) inquire_by_node(runtime_, options_, runner, worst, report);
    return std::move(*this).finish();
  }

  Runner runner;
  Outcome worst;
  check::Remarks remarks;
  LocateReport report;

 private:
  LocateReport finish() && {
    report.engine = runtime_.info();
    if (has_died()) {
      const std::string place = !report.culprit                ? ""
                                : report.culprit->name.empty() ? report.culprit->outputs.at(0)
                                                               : report.culprit->name;
      remarks.add_finding(check::fatal_finding(worst.trial.label, *worst.failure, place));
    }
    remarks.add(worst.judgement.remarks);
    // A fault that was found settles what the outputs left open.
    if (report.fault != Fault::none) {
      std::erase_if(remarks.warnings,
                    [](const Finding& warning) { return warning.undecided && warning.code == "tie"; });
      if (!worst.judgement.excused.empty()) report.calls.at(report.call).match = false;
    }
    for (const Finding& warning : lint_warnings(runner.structure)) remarks.add_warning(warning);
    report.findings = std::move(remarks.findings);
    report.warnings = std::move(remarks.warnings);
    evidence_.report(report.warnings);
    report.outputs = worst.judgement.report;
    report.expected_outputs = worst.trial.expected.clone();
    report.actual_outputs = worst.judgement.outputs;
    report.inputs = worst.inputs;
    report.output_mapping = worst.outputs;
    const Mapping& paired = worst.outputs;
    if (!paired.unmatched.empty())
      report.notes.push_back("not compared, since the reference lacks them: " +
                             printable(join(paired.unmatched, ", ")));
    if (!paired.unused.empty())
      report.notes.push_back("not compared, since the candidate lacks them: " +
                             printable(join(paired.unused, ", ", place_text)));
    return std::move(report);
  }

  const Runtime& runtime_;
  const LocateOptions& options_;
  const graph::NameSet in_use_ = check::values_in_use(runner.structure.graph());
  check::Evidence evidence_;
};

}  // namespace onnxprobe::detail::locate
