#pragma once

#include <onnxprobe/core/to_value.hpp>
#include <onnxprobe/core/value.hpp>
#include <vector>

namespace onnxprobe {

/// An item of a tree that is no container, and where it is.
struct Leaf {
  Path path;
  Value value;
};

namespace detail::inline core {

/// Calls `visit(path, value)` for each item that is no container, depth first. `path` leads to `tree`.
template <class Visit>
void for_each_leaf(const Value& tree, Path& path, const Visit& visit) {
  if (!is_container(tree)) return visit(std::as_const(path), tree);
  for (std::size_t i = 0; i < tree.size(); ++i) {
    path.keys.push_back(tree.key(i));
    for_each_leaf(tree.items()[i], path, visit);
    path.keys.pop_back();
  }
}

}  // namespace detail::inline core

/// The tensors, numbers, strings and Nones of a tree, depth first.
inline std::vector<Leaf> leaves(const Value& tree) {
  std::vector<Leaf> found;
  Path root;
  detail::for_each_leaf(tree, root, [&](const Path& path, const Value& value) { found.push_back({path, value}); });
  return found;
}

/// The same structure, with `change(tensor)` in place of each tensor.
template <std::invocable<const Tensor&> Change>
Value map_tensors(const Value& tree, const Change& change) {
  if (tree.is_tensor()) return change(tree.tensor());
  if (!detail::is_container(tree)) return tree;
  std::vector<Value> items;
  items.reserve(tree.size());
  for (const Value& item : tree.items()) items.push_back(map_tensors(item, change));
  return detail::ValueAccess::with_items(tree, std::move(items));
}

}  // namespace onnxprobe
