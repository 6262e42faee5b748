#pragma once

// Which item of a tree stands for each of a model's inputs or outputs, and the user's say in that.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/path.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe {

/// What tied a model's input or output to an item of a tree, from the surest to the least sure.
enum class MatchedBy : std::uint8_t { user, name, words, order };

inline std::string to_string(MatchedBy by) {
  constexpr std::array names{"user", "name", "words", "order"};
  return names[static_cast<std::size_t>(by)];
}

/// One of a model's inputs or outputs, and the item of a tree that stands for it.
struct Link {
  std::string name = {};
  Path path = {};
  MatchedBy by = MatchedBy::name;
  /// Matched by order, although another item of the same dtype and shape would have done as well.
  bool ambiguous = false;
  /// Set when a tensor had to be cast to the model's dtype.
  std::optional<DType> cast_from = {};

  friend bool operator==(const Link&, const Link&) = default;
};

/// Which item of a tree stands for each of a model's inputs, or for each of its outputs.
struct Mapping {
  /// In the model's order.
  std::vector<Link> links = {};
  /// The model's inputs or outputs that have no item, but for optional ones.
  std::vector<std::string> unmatched = {};
  /// The leaves that nothing took, but for Nones.
  std::vector<Path> unused = {};
  /// What was supplied or set aside as a runtime would, such as a mask of ones for a call that has none.
  std::vector<std::string> notes = {};

  friend bool operator==(const Mapping&, const Mapping&) = default;
};

/// Ties the model's input or output `name` to the item at `path`, which is spelled `past.keys[3]` or `past.keys.3`.
/// With an empty path, that input or output is left out; with an empty name, that item is. Where a call's inputs and
/// outputs both have an item at the path, only the output is left out.
struct MapRule {
  std::string name = {};
  std::string path = {};
};

/// What the caller knows of a mapping that names alone would not settle.
struct MapOptions {
  std::vector<MapRule> rules = {};
  /// Where names do not settle a cache's order, take k0,v0,k1,v1 for k0,k1,v0,v1, and the reverse.
  bool other_cache_order = false;
};

}  // namespace onnxprobe

namespace onnxprobe::detail::graph {

inline bool is_spelled(const Path& path, std::string_view text) {
  return text == path.str() || text == path.dotted() || text == place_text(path);
}

/// Whether a rule leaves out the item at `path`.
inline bool is_left_out(const Path& path, const std::vector<MapRule>& rules) {
  return std::any_of(rules.begin(), rules.end(),
                     [&](const MapRule& rule) { return rule.name.empty() && is_spelled(path, rule.path); });
}

}  // namespace onnxprobe::detail::graph
