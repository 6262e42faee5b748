#pragma once

// Records the calls of an application's own Ort::Session, in the files that Python's recorder writes.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <mutex>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <onnxprobe/store/save.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// What `record` keeps.
struct RecordOptions {
  /// Once the folder holds this many calls, further ones run without being recorded.
  std::optional<std::size_t> limit = {};
};

namespace detail::adapters {

/// Borrows the values.
inline Value named_ort_values(const char* const* names, const Ort::Value* values, std::size_t count) {
  std::vector<Entry> entries;
  entries.reserve(count);
  for (std::size_t i = 0; i < count; ++i) entries.push_back({names[i], values[i]});
  return Value::dict(std::move(entries));
}

/// How many calls a folder holds, and the number after the highest of them.
struct RecordedCalls {
  std::size_t count = 0;
  std::size_t next = 0;

  /// Creates the folder if need be.
  static RecordedCalls in(const std::filesystem::path& folder) {
    constexpr std::string_view prefix = "call";
    constexpr std::string_view suffix = ".inputs.onnx";
    RecordedCalls calls;
    try {
      std::filesystem::create_directories(folder);
      for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        const std::string name = utf8_of(entry.path().filename());
        if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
        const std::string digits = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
        if (const auto number = store::whole_decimal<std::size_t>(digits)) {
          calls = {calls.count + 1, std::max(calls.next, *number + 1)};
        }
      }
    } catch (const std::filesystem::filesystem_error& error) {
      platform::fail_on_file("write", folder, error.code());
    }
    return calls;
  }
};

}  // namespace detail::adapters

/// Runs a session, which it borrows, and saves each call. A call that throws leaves no file.
///
/// Any number of threads may record into one folder, but only one process. `Run` throws what the session throws, and
/// Error if the call cannot be saved.
class SessionRecorder {
 public:
  /// As `Ort::Session::Run`.
  std::vector<Ort::Value> Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
                              std::size_t input_count, const char* const* output_names,
                              std::size_t output_count) const {
    std::vector<Ort::Value> outputs =
        session_->Run(options, input_names, inputs, input_count, output_names, output_count);
    if (has_room()) {
      save_call(detail::adapters::named_ort_values(input_names, inputs, input_count),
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
    if (!fed.is_none()) save_call(fed, detail::adapters::named_ort_values(output_names, outputs, output_count));
  }

 private:
  friend SessionRecorder record(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options);

  SessionRecorder(Ort::Session& session, std::filesystem::path folder, const RecordOptions& options)
      : session_(&session), folder_(std::move(folder)), limit_(options.limit) {}

  [[nodiscard]] bool has_room() const {
    return !limit_ || detail::adapters::RecordedCalls::in(folder_).count < *limit_;
  }

  void save_call(const Value& inputs, const Value& outputs) const {
    static std::mutex numbering;
    const std::lock_guard lock(numbering);
    const auto calls = detail::adapters::RecordedCalls::in(folder_);
    if (limit_ && calls.count >= *limit_) return;
    // The inputs file is what makes a call, so it comes last.
    const std::filesystem::path outputs_file = folder_ / detail::concat("call", calls.next, ".outputs.onnx");
    save(outputs_file, outputs);
    try {
      save(folder_ / detail::concat("call", calls.next, ".inputs.onnx"), inputs);
    } catch (const Error&) {
      detail::platform::remove_file(outputs_file);
      throw;
    }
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
