#pragma once

// The choice of engines. Each runs in a worker, so that the tool outlives its crash.

#include <cstdint>
#include <onnxprobe/engine.hpp>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

/// The flags of every command that runs a model.
class RuntimeFlags {
 public:
  /// The engines that have a name, the default first.
  static std::vector<std::string> names();

  /// `arguments`, followed by the flags for the engine under test.
  std::vector<Argument> after(std::vector<Argument> arguments);

  /// The same, and the flags for the reference engine.
  std::vector<Argument> with_reference_after(std::vector<Argument> arguments);

  /// For `eval`, whose --python and --timeout are its exporters'.
  std::vector<Argument> without_python_after(std::vector<Argument> arguments);
  void use_python(std::string python) { default_python_ = std::move(python); }

  /// The engine under test, which starts now. @throws Error if a flag is wrong, or there is no engine by default.
  [[nodiscard]] Runtime runtime();

  /// ONNX Runtime on the CPU, unoptimised, unless flags say otherwise. One that no flag names starts on first use.
  [[nodiscard]] Runtime reference();

  /// Beside another engine than ONNX Runtime, makes ONNX's evaluator the reference if only that loads the model, and no
  /// flag names one.
  void choose_reference_for(const std::string& model);

  /// The reference, if it is another engine than that under test.
  [[nodiscard]] std::optional<Runtime> other_reference();

  /// One of `names()`, not yet started, in the Python that the flags name.
  [[nodiscard]] Worker named(const std::string& name) const;

  /// The bytes that --memory gives.
  [[nodiscard]] std::size_t memory() const;

  [[nodiscard]] bool names_engine() const { return !own_.name.empty(); }

  /// What the linked runtime supports; no limits if there is none.
  static RuntimeInfo info();

 private:
  struct Choice {
    std::string name = {};
    std::string python = {};
    std::vector<std::string> options = {};
    std::string level = {};
  };

  [[nodiscard]] Worker worker(const std::string& name, const std::string& python, EngineOptions options) const;
  [[nodiscard]] bool shares_engine() const;

  Choice own_;
  Choice reference_;
  std::string default_python_;
  std::int64_t threads_ = 0;
  std::string provider_;
  std::string provider_library_;
  std::string memory_ = "2G";
  std::optional<std::string> timeout_;
  std::optional<Runtime> runtime_;
};

inline Argument max_opset_flag(std::optional<std::int64_t>& limit) {
  return {"--max-opset", &limit, "Report an opset above this, even if ONNX Runtime supports it", "N"};
}

}  // namespace onnxprobe::cli
