#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const SymbolicShapes& shapes) {
  const auto dim_json = [&](const Dimension& dim) {
    return dim.is_static() ? Json(dim.offset) : Json(shapes.expression(dim));
  };
  const auto tensor_json = [&](const SymbolicTensor& tensor) {
    return Json{{"path", json_of(tensor.path)},
                {"name", tensor.name},
                {"dtype", to_string(tensor.dtype)},
                {"dims", json_array(tensor.dims, dim_json)}};
  };
  Json symbols = Json::object();
  Json ranges = Json::object();
  for (const Symbol& symbol : shapes.symbols) {
    symbols[symbol.name] = json_array(symbol.values, [](const auto& value) { return value ? Json(*value) : Json(); });
    ranges[symbol.name] = {{"min", symbol.min}, {"max", symbol.max}};
  }
  return {{"calls", shapes.calls},
          {"inputs", json_array(shapes.inputs, tensor_json)},
          {"outputs", json_array(shapes.outputs, tensor_json)},
          {"symbols", symbols},
          {"ranges", ranges},
          {"open_questions", shapes.open_questions},
          {"warnings", shapes.warnings}};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const SymbolicShapes& shapes) {
  return detail::render::json_text(detail::render::json_of(shapes));
}

}  // namespace onnxprobe
