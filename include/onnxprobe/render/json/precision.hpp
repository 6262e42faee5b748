#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const PrecisionUnit& unit) {
  return {{"name", unit.name},
          {"op", unit.op},
          {"depth", unit.depth},
          {"cost", json_of(unit.cost)},
          {"group_size", unit.group_size},
          {"snr_db", json_of(unit.snr_db)},
          {"row_cosine", json_of(unit.row_cosine)},
          {"weight_snr_db", json_of(unit.weight_snr_db)},
          {"saturation", json_of(unit.saturation)},
          {"headroom", json_of(unit.headroom)}};
}

inline Json json_of(const PrecisionReport& report) {
  const auto each = [](const auto& item) { return json_of(item); };
  const auto step_json = [](const PrecisionStep& step) {
    return Json{{"kept", step.kept}, {"loss", json_of(step.loss)}};
  };
  return {{"match", report.match()},
          {"verdict", to_string(report.verdict())},
          {"gated", report.gated},
          {"leaves", json_array(report.outputs.leaves, each)},
          {"units", json_array(report.units, each)},
          {"keep", report.keep},
          {"restored_leaves", json_array(report.restored_outputs.leaves, each)},
          {"objective", report.objective},
          {"steps", json_array(report.steps, step_json)},
          {"notes", report.notes},
          {"findings", json_of(report.findings)},
          {"warnings", json_of(report.warnings)},
          {"engine", json_of(report.engine)}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const PrecisionReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
