#pragma once

// Writes the smallest part of a model that still shows a fault, with a recording on which it fails.

#include <filesystem>
#include <onnxprobe/locate/report.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/trace/trace.hpp>

namespace onnxprobe::detail::locate {

inline constexpr const char* reproducer_mark = "onnxprobe reproducer";

/// Only an earlier reproducer is overwritten. @throws Error if the folder holds anything else.
inline void require_reproducer_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!exists(folder, ignored) || (is_directory(folder, ignored) && std::filesystem::is_empty(folder, ignored))) return;
  if (is_regular_file(folder / "model.onnx", ignored) &&
      store::read_model_file(folder / "model.onnx").proto.producer_name() == reproducer_mark)
    return;
  throw Error({.code = "folder_in_use",
               .file = folder.string(),
               .cause = "it is neither an empty folder nor an earlier reproducer",
               .remedy = "name a new folder"});
}

/// Whether the model, fed `feeds`, fails to run or misses the `expected` outputs.
inline bool shows_fault(const Runtime& runtime, const std::filesystem::path& file, const Value& feeds,
                        const Value& expected, const Tolerance& tolerance) {
  try {
    return !all_close(expected, runtime.load(file).run(feeds), tolerance);
  } catch (const Error& error) {
    if (!is_among(error.info().code, {"load_failed", "no_kernel", "run_failed"})) throw;
    return true;
  }
}

/// Writes `part`, whose one wanted value should be `expected`, then reads it back and runs it.
inline Reproducer write_reproducer(const Runtime& runtime, trace::Trace& trace, const graph::Cut& part,
                                   const Value& expected, const std::filesystem::path& folder,
                                   const Tolerance& tolerance) {
  auto [model, feeds] = trace.fed_model(part, true);
  model.set_producer_name(reproducer_mark);
  onnx::ValueInfoProto& output = *model.mutable_graph()->mutable_output(0);
  if (expected.is_tensor()) {
    // The sizes stay open, since they may be what is wrong.
    const graph::Id id = part.wanted[0];
    trace::declare_tensor(output, trace.has(id) ? trace.value(id).tensor() : expected.tensor(), false);
  }
  inline_external_data(model, trace.flow.model.external);

  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) platform::fail_on_file("create", folder, error.value());
  const std::filesystem::path file = folder / "model.onnx";
  store::write_file_atomically(file, store::proto_bytes(model));
  save(folder / "call0.outputs.onnx", dict(kw(output.name(), expected)));
  save(folder / "call0.inputs.onnx", feeds);
  return {
      file, part.nodes.size(),
      shows_fault(runtime, file, load(folder / "call0.inputs.onnx"), load(folder / "call0.outputs.onnx"), tolerance)};
}

}  // namespace onnxprobe::detail::locate
