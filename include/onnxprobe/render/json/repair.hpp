#pragma once

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const RepairFigures& figures) {
  return {{"leaves", json_array(figures.outputs.leaves, [](const LeafReport& leaf) { return json_of(leaf); })},
          {"error", text_or_null(figures.error)},
          {"bytes", figures.bytes},
          {"seconds", figures.seconds}};
}

inline Json json_of(const RepairReport& report) {
  const auto edit_json = [](const RepairEdit& edit) {
    return Json{{"kind", edit.kind}, {"node", edit.node}, {"reason", edit.reason}};
  };
  return {{"match", report.match()},
          {"verdict", to_string(report.verdict())},
          {"output", text_or_null(utf8_of(report.output))},
          {"edits", json_array(report.edits, edit_json)},
          {"before", json_of(report.before)},
          {"after", report.after ? json_of(*report.after) : Json()},
          {"calls", report.calls},
          {"unseen_calls", report.unseen_calls},
          {"unseen_leaves", json_array(report.unseen.leaves, [](const LeafReport& leaf) { return json_of(leaf); })},
          {"tried", report.tried},
          {"findings", json_of(report.findings)},
          {"warnings", json_of(report.warnings)},
          {"engine", json_of(report.engine)}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const RepairReport& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
