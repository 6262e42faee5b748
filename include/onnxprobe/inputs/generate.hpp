#pragma once

// Makes calls that a model accepts, from its graph alone. The same seed gives the same calls on every platform.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// Overrides what `generate_inputs` would guess.
struct InputOptions {
  /// The sizes of a dynamic axis, one for each call, by its symbol. An axis without one is called INPUT.POSITION.
  std::map<std::string, std::vector<std::int64_t>> dims = {};
  /// The lowest and the highest value of an input, both included.
  std::map<std::string, std::pair<double, double>> ranges = {};
  /// An input's value in every call. Its sizes fix those of its axes.
  std::map<std::string, Value> values = {};
  std::uint64_t seed = 0;
  /// Told what is about to happen.
  std::function<void(const std::string&)> on_progress = {};
};

/// What was chosen for one input or one axis.
struct InputGuess {
  std::string name = {};
  /// Such as "indices from 0 to 127, for Gather 'embedding'".
  std::string choice = {};
  /// The tool's flag that overrides it, such as "--range input_ids=LOW:HIGH".
  std::string flag = {};
};

/// Calls that the model has been seen to run, and how they were chosen.
struct GeneratedInputs {
  /// Their inputs are dicts by the model's names, and they have no outputs. Each call after the first changes one axis.
  std::vector<Recording> calls = {};
  std::vector<InputGuess> guesses = {};
  std::uint64_t seed = 0;
};

/// Reads the graph to choose values, and runs the model, unoptimised, to choose sizes.
/// @throws Error with the code "no_valid_input", naming the node and the inputs in the way, if no call runs.
[[nodiscard]] GeneratedInputs generate_inputs(const Runtime& runtime, const std::filesystem::path& model,
                                              const InputOptions& options = {});

/// The guesses as a table. Inputs that are treated alike, such as the layers of a cache, share a row.
std::string to_string(const GeneratedInputs& generated);

inline std::ostream& operator<<(std::ostream& out, const GeneratedInputs& generated) {
  return out << to_string(generated);
}

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/inputs/generate_impl.hpp>
#endif
