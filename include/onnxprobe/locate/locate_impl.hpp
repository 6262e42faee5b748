#pragma once

#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/locate/candidate_side.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/locate/recorded.hpp>
#include <onnxprobe/locate/reference_side.hpp>
#include <onnxprobe/locate/reproducer.hpp>

namespace onnxprobe::detail::locate {

inline LocateOptions checked_options(LocateOptions options, const std::vector<std::filesystem::path>& models) {
  validate_tolerance(options.tolerance);
  options.tolerance.check_dtype = false;
  options.auto_tolerance = options.auto_tolerance || check::has_no_limits(options.tolerance, options.compare);
  if (!options.reproducer.empty()) require_reproducer_folder(options.reproducer, models);
  return options;
}

}  // namespace onnxprobe::detail::locate

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const LazyRecordings& calls,
                                            const LocateOptions& given) {
  using namespace detail::locate;
  if (calls.size() == 0) detail::fail("bad_argument", "there are no calls to run");
  const LocateOptions options = checked_options(given, {reference, candidate});
  const auto announce = [&](const char* model, std::size_t call) {
    if (options.on_progress)
      options.on_progress(detail::concat("running the ", model, " on call ", call + 1, " of ", calls.size()));
  };
  const detail::trace::TensorStore store(options.memory);
  const Runtime reference_runtime = options.reference_runtime.value_or(detail::trace::unoptimized(runtime));
  ReferenceSide reference_side(reference_runtime, reference, store, options);
  CandidateSide candidate_side(runtime, candidate, store, options);
  candidate_side.report.reference_engine = reference_runtime.info();
  std::error_code ignored;
  const bool is_one_model = std::filesystem::equivalent(reference, candidate, ignored);
  // One model is loaded at a time.
  for (std::size_t i = 0; i < calls.size(); ++i) {
    announce("reference", i);
    const std::optional<ErrorInfo> failure = reference_side.run(calls[i]);
    if (!failure) continue;
    if (!is_one_model || !detail::runtime::is_fatal(*failure)) throw Error(*failure);
    reference_side.runner.examiner.close_session();
    if (!candidate_side.fails_too(calls[i])) throw Error(*failure);
    return std::move(candidate_side).conclude_by_node();
  }
  reference_side.runner.examiner.close_session();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    announce("candidate", i);
    const Recording call = calls[i];
    candidate_side.run(call, reference_side.outputs(i),
                       [&](Outcome& outcome) { reference_side.describe_itself(i, call, is_one_model, outcome); });
  }
  candidate_side.finish_calls();
  candidate_side.report.reference_inputs = reference_side.inputs(candidate_side.report.call);
  const bool has_two_engines = reference_runtime.info() != runtime.info();
  if (is_one_model ? has_two_engines || candidate_side.has_died()
                   : has_two_engines && candidate_side.is_engine_to_blame()) {
    candidate_side.remarks.add(reference_side.remarks);
    return std::move(candidate_side).conclude_by_node();
  }

  const std::size_t worst = candidate_side.report.call;
  const Recording call = calls[worst];
  Reference tensors(reference_side.runner.examiner.lab().flow, reference_side.expose(worst, call, options),
                    Reference::Kind::model);
  candidate_side.remarks.add(reference_side.remarks);
  std::map<std::string, std::string> counterparts;
  for (const Link& link : candidate_side.worst.outputs.links) counterparts[link.name] = link.path.dotted();
  return std::move(candidate_side).conclude(tensors, std::move(counterparts));
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                            const LocateOptions& given) {
  return locate(runtime, reference, candidate, detail::store::recordings_in(calls), given);
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate_by_activations(const Runtime& runtime, const Value& activations,
                                                           const std::filesystem::path& candidate,
                                                           const Recording& call, const LocateOptions& given) {
  using namespace detail::locate;
  const LocateOptions options = checked_options(given, {candidate});
  const std::vector<Leaf> recorded = leaves(activations);
  const bool has_tensors = std::ranges::any_of(recorded, [](const Leaf& leaf) { return leaf.value.is_tensor(); });
  if (!activations.is_mapping() || (!has_tensors && options.steps.find("operators") == nullptr)) {
    detail::fail(
        "nothing_matched",
        detail::concat("the activations are ", detail::describe(activations), ", not a dict that holds tensors"),
        "record them with onnxprobe.record(model, folder, activations=\"operators\")");
  }
  CandidateSide candidate_side(runtime, candidate, detail::trace::TensorStore(options.memory), options);
  candidate_side.run(call, call.outputs.is_none()
                               ? nearest_activations(candidate_side.runner.run(call, {}).trial.outputs, activations)
                               : call.outputs);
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
        detail::check::recorded_training_finding(candidate_side.worst.trial.label, call.training_modules));

  if (candidate_side.is_engine_to_blame()) return std::move(candidate_side).conclude_by_node();

  RecordedGraph graph(activations, options.steps, call, candidate_side.worst.trial.expected);
  Flow flow(std::move(graph.model));
  Reference tensors(flow, graph.run_in(flow), graph.kind);
  LocateReport report = std::move(candidate_side).conclude(tensors, graph.outputs);
  if (graph.kind == Reference::Kind::submodules && report.fault == Fault::jump && !report.proven) {
    report.notes.emplace_back(
        "activations show only what submodules take and return; record with activations=\"operators\" to narrow this "
        "down");
  }
  return report;
}

}  // namespace onnxprobe
