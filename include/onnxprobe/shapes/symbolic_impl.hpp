#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <span>
#include <string>
#include <vector>

namespace onnxprobe {

namespace detail::shapes {

inline std::string left_aligned(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size()), ' ');
  return text;
}

inline void append_tensors(std::string& text, const char* title, const std::vector<SymbolicTensor>& tensors,
                           const SymbolicShapes& shapes) {
  if (tensors.empty()) return;
  std::size_t width = 0;
  for (const SymbolicTensor& tensor : tensors) width = std::max(width, printable(tensor.name).size());
  append(text, '\n', title, '\n');
  for (const SymbolicTensor& tensor : tensors) {
    append(text, "  ", left_aligned(printable(tensor.name), width), "  ", to_string(tensor.dtype), '[',
           join(tensor.dims, ", ", [&](const Dimension& dim) { return shapes.expression(dim); }), "]\n");
  }
}

ONNXPROBE_DETAIL_DEFINE std::string observed_text(const Symbol& symbol) {
  constexpr std::size_t shown = 12;
  const auto values = std::span(symbol.values).first(std::min(shown, symbol.values.size()));
  return concat(symbol.min, " to ", symbol.max, " (",
                join(values, ", ", [](const auto& value) { return value ? concat(*value) : "-"; }),
                symbol.values.size() > shown ? ", ...)" : ")");
}

}  // namespace detail::shapes

ONNXPROBE_DETAIL_DEFINE std::string SymbolicShapes::expression(const Dimension& dim) const {
  if (dim.is_static()) return detail::concat(dim.offset);
  std::string text = dim.factor == 1 ? "" : detail::concat(dim.factor, '*');
  text += detail::join(dim.symbols, dim.is_product ? "*" : "+", [&](std::size_t i) { return symbols.at(i).name; });
  return dim.offset == 0 ? text : detail::concat(text, dim.offset > 0 ? "+" : "", dim.offset);
}

ONNXPROBE_DETAIL_DEFINE std::string to_string(const SymbolicShapes& shapes) {
  std::string text = detail::concat(detail::counted(shapes.symbols.size(), "free symbol"), " in ",
                                    detail::counted(shapes.calls, "call"), '\n');
  detail::shapes::append_tensors(text, "inputs", shapes.inputs, shapes);
  detail::shapes::append_tensors(text, "outputs", shapes.outputs, shapes);
  std::size_t width = 0;
  for (const Symbol& symbol : shapes.symbols) width = std::max(width, symbol.name.size());
  if (!shapes.symbols.empty()) text.append("\nobserved\n");
  for (const Symbol& symbol : shapes.symbols) {
    detail::append(text, "  ", detail::shapes::left_aligned(symbol.name, width), "  ",
                   detail::shapes::observed_text(symbol), '\n');
  }
  if (!shapes.open_questions.empty() || !shapes.warnings.empty()) text.push_back('\n');
  for (const std::string& question : shapes.open_questions) detail::append(text, "open: ", question, '\n');
  for (const std::string& warning : shapes.warnings) detail::append(text, "warning: ", warning, '\n');
  return text;
}

}  // namespace onnxprobe
