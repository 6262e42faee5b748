#pragma once

// An engine in another process, so that its crash or its hang is an Error like any other.

#include <filesystem>
#include <memory>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/worker_options.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

namespace detail::runtime {
class Connection;
std::shared_ptr<Connection> connection_to(std::vector<std::string> command, WorkerOptions options);
}  // namespace detail::runtime

/// A program that speaks the worker protocol, as an Engine.
///
/// It starts on first use, or with `start()`, and ends with the last copy and the last session. If it dies, the request
/// fails with the code "crash"; if it exceeds the timeout, it is killed, and the code is "timeout". The next request
/// starts it again, and sessions load themselves anew. A program that cannot serve gives "no_engine". Several threads
/// may use it, and take turns.
class Worker {
 public:
  /// A program and its arguments, which no shell reads.
  explicit Worker(std::vector<std::string> command, WorkerOptions options = {})
      : connection_(detail::runtime::connection_to(std::move(command), std::move(options))) {}

  /// An engine of the user's Python: "onnxruntime", "openvino", "opencv", or "reference" for ONNX's own evaluator.
  /// The interpreter is `python`, or else ONNXPROBE_PYTHON, or else python3. It imports the package onnxprobe from a
  /// share/onnxprobe in or beside the program's folder; without one, from its own packages or from PYTHONPATH.
  [[nodiscard]] static Worker in_python(const std::string& engine, WorkerOptions options = {},
                                        const std::string& python = {});

  /// Lets the program start up while the caller does something else.
  void start() const;

  [[nodiscard]] RuntimeInfo info() const;

  /// They share this worker's process.
  [[nodiscard]] std::vector<std::pair<std::string, Worker>> lower_optimization_levels() const;

  [[nodiscard]] std::optional<Worker> without_passes(const std::vector<std::string>& names) const;

  [[nodiscard]] detail::runtime::Loaded load(const std::filesystem::path& file) const;
  [[nodiscard]] detail::runtime::Loaded load(const onnx::ModelProto& model,
                                             const std::filesystem::path& data_folder) const;

 private:
  std::shared_ptr<detail::runtime::Connection> connection_;
  /// Empty for the engine's own.
  std::string level_;
  /// None, or a list of names.
  Value without_passes_;
};

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/worker_impl.hpp>
#else
extern template std::shared_ptr<const onnxprobe::Runtime::Interface> onnxprobe::Runtime::hold(onnxprobe::Worker&&);
#endif
