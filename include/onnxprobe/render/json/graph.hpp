#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline Json json_of(const RuntimeInfo& engine) {
  return {{"name", graph::name_without_version(engine)},
          {"version", text_or_null(engine.version)},
          {"provider", text_or_null(engine.provider)}};
}

inline Json json_of(const std::vector<Finding>& findings) {
  return json_array(findings, [](const Finding& finding) {
    Json json;
    json["code"] = finding.code;
    json["place"] = finding.place.empty() ? Json() : Json(finding.place);
    json["message"] = finding.message;
    json["remedy"] = finding.remedy;
    json["undecided"] = finding.undecided;
    return json;
  });
}

inline Json json_of(const Mapping& mapping) {
  Json json;
  json["links"] = json_array(mapping.links, [](const Link& link) {
    Json item;
    item["name"] = link.name;
    item["path"] = json_of(link.path);
    item["by"] = to_string(link.by);
    item["ambiguous"] = link.ambiguous;
    item["cast_from"] = link.cast_from ? Json(to_string(*link.cast_from)) : Json();
    return item;
  });
  json["unmatched"] = mapping.unmatched;
  json["unused"] = json_array(mapping.unused, [](const Path& path) { return json_of(path); });
  json["notes"] = mapping.notes;
  return json;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const RuntimeInfo& engine) {
  return detail::render::json_text(detail::render::json_of(engine));
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const std::vector<Finding>& findings) {
  return detail::render::json_text({{"findings", detail::render::json_of(findings)}});
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const LintReport& report) {
  detail::render::Json json;
  json["findings"] = detail::render::json_of(report.findings);
  json["warnings"] = detail::render::json_of(report.warnings);
  return detail::render::json_text(json);
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const Mapping& mapping) {
  return detail::render::json_text(detail::render::json_of(mapping));
}

}  // namespace onnxprobe
