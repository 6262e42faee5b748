#pragma once

// Writes the smallest part of a model that still shows a fault, with a recording on which it fails.

#include <filesystem>
#include <onnxprobe/check/check.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/locate/mend.hpp>
#include <onnxprobe/locate/options.hpp>
#include <onnxprobe/locate/report.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/notes.hpp>
#include <onnxprobe/store/save.hpp>

namespace onnxprobe::detail::locate {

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
  ReproducerWriter(const Runtime& runtime, Flow& flow, const LocateOptions& options)
      : runtime_(runtime), flow_(flow), options_(options) {}

  /// Writes the cut, whose last wanted value should be `expected`, then reads it back and runs it. For a
  /// fault that kills the engine, `expected` may be None.
  bool write(const graph::Cut& cut, const trace::Values& inputs, const Value& expected) {
    if (options_.on_progress) options_.on_progress("writing the reproducer");
    const graph::Cut last{{cut.wanted.back()}, cut.nodes, cut.sources};
    onnx::ModelProto model = trace::part_model(flow_, last, inputs, trace::Sizes::fixed);
    model.set_producer_name(reproducer_mark);
    store::inline_external_data(model, flow_.model.external);
    const Value feeds = trace::part_feeds(flow_, last, inputs);
    trace::declare_outputs(model, flow_, [&](Id id) { return id == last.wanted[0] ? expected : Value(); });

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

  /// The nodes from `first` on that `id` needs, fed what the state holds. With no first node, all that it needs.
  bool write(const State& state, Id first, Id id, const Value& expected) {
    std::set<Id> after{first};
    for (const Id node : flow_.cut({id}, [&](Id value) { return flow_.values[value].maker < first; }).nodes) {
      if (std::ranges::any_of(flow_.nodes[node].inputs,
                              [&](Id input) { return input != no_id && after.contains(flow_.values[input].maker); }))
        after.insert(node);
    }
    const auto is_given = [&](Id value) {
      const graph::FlowValue& source = flow_.values[value];
      return first != no_id && state[value].value.is_tensor() && !source.is_constant && !after.contains(source.maker);
    };
    const graph::Cut cut = flow_.cut({id}, is_given);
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
    for (Id id = mend.tensor(); id < flow_.values.size(); ++id) {
      const Kept& wrong = mend.before[id].value;
      const Kept& right = mend.after[id].value;
      if (!mend.after[id].is_right || !right || wrong == right) continue;
      const bool differs = !wrong || !all_close(right.get(), wrong.get(), options_.tolerance);
      if (differs && write(mend.before, first, id, right.get())) return true;
    }
    return false;
  }

  std::optional<Reproducer> written;

 private:
  [[nodiscard]] bool shows_fault(const std::filesystem::path& folder) const {
    bool passes = false;
    trace::engine_failure([&] {
      Recording call{.inputs = load(folder / "call0.inputs.onnx")};
      const Value actual = runtime_.load(folder / "model.onnx").run(call.inputs);
      passes = !platform::file_exists(folder / "call0.outputs.onnx");
      if (passes) return;
      call.outputs = load(folder / "call0.outputs.onnx");
      passes = all_close(call.outputs, actual, options_.tolerance) ||
               (options_.auto_tolerance && onnxprobe::check(runtime_, folder / "model.onnx", {call},
                                                            {.tolerance = options_.tolerance,
                                                             .auto_tolerance = true,
                                                             .reference_runtime = options_.reference_runtime})
                                                   .calls[0]
                                                   .verdict() != Verdict::different);
    });
    return !passes;
  }

  const Runtime& runtime_;
  Flow& flow_;
  const LocateOptions& options_;
};

}  // namespace onnxprobe::detail::locate
