#pragma once

// Records some calls of a service's Ort::Session, without ever holding up a request or failing it.

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <onnxprobe/store/service_options.hpp>
#include <vector>

namespace onnxprobe {

namespace detail::adapters {
using OwnedQueue = std::unique_ptr<store::CallQueue, void (*)(store::CallQueue*)>;
OwnedQueue open_call_queue(const Ort::Session& session, const std::filesystem::path& folder,
                           const ServiceRecordOptions& options);
}  // namespace detail::adapters

/// Use it in place of an `Ort::IoBinding`, whose inputs ONNX Runtime does not give back. It copies no tensor.
///
/// It also has that class's `BindOutput`, `ClearBoundOutputs`, `GetOutputNames`, `GetOutputValues`, `SynchronizeInputs`
/// and `SynchronizeOutputs`.
class RecordedBinding : private Ort::IoBinding {
 public:
  explicit RecordedBinding(Ort::Session& session) : Ort::IoBinding(session), inputs_(session) {}

  void BindInput(const char* name, const Ort::Value& value) {
    Ort::IoBinding::BindInput(name, value);
    inputs_.BindOutput(name, value);
  }

  void ClearBoundInputs() {
    Ort::IoBinding::ClearBoundInputs();
    inputs_.ClearBoundOutputs();
  }

  using Ort::IoBinding::BindOutput;
  using Ort::IoBinding::ClearBoundOutputs;
  using Ort::IoBinding::GetOutputNames;
  using Ort::IoBinding::GetOutputValues;
  using Ort::IoBinding::SynchronizeInputs;
  using Ort::IoBinding::SynchronizeOutputs;

 private:
  friend class ServiceRecorder;

  /// Is never run. It has the inputs as its outputs, which keeps them alive and lets them be read.
  Ort::IoBinding inputs_;
};

/// Runs a session, which it borrows, and saves a sample of its calls and the inputs of those that throw.
///
/// Make one for the life of the service; any number of threads may use it. `Run` throws only what the session throws.
/// The files are written by a thread of the recorder's own, and the destructor waits for those that are left.
class ServiceRecorder {
 public:
  /// @throws Error for a share outside 0 to 1, or a folder that cannot be made.
  ServiceRecorder(Ort::Session& session, const std::filesystem::path& folder, const ServiceRecordOptions& options = {})
      : session_(&session), queue_(detail::adapters::open_call_queue(session, folder, options)) {}

  /// As `Ort::Session::Run`.
  std::vector<Ort::Value> Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
                              std::size_t input_count, const char* const* output_names, std::size_t output_count) const;

  /// The same, into outputs that the caller provides.
  void Run(const Ort::RunOptions& options, const char* const* input_names, const Ort::Value* inputs,
           std::size_t input_count, const char* const* output_names, Ort::Value* outputs,
           std::size_t output_count) const;

  /// The same, with what is bound.
  void Run(const Ort::RunOptions& options, const RecordedBinding& binding) const;

  /// The inputs of such a binding cannot be read.
  void Run(const Ort::RunOptions&, const Ort::IoBinding&) const = delete;  // Declare a RecordedBinding in its place.

  /// Waits until the calls that have ended are written or dropped.
  void flush() const;

  [[nodiscard]] RecordCounts counts() const;

 private:
  Ort::Session* session_;
  detail::adapters::OwnedQueue queue_;
};

}  // namespace onnxprobe
