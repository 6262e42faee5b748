#pragma once

// Symbolic shapes in the words of PyTorch's exporters and of TensorRT.

#include <algorithm>
#include <onnxprobe/shapes/symbolic.hpp>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail::shapes {

inline std::string python_string(std::string_view text) {
  std::string escaped;
  for (const char letter : text) append(escaped, letter == '\\' || letter == '"' ? "\\" : "", letter);
  return concat('"', printable(escaped, std::string::npos - 4), '"');
}

inline std::string python_key(const Key& key) {
  if (key.kind() == Key::Kind::string) return python_string(key.text());
  if (key.kind() != Key::Kind::tuple) return key.str();
  return concat('(', join(key.items(), ", ", python_key), key.items().size() == 1 ? ",)" : ")");
}

/// `{0: show(dim), ...}` for the dynamic axes.
template <class Show>
std::string python_axes(const SymbolicTensor& tensor, const Show& show) {
  std::string text;
  for (std::size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    if (!tensor.dims[axis].is_static()) append(text, text.empty() ? "" : ", ", axis, ": ", show(tensor.dims[axis]));
  }
  return concat('{', text, '}');
}

inline std::string python_comments(const SymbolicShapes& shapes) {
  std::string text;
  for (const Symbol& symbol : shapes.symbols) append(text, "# ", symbol.name, ": ", observed_text(symbol), '\n');
  for (const std::string& question : shapes.open_questions) append(text, "# open: ", question, '\n');
  for (const std::string& warning : shapes.warnings) append(text, "# warning: ", warning, '\n');
  return text;
}

/// Appends the `dynamic_shapes` of `tree`, a part of `shapes.structure`, then `end` and a line break.
inline void append_torch_shapes(std::string& text, const Value& tree, const SymbolicShapes& shapes, std::size_t indent,
                                std::string_view end) {
  if (tree.is_none()) return append(text, "None", end, '\n');
  if (!is_container(tree)) {
    const SymbolicTensor& tensor = shapes.inputs.at(tree.as<std::size_t>());
    const auto expression = [&](const Dimension& dim) { return shapes.expression(dim); };
    return append(text, python_axes(tensor, [](const Dimension&) { return "Dim.DYNAMIC"; }), end, "  # [",
                  join(tensor.dims, ", ", expression), "]\n");
  }
  // torch.export takes a list for the fields of a class.
  const bool is_dict = tree.kind() == Value::Kind::dict;
  const std::string_view brackets = is_dict ? "{}" : tree.kind() == Value::Kind::tuple ? "()" : "[]";
  append(text, brackets[0], '\n');
  for (std::size_t i = 0; i < tree.size(); ++i) {
    append(text, std::string(indent + 4, ' '), is_dict ? python_key(tree.key(i)) + ": " : "");
    append_torch_shapes(text, tree.items()[i], shapes, indent + 4, ",");
  }
  append(text, std::string(indent, ' '), brackets[1], end, '\n');
}

inline std::string shell_quoted(const std::string& word) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:=/+-";
  if (word.find_first_not_of(safe) == std::string::npos) return word;
  std::string text = "'";
  for (const char letter : word) text.append(letter == '\'' ? "'\\''" : std::string(1, letter));
  return text.append("'");
}

inline std::string trtexec_name(const std::string& name) {
  if (name.find_first_of(",'") != std::string::npos) {
    fail("bad_name", concat("trtexec cannot read the input name ", printable(name)), "rename it without , and '");
  }
  return name.find(':') == std::string::npos ? name : concat('\'', name, '\'');
}

inline std::string trtexec_flags(const std::vector<SymbolicTensor>& dynamic, const std::vector<Symbol>& symbols) {
  if (dynamic.empty()) return {};
  const auto flag = [&](const char* name, std::int64_t Symbol::* bound) {
    const auto size = [&](const Dimension& dim) {
      return size_at(dim, [&](std::size_t symbol) { return symbols[symbol].*bound; });
    };
    const auto profile = [&](const SymbolicTensor& tensor) {
      return concat(trtexec_name(tensor.name), ':',
                    bound != nullptr ? join(tensor.dims, "x", size) : join(tensor.example, "x"));
    };
    return shell_quoted(name + join(dynamic, ",", profile));
  };
  return concat(flag("--minShapes=", &Symbol::min), ' ', flag("--optShapes=", nullptr), ' ',
                flag("--maxShapes=", &Symbol::max), '\n');
}

}  // namespace detail::shapes

/// Python that defines `dynamic_shapes` for `torch.export.export` and `torch.onnx.export(dynamo=True)`.
///
/// It is a dict if every argument is named, and else a tuple of the args followed by the kwargs.
[[nodiscard]] inline std::string to_torch_dynamic_shapes(const SymbolicShapes& shapes) {
  const auto& [args, kwargs] = shapes.structure;
  std::vector<Value> all(args.items().begin(), args.items().end());
  all.insert(all.end(), kwargs.items().begin(), kwargs.items().end());
  std::string text =
      detail::concat("from torch.export import Dim\n\n", detail::shapes::python_comments(shapes), "dynamic_shapes = ");
  detail::shapes::append_torch_shapes(text, args.size() == 0 ? kwargs : Value::tuple(std::move(all)), shapes, 0, "");
  return text;
}

/// Python that defines `input_names`, `output_names` and `dynamic_axes` for `torch.onnx.export(dynamo=False)`.
[[nodiscard]] inline std::string to_dynamic_axes(const SymbolicShapes& shapes) {
  const auto name = [](const SymbolicTensor& tensor) { return detail::shapes::python_string(tensor.name); };
  const auto expression = [&](const Dimension& dim) { return detail::shapes::python_string(shapes.expression(dim)); };
  std::string text = detail::concat(detail::shapes::python_comments(shapes), "input_names = [",
                                    detail::join(shapes.inputs, ", ", name), "]\noutput_names = [",
                                    detail::join(shapes.outputs, ", ", name), "]\ndynamic_axes = {\n");
  for (const auto* tensors : {&shapes.inputs, &shapes.outputs}) {
    for (const SymbolicTensor& tensor : *tensors) {
      if (!detail::shapes::has_dynamic_axis(tensor)) continue;
      detail::append(text, "    ", name(tensor), ": ", detail::shapes::python_axes(tensor, expression), ",\n");
    }
  }
  return text.append("}\n");
}

/// trtexec's `--minShapes`, `--optShapes` and `--maxShapes`, quoted for a POSIX shell; empty if nothing varies.
///
/// The bounds put every symbol at its smallest and at its largest, so that each profile obeys the relations. The
/// optimum is the first call. @throws Error for a name that trtexec cannot read.
[[nodiscard]] inline std::string to_trtexec(const SymbolicShapes& shapes) {
  std::vector<SymbolicTensor> dynamic = shapes.inputs;
  std::erase_if(dynamic, [](const SymbolicTensor& tensor) { return !detail::shapes::has_dynamic_axis(tensor); });
  return detail::shapes::trtexec_flags(dynamic, shapes.symbols);
}

}  // namespace onnxprobe
