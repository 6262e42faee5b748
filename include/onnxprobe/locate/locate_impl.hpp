#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/search/candidate.hpp>
#include <onnxprobe/search/recorded.hpp>
#include <onnxprobe/search/reproducer.hpp>
#include <onnxprobe/search/two_models.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const LazyRecordings& calls,
                                            const LocateOptions& given) {
  detail::search::TwoModels models(runtime, reference, candidate, calls, given);
  models.search();
  return models.candidate.finish();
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
  const SearchOptions options = detail::search::search_options(given, {candidate});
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

  if (candidate_side.is_engine_to_blame()) {
    candidate_side.search_by_node();
    return candidate_side.finish();
  }

  RecordedGraph steps(activations, given.steps, call, candidate_side.worst.trial.expected);
  const Graph graph(std::move(steps.model));
  candidate_side.search([&](const auto&) { return Reference(graph, steps.run_in(graph), steps.kind); }, steps.outputs);
  LocateReport report = candidate_side.finish();
  if (steps.kind == Reference::Kind::submodules && report.fault == Fault::jump && !report.proven) {
    report.notes.emplace_back(
        "activations show only what submodules take and return; record with activations=\"operators\" to narrow this "
        "down");
  }
  return report;
}

}  // namespace onnxprobe
