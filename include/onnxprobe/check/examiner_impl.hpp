#pragma once

#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/examiner.hpp>
#include <onnxprobe/check/rounding.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/trace/vary.hpp>

namespace onnxprobe::detail::check {

inline bool is_excused_by_large_floor(const LeafReport& leaf) {
  return leaf.floor && leaf.floor->decides && leaf.floor->is_too_large;
}

/// Whether rounding explains each leaf that fails.
inline bool is_within_floor(const Report& report) {
  return std::ranges::all_of(
      report.leaves, [](const LeafReport& leaf) { return leaf.match() || (leaf.floor && leaf.floor->explains_error); });
}

/// Takes a Tolerance or a LeafTolerance.
template <class AnyTolerance>
bool sets_limit(const AnyTolerance& given) {
  return given.atol || given.rtol || given.quantile || given.min_snr || given.min_cosine || given.min_top1 ||
         given.max_kl;
}

ONNXPROBE_DETAIL_DEFINE bool has_no_limits(const Tolerance& tolerance, const CompareOptions& options) {
  return !sets_limit(tolerance) && std::ranges::none_of(options.per_leaf, sets_limit<LeafTolerance>);
}

ONNXPROBE_DETAIL_DEFINE std::function<bool(const Path&)> leaves_without_tolerance(const Tolerance& tolerance,
                                                                                  const CompareOptions& options) {
  return [&tolerance, &options](const Path& path) {
    return !sets_limit(compare::LeafTolerances(tolerance, options).at(path));
  };
}

ONNXPROBE_DETAIL_DEFINE const Runtime* Examiner::other_engine() {
  std::optional<Runtime>& reference = subject_.reference;
  if (reference && !std::exchange(has_tried_reference_, true)) {
    try {
      if (reference->info() == subject_.runtime.info()) reference.reset();
      if (reference) static_cast<void>(subject_.load(trace::unoptimized(*reference)));
    } catch (const Error& error) {
      if (!runtime::is_engine_failure(error.info()) && error.info().code != "no_engine") throw;
      reference.reset();
      has_lost_reference_ = true;
    }
  }
  return reference ? &*reference : nullptr;
}

ONNXPROBE_DETAIL_DEFINE Remarks placement_remarks(const Session& session, const RuntimeInfo& engine) {
  const Placement placement = session.placement();
  if (placement.cpu_nodes.empty()) return {};
  const std::vector<Finding> fallback{fallback_finding(engine, placement)};
  return placement.provider_node_count == 0 ? Remarks{.findings = fallback} : Remarks{.warnings = fallback};
}

ONNXPROBE_DETAIL_DEFINE trace::Lab& Examiner::lab() {
  if (!lab_) {
    flow_ = std::make_unique<graph::Flow>(subject_.read());
    lab_ = std::make_unique<trace::Lab>(other_engine() != nullptr ? *other_engine() : subject_.runtime, *flow_,
                                        subject_.store);
  }
  return *lab_;
}

ONNXPROBE_DETAIL_DEFINE Subject Examiner::patched(const graph::Patch& patch) {
  store::ModelFile model = lab().flow.model;
  model.proto = graph::apply(flow_->model.proto, patch);
  Subject subject = subject_;
  subject.read = [model] { return model; };
  subject.load = [this, proto = model.proto](const Runtime& engine) { return trace::load_part(engine, proto, *flow_); };
  return subject;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::passes(const Trial& trial, const Judgement& judgement,
                                              const Value& outputs) const {
  if (outputs.size() != trial.outputs.size()) return false;
  Report report = trial.compare(outputs);
  if (is_automatic_) report = judgement.rounding->judged(trial, outputs, std::move(report), is_automatic_);
  return report.match() && std::ranges::none_of(report.leaves, is_excused_by_large_floor);
}

ONNXPROBE_DETAIL_DEFINE void Examiner::measure_floor(const Trial& trial, Judgement& judgement) {
  if (judgement.rounding) return;
  const Report report = trial.compare(judgement.outputs);
  judgement.rounding = std::make_shared<Rounding>(lab(), trial, report);
  judgement.report = judgement.rounding->judged(trial, judgement.outputs, report, is_automatic_);
  if (!judgement.rounding->failures.empty()) {
    judgement.remarks.add_warning(
        untraced_warning(*flow_, judgement.rounding->failures[0], "the rounding after it is not measured"));
  }
}

ONNXPROBE_DETAIL_DEFINE Value Examiner::exposed_outputs(const Trial& trial, Judgement& judgement) {
  measure_floor(trial, judgement);
  return judgement.rounding->exposed;
}

/// Whether two runs of the model itself differ by more than rounding.
inline bool runs_differ(const Trial& trial, const Rounding& rounding, const Value& one, const Value& other) {
  Trial itself = trial;
  itself.expected = one;
  std::vector<Entry> expected;
  std::vector<Entry> actual;
  for (Link& link : itself.links) {
    link.path = {{link.name}};
    expected.push_back({link.name, one[link.name]});
    actual.push_back({link.name, other[link.name]});
  }
  Report report = onnxprobe::compare(Value::dict(std::move(expected)), Value::dict(std::move(actual)),
                                     {.atol = 0, .rtol = 0, .check_dtype = false});
  return !is_within_floor(rounding.judged(itself, other, std::move(report), {}));
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::exposing_matters(const Trial& trial, Judgement& judgement) {
  const Value exposed = exposed_outputs(trial, judgement);
  return exposed.size() == trial.outputs.size() && runs_differ(trial, *judgement.rounding, exposed, trial.outputs);
}

ONNXPROBE_DETAIL_DEFINE void Examiner::note_large_floors(const Trial& trial, Judgement& judgement) const {
  for (const LeafReport& leaf : judgement.report.leaves) {
    const std::optional<Finding> warning =
        leaf.floor && leaf.floor->decides ? judgement.rounding->large_floor_warning(trial, leaf) : std::nullopt;
    if (warning) judgement.remarks.add_warning(*warning);
    if (is_excused_by_large_floor(leaf)) judgement.excused.push_back(leaf.path);
  }
}

/// Behind a node that does not run on its own, a small error may be rounding or a fault.
ONNXPROBE_DETAIL_DEFINE void Examiner::excuse_unmeasured(const Trial& trial, Judgement& judgement) const {
  const Rounding& rounding = *judgement.rounding;
  for (LeafReport& leaf : judgement.report.leaves) {
    if (leaf.match() || !rounding.lacks_floor_for(trial, leaf) || !leaf.floor->decides) continue;
    leaf.problem = Problem::none;
    leaf.floor.reset();
    judgement.remarks.add_undecided(
        untraced_warning(*flow_, rounding.failures[0], "the rounding after it is not measured"));
  }
}

ONNXPROBE_DETAIL_DEFINE void Examiner::judge_by_floor(const Trial& trial, Judgement& judgement) {
  measure_floor(trial, judgement);
  note_large_floors(trial, judgement);
  excuse_unmeasured(trial, judgement);
  if (!judgement.report.match() && !has_stray_cast(trial, judgement)) is_tie(trial, judgement);
}

ONNXPROBE_DETAIL_DEFINE void Examiner::judge_in_true_float16(const Trial& trial, Judgement& judgement) {
  trace::TrueFloat16 narrow = trace::run_in_true_float16(lab(), trial.feeds);
  if (!narrow.failures.empty()) {
    judgement.remarks.add_warning(
        untraced_warning(*flow_, narrow.failures[0], "an overflow of float16 after it would go unseen"));
  }
  if (narrow.overflows.empty()) return;
  bool is_harmful = narrow.outputs.size() == trial.outputs.size() && !passes(trial, judgement, narrow.outputs);
  Report report;
  if (is_harmful) {
    // True float16 also rounds more than this engine does, and that alone must not change the verdict.
    measure_floor(trial, judgement);
    report = judgement.rounding->judged(trial, narrow.outputs, trial.compare(narrow.outputs), is_automatic_);
    // If the outputs are the same without the overflow, then something else makes them wrong.
    const bool is_idle = narrow.wide_outputs.size() == trial.outputs.size() &&
                         !runs_differ(trial, *judgement.rounding, narrow.wide_outputs, narrow.outputs);
    is_harmful = !is_within_floor(report) && !is_idle;
  }
  // A mask that overflows does harm only by making NaNs.
  const auto makes_nans = [](const LeafReport& leaf) { return leaf.non_finite_mismatches > 0; };
  const bool is_hidden = is_harmful && !trace::are_equal(narrow.outputs, trial.outputs) &&
                         (judgement.report.match() || !std::ranges::any_of(judgement.report.leaves, makes_nans));
  const bool spares_masks =
      !std::ranges::any_of(report.leaves, makes_nans) && !(is_harmful && judgement.report.match());
  if (spares_masks)
    std::erase_if(narrow.overflows, [](const trace::Overflow& overflow) { return overflow.may_be_mask; });
  if (narrow.overflows.empty()) return;
  Finding overflow = overflow_finding(trial.label, *flow_, narrow.overflows, is_hidden);
  if (!is_harmful) return judgement.remarks.add_warning(std::move(overflow));
  judgement.remarks.add_finding(std::move(overflow));
  judgement.report = std::move(report);
  judgement.outputs = narrow.outputs;
}

ONNXPROBE_DETAIL_DEFINE Judgement Examiner::judge(const Trial& trial) {
  Judgement judgement{.report = trial.compare(trial.outputs), .outputs = trial.outputs, .remarks = placement_remarks()};
  if (is_automatic_) judge_by_floor(trial, judgement);
  if (subject_.has_float16) judge_in_true_float16(trial, judgement);
  return judgement;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_random(const Trial& trial, Judgement& judgement) {
  Value again = trial.outputs;
  // A kernel that reads memory which it never wrote may repeat itself within one session.
  for (const bool reloads : {false, true}) {
    if (!trace::are_equal(trial.outputs, again)) break;
    if (reloads) close_session();
    if (trace::engine_failure([&] { again = session().run(trial.feeds); })) return false;
  }
  if (trace::are_equal(trial.outputs, again)) return false;
  const std::vector<Finding> seen = lint_warnings(lab().flow.model.proto);
  // Threads may add in another order each time, which is rounding and no more.
  const double rounding = trace::same_within(subject_.has_float16 ? DType::float16 : DType::float32);
  const auto differs = [&](const Value& one, const Value& other) {
    return one.is_tensor() && other.is_tensor() && trace::distance(one.tensor(), other.tensor()) > rounding;
  };
  if (seen.empty() && std::ranges::equal(trial.outputs.items(), again.items(), std::not_fn(differs))) return false;
  judgement.remarks.add_finding(random_finding(trial.label, seen));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::has_swapped_inputs(const Trial& trial, Judgement& judgement) {
  // A cache has hundreds of pairs.
  constexpr std::size_t most_pairs = 12;
  std::size_t tried = 0;
  for (const auto& [first, second] : trace::exchangeable_feeds(trial.feeds)) {
    if (trace::are_equal(trial.feeds.items()[first], trial.feeds.items()[second])) continue;
    if (++tried > most_pairs) break;
    Value outputs;
    const Value feeds = trace::with_exchanged(trial.feeds, first, second);
    if (trace::engine_failure([&] { outputs = session().run(feeds); }) || !passes(trial, judgement, outputs)) continue;
    // Under a tolerance near the floor, exchanging the terms of a sum may pass by luck.
    measure_floor(trial, judgement);
    if (is_within_floor(judgement.report)) return false;
    judgement.remarks.add_finding(
        swapped_finding(trial.label, trial.feeds.key(first).str(), trial.feeds.key(second).str()));
    return true;
  }
  return false;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_rounding(const Trial& trial, Judgement& judgement) {
  measure_floor(trial, judgement);
  const auto failing = std::ranges::find_if_not(judgement.report.leaves, &LeafReport::match);
  if (failing == judgement.report.leaves.end() || !is_within_floor(judgement.report)) return false;
  judgement.remarks.add_finding(rounding_finding(trial.label, *failing));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_right(const Trial& trial, const Judgement& judgement,
                                                const Value& outputs) const {
  if (outputs.size() != trial.outputs.size()) return false;
  const Report report = judgement.rounding->judged(trial, outputs, trial.compare(outputs), is_automatic_);
  return is_within_floor(report) && std::ranges::none_of(report.leaves, is_excused_by_large_floor);
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::has_stray_cast(const Trial& trial, Judgement& judgement) {
  measure_floor(trial, judgement);
  const Rounding& rounding = *judgement.rounding;
  if (rounding.stray_casts().empty() || !is_right(trial, judgement, rounding.without_stray_casts) ||
      is_right(trial, judgement, rounding.exposed))
    return false;
  judgement.remarks.add_finding(
      stray_cast_finding(trial.label, *flow_->nodes[rounding.stray_casts()[0]].proto, rounding.stray_casts().size()));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::matches_by_optimizer(const Trial& trial, Judgement& judgement) {
  const Value exposed = exposed_outputs(trial, judgement);
  return exposed.size() == trial.outputs.size() && !is_right(trial, judgement, exposed);
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_tf32(const Trial& trial, Judgement& judgement) {
  // TF32 keeps 10 of float32's 23 bits.
  constexpr double coarser = 0x1p13;
  if (!subject_.runtime.info().uses_tf32 || subject_.has_float16) return false;
  measure_floor(trial, judgement);
  const bool may_explain = std::ranges::all_of(judgement.report.leaves, [](const LeafReport& leaf) {
    return leaf.match() || (leaf.floor && leaf.floor->multiple <= trace::floor_margin * coarser);
  });
  if (may_explain) judgement.remarks.add_warning(tf32_warning(trial.label, subject_.runtime.info()));
  return may_explain;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_engine(const Trial& trial, Judgement& judgement) {
  if (other_engine() == nullptr || !is_right(trial, judgement, exposed_outputs(trial, judgement))) return false;
  judgement.remarks.add_finding(engine_finding(trial.label, subject_.runtime.info(), other_engine()->info()));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_optimizer(const Trial& trial, Judgement& judgement) {
  // The floor's run without noise is unoptimised already, so most calls are spared loading the model again.
  if (!is_right(trial, judgement, exposed_outputs(trial, judgement)) || is_within_floor(judgement.report)) return false;
  close_session();
  for (const auto& level : subject_.runtime.lower_optimization_levels()) {
    Value outputs;
    if (trace::engine_failure([&] { outputs = subject_.load(level.second).run(trial.feeds); }) ||
        !is_right(trial, judgement, outputs))
      continue;
    judgement.remarks.add_finding(
        optimizer_finding(concat(trial.label, " differs beyond rounding"), "is right", level.first));
    return true;
  }
  return false;
}

ONNXPROBE_DETAIL_DEFINE std::optional<Finding> Examiner::failure_of_optimizer(const ErrorInfo& failure,
                                                                              const Value& feeds) {
  close_session();
  const auto works = [&](const std::pair<std::string, Runtime>& level) {
    return !trace::engine_failure([&] {
      const Session lower = subject_.load(level.second);
      if (!feeds.is_none()) static_cast<void>(lower.run(feeds));
    });
  };
  const auto levels = subject_.runtime.lower_optimization_levels();
  // The lowest comes first, since each level that fails may take a whole timeout.
  if (levels.empty() || !works(levels.back())) return std::nullopt;
  const std::string& level = std::find_if(levels.begin(), levels.end() - 1, works)->first;
  return failure.code == "run_failed" || runtime::is_fatal(failure)
             ? optimizer_finding("the model fails to run", feeds.is_none() ? "loads" : "runs", level, failure.place)
             : optimizer_finding("the model fails to load", "loads", level, failure.place);
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_tie(const Trial& trial, Judgement& judgement) {
  if (std::exchange(judgement.has_tried_ties, true)) return judgement.tie != graph::no_id;
  measure_floor(trial, judgement);
  std::vector<LeafReport>& leaves = judgement.report.leaves;
  const std::vector<LeafTie> ties = judgement.rounding->ties(trial, judgement.report);
  LeafTie weakest{trace::Tie::shown};
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (leaves[i].match() || (leaves[i].floor && leaves[i].floor->explains_error)) continue;
    if (ties[i].tie == trace::Tie::none) return false;
    weakest = {std::min(weakest.tie, ties[i].tie), std::min(weakest.chooser, ties[i].chooser),
               weakest.is_widespread || ties[i].is_widespread};
  }
  if (weakest.chooser == graph::no_id) return false;
  judgement.tie = weakest.chooser;
  for (std::size_t i = 0; is_automatic_ && i < ties.size(); ++i) {
    if (ties[i].tie == trace::Tie::none || !is_automatic_(leaves[i].path)) continue;
    leaves[i].problem = Problem::none;
    judgement.excused.push_back(leaves[i].path);
  }
  const onnx::NodeProto& chooser = *flow_->nodes[weakest.chooser].proto;
  const bool is_shown = weakest.tie == trace::Tie::shown && !weakest.is_widespread;
  Finding tie = weakest.is_widespread ? widespread_tie_warning(trial.label, chooser)
                                      : tie_finding(trial.label, chooser, is_shown);
  if (!judgement.report.match()) {
    judgement.remarks.add_finding(std::move(tie));
    return true;
  }
  tie.undecided = !is_shown;
  judgement.remarks.add_warning(std::move(tie));
  return true;
}

/// A row of the first leaf that fails, in which the error is largest; none unless that leaf has a row for each input
/// row.
inline std::optional<std::int64_t> worst_row(const Trial& trial, const Report& report, std::int64_t batch) {
  const auto leaf = std::ranges::find_if_not(report.leaves, &LeafReport::match);
  if (batch < 2 || leaf == report.leaves.end() || leaf->worst.empty() || leaf->worst[0].index.empty())
    return std::nullopt;
  const auto output = output_leaf(trial, leaf->path);
  return output && trace::has_rows(output->in(trial.expected), batch) ? std::optional(leaf->worst[0].index[0])
                                                                      : std::nullopt;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::depends_on_batch(const Trial& trial, Judgement& judgement) {
  const std::int64_t batch = trace::batch_size(trial.feeds);
  const std::optional<std::int64_t> row = worst_row(trial, judgement.report, batch);
  Value alone;
  if (!row || trace::engine_failure([&] { alone = session().run(trace::rows_of(trial.feeds, *row, batch)); }))
    return false;
  for (const LeafReport& leaf : judgement.report.leaves) {
    const auto output = leaf.match() ? std::nullopt : output_leaf(trial, leaf.path);
    if (!output || !trace::has_rows(output->in(trial.expected), batch)) continue;
    const Value expected = trace::row_of(output->in(trial.expected), *row, batch);
    const Tolerance tolerance{.atol = leaf.atol, .rtol = leaf.rtol, .check_dtype = false};
    const auto compared = [&](const Value& actual) {
      return onnxprobe::compare(expected, actual, tolerance).leaves.at(0);
    };
    const LeafReport by_itself = compared(output->in(alone));
    // What is left of the error may be rounding, for which the tolerance has no room.
    constexpr double most_left = 0.05;
    const double together = compared(trace::row_of(output->in(trial.outputs), *row, batch)).max_abs;
    const bool is_nearly_right = by_itself.problem == Problem::values && by_itself.non_finite_mismatches == 0 &&
                                 by_itself.max_abs < most_left * together;
    if (!by_itself.match() && !is_nearly_right) return false;
  }
  const graph::Id node = trace::first_to_mix_rows(lab(), trial.feeds, *row);
  const bool is_dynamic = node != graph::no_id && graph::is_quantized(*flow_->nodes[node].proto);
  Finding finding =
      batch_finding(trial.label, *row, node == graph::no_id ? nullptr : flow_->nodes[node].proto, is_dynamic);
  is_dynamic ? judgement.remarks.add_warning(std::move(finding)) : judgement.remarks.add_finding(std::move(finding));
  return true;
}

}  // namespace onnxprobe::detail::check
