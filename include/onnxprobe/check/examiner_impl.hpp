#pragma once

#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/examiner.hpp>
#include <onnxprobe/check/rounding.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/trace/vary.hpp>

namespace onnxprobe::detail::check {

/// After this many calls, a call whose error is within their floors needs no floor of its own.
inline constexpr std::size_t sample_calls = 2;

/// Whether rounding explains each leaf that fails.
inline bool is_within_floor(const Report& report) {
  return std::ranges::all_of(
      report.leaves, [](const LeafReport& leaf) { return leaf.match() || (leaf.floor && leaf.floor->explains_error); });
}

ONNXPROBE_DETAIL_DEFINE std::function<bool(const Path&)> leaves_without_tolerance(const Tolerance& tolerance,
                                                                                  const CompareOptions& options) {
  return [&tolerance, &options](const Path& path) {
    const Tolerance given = compare::LeafTolerances(tolerance, options).at(path);
    return !compare::has_elementwise_rule(given) && compare::judge_of(given) == nullptr;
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

ONNXPROBE_DETAIL_DEFINE bool Examiner::passes(const Trial& trial, const Verdict& verdict, const Value& outputs) const {
  if (outputs.size() != trial.outputs.size()) return false;
  Report report = trial.compare(outputs);
  if (is_automatic_) report = verdict.rounding->judged(trial, outputs, std::move(report), is_automatic_);
  return report.match();
}

ONNXPROBE_DETAIL_DEFINE void Examiner::measure_floor(const Trial& trial, Verdict& verdict) {
  if (verdict.rounding && !verdict.rounding->exposed.is_none()) return;
  const Report report = trial.compare(verdict.outputs);
  verdict.rounding = std::make_shared<Rounding>(lab(), trial, report);
  verdict.report = verdict.rounding->judged(trial, verdict.outputs, report, is_automatic_);
  if (!verdict.rounding->failures.empty()) {
    verdict.remarks.add_warning(
        untraced_warning(*flow_, verdict.rounding->failures[0], "the rounding after it is not measured"));
  }
}

ONNXPROBE_DETAIL_DEFINE Value Examiner::exposed_outputs(const Trial& trial, Verdict& verdict) {
  measure_floor(trial, verdict);
  return verdict.rounding->exposed;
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

ONNXPROBE_DETAIL_DEFINE bool Examiner::exposing_matters(const Trial& trial, Verdict& verdict) {
  const Value exposed = exposed_outputs(trial, verdict);
  return exposed.size() == trial.outputs.size() && runs_differ(trial, *verdict.rounding, exposed, trial.outputs);
}

/// Keeps the floors as a sample for later calls, and warns of those that are large.
ONNXPROBE_DETAIL_DEFINE void Examiner::note_floors(const Trial& trial, Verdict& verdict) {
  const double large = large_floor(subject_.has_float16);
  for (const LeafReport& leaf : verdict.report.leaves) {
    if (!leaf.floor || !leaf.floor->decides) continue;
    const OutputLeaf output = *output_leaf(trial, leaf.path);
    const double size = root_mean_square(output.in(trial.expected).tensor());
    if (size == 0) continue;
    const double share = leaf.floor->rms / size;
    if (share > large && leaf.match()) verdict.remarks.add_warning(large_floor_warning(trial.label, leaf, share));
    double& least = relative_floors_.try_emplace(output.name, large).first->second;
    least = std::min(least, share);
  }
  ++measured_calls_;
}

ONNXPROBE_DETAIL_DEFINE void Examiner::judge_by_floor(const Trial& trial, Verdict& verdict) {
  if (measured_calls_ >= sample_calls) {
    verdict.rounding = std::make_shared<Rounding>(relative_floors_, trial, verdict.report);
    verdict.report = verdict.rounding->judged(trial, trial.outputs, std::move(verdict.report), is_automatic_);
    if (verdict.report.match()) return;
  }
  measure_floor(trial, verdict);
  note_floors(trial, verdict);
  if (!verdict.report.match()) is_tie(trial, verdict);
}

ONNXPROBE_DETAIL_DEFINE void Examiner::judge_in_true_float16(const Trial& trial, Verdict& verdict) {
  trace::TrueFloat16 narrow = trace::run_in_true_float16(lab(), trial.feeds);
  if (!narrow.failures.empty()) {
    verdict.remarks.add_warning(
        untraced_warning(*flow_, narrow.failures[0], "an overflow of float16 after it would go unseen"));
  }
  if (narrow.overflows.empty()) return;
  bool is_harmful = narrow.outputs.size() == trial.outputs.size() && !passes(trial, verdict, narrow.outputs);
  Report report;
  if (is_harmful) {
    // True float16 also rounds more than this engine does, and that alone must not change the verdict.
    measure_floor(trial, verdict);
    report = verdict.rounding->judged(trial, narrow.outputs, trial.compare(narrow.outputs), is_automatic_);
    // If the outputs are the same without the overflow, then something else makes them wrong.
    const bool is_idle = narrow.wide_outputs.size() == trial.outputs.size() &&
                         !runs_differ(trial, *verdict.rounding, narrow.wide_outputs, narrow.outputs);
    is_harmful = !is_within_floor(report) && !is_idle;
  }
  // A mask that overflows does harm only by making NaNs.
  const auto makes_nans = [](const LeafReport& leaf) { return leaf.non_finite_mismatches > 0; };
  const bool is_hidden = is_harmful && !trace::are_equal(narrow.outputs, trial.outputs) &&
                         (verdict.report.match() || !std::ranges::any_of(verdict.report.leaves, makes_nans));
  const bool spares_masks = !std::ranges::any_of(report.leaves, makes_nans) && !(is_harmful && verdict.report.match());
  if (spares_masks)
    std::erase_if(narrow.overflows, [](const trace::Overflow& overflow) { return overflow.may_be_mask; });
  if (narrow.overflows.empty()) return;
  Finding overflow = overflow_finding(trial.label, *flow_, narrow.overflows, is_hidden);
  if (!is_harmful) return verdict.remarks.add_warning(std::move(overflow));
  verdict.remarks.add_finding(std::move(overflow));
  verdict.report = std::move(report);
  verdict.outputs = narrow.outputs;
}

ONNXPROBE_DETAIL_DEFINE Verdict Examiner::judge(const Trial& trial) {
  Verdict verdict{.report = trial.compare(trial.outputs), .outputs = trial.outputs, .remarks = placement_remarks()};
  if (is_automatic_) judge_by_floor(trial, verdict);
  if (subject_.has_float16) judge_in_true_float16(trial, verdict);
  return verdict;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_random(const Trial& trial, Verdict& verdict) {
  Value again;
  if (trace::engine_failure([&] { again = session().run(trial.feeds); }) || trace::are_equal(trial.outputs, again))
    return false;
  const std::vector<Finding> seen = lint_warnings(lab().flow.model.proto);
  // Threads may add in another order each time, which is rounding and no more.
  const double rounding = trace::same_within(subject_.has_float16 ? DType::float16 : DType::float32);
  const auto differs = [&](const Value& one, const Value& other) {
    return one.is_tensor() && other.is_tensor() && trace::distance(one.tensor(), other.tensor()) > rounding;
  };
  if (seen.empty() && std::ranges::equal(trial.outputs.items(), again.items(), std::not_fn(differs))) return false;
  verdict.remarks.add_finding(random_finding(trial.label, seen));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::has_swapped_inputs(const Trial& trial, Verdict& verdict) {
  // A cache has hundreds of pairs.
  constexpr std::size_t most_pairs = 12;
  std::size_t tried = 0;
  for (const auto& [first, second] : trace::exchangeable_feeds(trial.feeds)) {
    if (trace::are_equal(trial.feeds.items()[first], trial.feeds.items()[second])) continue;
    if (++tried > most_pairs) break;
    Value outputs;
    const Value feeds = trace::with_exchanged(trial.feeds, first, second);
    if (trace::engine_failure([&] { outputs = session().run(feeds); }) || !passes(trial, verdict, outputs)) continue;
    // Under a tolerance near the floor, exchanging the terms of a sum may pass by luck.
    measure_floor(trial, verdict);
    if (is_within_floor(verdict.report)) return false;
    verdict.remarks.add_finding(
        swapped_finding(trial.label, trial.feeds.key(first).str(), trial.feeds.key(second).str()));
    return true;
  }
  return false;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_rounding(const Trial& trial, Verdict& verdict) {
  measure_floor(trial, verdict);
  const auto failing = std::ranges::find_if_not(verdict.report.leaves, &LeafReport::match);
  if (failing == verdict.report.leaves.end() || !is_within_floor(verdict.report)) return false;
  verdict.remarks.add_finding(rounding_finding(trial.label, *failing));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_right(const Trial& trial, const Verdict& verdict,
                                                const Value& outputs) const {
  return outputs.size() == trial.outputs.size() &&
         is_within_floor(verdict.rounding->judged(trial, outputs, trial.compare(outputs), is_automatic_));
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_tf32(const Trial& trial, Verdict& verdict) {
  // TF32 keeps 10 of float32's 23 bits.
  constexpr double coarser = 0x1p13;
  if (!subject_.runtime.info().uses_tf32 || subject_.has_float16) return false;
  measure_floor(trial, verdict);
  const bool may_explain = std::ranges::all_of(verdict.report.leaves, [](const LeafReport& leaf) {
    return leaf.match() || (leaf.floor && leaf.floor->multiple <= trace::floor_margin * coarser);
  });
  if (may_explain) verdict.remarks.add_warning(tf32_warning(trial.label, subject_.runtime.info()));
  return may_explain;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_engine(const Trial& trial, Verdict& verdict) {
  if (other_engine() == nullptr || !is_right(trial, verdict, exposed_outputs(trial, verdict))) return false;
  verdict.remarks.add_finding(engine_finding(trial.label, subject_.runtime.info(), other_engine()->info()));
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_optimizer(const Trial& trial, Verdict& verdict) {
  // The floor's run without noise is unoptimised already, so most calls are spared loading the model again.
  if (!is_right(trial, verdict, exposed_outputs(trial, verdict)) || is_within_floor(verdict.report)) return false;
  close_session();
  for (const auto& level : subject_.runtime.lower_optimization_levels()) {
    Value outputs;
    if (trace::engine_failure([&] { outputs = subject_.load(level.second).run(trial.feeds); }) ||
        !is_right(trial, verdict, outputs))
      continue;
    verdict.remarks.add_finding(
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

ONNXPROBE_DETAIL_DEFINE bool Examiner::is_tie(const Trial& trial, Verdict& verdict) {
  if (std::exchange(verdict.has_tried_ties, true)) return verdict.tie != graph::no_id;
  measure_floor(trial, verdict);
  const std::vector<trace::Tie> ties = verdict.rounding->ties(trial, verdict.report);
  bool is_shown = true;
  for (std::size_t i = 0; i < ties.size(); ++i) {
    const LeafReport& leaf = verdict.report.leaves[i];
    if (leaf.match() || (leaf.floor && leaf.floor->explains_error)) continue;
    if (ties[i] == trace::Tie::none) return false;
    is_shown = is_shown && ties[i] == trace::Tie::shown;
  }
  if (verdict.rounding->flipped.empty() || is_within_floor(verdict.report)) return false;
  verdict.tie = verdict.rounding->flipped.front();
  for (std::size_t i = 0; is_shown && is_automatic_ && i < ties.size(); ++i) {
    LeafReport& leaf = verdict.report.leaves[i];
    if (ties[i] == trace::Tie::shown && is_automatic_(leaf.path)) leaf.problem = Problem::none;
  }
  Finding tie = tie_finding(trial.label, *flow_->nodes[verdict.tie].proto, is_shown);
  verdict.report.match() ? verdict.remarks.add_warning(std::move(tie)) : verdict.remarks.add_finding(std::move(tie));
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

ONNXPROBE_DETAIL_DEFINE bool Examiner::depends_on_batch(const Trial& trial, Verdict& verdict) {
  const std::int64_t batch = trace::batch_size(trial.feeds);
  const std::optional<std::int64_t> row = worst_row(trial, verdict.report, batch);
  Value alone;
  if (!row || trace::engine_failure([&] { alone = session().run(trace::rows_of(trial.feeds, *row, batch)); }))
    return false;
  for (const LeafReport& leaf : verdict.report.leaves) {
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
  is_dynamic ? verdict.remarks.add_warning(std::move(finding)) : verdict.remarks.add_finding(std::move(finding));
  return true;
}

}  // namespace onnxprobe::detail::check
