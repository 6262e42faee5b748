#pragma once

#include <memory>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/decode/comparison.hpp>
#include <onnxprobe/decode/decode.hpp>
#include <onnxprobe/decode/recorded.hpp>
#include <onnxprobe/search/two_models.hpp>

namespace onnxprobe {
namespace detail::decode {

/// A decoder and its encoder, on one engine.
struct Side {
  Side(const Runtime& engine, const std::filesystem::path& file, const std::filesystem::path& encoder_file,
       const trace::Workspace& workspace, const MapOptions& map, const std::optional<Runtime>& trusted)
      : subject(engine, file, workspace, trusted),
        encoder(encoder_file.empty() ? nullptr
                                     : std::make_unique<judge::Subject>(engine, encoder_file, workspace, trusted)),
        decoder(subject, map, encoder != nullptr) {}

  judge::Subject subject;
  std::unique_ptr<judge::Subject> encoder;
  Decoder decoder;
};

inline const std::filesystem::path& reference_encoder(const DecodeOptions& options) {
  return options.reference_encoder.empty() ? options.encoder : options.reference_encoder;
}

/// The report, and what the search for the guilty node needs. The models are closed by then.
struct Decoded {
  DecodeReport report;
  Blame blame;
  Tolerance tolerance;
};

inline Decoded decode_two_models(const Runtime& runtime, const std::filesystem::path& reference_file,
                                 const std::filesystem::path& candidate_file, const LazyRecordings& prompts,
                                 const DecodeOptions& options) {
  constexpr std::size_t usual_steps = 32;
  const trace::Workspace workspace(options.memory);
  Side reference(options.reference_runtime.value_or(runtime::unoptimized(runtime)), reference_file,
                 reference_encoder(options), workspace, options.map, {});
  Side candidate(runtime, candidate_file, options.encoder, workspace, options.map, options.reference_runtime);
  Comparison comparison(candidate.decoder, candidate.encoder.get(), &reference.decoder, options);
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    Recording prompt = prompts[i];
    if (prompt.name.empty()) prompt.name = concat("prompt ", i);
    comparison.add(generation_of(reference.decoder, reference.encoder.get(), prompt),
                   options.steps.value_or(usual_steps));
  }
  DecodeReport report = comparison.finish();
  return {std::move(report), comparison.blame, comparison.tolerance};
}

}  // namespace detail::decode

ONNXPROBE_DETAIL_DEFINE DecodeReport decode(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate, const LazyRecordings& prompts,
                                            const DecodeOptions& options) {
  using namespace detail::decode;
  if (prompts.size() == 0) detail::fail("bad_argument", "there is no prompt to decode from");
  if (options.encoder_calls)
    detail::fail("bad_argument", "a reference model takes the encoder's inputs from the prompt");
  auto [report, blame, tolerance] = decode_two_models(runtime, reference, candidate, prompts, options);
  if (!report.wrong || report.wrong->model.empty()) return report;
  if (options.on_interim)
    options.on_interim(Verdict::different, detail::concat("the logits are wrong at step ", report.wrong->step));
  const bool is_encoder = blame.kind == Blame::Kind::encoder;
  const std::vector<Recording> call{{blame.call.name, blame.call.inputs}};
  const LazyRecordings calls = detail::store::recordings_in(call);
  const LocateOptions search{
      .tolerance = tolerance,
      .compare = {.hints = options.compare.hints},
      .map = is_encoder ? MapOptions() : MapOptions{.other_cache_order = options.map.other_cache_order},
      .reference_runtime = options.reference_runtime,
      .memory = options.memory,
      .on_progress = options.on_progress};
  try {
    detail::search::TwoModels models(runtime, is_encoder ? reference_encoder(options) : reference, report.wrong->model,
                                     calls, search);
    models.search();
    report.located = models.candidate.finish();
  } catch (const Error& error) {
    if (!detail::is_among(error.info().code, {"nothing_matched", "unmatched_input"})) throw;
    report.notes.push_back("the guilty node was not searched for: " + error.info().cause);
  }
  return report;
}

ONNXPROBE_DETAIL_DEFINE DecodeReport decode(const Runtime& runtime, const std::filesystem::path& reference,
                                            const std::filesystem::path& candidate,
                                            const std::vector<Recording>& prompts, const DecodeOptions& options) {
  return decode(runtime, reference, candidate, detail::store::recordings_in(prompts), options);
}

ONNXPROBE_DETAIL_DEFINE DecodeReport decode(const Runtime& runtime, const LazyRecordings& calls,
                                            const std::filesystem::path& candidate, const DecodeOptions& options) {
  using namespace detail::decode;
  if (calls.size() == 0) detail::fail("bad_argument", "there are no recorded calls");
  if (!options.reference_encoder.empty())
    detail::fail("bad_argument", "a recording holds its encoder's result, and takes no reference encoder");
  if (options.encoder_calls && options.encoder.empty())
    detail::fail("bad_argument", "the encoder's inputs are given, but no encoder");
  const LazyRecordings named(calls.size(), [&](std::size_t index) {
    Recording call = calls[index];
    if (call.name.empty()) call.name = detail::concat("call ", index);
    return call;
  });
  Side side(runtime, candidate, options.encoder, detail::trace::Workspace(options.memory), options.map,
            options.reference_runtime);
  const RecordedGenerations generations(named, side.decoder, options.encoder_calls ? &*options.encoder_calls : nullptr);
  Comparison comparison(side.decoder, side.encoder.get(), nullptr, options);
  for (std::size_t i = 0; i < generations.size(); ++i) comparison.add(generations[i], options.steps);
  DecodeReport report = comparison.finish();
  if (const Recording first = named[0]; !first.training_modules.empty())
    report.warnings.push_back(
        detail::judge::recorded_training_finding(detail::judge::call_label(first.name), first.training_modules));
  return report;
}

ONNXPROBE_DETAIL_DEFINE DecodeReport decode(const Runtime& runtime, const std::vector<Recording>& calls,
                                            const std::filesystem::path& candidate, const DecodeOptions& options) {
  return decode(runtime, detail::store::recordings_in(calls), candidate, options);
}

}  // namespace onnxprobe
