#pragma once

// The tests that hold the engine to itself or to another: `repeat`, `optimizer` and `engine`.

#include <onnxprobe/audit/bench.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/trace/origin.hpp>

namespace onnxprobe::detail::audit {

class RepeatTest {
 public:
  /// `seen` are lint's warnings of nodes that draw numbers or train.
  RepeatTest(Bench& bench, const std::vector<Finding>& seen) : bench_(bench), seen_(seen) {}

  AuditTest run(const Runtime& engine) {
    bench_.session.reset();
    std::optional<Session> session;
    for (const Runtime& level : {engine, trace::unoptimized(engine)}) {
      if (!session) trace::engine_failure([&] { session = level.load(bench_.flow.model.file); });
    }
    if (!session) return undecided("it does not load on this engine");
    bool has_same_bits = true;
    for (const SampleCall& call : bench_.calls) {
      Value first;
      Value second;
      const auto failure = trace::engine_failure([&] {
        first = session->run(call.feeds).clone();
        second = session->run(call.feeds);
      });
      if (failure) return undecided("it does not run on this engine");
      if (trace::are_equal(first, second)) continue;
      has_same_bits = false;
      if (const auto result = seen_.empty() ? unless_rounding(call, first, second) : std::nullopt) return *result;
    }
    bench_.remarks.add(check::placement_remarks(*session, engine.info()));
    session.reset();
    // The calls first ran in another session, with the random nodes as they are. A kernel that reads memory which it
    // never wrote may repeat itself within one session, and an optimiser may drop a Dropout.
    const auto training = std::ranges::find(seen_, "training-mode", &Finding::code);
    for (const SampleCall& call : bench_.calls) {
      const Value again = bench_.run(call.feeds).value_or(call.outputs);
      if (trace::are_equal(call.outputs, again)) continue;
      has_same_bits = false;
      if (training != seen_.end())
        return bench_.failed(*training, "a node in training mode changes the result", call.feeds);
      if (const auto result = seen_.empty() ? unless_rounding(call, call.outputs, again) : std::nullopt) return *result;
    }
    if (has_same_bits) return passed("two runs give the same bits");
    return seen_.empty() ? passed("two runs differ by rounding only")
                         : skipped("it is random by design; the other tests hold its random nodes fixed");
  }

 private:
  std::optional<AuditTest> unless_rounding(const SampleCall& call, const Value& first, const Value& second) {
    if (trace::distance(first, second) <= bench_.same_within()) return std::nullopt;
    const Agreement agreement = bench_.agreement(call.feeds, first, second);
    if (agreement.kind == Agreement::Kind::same) return std::nullopt;
    if (agreement.kind == Agreement::Kind::unknown) return undecided("two runs differ, and " + agreement.extent);
    const auto health =
        trace::health_of_values(bench_.lab, {call.feeds, call.feeds.clone()}, [](Id, const std::vector<Value>& runs) {
          return trace::are_equal(runs[0], runs[1]) ? trace::Health::sound : trace::Health::broken;
        });
    const Id node = trace::earliest_break(bench_.flow, health, bench_.flow.find(agreement.output));
    Finding finding = check::random_finding(call.name, {});
    finding.place = bench_.place(node);
    if (node != no_id) append(finding.message, ", first at ", bench_.described(node));
    return bench_.failed(std::move(finding), "in two runs, " + agreement.extent, call.feeds);
  }

  Bench& bench_;
  const std::vector<Finding>& seen_;
};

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
    if (outputs_at(bench_.session, levels_.back().second, expected)) return undecided("it does not run on this engine");
    bench_.session.reset();
    for (std::size_t level = levels_.size() - 1; level-- > 0;) {
      std::vector<Value> actual;
      if (const std::optional<ErrorInfo> failure = outputs_at({}, levels_[level].second, actual))
        return failed(level, actual.size(), "it fails: " + printable(failure->cause, 200), std::nullopt, expected,
                      runtime::is_fatal(*failure));
      if (const std::optional<AuditTest> result = compare_level(level, expected, actual)) return *result;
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

  /// Nothing if the level agrees with the unoptimised one. The call that is furthest off is always held to its floor.
  std::optional<AuditTest> compare_level(std::size_t level, const std::vector<Value>& expected,
                                         const std::vector<Value>& actual) {
    std::vector<std::pair<double, std::size_t>> distances;
    for (std::size_t call = 0; call < actual.size(); ++call)
      distances.emplace_back(trace::distance(expected[call], actual[call]), call);
    std::ranges::sort(distances, std::greater());
    std::optional<AuditTest> open;
    for (const auto& [distance, call] : distances) {
      const bool is_furthest = call == distances[0].second;
      if (!is_furthest && distance <= bench_.same_within()) break;
      const Value& feeds = bench_.calls[call].feeds;
      const double threshold = locate::fusion_threshold(expected[call], actual[call], bench_.dtype);
      Agreement agreement = bench_.agreement(feeds, expected[call], actual[call]);
      // The floor of a quantised model is as large as what a lost quantiser changes.
      if (agreement.kind != Agreement::Kind::differs && is_furthest && bench_.is_quantized &&
          distance > bench_.same_within() && first_fusion_moves_most(level, feeds, threshold))
        agreement = {Agreement::Kind::differs, {}, "the outputs move by more than flipped codes explain"};
      if (agreement.kind == Agreement::Kind::differs)
        return failed(level, call, agreement.extent, threshold, expected, false);
      if (agreement.kind == Agreement::Kind::unknown) open = undecided(agreement.extent);
    }
    return open;
  }

  /// A correct fusion of quantised nodes flips the few codes that lie halfway between two steps.
  bool first_fusion_moves_most(std::size_t level, const Value& feeds, double threshold) {
    const auto found = locate::FusionSearch(levels_[level].second, bench_.lab, feeds, threshold).shortest();
    if (!found || found->expected.tensor().shape() != found->actual.tensor().shape()) return found.has_value();
    const double magnitude = trace::fingerprint_of(trace::as_real(found->expected.tensor()).view()).magnitude;
    std::int64_t moved = 0;
    trace::for_each_pair(found->expected.tensor(), found->actual.tensor(), [&](std::size_t, double wanted, double got) {
      moved += trace::element_error(wanted, got, magnitude) > threshold ? 1 : 0;
    });
    return 2 * moved > found->expected.tensor().count();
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
  if (report.verdict() == Verdict::inconclusive) return undecided(graph::first_undecided(report.warnings)->message);
  const std::string reason = locate::verdict_text(report);
  const std::string place = !report.culprit                ? ""
                            : report.culprit->name.empty() ? report.culprit->outputs.at(0)
                                                           : report.culprit->name;
  Finding finding = report.findings.empty() ? check::engines_disagree_finding(calls[report.call].name, engine.info(),
                                                                              bench.lab.runtime.info())
                                            : report.findings[0];
  finding.place = place;
  append(finding.message, ": ", reason);
  return bench.failed(std::move(finding), reason, calls[report.call].inputs, report.expected_outputs);
}

}  // namespace onnxprobe::detail::audit
