#pragma once

// The tests that hold the engine to itself or to another: `repeat`, `optimizer` and `engine`.

#include <onnxprobe/audit/bench.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/trace/origin.hpp>

namespace onnxprobe::detail::audit {

/// `session` holds the model as it is, and `seen` are lint's warnings of nodes that draw numbers.
inline AuditTest test_repeat(Bench& bench, const Session& session, const std::vector<Finding>& seen) {
  const SampleCall& call = bench.calls[0];
  Value first;
  Value second;
  const auto failure = trace::engine_failure([&] {
    first = session.run(call.feeds).clone();
    second = session.run(call.feeds).clone();
  });
  if (failure) return skipped("it does not run on this engine");
  if (trace::are_equal(first, second)) return passed("two runs give the same bits");
  if (!seen.empty()) return skipped("it is random by design; the other tests hold its random nodes fixed");
  const Agreement agreement = bench.agreement(call.feeds, first, second);
  if (agreement.kind == Agreement::Kind::unknown) return skipped(agreement.extent);
  if (agreement.kind == Agreement::Kind::same) return passed("two runs differ by rounding only");
  const auto health =
      trace::health_of_values(bench.lab, {call.feeds, call.feeds.clone()}, [](Id, const std::vector<Value>& runs) {
        return trace::are_equal(runs[0], runs[1]) ? trace::Health::sound : trace::Health::broken;
      });
  const Id node = trace::earliest_break(bench.flow, health, bench.flow.find(agreement.output));
  Finding finding = check::random_finding(call.name, {});
  finding.place = bench.place(node);
  if (node != no_id) append(finding.message, ", first at ", bench.described(node));
  bench.remarks.add_warning(std::move(finding));
  return {.status = AuditTest::Status::failed,
          .reason = "in two runs, " + agreement.extent,
          .evidence = Recording{.inputs = call.feeds}};
}

class OptimizerTest {
 public:
  OptimizerTest(Bench& bench, const Runtime& engine) : bench_(bench), levels_(engine.lower_optimization_levels()) {
    levels_.emplace(levels_.begin(), "", engine);
  }

  AuditTest run() {
    if (levels_.size() == 1) return skipped("the engine has no lower level of optimisation");
    const bool is_at_hand = levels_.back().second.info() == bench_.lab.runtime.info() && bench_.session;
    if (!is_at_hand) bench_.session.reset();
    std::vector<Value> expected;
    if (outputs_at(bench_.session, levels_.back().second, expected)) return skipped("it does not run on this engine");
    bench_.session.reset();
    for (std::size_t level = levels_.size() - 1; level-- > 0;) {
      std::vector<Value> actual;
      if (const std::optional<ErrorInfo> failure = outputs_at({}, levels_[level].second, actual))
        return failed(level, actual.size(), "it fails: " + printable(failure->cause, 200), std::nullopt, expected,
                      runtime::is_fatal(*failure));
      for (std::size_t call = 0; call < actual.size(); ++call) {
        if (call > 0 && is_no_further(expected, actual, call)) continue;
        // Fused quantised kernels round at other steps.
        const Agreement agreement =
            bench_.agreement(bench_.calls[call].feeds, expected[call], actual[call], bench_.is_quantized);
        if (agreement.kind == Agreement::Kind::unknown) return skipped(agreement.extent);
        if (agreement.kind == Agreement::Kind::same) continue;
        const DType dtype = graph::has_float16(bench_.flow.model.proto) ? DType::float16 : DType::float32;
        return failed(level, call, agreement.extent, locate::fusion_threshold(expected[call], actual[call], dtype),
                      expected, false);
      }
    }
    return passed(concat("all ", levels_.size(), " levels agree"));
  }

 private:
  /// Runs the calls until one fails.
  std::optional<ErrorInfo> outputs_at(std::optional<Session> session, const Runtime& engine,
                                      std::vector<Value>& outputs) const {
    return trace::engine_failure([&] {
      if (!session) session = bench_.load(engine);
      for (const SampleCall& call : bench_.calls) outputs.push_back(session->run(call.feeds).clone());
    });
  }

  /// Whether the call is about as near as the first, which rounding explains. It then needs no floor of its own.
  static bool is_no_further(const std::vector<Value>& expected, const std::vector<Value>& actual, std::size_t call) {
    constexpr double variation = 3;
    for (std::size_t i = 0; i < expected[call].size(); ++i) {
      const auto distance = [&](std::size_t at) {
        return trace::distance(expected[at].items()[i], actual[at].items()[i]);
      };
      if (distance(call) > std::max(variation * distance(0), 2 * trace::roundoff(DType::float32))) return false;
    }
    return true;
  }

  AuditTest failed(std::size_t level, std::size_t call, const std::string& symptom, std::optional<double> threshold,
                   const std::vector<Value>& expected, bool is_fatal) {
    const Value& feeds = bench_.calls[call].feeds;
    locate::FusionSearch search(levels_[level].second, bench_.lab, feeds, threshold);
    search.seeks_death = is_fatal;
    const std::optional<locate::WrongFusion> found = search.shortest();
    const graph::Ids suspects = found ? found->suspects(bench_.flow) : graph::Ids();
    std::vector<std::string> names;
    std::transform(suspects.rbegin(), suspects.rend(), std::back_inserter(names),
                   [&](graph::Id node) { return bench_.described(node); });
    const std::string where = level == 0 ? "the engine's own level" : "the level " + levels_[level].first;
    const std::string fused = names.empty() ? "" : concat(", when the engine fuses ", first_few(names, ", "));
    return bench_.failed(
        check::optimizer_finding(concat("at ", where, ", ", symptom, fused), "all is right", levels_[level + 1].first,
                                 bench_.place(suspects.empty() ? no_id : suspects[0])),
        concat("it goes wrong at ", where, fused), feeds, expected[call]);
  }

  Bench& bench_;
  /// From the engine's own, which has no name, down to the unoptimised one.
  std::vector<std::pair<std::string, Runtime>> levels_;
};

inline AuditTest test_engine(Bench& bench, const Runtime& engine, const AuditOptions& options) {
  const std::filesystem::path& file = bench.flow.model.file;
  std::vector<Recording> calls;
  calls.reserve(bench.calls.size());
  for (const SampleCall& call : bench.calls) calls.push_back({call.name, call.feeds});
  const LocateReport report = onnxprobe::locate(
      engine, file, file, calls,
      {.reference_runtime = bench.lab.runtime, .on_progress = options.on_progress, .auto_tolerance = true});
  bench.remarks.add({report.findings, report.warnings});
  if (report.match()) return passed("it agrees with " + to_string(bench.lab.runtime.info()));
  const std::string reason = locate::verdict_text(report);
  const std::string place = !report.culprit                ? ""
                            : report.culprit->name.empty() ? report.culprit->outputs.at(0)
                                                           : report.culprit->name;
  Finding finding = report.findings.empty()
                        ? check::engine_finding(calls[report.call].name, engine.info(), bench.lab.runtime.info())
                        : report.findings[0];
  finding.place = place;
  append(finding.message, ": ", reason);
  return bench.failed(std::move(finding), reason, calls[report.call].inputs, report.expected_outputs);
}

}  // namespace onnxprobe::detail::audit
