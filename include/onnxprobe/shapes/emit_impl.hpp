#pragma once

#include <algorithm>
#include <map>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/shapes/bind.hpp>
#include <onnxprobe/shapes/emit.hpp>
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

/// Writes the `dynamic_shapes` of parts of `shapes.structure`.
class TorchShapes {
 public:
  TorchShapes(const SymbolicShapes& shapes, const PythonSignature& signature) : shapes_(shapes) {
    text = "from torch.export import Dim\n\n";
    for (const PythonSignature::NamedTuple& named : signature.named_tuples) {
      const Value* part = argument_at(shapes.structure, named.path);
      if (part == nullptr || part->kind() != Value::Kind::tuple || part->size() == 0) continue;
      classes_[part->items().data()] =
          concat("named_tuples[", python_string(named.name), ", (", join(named.fields, ", ", python_string), ",)]");
    }
    // Looking it up also finds a class that cannot be imported.
    if (!classes_.empty()) {
      text += R"(# torch.export wants the very class of a named tuple, so run this after that is defined.
kinds = [kind for base in tuple.__subclasses__() for kind in (base, *base.__subclasses__())]
named_tuples = {(kind.__name__, getattr(kind, "_fields", None)): kind for kind in kinds}

)";
    }
  }

  /// No form of `dynamic_shapes` passes both steps, so the script mends the second. It does nothing once PyTorch has.
  void mend_double_count(const std::string& parameter) {
    append(text, R"(from torch.export import _trace


def counting_once(mode, graph, arguments, shapes, *rest, original=getattr(_trace, "make_constraints", None)):
    """PyTorch 2.10 checks the shapes of ** arguments as one dict, and then counts each of them twice."""
    name = )",
           python_string(parameter), R"(
    group = shapes.get(name) if isinstance(shapes, dict) else None
    if isinstance(group, dict) and name in arguments and group.keys() <= arguments.keys() - shapes.keys():
        arguments = {key: value for key, value in arguments.items() if key != name}
        shapes = {key: group[key] if key in group else shapes[key] for key in arguments}
    return original(mode, graph, arguments, shapes, *rest)


_trace.make_constraints = counting_once

)");
  }

  /// Appends those of `tree`, then `end` and a line break.
  void add(const Value& tree, std::size_t indent, std::string_view end) {
    if (tree.is_none()) return append(text, "None", end, '\n');
    if (!is_container(tree)) {
      const SymbolicTensor& tensor = shapes_.inputs.at(tree.as<std::size_t>());
      const auto expression = [&](const Dimension& dim) { return shapes_.expression(dim); };
      return append(text, python_axes(tensor, [](const Dimension&) { return "Dim.DYNAMIC"; }), end, "  # [",
                    join(tensor.dims, ", ", expression), "]\n");
    }
    // torch.export takes a list for the fields of a class.
    const bool is_dict = tree.kind() == Value::Kind::dict;
    const std::string_view brackets = is_dict ? "{}" : tree.kind() == Value::Kind::tuple ? "()" : "[]";
    const auto named = classes_.find(tree.items().data());
    append(text, named == classes_.end() ? "" : named->second, brackets[0], '\n');
    for (std::size_t i = 0; i < tree.size(); ++i) {
      append(text, std::string(indent + 4, ' '), is_dict ? python_key(tree.key(i)) + ": " : "");
      add(tree.items()[i], indent + 4, ",");
    }
    append(text, std::string(indent, ' '), brackets[1], end, '\n');
  }

  std::string text;

 private:
  const SymbolicShapes& shapes_;
  /// By the tuple's items, which its copies share.
  std::map<const Value*, std::string> classes_;
};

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

ONNXPROBE_DETAIL_DEFINE std::string trtexec_flags(const std::vector<SymbolicTensor>& dynamic,
                                                  const std::vector<Symbol>& symbols) {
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

ONNXPROBE_DETAIL_DEFINE std::string to_torch_dynamic_shapes(const SymbolicShapes& shapes,
                                                            const PythonSignature& signature) {
  const auto& [args, kwargs] = shapes.structure;
  detail::shapes::TorchShapes writer(shapes, signature);
  std::vector<Value> all(args.items().begin(), args.items().end());
  all.insert(all.end(), kwargs.items().begin(), kwargs.items().end());
  Value tree = args.size() == 0 ? kwargs : Value::tuple(std::move(all));
  if (!signature.parameters.empty()) {
    const Value bound = Value::dict(detail::shapes::bound_arguments(shapes.structure, signature.parameters));
    const std::string& last = signature.parameters.back();
    if (last.starts_with("**") && bound.find(last.substr(2)) != nullptr) writer.mend_double_count(last.substr(2));
    const bool is_tuple = args.size() > 0 && detail::shapes::ends_with_keys_of(bound, kwargs);
    tree = is_tuple ? Value::tuple({bound.items().begin(), bound.items().end()}) : bound;
  }
  detail::append(writer.text, detail::shapes::python_comments(shapes), "dynamic_shapes = ");
  writer.add(tree, 0, "");
  return writer.text;
}

ONNXPROBE_DETAIL_DEFINE std::string to_torch_dynamic_shapes(const SymbolicShapes& shapes) {
  return to_torch_dynamic_shapes(shapes, {});
}

ONNXPROBE_DETAIL_DEFINE std::string to_dynamic_axes(const SymbolicShapes& shapes) {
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

ONNXPROBE_DETAIL_DEFINE std::string to_trtexec(const SymbolicShapes& shapes) {
  std::vector<SymbolicTensor> dynamic = shapes.inputs;
  std::erase_if(dynamic, [](const SymbolicTensor& tensor) { return !detail::shapes::has_dynamic_axis(tensor); });
  return detail::shapes::trtexec_flags(dynamic, shapes.symbols);
}

}  // namespace onnxprobe
