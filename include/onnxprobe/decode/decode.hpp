#pragma once

// Greedy decoding, with each model on its own cache, so that errors build up as they do in use.

#include <filesystem>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/decode/options.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// Decodes from the inputs of each of the `prompts` with both models, and names the guilty node if the logits differ.
///
/// A prompt needs only its tokens, as [rows, tokens]. An empty cache, a mask and positions are supplied. With an
/// encoder, it holds the encoder's inputs and `decoder_input_ids`.
/// @throws Error if a model is no decoder, a prompt does not fit, or the reference does not run; never for a
/// difference, nor for a candidate that does not run.
[[nodiscard]] DecodeReport decode(const Runtime& runtime, const std::filesystem::path& reference,
                                  const std::filesystem::path& candidate, const std::vector<Recording>& prompts,
                                  const DecodeOptions& options = {});

/// The same, for prompts that are loaded one at a time.
[[nodiscard]] DecodeReport decode(const Runtime& runtime, const std::filesystem::path& reference,
                                  const std::filesystem::path& candidate, const LazyRecordings& prompts,
                                  const DecodeOptions& options = {});

/// The same against the recorded `calls` of one `generate()`, or of several in a row.
/// @throws Error too if a call does not go on from the cache of the one before it, as in a beam search.
[[nodiscard]] DecodeReport decode(const Runtime& runtime, const std::vector<Recording>& calls,
                                  const std::filesystem::path& candidate, const DecodeOptions& options = {});

/// The same, for calls that are loaded one at a time.
[[nodiscard]] DecodeReport decode(const Runtime& runtime, const LazyRecordings& calls,
                                  const std::filesystem::path& candidate, const DecodeOptions& options = {});

std::string to_string(const DecodeReport& report, const TextOptions& options = {});

inline std::ostream& operator<<(std::ostream& out, const DecodeReport& report) { return out << to_string(report); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/decode/decode_impl.hpp>
#include <onnxprobe/decode/text_impl.hpp>
#endif
