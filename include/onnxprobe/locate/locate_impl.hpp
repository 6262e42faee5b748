#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/locate/reference_side.hpp>
#include <onnxprobe/search/candidate.hpp>
#include <onnxprobe/search/recorded.hpp>
#include <onnxprobe/search/reproducer.hpp>

namespace onnxprobe::detail::locate {

inline search::SearchOptions search_options(const LocateOptions& options,
                                            const std::vector<std::filesystem::path>& models) {
  validate_tolerance(options.tolerance);
  if (!options.reproducer.empty()) search::require_reproducer_folder(options.reproducer, models);
  judge::Limits limits{options.tolerance, options.compare,
                       options.auto_tolerance || judge::has_no_limits(options.tolerance, options.compare)};
  limits.tolerance.check_dtype = false;
  return {std::move(limits), options.reference_runtime, options.reproducer, options.on_progress};
}

}  // namespace onnxprobe::detail::locate

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const LazyRecordings& calls,
                                            const LocateOptions& given) {
  using namespace detail;
  if (calls.size() == 0) fail("bad_argument", "there are no calls to run");
  const search::SearchOptions options = detail::locate::search_options(given, {reference, candidate});
  const trace::Workspace workspace(given.memory);
  const Runtime reference_runtime = given.reference_runtime.value_or(detail::runtime::unoptimized(runtime));
  detail::locate::ReferenceSide reference_side(reference_runtime, reference, workspace, given.map, options);
  judge::Subject subject(runtime, candidate, workspace, given.reference_runtime);
  search::Candidate candidate_side(subject, given.map, options);
  candidate_side.report.reference_engine = reference_runtime.info();
  std::error_code ignored;
  const bool is_one_model = std::filesystem::equivalent(reference, candidate, ignored);

  // One model is loaded at a time.
  for (std::size_t i = 0; i < calls.size(); ++i) {
    options.tell(concat("running the reference on call ", i + 1, " of ", calls.size()));
    const std::optional<ErrorInfo> failure = reference_side.run(calls[i]);
    if (!failure) continue;
    if (!is_one_model || !detail::runtime::is_fatal(*failure)) throw Error(*failure);
    reference_side.subject.close_session();
    if (!candidate_side.fails_too(calls[i])) throw Error(*failure);
    return candidate_side.conclude_by_node();
  }
  reference_side.subject.close_session();
  std::size_t differing = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    options.tell(concat("running the candidate on call ", i + 1, " of ", calls.size()));
    const Recording call = calls[i];
    const auto prepare = [&](judge::Outcome& outcome) {
      reference_side.describe_itself(i, call, is_one_model, outcome);
    };
    differing +=
        candidate_side.run({call.name, call.inputs, reference_side.outputs(i)}, prepare) == judge::Agreement::differs
            ? 1
            : 0;
    judge::tell_interim(given.on_interim, differing, i + 1, calls.size());
  }
  candidate_side.finish_calls();
  const std::size_t worst = candidate_side.report.call;
  candidate_side.report.reference_inputs = reference_side.inputs(worst);
  candidate_side.remarks.add(reference_side.remarks);
  const bool has_two_engines = reference_runtime.info() != runtime.info();
  if (is_one_model ? has_two_engines || candidate_side.has_died()
                   : has_two_engines && candidate_side.is_engine_to_blame())
    return candidate_side.conclude_by_node();

  std::map<std::string, std::string> counterparts;
  for (const Link& link : candidate_side.worst.output_mapping.links) counterparts[link.name] = link.path.dotted();
  const auto trace_reference = [&, call = calls[worst]](const trace::Opens& opens) {
    judge::Reference tensors = reference_side.expose(worst, call, opens);
    candidate_side.remarks.add(reference_side.remarks);
    return tensors;
  };
  return candidate_side.conclude(trace_reference, std::move(counterparts));
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                            const LocateOptions& given) {
  return locate(runtime, reference, candidate, detail::store::recordings_in(calls), given);
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate_by_activations(const Runtime& runtime, const Value& activations,
                                                           const std::filesystem::path& candidate,
                                                           const Recording& call, const LocateOptions& given) {
  using namespace detail::search;
  const SearchOptions options = detail::locate::search_options(given, {candidate});
  const std::vector<Leaf> recorded = leaves(activations);
  const bool has_tensors = std::ranges::any_of(recorded, [](const Leaf& leaf) { return leaf.value.is_tensor(); });
  if (!activations.is_mapping() || (!has_tensors && given.steps.find("operators") == nullptr)) {
    detail::fail(
        "nothing_matched",
        detail::concat("the activations are ", detail::describe(activations), ", not a dict that holds tensors"),
        "record them with onnxprobe.record(model, folder, activations=\"operators\")");
  }
  detail::judge::Subject subject(runtime, candidate, detail::trace::Workspace(given.memory), given.reference_runtime);
  Candidate candidate_side(subject, given.map, options);
  Recording expected = call;
  if (call.outputs.is_none())
    expected.outputs = nearest_activations(candidate_side.feeder.run_in_best_order(call).trial.outputs, activations);
  detail::judge::tell_interim(given.on_interim, candidate_side.run(expected) == Agreement::differs ? 1 : 0, 1, 1);
  candidate_side.finish_calls();
  if (call.outputs.is_none() && !ends_with_output(activations, candidate_side.worst.trial.expected)) {
    candidate_side.remarks.add_undecided(
        {"nothing-compared",
         {},
         "no outputs were recorded, and the candidate's are not the last activation, so it may have lost its last "
         "steps",
         "record the call's outputs too, and name its inputs file NAME.inputs.EXT beside them"});
  }
  if (!call.training_modules.empty())
    candidate_side.remarks.add_warning(
        detail::judge::recorded_training_finding(candidate_side.worst.trial.label, call.training_modules));

  if (candidate_side.is_engine_to_blame()) return candidate_side.conclude_by_node();

  RecordedGraph steps(activations, given.steps, call, candidate_side.worst.trial.expected);
  const Graph graph(std::move(steps.model));
  LocateReport report = candidate_side.conclude(
      [&](const auto&) { return Reference(graph, steps.run_in(graph), steps.kind); }, steps.outputs);
  if (steps.kind == Reference::Kind::submodules && report.fault == Fault::jump && !report.proven) {
    report.notes.emplace_back(
        "activations show only what submodules take and return; record with activations=\"operators\" to narrow this "
        "down");
  }
  return report;
}

}  // namespace onnxprobe
