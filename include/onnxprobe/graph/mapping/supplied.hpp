#pragma once

// The inputs of a decoder that a runtime works out by itself, and that a call of PyTorch's therefore lacks.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core/cast.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/mapping/name_parts.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

class Supplier {
 public:
  Supplier(const std::vector<Entry>& feeds, const Mapping& mapping) {
    for (const Entry& feed : feeds) {
      if (!feed.value.is_tensor()) continue;
      const Shape& shape = feed.value.tensor().shape();
      const matching::NameParts parts = matching::name_parts(feed.key.str());
      const bool is_cache = std::ranges::count(parts.words, "cache") > 0 && shape.size() >= 3;
      if (is_of_encoder(feed.key.str())) {
        if (!is_cache && shape.size() >= 2) encoded_ = Shape{shape[0], shape[1]};
      } else if (is_cache) {
        past_ = std::max(past_, shape[shape.size() - 2]);
      } else if (parts.purpose == matching::Purpose::tokens && shape.size() == 2) {
        tokens_ = shape;
      }
    }
    lacks_mask_ = std::ranges::none_of(mapping.unused, [](const Path& path) {
      return matching::name_parts(path.dotted()).purpose == matching::Purpose::mask;
    });
  }

  /// A value, and what it is; nothing unless the slot is such an input.
  [[nodiscard]] std::optional<std::pair<Tensor, const char*>> value_for(const ValueInfo& slot) const {
    const matching::NameParts parts = matching::name_parts(slot.name);
    if (!slot.dtype || is_floating(*slot.dtype) || *slot.dtype == DType::string || !slot.shape) return std::nullopt;
    if (parts.purpose == matching::Purpose::branch && slot.shape->size() <= 1)
      return std::pair(full(slot.shape->empty() ? Shape{} : Shape{1}, past_ > 0, *slot.dtype),
                       "true unless the cache is empty");
    std::optional<Shape> shape = is_of_encoder(slot.name) ? encoded_ : tokens_;
    if (parts.purpose != matching::Purpose::mask || std::ranges::count(parts.words, "attention") == 0 || !lacks_mask_ ||
        !shape)
      return std::nullopt;
    if (!is_of_encoder(slot.name)) (*shape)[1] += past_;
    if (!has_shape(slot, *shape)) return std::nullopt;
    return std::pair(full(*shape, true, *slot.dtype), "ones, since the call has no mask");
  }

 private:
  static bool is_of_encoder(const std::string& name) {
    return std::ranges::any_of(matching::split_name(name),
                               [](const std::string& word) { return is_among(word, {"cross", "encoder"}); });
  }

  static Tensor full(const Shape& shape, bool value, DType dtype) {
    return cast(Tensor(std::vector<std::int32_t>(static_cast<std::size_t>(checked_count(shape)), value ? 1 : 0), shape),
                dtype);
  }

  /// The rows and the positions of the new tokens, and those of the encoder's result.
  std::optional<Shape> tokens_;
  std::optional<Shape> encoded_;
  std::int64_t past_ = 0;
  bool lacks_mask_ = true;
};

/// Adds to the feeds what it can of the inputs that are unmatched.
inline void supply_inputs(const std::vector<ValueInfo>& slots, std::vector<Entry>& feeds, Mapping& mapping) {
  if (mapping.unmatched.empty()) return;
  const Supplier supplier(feeds, mapping);
  for (const ValueInfo& slot : slots) {
    const auto supplied =
        std::ranges::count(mapping.unmatched, slot.name) > 0 ? supplier.value_for(slot) : std::nullopt;
    if (!supplied) continue;
    feeds.push_back({slot.name, supplied->first});
    mapping.notes.push_back(concat(printable(slot.name), ": ", supplied->second));
    std::erase(mapping.unmatched, slot.name);
  }
}

}  // namespace onnxprobe::detail::graph
