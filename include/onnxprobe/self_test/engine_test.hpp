#pragma once

// The test `engine`: the engine agrees with the trusted one.

#include <functional>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/search/candidate.hpp>
#include <onnxprobe/search/verdict_text.hpp>
#include <string>
#include <utility>

namespace onnxprobe::detail::self_test {

/// The calls of the bench ran on the trusted engine, and `tested` is the model on the other.
inline AuditTest test_engine(probes::Bench& bench, judge::Subject& tested,
                             const std::function<void(const std::string&)>& on_progress) {
  const search::SearchOptions options{.on_progress = on_progress};
  const RuntimeInfo trusted = bench.subject.engine.info();
  search::Candidate candidate(tested, {}, options);
  const auto prepare = [](judge::Outcome& outcome) {
    outcome.trial.quantizers = outcome.subject->is_quantized ? trace::Quantizers::flipping : trace::Quantizers::held;
  };
  for (const probes::Call& call : bench.calls)
    candidate.run({call.name, call.feeds.get(), call.outputs.get()}, prepare);
  candidate.finish_calls();
  candidate.search_by_node();
  const LocateReport report = candidate.finish();
  bench.remarks.add({report.findings, report.warnings});
  if (report.match()) return probes::passed("it agrees with " + to_string(trusted));
  if (report.verdict() == Verdict::inconclusive)
    return probes::undecided(graph::first_undecided(report.warnings)->message);
  const probes::Call& call = bench.calls[report.call];
  const std::string reason = search::verdict_text(report);
  Finding finding =
      report.findings.empty() ? judge::engines_disagree_finding(call.name, report.engine, trusted) : report.findings[0];
  finding.place = search::place_of(report.culprit);
  append(finding.message, ": ", reason);
  return bench.failed(std::move(finding), reason, call.feeds.get(), report.expected_outputs);
}

}  // namespace onnxprobe::detail::self_test
