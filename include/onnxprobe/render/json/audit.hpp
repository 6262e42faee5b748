#pragma once

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const GeneratedInputs& generated) {
  const auto guess_json = [](const InputGuess& guess) {
    return Json{{"name", guess.name}, {"choice", guess.choice}, {"flag", text_or_null(guess.flag)}};
  };
  const auto call_json = [](const Recording& call) {
    return Json{{"name", call.name}, {"type", string_type(call.inputs, {.with_shape = true})}};
  };
  return {{"seed", generated.seed},
          {"calls", json_array(generated.calls, call_json)},
          {"guesses", json_array(generated.guesses, guess_json)}};
}

inline Json json_of(const AuditReport& report) {
  const auto test_json = [](const AuditTest& test) {
    return Json{{"name", test.name}, {"status", to_string(test.status)}, {"reason", test.reason}};
  };
  return {{"match", report.match()},
          {"verdict", to_string(report.verdict())},
          {"tests", json_array(report.tests, test_json)},
          {"findings", json_of(report.findings)},
          {"warnings", json_of(report.warnings)},
          {"generated", report.generated ? json_of(*report.generated) : Json()},
          {"engine", json_of(report.engine)}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const GeneratedInputs& generated) {
  return detail::render::json_text(detail::render::json_of(generated));
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const AuditReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
