#pragma once

// Some fused attentions leave their results at padded positions undefined. Those are set to zero before any comparison.

#include <cstdint>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::judge {

/// The input that says where such a model's padding is; empty for any other model.
inline std::string mask_of_undefined(const onnx::ModelProto& model) {
  if (!graph::has_trait(model, graph::trait::leaves_padding)) return {};
  for (const ValueInfo& input : graph::feedable_inputs(model)) {
    if (graph::has_rank(input, 2) && ascii_lowercase(input.name).find("mask") != std::string::npos) return input.name;
  }
  return {};
}

/// The mask among the feeds, if it hides a token; else None.
inline Value hiding_mask(const Value& feeds, const std::string& name) {
  const Value* mask = name.empty() || feeds.is_none() ? nullptr : feeds.find(name);
  const bool hides = mask != nullptr && mask->is_tensor() && mask->tensor().rank() == 2 && mask->tensor().count() > 0 &&
                     summarize(mask->tensor().view()).min == 0;
  return hides ? *mask : Value();
}

/// The tree, with zeros at the tokens that the mask hides: in its tensors [batch, tokens, width], and in its caches
/// [batch, heads, tokens, width]. Their tokens are the mask's last.
inline Value without_padding(const Value& tree, const Value& mask) {
  if (mask.is_none()) return tree;
  if (is_container(tree)) {
    std::vector<Value> items;
    for (const Value& item : tree.items()) items.push_back(without_padding(item, mask));
    return ValueAccess::with_items(tree, std::move(items));
  }
  if (!trace::is_plain(tree) || tree.tensor().rank() < 3 || tree.tensor().rank() > 4) return tree;
  const Shape& shape = tree.tensor().shape();
  const std::size_t axis = shape.size() - 2;
  const std::int64_t total = mask.tensor().shape()[1];
  if (shape[0] != mask.tensor().shape()[0] || shape[axis] > total) return tree;
  return trace::with_zeros(tree.tensor(), axis, [&](std::int64_t row, std::int64_t token) {
    return element_as(mask.tensor().view(), (row + 1) * total - shape[axis] + token) == 0;
  });
}

}  // namespace onnxprobe::detail::judge
