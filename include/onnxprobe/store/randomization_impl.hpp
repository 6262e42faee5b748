#pragma once

#include <algorithm>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/store/random_integers.hpp>
#include <onnxprobe/store/random_rules.hpp>
#include <onnxprobe/store/randomization.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe {

namespace detail::store {

ONNXPROBE_DETAIL_DEFINE StoredLeaf randomized(const Tensor& tensor, std::string_view key, std::string_view name) {
  if (tensor.count() == 0) return {tensor};
  const std::string_view reason = reason_to_keep(tensor, key);
  if (reason.empty() && is_integer(tensor.dtype())) return {redraw_integers(tensor, name)};
  // The attributes of these nodes give the values away, so they count as kept.
  return {tensor, reason.empty() || reason == kept_as_constant || reason == kept_as_pair};
}

}  // namespace detail::store

ONNXPROBE_DETAIL_DEFINE Randomization randomization_of(const Value& tree) {
  Randomization found;
  for (const auto& [path, value] : leaves(tree)) {
    if (value.is_none() || value.tensor().count() == 0) continue;
    const auto named = std::find_if(path.keys.rbegin(), path.keys.rend(),
                                    [](const Key& key) { return key.kind() == Key::Kind::string; });
    const std::string_view reason =
        detail::store::reason_to_keep(value.tensor(), named == path.keys.rend() ? "" : named->text());
    if (reason.empty()) {
      found.replaced.push_back(path);
    } else {
      found.kept.push_back({path, std::string(reason)});
    }
  }
  return found;
}

ONNXPROBE_DETAIL_DEFINE std::string to_string(const Randomization& randomization) {
  std::vector<std::string> replaced;
  replaced.reserve(randomization.replaced.size());
  for (const Path& path : randomization.replaced) replaced.push_back(detail::place_text(path));
  std::vector<std::vector<std::string>> kept;
  kept.reserve(randomization.kept.size());
  for (const KeptLeaf& leaf : randomization.kept) kept.push_back({detail::place_text(leaf.path), leaf.reason});
  return detail::concat("replaced: ", replaced.empty() ? "nothing" : detail::first_few(replaced, ", "),
                        kept.empty() ? "\nkept: nothing\n" : "\nkept, and still readable:\n",
                        detail::aligned_rows(kept));
}

}  // namespace onnxprobe
