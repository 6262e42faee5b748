#pragma once

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <onnxprobe/search/report.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const LocatedNode& node) {
  return {{"name", node.name},
          {"op", node.op},
          {"outputs", node.outputs},
          {"position", node.position},
          {"depth", node.depth},
          {"error", json_of(node.error)},
          {"error_before", json_of(node.error_before)},
          {"error_after", json_of(node.error_after)},
          {"scope", node.scope}};
}

inline Json json_of(const LocatedFault& fault) {
  return {{"culprit", json_of(fault.culprit)},
          {"region", json_array(fault.region, [](const LocatedNode& node) { return json_of(node); })},
          {"causes", fault.causes},
          {"proven", fault.proven},
          {"source", text_or_null(fault.source)},
          {"call", fault.call},
          {"mendable", fault.mendable}};
}

inline Json json_of(const LocatedTap& tap) {
  return {{"name", tap.name},
          {"source", text_or_null(tap.source)},
          {"status", to_string(tap.status)},
          {"reference_name", text_or_null(tap.reference_name)},
          {"error", json_of(tap.error)},
          {"multiple", json_of(tap.multiple)},
          {"rounded_in", tap.rounded_in ? Json(to_string(*tap.rounded_in)) : Json()}};
}

inline Json json_of(const LocateReport& report) {
  const auto call_json = [&](const LocatedCall& call) {
    return Json{{"name", call.name}, {"match", call.match}, {"error", text_or_null(call.error)}};
  };
  Json json{{"match", report.match()},
            {"verdict", to_string(report.verdict())},
            {"fault", report.fault == Fault::none ? Json() : Json(to_string(report.fault))},
            {"culprit", report.culprit ? json_of(*report.culprit) : Json()},
            {"region", json_array(report.region, [](const LocatedNode& node) { return json_of(node); })},
            {"causes", report.causes},
            {"counterpart", report.counterpart},
            {"module", text_or_null(report.module)},
            {"first_wrong", nullptr},
            {"tensors", report.tensors},
            {"matched", report.matched},
            {"calls", json_array(report.calls, call_json)},
            {"call", report.call},
            {"leaves", json_array(report.outputs.leaves, [](const LeafReport& leaf) { return json_of(leaf); })},
            {"notes", report.notes},
            {"reproducer", nullptr},
            {"proven", report.proven},
            {"source", text_or_null(report.source)},
            {"faults", json_array(report.faults, [](const LocatedFault& fault) { return json_of(fault); })},
            {"inputs", json_of(report.inputs)},
            {"reference_inputs", json_of(report.reference_inputs)},
            {"outputs", json_of(report.output_mapping)}};
  json["engine"] = json_of(report.engine);
  json["reference_engine"] = report.reference_engine ? json_of(*report.reference_engine) : Json();
  json["findings"] = json_of(report.findings);
  json["warnings"] = json_of(report.warnings);
  json["tap"] = report.wrong_tap ? json_of(report.taps.at(*report.wrong_tap)) : Json();
  json["last_right_tap"] = report.last_right_tap ? json_of(report.taps.at(*report.last_right_tap)) : Json();
  json["taps"] = json_array(report.taps, [](const LocatedTap& tap) { return json_of(tap); });
  if (const auto& tensor = report.first_wrong) {
    json["first_wrong"] = {{"name", tensor->name},
                           {"reference_name", tensor->reference_name},
                           {"comparison", json_of(tensor->comparison)}};
  }
  if (const auto& made = report.reproducer) {
    json["reproducer"] = {{"model", utf8_of(made->model)}, {"nodes", made->nodes}, {"verified", made->verified}};
  }
  return json;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const LocateReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
