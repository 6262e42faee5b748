#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/inputs/generate.hpp>
#include <onnxprobe/repair/barriers.hpp>
#include <onnxprobe/repair/choose.hpp>
#include <onnxprobe/repair/declarations.hpp>
#include <onnxprobe/repair/drafts.hpp>
#include <onnxprobe/repair/from_reference.hpp>
#include <onnxprobe/repair/islands.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/self_test/suite.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::repair {

class Workshop {
 public:
  Workshop(const Runtime& engine, const std::filesystem::path& model, const std::filesystem::path& output,
           const LazyRecordings& calls, const RepairOptions& options)
      : engine_(engine),
        options_(options),
        original_(model),
        output_(output),
        has_reference_(is_other_file(options.reference, model)),
        trusted_(options.reference_runtime.value_or(runtime::unoptimized(engine))),
        workspace_(options.memory),
        drafts_(output, has_reference_ ? std::vector{model, options.reference} : std::vector{model}),
        generated_(calls.size() > 0
                       ? std::vector<Recording>()
                       : generate_inputs(trusted_, has_reference_ ? options.reference : model, options.generate).calls),
        calls_(calls.size() > 0 ? calls : store::recordings_in(generated_)),
        file_(model) {}

  RepairReport run() && {
    // Each round undoes one kind of harm, or the faults that one search shows.
    constexpr int most_rounds = 8;
    report_ = {.calls = calls_.size(), .engine = engine_.info(), .strict = options_.strict};
    exam_.emplace(trusted_, has_reference_ ? options_.reference : own_reference(), calls_, options_, workspace_);
    std::optional<Grade> grade = measured(*open(original_, engine_), report_.before, Exam::Rigour::trial);
    for (int round = 0; grade; ++round) {
      if (file_ != original_ || grade->passes) grade = examined_draft();
      if (grade && (round == most_rounds || !edit(*grade))) break;
    }
    report_.findings = std::move(remarks_.findings);
    report_.warnings = std::move(remarks_.warnings);
    return std::move(report_);
  }

 private:
  static bool is_other_file(const std::filesystem::path& reference, const std::filesystem::path& model) {
    std::error_code ignored;
    return !reference.empty() && !equivalent(reference, model, ignored);
  }

