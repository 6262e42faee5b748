#pragma once

// The first decoding step of an encoder-decoder makes the cross-attention cache, which later steps only read.

#include <algorithm>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/store/recording.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::check {

/// The name that transformers and the recorder give it.
inline constexpr std::string_view cross_cache_key = "cross_attention_cache";

inline const Value* find_cross_cache(const Value& tree) {
  if (!is_container(tree)) return nullptr;
  const Value* found = tree.find(cross_cache_key);
  for (const Value& item : tree.items()) found = found != nullptr ? found : find_cross_cache(item);
  return found;
}

inline Value with_cross_cache(const Value& tree, const Value& cache) {
  if (!is_container(tree)) return tree;
  std::vector<Value> items;
  items.reserve(tree.size());
  for (const Value& item : tree.items())
    items.push_back(&item == tree.find(cross_cache_key) ? cache : with_cross_cache(item, cache));
  return ValueAccess::with_items(tree, std::move(items));
}

/// If the call's cross-attention cache is empty: the same call, given the cache that it returned.
inline std::optional<Recording> with_filled_cross_cache(Recording call) {
  const auto is_filled = [](const Value& cache) {
    return std::ranges::any_of(
        leaves(cache), [](const Leaf& leaf) { return leaf.value.is_tensor() && leaf.value.tensor().count() > 0; });
  };
  const Value* given = find_cross_cache(call.inputs);
  const Value* made = find_cross_cache(call.outputs);
  if (given == nullptr || made == nullptr || is_filled(*given) || !is_filled(*made)) return std::nullopt;
  call.inputs = with_cross_cache(call.inputs, *made);
  return call;
}

inline Finding first_step_finding(const std::vector<std::string>& labels) {
  return {"empty-cross-cache", join(labels, ", "),
          concat("on a first decoding step (", first_few(labels, ", "),
                 "), PyTorch fills the empty cross-attention cache, but the model only reads that cache. Given the "
                 "filled one, it matches"),
          "export the first step as a model of its own, and check that on such calls"};
}

}  // namespace onnxprobe::detail::check
