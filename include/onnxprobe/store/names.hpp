#pragma once

// How an output's name spells the path to a leaf, and how metadata spells what a name cannot. See docs/format.md.

#include <algorithm>
#include <array>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/store/decimal.hpp>
#include <onnxprobe/store/limits.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace onnxprobe::detail::store::names {

inline constexpr std::string_view separator = "___";
inline constexpr std::string_view version_entry = "onnxprobe.version";
inline constexpr std::string_view layout_entry = "onnxprobe.layout";
inline constexpr std::string_view key_entry = "onnxprobe.key:";
inline constexpr std::string_view type_entry = "onnxprobe.type:";
inline constexpr std::string_view keys_suffix = "___keys";
inline constexpr std::string_view values_suffix = "___values";

/// One step of a name: `dict._KEY`, `list_3` or `tuple.`.
struct Segment {
  std::string_view container = {};
  std::string_view spelling = {};  ///< The key, or the index.
  bool is_last = false;
  bool is_empty = false;  ///< It stands for a container without items.

  [[nodiscard]] bool is_indexed() const { return container == "list" || container == "tuple"; }
};

inline std::optional<Segment> parse_segment(std::string_view text) {
  constexpr std::array<std::string_view, 5> containers{"list", "tuple", "dict", "DynamicCache", "StaticCache"};
  const std::size_t underscore = text.find('_');
  Segment segment{.container = text.substr(0, underscore), .is_empty = underscore == std::string_view::npos};
  if (!segment.is_empty) segment.spelling = text.substr(underscore + 1);
  std::string_view& dotted = segment.is_indexed() ? segment.spelling : segment.container;
  segment.is_last = dotted.ends_with('.');
  dotted.remove_suffix(segment.is_last ? 1 : 0);
  if (std::find(containers.begin(), containers.end(), segment.container) == containers.end()) return std::nullopt;
  const bool is_whole =
      segment.is_empty ? segment.is_last : !segment.is_indexed() || whole_decimal<std::size_t>(segment.spelling);
  return is_whole ? std::optional(segment) : std::nullopt;
}

/// Whether the name is made of segments and a kind of leaf.
inline bool is_nested(std::string_view name) {
  for (std::size_t end = name.find(separator); end != std::string_view::npos; end = name.find(separator)) {
    if (!parse_segment(name.substr(0, end))) return false;
    name.remove_prefix(end + separator.size());
  }
  return name == "tensor" || name == "array" || name == "bool" || name == "int" || name == "float" || name == "empty";
}

inline Key guess_simple_key(std::string_view spelling) {
  if (spelling == "True" || spelling == "False") return spelling == "True";
  const auto number = whole_decimal<std::int64_t>(spelling);
  return number && concat(*number) == spelling ? Key(*number) : Key(spelling);
}

/// The key that a spelling stands for, unless metadata says otherwise.
inline Key guess_key(std::string_view spelling) {
  if (!spelling.starts_with("((") || !spelling.ends_with("))")) return guess_simple_key(spelling);
  std::vector<Key> items;
  for (std::string_view rest = spelling.substr(2, spelling.size() - 4);;) {
    const std::size_t comma = rest.find(',');
    items.push_back(guess_simple_key(rest.substr(0, comma)));
    if (comma == std::string_view::npos) return Key::tuple(std::move(items));
    rest.remove_prefix(comma + 1);
  }
}

inline std::string plain_spelling(const Key& key) {
  if (key.kind() != Key::Kind::tuple) return key.str();
  return concat("((", join(key.items(), ",", [](const Key& item) { return item.str(); }), "))");
}

inline bool breaks_the_split(std::string_view spelling) {
  return spelling.empty() || spelling.ends_with('_') || spelling.starts_with("__") ||
         spelling.find(separator) != std::string_view::npos;
}

/// A distinct spelling for each key of a dict.
inline std::vector<std::string> spellings(const Value& mapping) {
  std::vector<std::string> plain;
  bool are_safe = true;
  for (std::size_t i = 0; i < mapping.size(); ++i) {
    const Key key = mapping.key(i);
    plain.push_back(plain_spelling(key));
    // Distinct keys that their spellings give back have distinct spellings.
    are_safe = are_safe && !breaks_the_split(plain.back()) && guess_key(plain.back()) == key;
  }
  if (are_safe) return plain;
  const std::unordered_set<std::string> reserved(plain.begin(), plain.end());
  std::unordered_set<std::string> used;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    if (!breaks_the_split(plain[i]) && used.insert(plain[i]).second) continue;
    for (plain[i] = concat('%', i); reserved.contains(plain[i]);) plain[i].insert(0, 1, '%');
  }
  return plain;
}

/// `s2:12`, `i2:12`, `b4:True`, or `t` and the items. A tuple inside a tuple has a length too.
inline std::string exact_text(const Key& key, std::size_t depth = 0) {
  constexpr std::string_view tags = "sibt";
  check_nesting(depth);
  const bool is_tuple = key.kind() == Key::Kind::tuple;
  const std::string text =
      is_tuple ? join(key.items(), "", [&](const Key& item) { return exact_text(item, depth + 1); }) : key.str();
  if (is_tuple && depth == 0) return concat('t', text);
  return concat(tags[static_cast<std::size_t>(key.kind())], text.size(), ':', text);
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_exact_text(std::string_view text) {
  fail("malformed", concat("the metadata holds the malformed key '", printable(text), "'"));
}

inline std::vector<Key> parse_exact_items(std::string_view text, std::size_t depth) {
  check_nesting(depth);
  std::vector<Key> items;
  for (std::string_view rest = text; !rest.empty();) {
    const char tag = rest.front();
    const std::size_t colon = rest.find(':', 1);
    const auto size = whole_decimal<std::size_t>(rest.substr(1, colon - 1));
    if (colon == std::string_view::npos || !size || *size > rest.size() - colon - 1) refuse_exact_text(text);
    const std::string_view item = rest.substr(colon + 1, *size);
    rest.remove_prefix(colon + 1 + *size);
    items.push_back(tag == 't'   ? Key::tuple(parse_exact_items(item, depth + 1))
                    : tag == 's' ? Key(item)
                                 : guess_simple_key(item));
  }
  return items;
}

inline Key parse_exact_text(std::string_view text) {
  const bool is_tuple = text.starts_with('t');
  std::vector<Key> items = parse_exact_items(text.substr(is_tuple ? 1 : 0), 0);
  if (!is_tuple && items.empty()) refuse_exact_text(text);
  Key key = is_tuple ? Key::tuple(std::move(items)) : items.front();
  if (exact_text(key) != text) refuse_exact_text(text);
  return key;
}

}  // namespace onnxprobe::detail::store::names
