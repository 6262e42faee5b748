#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/render/json/locate.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json count_or_null(std::optional<std::size_t> count) { return count ? Json(*count) : Json(); }

inline Json json_of(const DecodedStep& step) {
  return {{"kl", json_of(step.kl)},
          {"same_top1", step.same_top1},
          {"margin", json_of(step.margin)},
          {"candidate_margin", json_of(step.candidate_margin)},
          {"max_abs", json_of(step.max_abs)}};
}

inline Json json_of(const DecodedSequence& sequence) {
  return {{"name", sequence.name},
          {"row", sequence.row},
          {"prompt", sequence.prompt},
          {"reference", sequence.reference},
          {"candidate", sequence.candidate},
          {"first_different_token", count_or_null(sequence.first_different_token)},
          {"steps", json_array(sequence.steps, [](const DecodedStep& step) { return json_of(step); })}};
}

inline Json json_of(const WrongStep& wrong) {
  return {{"name", wrong.name},
          {"step", wrong.step},
          {"reason", wrong.reason},
          {"model", text_or_null(utf8_of(wrong.model))},
          {"call", text_or_null(wrong.call)}};
}

inline Json json_of(const DecodeReport& report) {
  const auto& located = report.located;
  return {
      {"match", report.match()},
      {"verdict", to_string(report.verdict())},
      {"first_different_token", count_or_null(report.first_different_token())},
      {"sequences", json_array(report.sequences, [](const DecodedSequence& sequence) { return json_of(sequence); })},
      {"logits", json_of(report.logits)},
      {"wrong", report.wrong ? json_of(*report.wrong) : Json()},
      {"culprit", located && located->culprit ? json_of(*located->culprit) : Json()},
      {"located", located ? json_of(*located) : Json()},
      {"notes", report.notes},
      {"findings", json_of(report.findings)},
      {"warnings", json_of(report.warnings)},
      {"engine", json_of(report.engine)}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const DecodeReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
