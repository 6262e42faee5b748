#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <onnxprobe/core.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::eval {

/// One value for each parameter of a case: a tensor, a number, None, or a list of those.
using Arguments = std::vector<Value>;

/// An axis that a dynamic export must leave free.
struct DynamicAxis {
  std::string input = {};  ///< A parameter, or an item of one: "items_0".
  int axis = 0;
  std::string name = {};  ///< Axes of one name are equal; an axis without a name is related to none.
  std::optional<std::int64_t> min = {};
  std::optional<std::int64_t> max = {};
};

/// A small model that stresses one feature of an exporter.
struct Case {
  std::string name = {};  ///< Letters, digits, '_', '-' and '.', for it names files.
  std::string description = {};
  std::string feature = {};
  std::vector<std::string> parameters = {};
  /// The first set is exported. A dynamic export is replayed on all, a static one on those shaped like the first.
  std::vector<Arguments> input_sets = {};
  /// Further sets, of another signature, that only serve to compare eager implementations.
  std::vector<Arguments> eager_only_sets = {};
  std::vector<DynamicAxis> dynamic = {};
  /// The right answer: a tensor or a tuple of tensors.
  std::function<Value(const Arguments&)> eager = {};
  /// What the `reference` exporter gives: a graph of opset 18 in ONNX's text syntax, from its inputs on.
  /// `$1`, `$0.5` and `$[1,2]` stand for constants: int64, or float32 if there is a point. An input named after a
  /// list is a sequence of its declared type, and one that is None in the first set is optional.
  std::string reference = {};
};

}  // namespace onnxprobe::eval

namespace onnxprobe::detail::eval {

using namespace onnxprobe::eval;

/// The arguments as a dict by parameter, which is how they are recorded.
inline Value named_arguments(const Case& a_case, const Arguments& arguments) {
  std::vector<Entry> entries;
  entries.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) entries.push_back({a_case.parameters[i], arguments[i]});
  return Value::dict(std::move(entries));
}

/// What graphs and `DynamicAxis` call the argument at `path`: "x" or "items_0".
inline std::string input_name(const Path& path) {
  return join(path.keys, "_", [](const Key& key) { return key.str(); });
}

/// Every name under which a graph may take an argument, or an item of one.
inline std::map<std::string, Path> paths_by_input_name(const Value& arguments) {
  std::map<std::string, Path> paths;
  for (std::size_t i = 0; i < arguments.size(); ++i) paths.emplace(arguments.key(i).str(), Path{{arguments.key(i)}});
  for (const Leaf& leaf : leaves(arguments)) paths.emplace(input_name(leaf.path), leaf.path);
  return paths;
}

inline void require_file_name(const char* what, const std::string& name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  if (name.empty() || name[0] == '.' || name.find_first_not_of(allowed) != std::string::npos) {
    fail("bad_name", concat("'", printable(name), "' cannot be the name of ", what),
         "use letters, digits, '_', '-' and '.'");
  }
}

/// @throws Error if the case cannot be evaluated as it is written.
inline void validate(const Case& a_case) {
  require_file_name("a case", a_case.name);
  if (!a_case.eager || a_case.input_sets.empty()) {
    fail("bad_case", concat(a_case.name, " needs an eager implementation and at least one input set"));
  }
  for (const auto* sets : {&a_case.input_sets, &a_case.eager_only_sets}) {
    for (const Arguments& arguments : *sets) {
      if (arguments.size() == a_case.parameters.size()) continue;
      fail("bad_case", concat(a_case.name, " has ", counted(a_case.parameters.size(), "parameter"),
                              ", but an input set of ", counted(arguments.size(), "argument")));
    }
  }
}

}  // namespace onnxprobe::detail::eval
