#pragma once

// Greedy decoding, with each model on its own cache, so that errors build up as they do in use.

#include <filesystem>
#include <functional>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// How far `decode` goes, how it feeds the models, and how it judges their logits.
struct DecodeOptions {
  /// The most tokens for each prompt. By default 32, or all that were recorded.
  std::optional<std::size_t> steps = {};
  /// A sequence ends with any of these.
  std::vector<std::int64_t> stop_tokens = {};
  /// For the logits. Gates hold over all steps together, and a tolerance at each. With neither, the rounding floor
  /// judges.
  Tolerance tolerance = {};
  /// The one path is the name of the candidate's logits.
  CompareOptions compare = {};
  /// Rules for the inputs of the prompt, and for the candidate's logits.
  MapOptions map = {};
  /// The candidate's encoder, if it has one. It runs once for each prompt.
  std::filesystem::path encoder = {};
  /// That of a reference model; `encoder` by default.
  std::filesystem::path reference_encoder = {};
  /// For a recording, whose calls hold only the encoder's result: the calls of the encoder. One that has outputs goes
  /// with the prompt that holds them, and the others go with the prompts in order.
  std::optional<LazyRecordings> encoder_calls = {};
  /// Runs a reference model. By default that is the candidate's runtime, unoptimised.
  std::optional<Runtime> reference_runtime = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// Told what is going on, many times a second.
  std::function<void(const std::string&)> on_progress = {};
  /// Told the verdict before the search for the guilty node begins.
  std::function<void(Verdict, const std::string&)> on_interim = {};
};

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
