#pragma once

// Finds the node at which a model first goes wrong. Tensors are matched by their values, so that names, the order of
// nodes and fusion do not matter.

#include <filesystem>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/verify/locate/inquiry.hpp>
#include <onnxprobe/verify/locate_report.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {
namespace detail {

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
inline BothSides worst_call(const Runtime& runtime, const ModelFile& reference, const ModelFile& candidate,
                            const std::vector<Recording>& calls, const LocateOptions& options, LocateReport& report) {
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
    std::pair<double, const Value*> best{unrelated, nullptr};
    for (const Value& activation : recorded.items()) {
      if (!output.is_tensor() || activation.tensor().shape() != output.tensor().shape()) continue;
      const Tensor wanted = as_real(activation.tensor());
      const double error =
          relative_error(wanted.view(), as_real(output.tensor()).view(), fingerprint_of(wanted.view()).magnitude);
      if (error <= best.first) best = {error, &activation};
    }
    if (best.second != nullptr) entries.push_back({outputs.key(i), *best.second});
  }
  return Value::dict(std::move(entries));
}

}  // namespace detail

/// Runs both models on the inputs of `calls`, and if their outputs differ, names the candidate's node that is to blame.
///
/// The two may be one file, given a `reference_runtime`. The calls' recorded outputs are not used.
/// @throws Error if a model cannot be read, the reference does not run, or the two have no tensor in common; never for
/// a difference, nor for a node of the candidate that fails.
[[nodiscard]] inline LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                         const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                         const LocateOptions& given = {}) {
  if (calls.empty()) detail::fail("bad_argument", "there are no calls to run");
  const LocateOptions options = detail::checked_options(given);
  detail::Flow truth(detail::read_model_file(reference));
  detail::Flow suspect(detail::read_model_file(candidate));
  LocateReport report;
  detail::BothSides outcome = detail::worst_call(runtime, truth.model, suspect.model, calls, options, report);
  detail::note_outputs(report, outcome);

  detail::Trace trace(truth, map_inputs(truth.model.proto, calls[report.call].inputs).feeds,
                      detail::memory_per_trace(options));
  trace.record(options.reference_runtime.value_or(runtime), false,
               detail::progress_in(options, "tracing the reference", truth.nodes.size()));
  if (!all_close(outcome.reference_outputs, trace.outputs(), options.tolerance)) {
    report.notes.emplace_back("exposing the reference's tensors changes its result: run it with less optimisation");
  }
  detail::Inquiry(runtime, trace, suspect, outcome, options, report).conclude();
  return report;
}

/// The same against what PyTorch's submodules returned during `call`: a dict from their names to their outputs, in the
/// order of completion, as the Python recorder writes it.
///
/// If the call has no recorded outputs, each output is held to the nearest activation of its shape.
[[nodiscard]] inline LocateReport locate_by_activations(const Runtime& runtime, const Value& activations,
                                                        const std::filesystem::path& candidate, const Recording& call,
                                                        const LocateOptions& given = {}) {
  const LocateOptions options = detail::checked_options(given);
  std::vector<Entry> entries;
  detail::add_flat_tensors(entries, call.inputs, "(inputs)");
  const std::size_t inputs = entries.size();
  detail::add_flat_tensors(entries, activations, "");
  if (!activations.is_mapping() || entries.size() == inputs) {
    detail::fail(
        "nothing_matched",
        detail::concat("the activations are ", detail::describe(activations), ", not a dict that holds tensors"),
        "record them with onnxprobe.record(model, folder, activations=True)");
  }
  const Value recorded = Value::dict({entries.begin() + static_cast<std::ptrdiff_t>(inputs), entries.end()});
  detail::add_flat_tensors(entries, call.outputs, "(the model itself)");

  detail::Flow suspect(detail::read_model_file(candidate));
  detail::BothSides outcome = detail::CandidateRunner(runtime, suspect.model).run(call.inputs, options.map);
  outcome.reference_outputs =
      (call.outputs.is_none() ? detail::nearest_activations(outcome.actual, recorded) : call.outputs).clone();
  detail::judge_outcome(outcome, suspect.model, options.map, options.tolerance, options.compare);
  LocateReport report;
  detail::note_call(report, call.name, outcome);
  detail::note_outputs(report, outcome);

  // The activations stand in as the inputs of a graph without nodes.
  detail::ModelFile model;
  for (const Entry& entry : entries) model.proto.mutable_graph()->add_input()->set_name(entry.key.text());
  detail::Flow truth(std::move(model));
  detail::Trace trace(truth, Value::dict(std::move(entries)), 0);
  detail::Inquiry(runtime, trace, suspect, outcome, options, report).conclude();
  return report;
}

}  // namespace onnxprobe
