#pragma once

// Records the calls of an application's own Ort::Session, in the files that Python's recorder writes.

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <filesystem>
#include <onnxprobe/adapters/onnxruntime/named_values.hpp>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/call_folder.hpp>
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
                              std::size_t input_count, const char* const* output_names,
                              std::size_t output_count) const {
    std::vector<Ort::Value> outputs =
        session_->Run(options, input_names, inputs, input_count, output_names, output_count);
    if (has_room()) {
      add(detail::adapters::named_ort_values(input_names, inputs, input_count),
          detail::adapters::named_ort_values(output_names, outputs.data(), output_count));
    }
    return outputs;
  }

  /// The same, into outputs that the caller provides.
  void Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
           std::size_t input_count, const char* const* output_names, Ort::Value* outputs,
           std::size_t output_count) const {
    // An output may be written over an input, as a cache is.
    const Value fed =
        has_room() ? detail::adapters::named_ort_values(input_names, inputs, input_count).clone() : Value();
    session_->Run(options, input_names, inputs, input_count, output_names, outputs, output_count);
    if (!fed.is_none()) add(fed, detail::adapters::named_ort_values(output_names, outputs, output_count));
  }

 private:
  friend SessionRecorder record(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options);

  SessionRecorder(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options)
      : session_(&session), folder_(std::move(folder)), limit_(options.limit) {}

  [[nodiscard]] bool has_room() const { return detail::store::CallFolder::room_in(folder_, limit_) > 0; }

  void add(const Value& inputs, const Value& outputs) const {
    detail::store::CallFolder(folder_, limit_)
        .add(inputs, outputs, detail::store::unfetched_among(detail::adapters::ort_output_names(*session_), outputs));
  }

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
