#pragma once

// The text of a drawing. Whatever a model holds stays text: nothing in it can end a string or form an entity.

#include <onnxprobe/core/utf8.hpp>
#include <onnxprobe/graph/constants.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::graph {

/// The bytes of the character that starts `text`; 0 if it is malformed, or U+FFFE or U+FFFF, which would spoil an SVG.
inline std::size_t drawable_bytes(std::string_view text) {
  const Character first = first_character(text);
  return first.code == 0xFFFE || first.code == 0xFFFF ? 0 : first.bytes;
}

/// A quoted DOT string of these lines, each cut to a readable length. Empty lines are dropped.
inline std::string dot_string(const std::vector<std::string>& lines) {
  constexpr std::size_t longest_line = 72;
  constexpr std::size_t most_lines = 16;
  std::string text = "\"";
  std::size_t count = 0;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    if (count++ > 0) text.append("\\n");
    if (count > most_lines) return text.append("...\"");
    const std::string shown = printable(line, longest_line);
    for (std::string_view rest = shown; !rest.empty();) {
      const std::size_t length = drawable_bytes(rest);
      if (rest[0] == '"' || rest[0] == '\\') text.push_back('\\');
      text.append(length == 0 ? "\xEF\xBF\xBD" : rest[0] == '&' ? "&amp;" : rest.substr(0, length));
      rest.remove_prefix(std::max<std::size_t>(length, 1));
    }
  }
  return text.append("\"");
}

/// "axis=1" or "perm=[0,2,1]"; empty for a subgraph, which is drawn.
inline std::string attribute_text(const onnx::AttributeProto& attribute) {
  if (attribute.has_g() || !attribute.graphs().empty()) return {};
  const auto named = [&](const auto&... value) { return concat(attribute.name(), '=', value...); };
  const auto listed = [&](const auto& items) {
    return items.size() > Constants::most_elements ? named(items.size(), " values") : named('[', join(items, ","), ']');
  };
  if (attribute.has_t()) {
    const std::optional<Tensor> tiny = Constants::tiny_tensor(attribute.t());
    return named(tiny ? elements_text(*tiny) : type_text(value_info(attribute.t())));
  }
  if (const auto dtype = dtype_from_onnx(attribute.i()); dtype && attribute.name() == "to")
    return named(to_string(*dtype));
  if (attribute.has_s()) return named(attribute.s());
  if (attribute.has_f() || attribute.type() == onnx::AttributeProto::FLOAT) return named(attribute.f());
  if (attribute.has_i() || attribute.type() == onnx::AttributeProto::INT) return named(attribute.i());
  if (!attribute.floats().empty()) return listed(attribute.floats());
  if (!attribute.strings().empty()) return listed(attribute.strings());
  return attribute.ints().empty() ? attribute.name() : listed(attribute.ints());
}

}  // namespace onnxprobe::detail::graph
