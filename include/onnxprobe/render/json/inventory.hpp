#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <string>

namespace onnxprobe::detail::render {

/// A tensor without numbers has null for its min, max and mean.
inline Json json_of(const Inventory::Item& item) {
  const bool has_numbers = item.dtype != DType::string && checked_count(item.shape) > 0;
  const auto statistic = [&](double number) { return has_numbers ? json_of(number) : Json(); };
  Json json = Json::object();
  json["path"] = json_of(item.path);
  json["dtype"] = to_string(item.dtype);
  json["shape"] = json_of(item.shape);
  json["min"] = statistic(item.summary.min);
  json["max"] = statistic(item.summary.max);
  json["mean"] = statistic(item.summary.mean);
  json["sum"] = json_of(item.summary.sum);
  json["nans"] = item.summary.nans;
  return json;
}

inline Json json_of_port(const ModelOutline::Port& port) {
  const auto dim_json = [](const DeclaredDim& dim) { return dim.size ? Json(*dim.size) : Json(to_string(dim)); };
  Json json = Json::object();
  json["name"] = port.name;
  json["dtype"] = port.type;
  json["shape"] = port.shape ? json_array(*port.shape, dim_json) : Json();
  return json;
}

inline Json json_of(const Inventory& found) {
  Json json = Json::object();
  json["type"] = found.type;
  json["leaves"] = Json::array();
  for (const Inventory::Item& item : found.leaves) {
    if (item.kind != Value::Kind::none && item.kind != Value::Kind::string) json["leaves"].push_back(json_of(item));
  }
  if (!found.model) return json;
  json["producer"] = found.model->producer;
  json["ir_version"] = found.model->ir_version;
  json["opsets"] = json_array(found.model->opsets, [](const ModelOutline::Opset& opset) {
    return Json{{"domain", opset.domain}, {"version", opset.version}};
  });
  json["nodes"] = found.model->nodes;
  json["operators"] = json_array(found.model->operators, [](const ModelOutline::Operator& one) {
    return Json{{"domain", one.domain}, {"name", one.name}, {"count", one.count}};
  });
  json["inputs"] = json_array(found.model->inputs, json_of_port);
  json["outputs"] = json_array(found.model->outputs, json_of_port);
  return json;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const Inventory& found) {
  return detail::render::json_text(detail::render::json_of(found));
}

ONNXPROBE_DETAIL_DEFINE std::string to_json(const Inventory& outputs, const Mapping& inputs,
                                            const std::optional<RuntimeInfo>& engine) {
  detail::render::Json json = detail::render::json_of(outputs);
  json["inputs"] = detail::render::json_of(inputs);
  if (engine) json["engine"] = detail::render::json_of(*engine);
  return detail::render::json_text(json);
}

}  // namespace onnxprobe
