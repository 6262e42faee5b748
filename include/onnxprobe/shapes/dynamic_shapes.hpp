#pragma once

#include <cstdint>
#include <onnxprobe/shapes/align.hpp>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// The structure of some inputs, with the dynamic axes in place of each tensor, and None for every other leaf.
class DynamicShapes {
 public:
  /// None.
  DynamicShapes() = default;
  /// `tree` holds an int64 vector of axes for each tensor.
  explicit DynamicShapes(Value tree) : tree_(std::move(tree)) {}

  [[nodiscard]] bool is_none() const { return tree_.is_none(); }
  /// The dynamic axes of a tensor, ascending. @throws Error if this stands for no tensor.
  [[nodiscard]] std::vector<std::int64_t> axes() const { return tree_.as<std::vector<std::int64_t>>(); }
  /// The number of items of a container.
  [[nodiscard]] std::size_t size() const { return tree_.size(); }
  [[nodiscard]] DynamicShapes operator[](const Key& key) const { return DynamicShapes(tree_[key]); }
  [[nodiscard]] const Value& tree() const { return tree_; }

 private:
  Value tree_;
};

/// As onnx-diagnostic prints them: `(({0:DYNAMIC},),dict(y:{},mask:None))`.
inline std::string to_string(const DynamicShapes& shapes) {
  const Value& tree = shapes.tree();
  if (tree.is_none()) return "None";
  if (!detail::is_container(tree)) {
    const auto dynamic = [](std::int64_t axis) { return detail::concat(axis, ":DYNAMIC"); };
    return detail::concat('{', detail::join(shapes.axes(), ",", dynamic), '}');
  }
  std::string items;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    detail::append(items, i == 0 ? "" : ",", tree.is_mapping() ? tree.key(i).str() + ':' : "",
                   to_string(DynamicShapes(tree.items()[i])));
  }
  if (tree.kind() == Value::Kind::list) return detail::concat('#', tree.size(), '[', items, ']');
  if (tree.kind() == Value::Kind::tuple) return detail::concat('(', items, tree.size() == 1 ? ",)" : ")");
  if (tree.kind() == Value::Kind::object) return detail::concat(tree.class_name(), '(', items, ')');
  return tree.size() == 0 ? "{}" : detail::concat("dict(", items, ')');
}

inline std::ostream& operator<<(std::ostream& out, const DynamicShapes& shapes) { return out << to_string(shapes); }

namespace detail::shapes {

/// The size of one axis in each call; `absent` where a call lacks the tensor.
using Sizes = std::vector<std::int64_t>;
inline constexpr std::int64_t absent = -1;

inline Sizes sizes_of(const Column& column, std::size_t axis) {
  Sizes sizes;
  for (const Value& value : column.values) sizes.push_back(value.is_none() ? absent : value.tensor().shape()[axis]);
  return sizes;
}

/// Nobody means an axis to be empty for good, so sizes that are all 0 count as dynamic.
inline bool is_dynamic(Sizes sizes) {
  std::erase(sizes, absent);
  return sizes.size() > 1 &&
         (sizes[0] == 0 || std::cmp_less(std::count(sizes.begin(), sizes.end(), sizes[0]), sizes.size()));
}

inline Value guess_axes(const Column& root) {
  return merge_calls(root, [](const Column& column) {
    const Value& first = column.values[column.first()];
    if (!first.is_tensor()) return Value();
    std::vector<std::int64_t> axes;
    for (std::size_t axis = 0; axis < first.tensor().rank(); ++axis) {
      if (is_dynamic(sizes_of(column, axis))) axes.push_back(static_cast<std::int64_t>(axis));
    }
    return Value(std::move(axes));
  });
}

inline DynamicShapes guess_tensor_axes(std::vector<Value> tensors) {
  if (tensors.size() == 1 && tensors[0].is_sequence()) {
    tensors = std::vector<Value>(tensors[0].items().begin(), tensors[0].items().end());
  }
  for (const Value& value : tensors) {
    if (!is_container(value)) continue;
    fail("wrong_kind", concat("expected tensors, but got ", describe(value)), "use guess_dynamic_shape_object");
  }
  return DynamicShapes(guess_axes({{}, std::move(tensors)}));
}

}  // namespace detail::shapes

/// The axes whose sizes differ, or are all 0, among tensors of any C++ types; or among the tensors of one range.
///
/// A single tensor has no dynamic axis. @throws Error if ranks or dtypes differ.
template <Tree... Tensors>
[[nodiscard]] DynamicShapes guess_dynamic_dimensions(const Tensors&... tensors) {
  return detail::shapes::guess_tensor_axes(std::vector<Value>{Value(tensors)...});
}

/// The same through any nesting; each argument is what one call passes. A None is a call that passes nothing there.
///
/// @throws Error, naming the path and two calls, if kinds, lengths, keys, ranks or dtypes differ.
template <Tree... Objects>
[[nodiscard]] DynamicShapes guess_dynamic_shape_object(const Objects&... objects) {
  return DynamicShapes(detail::shapes::guess_axes({{}, std::vector<Value>{Value(objects)...}}));
}

// A misuse picks one of these. The compiler's one error then quotes its line, and with that the advice.
// clang-format off
template <class = void> DynamicShapes guess_dynamic_dimensions(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
template <class = void> DynamicShapes guess_dynamic_shape_object(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

}  // namespace onnxprobe
