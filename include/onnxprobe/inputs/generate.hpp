#pragma once

// Makes calls that a model accepts, from its graph alone. The same seed gives the same calls on every platform.

#include <filesystem>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <ostream>
#include <string>

namespace onnxprobe {

/// Reads the graph to choose values, and runs the model, unoptimised, to choose sizes.
/// @throws Error with the code "no_valid_input", naming the node and the inputs in the way, if no call runs.
[[nodiscard]] GeneratedInputs generate_inputs(const Runtime& runtime, const std::filesystem::path& model,
                                              const GenerateOptions& options = {});

/// The guesses as a table. Inputs that are treated alike, such as the layers of a cache, share a row.
std::string to_string(const GeneratedInputs& generated);

inline std::ostream& operator<<(std::ostream& out, const GeneratedInputs& generated) {
  return out << to_string(generated);
}

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/inputs/generate_impl.hpp>
#endif
