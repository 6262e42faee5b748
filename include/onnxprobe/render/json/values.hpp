#pragma once

// What every JSON rendering shares. Each result has a `detail::render::json_of`, and a public `to_json` that gives its
// text.

#include <cmath>
#include <nlohmann/json.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/shape.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::render {

using Json = nlohmann::ordered_json;

/// JSON has no numbers that are not finite, so those are the strings "nan", "inf" and "-inf".
inline Json json_of(double number) { return is_finite(number) ? Json(number) : Json(number_text(number)); }

inline Json json_of(std::optional<double> number) { return number ? json_of(*number) : Json(); }

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// An array of `render(item)`.
template <class Range, class Render>
Json json_array(const Range& range, const Render& render) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(render(item));
  return array;
}

inline Json json_of_key(const Key& key) {
  if (key.kind() == Key::Kind::string) return key.text();
  if (key.kind() == Key::Kind::integer) return key.number();
  return key.kind() == Key::Kind::boolean ? Json(key.number() != 0) : json_array(key.items(), json_of_key);
}

inline Json json_of(const Path& path) { return json_array(path.keys, json_of_key); }

inline Json json_of(const Shape& shape) {
  return json_array(shape, [](std::int64_t dim) { return dim; });
}

/// One line. Bytes that are not UTF-8 become U+FFFD, so that the result is always JSON.
inline std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace onnxprobe::detail::render
