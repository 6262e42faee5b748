#pragma once

// Gives the verdict on a call, and tries the cheap experiments on one that fails. `check` and `locate` share it.

#include <functional>
#include <memory>
#include <onnxprobe/check/trial.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/trace/isolate.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

class Rounding;

/// Findings and warnings, each code once.
struct Remarks {
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};

  void add_finding(Finding finding) {
    std::erase_if(warnings, [&](const Finding& warning) { return warning.code == finding.code; });
    if (!graph::has_code(findings, finding.code)) findings.push_back(std::move(finding));
  }

  void add_warning(Finding warning) {
    const auto earlier = std::ranges::find(warnings, warning.code, &Finding::code);
    if (earlier != warnings.end() && warning.undecided && !earlier->undecided) {
      *earlier = std::move(warning);
    } else if (earlier == warnings.end() && !graph::has_code(findings, warning.code)) {
      warnings.push_back(std::move(warning));
    }
  }

  void add_undecided(Finding warning) {
    warning.undecided = true;
    add_warning(std::move(warning));
  }

  void add(const Remarks& others) {
    for (const Finding& finding : others.findings) add_finding(finding);
    for (const Finding& warning : others.warnings) add_warning(warning);
  }
};

/// Whether the provider that was asked for runs the session.
Remarks placement_remarks(const Session& session, const RuntimeInfo& engine);

struct Judgement {
  Report report = {};
  /// What the report compares: the engine's outputs, or those of true float16 if they overflow.
  Value outputs = {};
  Remarks remarks = {};
  /// Null until the floor has been measured.
  std::shared_ptr<Rounding> rounding = {};
  /// The choosing node, if a tie may explain the difference.
  graph::Id tie = graph::no_id;
  bool has_tried_ties = false;
  /// The leaves that are far off, and pass only by a tie or for want of a floor that could fail them.
  std::vector<Path> excused = {};

  [[nodiscard]] bool is_match() const { return report.match() && !is_undecided(); }
  [[nodiscard]] bool is_undecided() const {
    return report.match() && graph::first_undecided(remarks.warnings) != nullptr;
  }
};

/// The model under examination. It is loaded, and indexed, only when that is needed.
struct Subject {
  Runtime runtime;
  std::function<Session(const Runtime&)> load;
  std::function<store::ModelFile()> read;
  bool has_float16 = false;
  trace::TensorStore store = trace::TensorStore();
  /// An engine that is trusted. If it is another one and loads the model, experiments run on it: an engine's own errors
  /// must not pass for the model's rounding.
  std::optional<Runtime> reference = {};
};

/// `structure` is that of `file`.
inline Subject subject_in_file(const Runtime& runtime, const std::filesystem::path& file,
                               const onnx::ModelProto& structure) {
  return {runtime, [file](const Runtime& engine) { return engine.load(file); },
          [file] { return store::read_model_file(file); }, graph::has_float16(structure)};
}

class Examiner {
 public:
  /// `is_automatic` says which leaves the floor judges; it is empty if none.
  Examiner(Subject subject, std::function<bool(const Path&)> is_automatic)
      : subject_(std::move(subject)), is_automatic_(std::move(is_automatic)) {}

  /// @throws Error if the model does not load.
  const Session& session() {
    if (!session_) session_ = subject_.load(subject_.runtime);
    return *session_;
  }

  /// Frees the session's memory.
  void close_session() { session_.reset(); }

  trace::Lab& lab();

  /// The same subject, with an edit of the lab's model. It must not outlive this object.
  Subject patched(const graph::Patch& patch);

  /// The trusted engine, if the lab runs on it.
  const Runtime* other_engine();

  /// Whether the trusted engine was another one, but does not start or does not load the model.
  [[nodiscard]] bool has_lost_reference() const { return has_lost_reference_; }

  [[nodiscard]] Remarks placement_remarks() const {
    return session_ ? check::placement_remarks(*session_, subject_.runtime.info()) : Remarks();
  }

  Judgement judge(const Trial& trial);

  /// Whether other outputs would pass in the call that `judgement` is of.
  bool passes(const Trial& trial, const Judgement& judgement, const Value& outputs) const;

  // Each experiment adds to the judgement's remarks, and says whether it explains why the call fails.

  bool is_random(const Trial& trial, Judgement& judgement);
  bool has_swapped_inputs(const Trial& trial, Judgement& judgement);
  bool is_rounding(const Trial& trial, Judgement& judgement);
  bool is_optimizer(const Trial& trial, Judgement& judgement);
  bool is_tf32(const Trial& trial, Judgement& judgement);
  bool is_engine(const Trial& trial, Judgement& judgement);
  bool is_tie(const Trial& trial, Judgement& judgement);
  bool has_stray_cast(const Trial& trial, Judgement& judgement);
  bool depends_on_batch(const Trial& trial, Judgement& judgement);

  /// For a call that matches: whether it does so only since the optimiser drops a node that is in training mode.
  bool matches_by_optimizer(const Trial& trial, Judgement& judgement);

  /// The outputs with every node run on its own. Measures the floor, if that has not been done.
  Value exposed_outputs(const Trial& trial, Judgement& judgement);

  /// Whether the engine's outputs differ from those by more than rounding. The links must be the outputs' names.
  bool exposing_matters(const Trial& trial, Judgement& judgement);

  /// For a model that fails to load, or with `feeds` to run: a finding, if it works at a lower optimisation level.
  std::optional<Finding> failure_of_optimizer(const ErrorInfo& failure, const Value& feeds);

 private:
  void measure_floor(const Trial& trial, Judgement& judgement);
  void judge_by_floor(const Trial& trial, Judgement& judgement);
  void judge_in_true_float16(const Trial& trial, Judgement& judgement);
  void note_large_floors(const Trial& trial, Judgement& judgement) const;
  void excuse_unmeasured(const Trial& trial, Judgement& judgement) const;
  bool is_right(const Trial& trial, const Judgement& judgement, const Value& outputs) const;

  Subject subject_;
  std::function<bool(const Path&)> is_automatic_;
  std::optional<Session> session_;
  bool has_tried_reference_ = false;
  bool has_lost_reference_ = false;
  std::unique_ptr<graph::Flow> flow_;
  std::unique_ptr<trace::Lab> lab_;
};

/// Whether no output is given a tolerance or a gate. The floor then judges them all.
bool has_no_limits(const Tolerance& tolerance, const CompareOptions& options);

/// The leaves for which the user gave no `atol`, `rtol` or `quantile`. The options must outlive the result.
std::function<bool(const Path&)> leaves_without_tolerance(const Tolerance& tolerance, const CompareOptions& options);

}  // namespace onnxprobe::detail::check

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/check/examiner_impl.hpp>
#endif
