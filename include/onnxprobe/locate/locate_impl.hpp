#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/locate/inquiry.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/locate/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::locate {

inline LocateOptions checked_options(LocateOptions options) {
  validate_tolerance(options.tolerance);
  options.tolerance.check_dtype = false;
  if (!options.reproducer.empty()) require_reproducer_folder(options.reproducer);
  return options;
}

inline void note_call(LocateReport& report, const std::string& name, const BothSides& outcome) {
  report.calls.push_back({name.empty() ? concat("call ", report.calls.size()) : name, outcome.match(),
                          outcome.failure ? outcome.failure->cause : ""});
}

inline void note_outputs(LocateReport& report, const BothSides& outcome) {
  report.outputs = outcome.report;
  report.expected_outputs = outcome.expected;
  report.actual_outputs = outcome.actual;
  const Mapping& mapping = outcome.mapping;
  if (!mapping.unmatched.empty())
    report.notes.push_back(
        concat("not compared, since the reference lacks them: ", printable(join(mapping.unmatched, ", "))));
  if (!mapping.unused.empty())
    report.notes.push_back(
        concat("not compared, since the candidate lacks them: ", printable(join(mapping.unused, ", ", place_text))));
}

/// Runs every call on both models, and gives the one that is furthest off.
inline BothSides worst_call(const Runtime& runtime, const store::ModelFile& reference,
                            const store::ModelFile& candidate, const std::vector<Recording>& calls,
                            const LocateOptions& options, LocateReport& report) {
  if (options.on_progress) options.on_progress("loading the models");
  const Session truth = options.reference_runtime.value_or(runtime).load(reference.file);
  const CandidateRunner runner(runtime, candidate);
  std::optional<BothSides> worst;
  for (const Recording& call : calls) {
    if (options.on_progress)
      options.on_progress(concat("running call ", report.calls.size() + 1, " of ", calls.size()));
    const Value feeds =
        at_place(reference.file.string(), {}, [&] { return map_inputs(reference.proto, call.inputs).feeds; });
    // Outputs may hold on to all the memory that their session used, so they are copied.
    const Value outputs = truth.run(feeds).clone();
    BothSides outcome = runner.run(call.inputs, options.map);
    outcome.reference_outputs = outputs;
    judge_outcome(outcome, candidate, options.map, options.tolerance, options.compare);
    note_call(report, call.name, outcome);
    if (worst && outcome.badness() <= worst->badness()) continue;
    report.call = report.calls.size() - 1;
    worst = std::move(outcome);
  }
  return std::move(*worst);
}

/// Each tensor of a tree under its path, in order, with the submodule's name before any '['.
inline void add_flat_tensors(std::vector<Entry>& entries, const Value& tree, const char* prefix) {
  for (const auto& [path, value] : leaves(tree)) {
    std::string name = prefix;
    for (const Key& key : path.keys) name += name.empty() ? key.str() : concat('[', key.str(), ']');
    if (value.is_tensor()) entries.push_back({name, value});
  }
}

/// For each of the `outputs`, the last recorded tensor of its shape that is nearest to it.
inline Value nearest_activations(const Value& outputs, const Value& recorded) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs.items()[i];
    std::pair<double, const Value*> best{trace::unrelated, nullptr};
    for (const Value& activation : recorded.items()) {
      if (!output.is_tensor() || activation.tensor().shape() != output.tensor().shape()) continue;
      const Tensor wanted = trace::as_real(activation.tensor());
      const double error = trace::relative_error(wanted.view(), trace::as_real(output.tensor()).view(),
                                                 trace::fingerprint_of(wanted.view()).magnitude);
      if (error <= best.first) best = {error, &activation};
    }
    if (best.second != nullptr) entries.push_back({outputs.key(i), *best.second});
  }
  return Value::dict(std::move(entries));
}

}  // namespace onnxprobe::detail::locate

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                            const LocateOptions& given) {
  if (calls.empty()) detail::fail("bad_argument", "there are no calls to run");
  const LocateOptions options = detail::locate::checked_options(given);
  detail::graph::Flow truth(detail::store::read_model_file(reference));
  detail::graph::Flow suspect(detail::store::read_model_file(candidate));
  LocateReport report;
  detail::locate::BothSides outcome =
      detail::locate::worst_call(runtime, truth.model, suspect.model, calls, options, report);
  detail::locate::note_outputs(report, outcome);

  detail::trace::Trace trace(truth, map_inputs(truth.model.proto, calls[report.call].inputs).feeds,
                             detail::locate::memory_per_trace(options));
  trace.record(options.reference_runtime.value_or(runtime), false,
               detail::locate::progress_in(options, "tracing the reference", truth.nodes.size()));
  if (!all_close(outcome.reference_outputs, trace.outputs(), options.tolerance)) {
    report.notes.emplace_back("exposing the reference's tensors changes its result: run it with less optimisation");
  }
  detail::locate::Inquiry(runtime, trace, suspect, outcome, options, report).conclude();
  return report;
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate_by_activations(const Runtime& runtime, const Value& activations,
                                                           const std::filesystem::path& candidate,
                                                           const Recording& call, const LocateOptions& given) {
  const LocateOptions options = detail::locate::checked_options(given);
  std::vector<Entry> entries;
  detail::locate::add_flat_tensors(entries, call.inputs, "(inputs)");
  const std::size_t inputs = entries.size();
  detail::locate::add_flat_tensors(entries, activations, "");
  if (!activations.is_mapping() || entries.size() == inputs) {
    detail::fail(
        "nothing_matched",
        detail::concat("the activations are ", detail::describe(activations), ", not a dict that holds tensors"),
        "record them with onnxprobe.record(model, folder, activations=True)");
  }
  const Value recorded = Value::dict({entries.begin() + static_cast<std::ptrdiff_t>(inputs), entries.end()});
  detail::locate::add_flat_tensors(entries, call.outputs, "(the model itself)");

  detail::graph::Flow suspect(detail::store::read_model_file(candidate));
  detail::locate::BothSides outcome =
      detail::locate::CandidateRunner(runtime, suspect.model).run(call.inputs, options.map);
  outcome.reference_outputs =
      (call.outputs.is_none() ? detail::locate::nearest_activations(outcome.actual, recorded) : call.outputs).clone();
  detail::locate::judge_outcome(outcome, suspect.model, options.map, options.tolerance, options.compare);
  LocateReport report;
  detail::locate::note_call(report, call.name, outcome);
  detail::locate::note_outputs(report, outcome);

  // The activations stand in as the inputs of a graph without nodes.
  detail::store::ModelFile model;
  for (const Entry& entry : entries) model.proto.mutable_graph()->add_input()->set_name(entry.key.text());
  detail::graph::Flow truth(std::move(model));
  detail::trace::Trace trace(truth, Value::dict(std::move(entries)), 0);
  detail::locate::Inquiry(runtime, trace, suspect, outcome, options, report).conclude();
  return report;
}

}  // namespace onnxprobe
