#pragma once

#include <onnxprobe/core/value.hpp>
#include <onnxprobe/store/limits.hpp>
#include <onnxprobe/store/names.hpp>
#include <onnxprobe/store/plan.hpp>
#include <onnxprobe/store/randomization.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::store {

/// Lays a tree out as outputs, depth first.
class TreePlanner {
 public:
  static ModelPlan plan(const Value& tree, bool randomize) {
    TreePlanner planner(randomize);
    planner.add(tree, {}, {}, 0);
    return std::move(planner.plan_);
  }

 private:
  explicit TreePlanner(bool randomize) : randomize_(randomize) {}

  static std::string below(const std::string& prefix, std::string_view segment) {
    return concat(prefix, prefix.empty() ? "" : names::separator, segment);
  }

  static bool is_dynamic_cache(const Value& value) {
    const auto is_list = [&](std::size_t position, const char* key) {
      return value.key(position) == key && value.items()[position].kind() == Value::Kind::list;
    };
    return value.class_name() == "DynamicCache" && value.size() == 2 && is_list(0, "key_cache") &&
           is_list(1, "value_cache");
  }

  /// `key` is the last string key on the way to the value.
  void add(const Value& value, const std::string& prefix, const std::string& key, std::size_t depth) {
    if (!is_container(value)) return add_leaf(value, prefix, key);
    check_nesting(depth + 1);
    const bool is_cache = is_dynamic_cache(value);
    const std::string container = is_cache ? "DynamicCache" : value.is_mapping() ? "dict" : to_string(value.kind());
    if (!is_cache && !value.class_name().empty())
      plan_.add_metadata(concat(names::type_entry, prefix), value.class_name());
    if (value.size() == 0) return add_leaf({}, below(prefix, container + '.'), key);
    const auto spellings = value.is_mapping() ? names::spellings(value) : std::vector<std::string>();
    for (std::size_t i = 0; i < value.size(); ++i) {
      const char* dot = i + 1 == value.size() ? "." : "";
      const std::string name = below(
          prefix, value.is_mapping() ? concat(container, dot, '_', spellings[i]) : concat(container, '_', i, dot));
      if (value.is_mapping() && names::guess_key(spellings[i]) != value.key(i)) {
        plan_.add_metadata(concat(names::key_entry, name), names::exact_text(value.key(i)));
      }
      const Key own = value.key(i);
      add(value.items()[i], name, own.kind() == Key::Kind::string ? own.text() : key, depth + 1);
    }
  }

  void add_leaf(const Value& leaf, const std::string& prefix, const std::string& key) {
    if (leaf.is_none()) return plan_.add_tensor(below(prefix, "empty"), Tensor({nullptr, DType::float64, {0}}), false);
    const auto [tensor, is_random_node] =
        randomize_ ? randomized(leaf.tensor(), key, prefix) : StoredLeaf{leaf.tensor()};
    if (leaf.is_number()) return plan_.add_tensor(below(prefix, to_string(leaf.kind())), reshaped(tensor, {1}), false);
    if (!leaf.is_tensor()) plan_.add_metadata(concat(names::type_entry, prefix), "str");
    const bool is_array = !leaf.is_tensor() || tensor.kind() == TensorKind::array;
    plan_.add_tensor(below(prefix, is_array ? "array" : "tensor"), tensor, is_random_node);
  }

  ModelPlan plan_;
  bool randomize_;
};

}  // namespace onnxprobe::detail::store
