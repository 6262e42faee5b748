#pragma once

// Writes the smallest part of a model that still shows a fault, with a recording on which it fails.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/options.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/notes.hpp>
#include <onnxprobe/store/save.hpp>

namespace onnxprobe::detail::search {

inline constexpr const char* reproducer_mark = "onnxprobe reproducer";

/// Only an earlier reproducer is overwritten, and not one of the `models` that are being read.
/// @throws Error if the folder holds anything else.
inline void require_reproducer_folder(const std::filesystem::path& folder,
                                      const std::vector<std::filesystem::path>& models) {
  std::error_code ignored;
  for (const std::filesystem::path& model : models) {
    if (!equivalent(model, folder / "model.onnx", ignored)) continue;
    throw Error({.code = "folder_in_use",
                 .file = utf8_of(folder),
                 .cause = "the reproducer would replace a model that is being read",
                 .remedy = "name a new folder"});
  }
  if (!exists(folder, ignored) || (is_directory(folder, ignored) && std::filesystem::is_empty(folder, ignored))) return;
  if (is_regular_file(folder / "model.onnx", ignored) &&
      store::read_model_file(folder / "model.onnx").proto.producer_name() == reproducer_mark)
    return;
  throw Error({.code = "folder_in_use",
               .file = utf8_of(folder),
               .cause = "it is neither an empty folder nor an earlier reproducer",
               .remedy = "name a new folder"});
}

class ReproducerWriter {
 public:
  ReproducerWriter(const Runtime& runtime, const Graph& graph, const SearchOptions& options)
      : runtime_(runtime), graph_(graph), options_(options) {}

  /// Writes the cut, whose last wanted value should be `expected`, then reads it back and runs it. For a
  /// fault that kills the engine, `expected` may be None.
  bool write(const graph::Cut& cut, const trace::Values& inputs, const Value& expected) {
    options_.tell("writing the reproducer");
    const graph::Cut last{{cut.wanted.back()}, cut.nodes, cut.sources};
    onnx::ModelProto model = graph::apply(graph_, last, inputs, graph::Sizes::fixed);
    model.set_producer_name(reproducer_mark);
    store::inline_external_data(model, graph_.model.external);
    const Value feeds = graph::part_feeds(graph_, last, inputs);
    graph::declare_outputs(model, graph_, [&](Id id) { return id == last.wanted[0] ? expected : Value(); });

    const std::filesystem::path& folder = options_.reproducer;
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) platform::fail_on_file("create", folder, error);
    store::write_file_atomically(folder / "model.onnx", store::bytes_without_notes(model));
    std::filesystem::remove(folder / "call0.outputs.onnx", error);
    if (!expected.is_none()) save(folder / "call0.outputs.onnx", dict(kw(model.graph().output(0).name(), expected)));
    save(folder / "call0.inputs.onnx", feeds);
    written = {folder / "model.onnx", cut.nodes.size(), shows_fault(folder)};
    return written->verified;
  }

  /// The stretch may be one of a graph that is unfolded otherwise.
  void write(const probes::WrongFusion& found) {
    ReproducerWriter writer(runtime_, found.executor->graph, options_);
    writer.write(found.cut, found.inputs, found.expected);
    written = writer.written;
  }

  /// The nodes from `first` on that `id` needs, fed what the state holds. With no first node, all that it needs.
  bool write(const State& state, Id first, Id id, const Value& expected) {
    std::set<Id> after{first};
    for (const Id node : graph_.cut({id}, [&](Id value) { return graph_.values[value].maker < first; }).nodes) {
      if (std::ranges::any_of(graph_.nodes[node].inputs,
                              [&](Id input) { return input != no_id && after.contains(graph_.values[input].maker); }))
        after.insert(node);
    }
    const auto is_given = [&](Id value) {
      const graph::Edge& source = graph_.values[value];
      return first != no_id && state[value].value.is_tensor() && !source.is_constant && !after.contains(source.maker);
    };
    const graph::Cut cut = graph_.cut({id}, is_given);
    trace::Values inputs;
    for (const Id source : cut.sources) {
      if (state[source].value) inputs[source] = state[source].value.get();
    }
    return (first == no_id || graph::has_id(cut.nodes, first)) && write(cut, inputs, expected);
  }

  /// A small error may need the nodes after it to outgrow the tolerance.
  bool write(const Mend& mend, Id culprit) {
    const Id first =
        mend.reason == Mend::Reason::stretch && mend.stretch.nodes.size() <= 2 ? mend.stretch.nodes.front() : culprit;
    for (Id id = mend.tensor(); id < graph_.values.size(); ++id) {
      const Kept& wrong = mend.before[id].value;
      const Kept& right = mend.after[id].value;
      if (!mend.after[id].is_right || !right || wrong == right) continue;
      const bool differs = !wrong || !all_close(right.get(), wrong.get(), options_.limits.tolerance);
      if (differs && write(mend.before, first, id, right.get())) return true;
    }
    return false;
  }

  std::optional<Reproducer> written;

 private:
  [[nodiscard]] bool shows_fault(const std::filesystem::path& folder) const {
    judge::Subject subject(runtime_, folder / "model.onnx", trace::Workspace(), options_.trusted);
    Recording call{.inputs = load(folder / "call0.inputs.onnx")};
    if (platform::file_exists(folder / "call0.outputs.onnx")) call.outputs = load(folder / "call0.outputs.onnx");
    const judge::Limits limits{options_.limits.tolerance, {}, options_.limits.auto_tolerance};
    judge::Outcome outcome = judge::Feeder(subject, {}, limits).run(call, {});
    if (outcome.failure || call.outputs.is_none()) return outcome.failure.has_value();
    judge::decide(outcome);
    probes::decide_in_true_float16(outcome);
    return outcome.differs();
  }

  const Runtime& runtime_;
  const Graph& graph_;
  const SearchOptions& options_;
};

}  // namespace onnxprobe::detail::search
