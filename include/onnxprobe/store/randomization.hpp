#pragma once

// What `randomize` does with each leaf of a tree.

#include <onnxprobe/core/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe {

/// A leaf whose values a randomized file still holds.
struct KeptLeaf {
  Path path = {};
  std::string reason = {};  ///< Such as "a mask" or "text".
};

/// The leaves of a tree, by what `randomize` does with them. None and empty tensors have no values, and are in neither
/// list.
struct Randomization {
  std::vector<Path> replaced = {};
  std::vector<KeptLeaf> kept = {};
};

namespace detail::store {

/// What is stored for a leaf: this tensor, or a random node like it.
struct StoredLeaf {
  Tensor tensor;
  bool is_random_node = false;
};

/// `key` is the last string key of the leaf's path. Leaves of different `name` get different values.
StoredLeaf randomized(const Tensor& tensor, std::string_view key, std::string_view name);

}  // namespace detail::store

/// What saving this tree with `randomize` replaces, and what it leaves readable. For a `MiniOnnxBuilder`, give a dict
/// by the outputs' names.
[[nodiscard]] Randomization randomization_of(const Value& tree);

/// Names the first few leaves that are replaced, and every one that is kept.
[[nodiscard]] std::string to_string(const Randomization& randomization);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/randomization_impl.hpp>
#endif