  void tell(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  [[nodiscard]] std::shared_ptr<judge::Subject> open(const std::filesystem::path& file, const Runtime& engine) const {
    return std::make_shared<judge::Subject>(engine, file, workspace_, trusted_);
  }

  /// Makes the edits that need no search. @return A model that computes what the result means to, in float32.
  std::filesystem::path own_reference() {
    std::shared_ptr<judge::Subject> model = open(file_, trusted_);
    graph::Patch patch;
    stop_training(model->graph(), patch, report_.edits);
    open_wrong_sizes(*model, calls_, options_.map, patch, report_.edits);
    if (!patch.empty()) model = open(file_ = drafts_.write(model->finished(patch)->graph().model), trusted_);
    if (model->dtype != DType::float16) return file_;
    const Value feeds = map_inputs(model->structure(), calls_[0].inputs, options_.map).feeds;
    return drafts_.write(model->finished(Islands(model, feeds).everywhere())->graph().model);
  }

  Grade measured(judge::Subject& model, RepairFigures& figures, Exam::Rigour rigour) {
    Grade grade = exam_->grade(model, exam_->seen, rigour);
    figures = {grade.outputs, grade.failure ? grade.failure->cause : "", size_on_disk(model.file)};
    if (grade.failure) return grade;
    const judge::Feeder feeder(model, options_.map);
    const Value feeds = feeder.mapped_inputs({{}, calls_[0].inputs}, false).feeds;
    // A short run is mostly noise, so the best of several counts.
    constexpr int most_runs = 5;
    constexpr double enough_seconds = 0.1;
    figures.seconds = infinity;
    for (int run = 0; run == 0 || (run < most_runs && figures.seconds < enough_seconds); ++run) {
      const runtime::Stopwatch watch;
      static_cast<void>(model.attempt(feeds));
      figures.seconds = std::min(figures.seconds, watch.elapsed().count());
    }
    return grade;
  }

  /// Reads the file back, and publishes it if all is well. @return Its grade, if further edits may help.
  std::optional<Grade> examined_draft() {
    // Gates are met narrowly, and other calls differ by about this factor in their loss.
    constexpr double most_unseen_loss = 4;
    if (file_ == original_) file_ = drafts_.write(open(file_, engine_)->finished({})->graph().model);
    tell("reading the model back");
    const std::shared_ptr<judge::Subject> model = open(file_, engine_);
    RepairFigures figures;
    Grade grade = measured(*model, figures, Exam::Rigour::final);
    if (!grade.passes) return grade;
    const Grade unseen = exam_->unseen.empty() ? Grade{.passes = true} : exam_->grade(*model, exam_->unseen);
    if (!unseen.passes && (!exam_->is_gated() || unseen.loss > most_unseen_loss * std::max(grade.loss, 1.0))) {
      report_.tried.emplace_back("variations of the calls still failed, and joined the search");
      exam_->vary_calls();
      return exam_->grade(*model, exam_->seen);
    }
    model->close_session();
    remarks_.add(grade.remarks);
    if (!unseen.passes)
      remarks_.add_warning({"unseen-calls",
                            {},
                            "the gates hold on the calls that were given, but not on variations of them",
                            "give more calls, or a gate with room to spare"});
    if (!has_reference_) audit_draft();
    report_.unseen = unseen.outputs;
    report_.unseen_calls = exam_->unseen.size();
    if (!remarks_.findings.empty() || graph::first_undecided(remarks_.warnings) != nullptr ||
        (options_.strict && !remarks_.warnings.empty()))
      return std::nullopt;
    drafts_.publish(file_);
    report_.output = output_;
    report_.after = std::move(figures);
    return std::nullopt;
  }

  /// The model may have faults that no edit mends. Whether the engine computes it well enough has been judged already.
  void audit_draft() {
    const AuditOptions options{.map = options_.map,
                               .generate = options_.generate,
                               .on_progress = options_.on_progress,
                               .memory = options_.memory};
    const LazyRecordings none(0, {});
    const AuditReport audited =
        self_test::Suite(runtime::unoptimized(trusted_), file_, generated_.empty() ? calls_ : none, options).run();
    remarks_.add({audited.findings, audited.warnings});
    for (const AuditTest& test : audited.tests) {
      if (test.status == AuditTest::Status::undecided)
        remarks_.add_undecided(
            {"not-examined", {}, concat("the test ", test.name, " cannot decide: ", test.reason), "give a reference"});
    }
    if (!audited.findings.empty()) report_.tried.emplace_back("no edit mends what the audit finds");
  }

  /// Tries the remedies that apply, the cheapest first, until one helps. @return Whether one does.
  bool edit(const Grade& grade) {
    const std::shared_ptr<judge::Subject> model = open(file_, engine_);
    const auto helps = [&](const char* kind, const std::function<Remedy()>& find) {
      tell(concat("looking for ", kind));
      const Remedy remedy = find();
      workspace_.close_sessions();
      return apply(remedy, kind, grade.loss);
    };
    const auto widens = [&] {
      return helps("nodes that need float32", [&] { return Islands(model, grade.worst_feeds).remedy(); });
    };
    const std::optional<probes::Symptom> fusion = symptom_of_fusion(*model, grade);
    if (fusion &&
        helps("a barrier against a wrong fusion", [&] { return barriers(model, grade.worst_feeds, *fusion); }))
      return true;
    const bool is_half = model->dtype == DType::float16;
    // An overflow would look like a fault.
    const bool overflows =
        is_half && has_harmful_overflow(trace::run_in_true_float16(model->executor(), grade.worst_feeds));
    if (overflows && widens()) return true;
    // Measuring the units takes about as long as the search for faults, and mostly shows that there is none.
    std::optional<Remedy> units;
    const auto measured_units = [&] {
      return units ? *units : *(units = restored_units(engine_, options_.reference, file_, *exam_));
    };
    const bool may_restore = has_reference_ && exam_->is_gated() && !grade.failure;
    if (may_restore && !is_half && model->is_quantized && measured_units().explains_all &&
        helps("units to restore", measured_units))
      return true;
    if (has_reference_ && helps("faults", [&] { return mended_faults(options_.reference, file_, *exam_); }))
      return true;

    if (is_half && !overflows && widens()) return true;
    if (!is_half && !model->is_quantized) return false;
    if (may_restore) return !(units && units->explains_all) && helps("units to restore", measured_units);
    if (!grade.failure)
      report_.tried.emplace_back(
          "restoring units needs the model in full precision as a reference, and a gate such as --min-snr 30");
    return false;
  }

  /// Nothing unless most of the loss goes without the engine's optimiser.
  std::optional<probes::Symptom> symptom_of_fusion(const judge::Subject& model, const Grade& grade) {
    constexpr double most_left = 0.25;
    if (engine_.lower_optimization_levels().empty()) return std::nullopt;
    const std::shared_ptr<judge::Subject> plain = open(file_, runtime::unoptimized(engine_));
    const Grade unoptimized = exam_->grade(*plain, exam_->seen);
    if (!(unoptimized.loss < most_left * grade.loss)) return std::nullopt;
    if (grade.failure) return probes::Symptom{.is_fatal = runtime::is_fatal(*grade.failure)};
    return probes::Symptom{
        probes::fusion_threshold(plain->run(grade.worst_feeds).outputs, grade.worst_outputs, model.dtype)};
  }

  bool apply(const Remedy& remedy, const char* kind, double loss) {
    if (remedy.edits.empty()) {
      report_.tried.push_back(concat(kind, ": none was found"));
      return false;
    }
    remedy.model->close_session();
    Chooser chooser(remedy, *exam_);
    const Choice choice = chooser.choose(loss);
    report_.tried.push_back(concat(
        kind, ": ", counted(remedy.edits.size(), "edit"), " found, ",
        choice.empty()
            ? "none helps" + (chooser.failure.empty() ? "" : "; the engine says: " + printable(chooser.failure, 300))
            : concat(choice.size(), chooser.trial(choice).passes ? " needed" : " kept, which is not enough")));
    if (choice.empty()) return false;
    for (const std::size_t edit : choice) report_.edits.push_back(remedy.edits[edit]);
    file_ = drafts_.write(chooser.edited(choice)->graph().model);
    return true;
  }

  const Runtime& engine_;
  const RepairOptions& options_;
  const std::filesystem::path& original_;
  const std::filesystem::path& output_;
  const bool has_reference_;
  const Runtime trusted_;
  const trace::Workspace workspace_;
  Drafts drafts_;
  const std::vector<Recording> generated_;
  const LazyRecordings calls_;
  /// The model with the edits so far.
  std::filesystem::path file_;
  std::optional<Exam> exam_;
  judge::Remarks remarks_;
  RepairReport report_;
};

}  // namespace onnxprobe::detail::repair

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE RepairReport repair(const Runtime& runtime, const std::filesystem::path& model,
                                            const std::filesystem::path& output, const LazyRecordings& calls,
                                            const RepairOptions& options) {
  validate_tolerance(options.tolerance);
  return detail::repair::Workshop(runtime, model, output, calls, options).run();
}

ONNXPROBE_DETAIL_DEFINE RepairReport repair(const Runtime& runtime, const std::filesystem::path& model,
                                            const std::filesystem::path& output, const std::vector<Recording>& calls,
                                            const RepairOptions& options) {
  return repair(runtime, model, output, detail::store::recordings_in(calls), options);
}

}  // namespace onnxprobe
