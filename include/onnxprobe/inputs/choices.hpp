#pragma once

// The choices behind generated calls: those that the user makes, and those that were guessed.

#include <cstdint>
#include <functional>
#include <map>
#include <onnxprobe/store/recording.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// Overrides what `generate_inputs` would guess.
struct GenerateOptions {
  /// The sizes of a dynamic axis, one for each call, by its symbol. An axis without one is called INPUT.POSITION.
  std::map<std::string, std::vector<std::int64_t>> dims = {};
  /// The lowest and the highest value of an input, both included.
  std::map<std::string, std::pair<double, double>> ranges = {};
  /// An input's value in every call. Its sizes fix those of its axes.
  std::map<std::string, Value> values = {};
  std::uint64_t seed = 0;
  /// Told what is about to happen.
  std::function<void(const std::string&)> on_progress = {};
  /// The bytes that the tensors of a call may take. No larger call is tried.
  std::size_t memory = std::size_t{2} << 30U;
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
  /// Their inputs are dicts by the model's names, and they have no outputs. The first is small, and later ones vary its
  /// sizes and its integers.
  std::vector<Recording> calls = {};
  std::vector<InputGuess> guesses = {};
  std::uint64_t seed = 0;
};

}  // namespace onnxprobe
