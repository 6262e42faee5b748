#pragma once

// The calls that a command runs: those that the user names, or else generated ones.

#include <filesystem>
#include <onnxprobe/inputs/generate.hpp>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

class RuntimeFlags;

/// The flags that override what is guessed of a model's inputs.
class InputFlags {
 public:
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments);

  /// @throws Error if a flag is malformed.
  [[nodiscard]] GenerateOptions options(const RuntimeFlags& engines, const std::string& model) const;

  /// @throws Error if any of the flags is given, since it would have no effect on calls that are given too.
  void refuse_any() const;

  /// Generates calls on the reference engine, or on that under test if the reference cannot load the model.
  [[nodiscard]] GeneratedInputs generate(RuntimeFlags& engines, const std::string& model) const;

  /// The inputs of the recordings at `paths`, which rule out these flags. The model must outlive the result.
  [[nodiscard]] LazyRecordings given_calls(const std::vector<std::string>& paths, const onnx::ModelProto& model) const;

 private:
  std::vector<std::string> dims_;
  std::vector<std::string> ranges_;
  std::vector<std::string> values_;
  std::optional<std::int64_t> seed_;
};

/// A call with its outputs, if any are recorded beside it.
Recording load_call(const std::filesystem::path& inputs, const onnx::ModelProto& model);

/// Writes NAME.inputs.onnx, and NAME.outputs.onnx if the call has outputs, into a folder that is made if need be.
/// If the folder has a call of that name, this one is NAME-2, NAME-3 and so on.
void save_call(const std::filesystem::path& folder, const Recording& call);

}  // namespace onnxprobe::cli
