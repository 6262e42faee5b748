#pragma once

// Records the calls of an application's own Ort::Session, in the files that Python's recorder writes.

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <filesystem>
#include <onnxprobe/core.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe {

/// What `record` keeps.
struct RecordOptions {
  /// Once the folder holds this many calls, further ones run without being recorded.
  std::optional<std::size_t> limit = {};
};

/// Runs a session, which it borrows, and saves each call. A call that throws leaves no file.
///
/// Any number of threads and processes may record into one folder. `Run` throws what the session throws, and
/// Error if the call cannot be saved. It returns when the files are written; a service wants `ServiceRecorder`.
class SessionRecorder {
 public:
  /// As `Ort::Session::Run`.
  std::vector<Ort::Value> Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
                              std::size_t input_count, const char* const* output_names, std::size_t output_count) const;

  /// The same, into outputs that the caller provides.
  void Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
           std::size_t input_count, const char* const* output_names, Ort::Value* outputs,
           std::size_t output_count) const;

 private:
  friend SessionRecorder record(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options);

  SessionRecorder(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options)
      : session_(&session), folder_(std::move(folder)), limit_(options.limit) {}

  [[nodiscard]] bool has_room() const;

  void add(const Value& inputs, const Value& outputs) const;

  Ort::Session* session_;
  std::filesystem::path folder_;
  std::optional<std::size_t> limit_;
};

/// Write `record(session, "calls").Run(...)` in place of `session.Run(...)`.
///
/// Each call is saved as `callN.inputs.onnx` and `callN.outputs.onnx`, two dicts by the model's own names. Numbering
/// goes on after the calls that the folder holds.
[[nodiscard]] inline SessionRecorder record(Ort::Session& session, std::filesystem::path folder,
                                            const RecordOptions& options = {}) {
  return {session, std::move(folder), options};
}

}  // namespace onnxprobe
