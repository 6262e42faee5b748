#pragma once

// Whether a tensor overflows in true float16, and whether that does harm.

#include <algorithm>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/float16.hpp>
#include <utility>

namespace onnxprobe::detail::probes {

struct Float16Probe : trace::TrueFloat16 {
  /// The outputs with the overflows against those without them.
  Comparison effect = {};
};

/// Of the overflows, those that may be masks are kept only if nothing else explains a harm.
inline Float16Probe probe_float16(judge::Subject& subject, const Value& feeds) {
  Float16Probe probe{trace::run_in_true_float16(subject.executor(), feeds)};
  if (probe.overflows.empty()) return probe;
  probe.effect = probe.failures.empty() && probe.outputs.size() == probe.wide_outputs.size()
                     ? comparison_in(judge::agree(subject, feeds, probe.wide_outputs, probe.outputs))
                     : Comparison{Agreement::unknown, {}, "not all outputs could be computed"};
  const auto is_mask = [](const trace::Overflow& overflow) { return overflow.may_be_mask; };
  if (probe.effect.agreement != Agreement::differs || !std::ranges::all_of(probe.overflows, is_mask))
    std::erase_if(probe.overflows, is_mask);
  return probe;
}

/// A CPU computes much of a float16 model in float32. A device shows its own faults, and needs no forecast.
inline bool may_hide_float16(const RuntimeInfo& engine) { return is_among(engine.provider, {"", "cpu"}); }

inline void warn_of_sums(const trace::TrueFloat16& run, const RuntimeInfo& engine, const std::string& label,
                         judge::Remarks& remarks) {
  if (!run.sums.empty() && may_hide_float16(engine)) remarks.add_warning(judge::float16_sum_warning(label, run.sums));
}

/// Whether the engine's `outputs` lack what the overflows do, since it computes in float32.
inline bool is_hidden(const trace::TrueFloat16& probe, const Value& outputs) {
  return judge::summed_distance(probe.wide_outputs, outputs) < judge::summed_distance(probe.outputs, outputs);
}

/// For a call that has been decided. If an overflow makes it fail, it is decided again on the outputs of true float16.
inline void decide_in_true_float16(judge::Outcome& outcome) {
  if (outcome.subject->dtype != DType::float16) return;
  const judge::Trial& trial = outcome.trial;
  const Float16Probe probe = probe_float16(*outcome.subject, trial.feeds);
  if (!probe.failures.empty())
    outcome.remarks.add_warning(
        judge::untraced_warning(probe.failures[0], "an overflow of float16 after it would go unseen"));
  warn_of_sums(probe, outcome.subject->engine.info(), trial.label, outcome.remarks);
  if (probe.overflows.empty()) return;
  // True float16 also rounds more than this engine does, and that alone must not change the verdict.
  const bool is_harmful = !agrees(probe.effect.agreement) && probe.outputs.size() == trial.outputs.size() &&
                          !outcome.passes(probe.outputs) && !outcome.is_right(probe.outputs);
  outcome.remarks.add(
      judge::overflow_finding(trial.label, probe.overflows, is_harmful && is_hidden(probe, trial.outputs)), is_harmful);
  if (!is_harmful) return;
  outcome.shown = trial.adapted(probe.outputs);
  outcome.report = outcome.rounding->judged(trial, outcome.shown, trial.compare(outcome.shown), trial.is_automatic);
}

inline AuditTest test_float16(Bench& bench) {
  if (bench.subject.dtype != DType::float16) return skipped("it has no float16 tensors");
  bool is_harmless = false;
  for (const Call& call : bench.calls) {
    const Float16Probe probe = probe_float16(bench.subject, call.feeds.get());
    if (!probe.failures.empty())
      return undecided(graph::describe_node(probe.failures[0].site) + " does not run on its own");
    warn_of_sums(probe, bench.subject.engine.info(), call.name, bench.remarks);
    if (probe.overflows.empty()) continue;
    Finding finding = judge::overflow_finding(call.name, probe.overflows, false);
    if (probe.effect.agreement == Agreement::differs)
      return bench.failed(std::move(finding), graph::describe_node(probe.overflows[0].site) + " overflows",
                          call.feeds.get(), probe.wide_outputs);
    bench.remarks.add_warning(std::move(finding));
    if (probe.effect.agreement == Agreement::unknown)
      return undecided("a tensor overflows, and " + probe.effect.extent);
    is_harmless = true;
  }
  return passed(is_harmless ? "a tensor overflows in true float16, but the outputs stay the same"
                            : "nothing overflows in true float16");
}

}  // namespace onnxprobe::detail::probes
