#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/results.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline Json json_of(const eval::Record& record) {
  return {{"case", record.case_name},
          {"exporter", record.exporter},
          {"dynamic", record.dynamic},
          {"success", record.success()},
          {"outcome", to_string(record.outcome)},
          {"silent_failure", record.outcome == eval::Outcome::wrong},
          {"error_step", text_or_null(record.error_step)},
          {"error", text_or_null(record.error)},
          {"max_abs", json_of(record.max_abs)},
          {"seconds", record.seconds},
          {"export_seconds", record.export_seconds}};
}

inline Json json_of(const std::vector<eval::Record>& records) {
  return json_array(records, [](const eval::Record& record) { return json_of(record); });
}

inline Json json_of(const eval::Evaluation& results) {
  const auto exporter = [](const eval::ExporterStatus& status) {
    return Json{{"name", status.name}, {"available", status.available}, {"detail", status.detail}};
  };
  return {{"exporters", json_array(results.exporters, exporter)},
          {"engine", results.engine ? json_of(*results.engine) : Json()},
          {"results", json_of(results.records)}};
}

inline Json json_of(const std::vector<eval::Case>& cases) {
  const auto describe_case = [](const eval::Case& one) {
    return Json{{"name", one.name},
                {"description", one.description},
                {"feature", one.feature},
                {"parameters", one.parameters},
                {"input_sets", one.input_sets.size()}};
  };
  return {{"cases", json_array(cases, describe_case)}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const eval::Evaluation& results) {
  return detail::render::json_text(detail::render::json_of(results));
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const eval::Evaluation& results,
                                            const std::vector<eval::Record>& regressions) {
  detail::render::Json json = detail::render::json_of(results);
  json["regressions"] = detail::render::json_of(regressions);
  return detail::render::json_text(json);
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const std::vector<eval::Case>& cases) {
  return detail::render::json_text(detail::render::json_of(cases));
}

}  // namespace onnxprobe
