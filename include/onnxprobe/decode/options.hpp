#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/recording.hpp>
#include <optional>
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

}  // namespace onnxprobe
