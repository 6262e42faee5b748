#pragma once

#include <onnxprobe/check/report.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const CallReport& call) {
  Json json;
  json["name"] = call.name;
  json["match"] = call.match();
  json["verdict"] = to_string(call.verdict());
  json["error"] = call.error ? Json(call.error->cause) : Json();
  json["error_code"] = call.error ? Json(call.error->code) : Json();
  json["finding"] = call.finding.empty() ? Json() : Json(call.finding);
  json["leaves"] = json_array(call.report.leaves, [](const LeafReport& leaf) { return json_of(leaf); });
  json["inputs"] = json_of(call.inputs);
  json["outputs"] = json_of(call.outputs);
  return json;
}

inline Json json_of(const std::optional<Interval>& interval) {
  return interval ? Json::array({json_of(interval->low), json_of(interval->high)}) : Json();
}

inline Json json_of(const PooledCall& worst) {
  Json json{{"call", worst.call}};
  add_quality(worst.quality, json);
  return json;
}

inline Json json_of(const PooledOutput& output) {
  Json json{{"path", json_of(output.path)},
            {"match", output.match()},
            {"gated", output.gated},
            {"calls", output.calls},
            {"rows", output.rows}};
  add_quality(output.quality, json);
  json["snr_db_interval"] = json_of(output.snr_db_interval);
  json["top1_interval"] = json_of(output.top1_interval);
  json["kl_interval"] = json_of(output.kl_interval);
  json["worst"] = json_array(output.worst, [](const PooledCall& worst) { return json_of(worst); });
  return json;
}

inline Json json_of(const CheckReport& report) {
  Json json;
  json["match"] = report.match();
  json["verdict"] = to_string(report.verdict());
  json["findings"] = json_of(report.findings);
  json["warnings"] = json_of(report.warnings);
  json["engine"] = json_of(report.engine);
  json["other_input_order"] = report.other_input_order;
  json["other_output_order"] = report.other_output_order;
  json["lead"] = report.lead ? Json{{"pattern", report.lead->pattern}, {"command", report.lead->command}} : Json();
  json["pooled"] = json_array(report.pooled, [](const PooledOutput& output) { return json_of(output); });
  json["calls"] = json_array(report.calls, [](const CallReport& call) { return json_of(call); });
  return json;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const CheckReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
