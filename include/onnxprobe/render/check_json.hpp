#pragma once

#include <onnxprobe/render/compare_json.hpp>
#include <onnxprobe/render/graph_json.hpp>
#include <onnxprobe/verify/check_report.hpp>
#include <string>

namespace onnxprobe {
namespace detail {

inline Json json_of(const CallReport& call) {
  Json json;
  json["name"] = call.name;
  json["match"] = call.match();
  json["error"] = call.error ? Json(call.error->cause) : Json();
  json["error_code"] = call.error ? Json(call.error->code) : Json();
  json["leaves"] = json_array(call.report.leaves, [](const LeafReport& leaf) { return json_of(leaf); });
  json["inputs"] = json_of(call.inputs);
  json["outputs"] = json_of(call.outputs);
  return json;
}

inline Json json_of(const CheckReport& report) {
  Json json;
  json["match"] = report.match();
  json["findings"] = json_of(report.findings);
  json["other_input_order"] = report.other_input_order;
  json["other_output_order"] = report.other_output_order;
  json["calls"] = json_array(report.calls, [](const CallReport& call) { return json_of(call); });
  return json;
}

}  // namespace detail

/// One JSON object, as `onnxprobe check --json` prints it.
inline std::string to_json(const CheckReport& report) { return detail::json_text(detail::json_of(report)); }

}  // namespace onnxprobe
