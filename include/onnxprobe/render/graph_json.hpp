#pragma once

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping.hpp>
#include <onnxprobe/render/json.hpp>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail {

inline Json json_of(const std::vector<Finding>& findings) {
  return json_array(findings, [](const Finding& finding) {
    Json json;
    json["code"] = finding.code;
    json["place"] = finding.place.empty() ? Json() : Json(finding.place);
    json["message"] = finding.message;
    json["remedy"] = finding.remedy;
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
  return json;
}

}  // namespace detail

/// One JSON object, as `onnxprobe lint --json` prints it.
inline std::string to_json(const std::vector<Finding>& findings) {
  return detail::json_text({{"findings", detail::json_of(findings)}});
}

inline std::string to_json(const Mapping& mapping) { return detail::json_text(detail::json_of(mapping)); }

}  // namespace onnxprobe
