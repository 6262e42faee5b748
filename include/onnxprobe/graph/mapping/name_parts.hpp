#pragma once

// Takes a name apart into words and indices, so that `past_key_values.key_cache[3]`, `past.3.key`, `k_cache_3` and
// `past_key_values_3_0` can be seen to mean one tensor.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/core/utf8.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::matching {

using Words = std::vector<std::string>;
using Coordinates = std::vector<std::int64_t>;

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }

/// Words in lower case, and numbers: "pastKeys.10" gives past, keys and 10. Bytes beyond ASCII count as letters.
inline Words split_name(std::string_view name) {
  Words tokens;
  char before = 0;
  for (const char letter : name) {
    const bool is_lower = (letter >= 'a' && letter <= 'z') || !is_ascii(letter);
    if (!is_lower && !is_upper(letter) && !is_digit(letter)) {
      before = 0;
      continue;
    }
    if (before == 0 || is_digit(letter) != is_digit(before) || (is_upper(letter) && !is_upper(before))) {
      tokens.emplace_back();
    }
    tokens.back().push_back(is_upper(letter) ? static_cast<char>(letter - 'A' + 'a') : letter);
    before = letter;
  }
  return tokens;
}

/// One spelling for a word, its plural and its synonyms: "k" and "keys" give "key". Empty for filler such as "input".
inline std::string canonical_word(std::string word) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 22> meanings{
      {{"k", "key"},       {"v", "value"},       {"val", "value"},      {"kv", "cache"},   {"pkv", "cache"},
       {"past", "cache"},  {"present", "cache"}, {"attn", "attention"}, {"token", "id"},   {"type", "segment"},
       {"image", "pixel"}, {"img", "pixel"},     {"src", "source"},     {"tgt", "target"}, {"input", ""},
       {"output", ""},     {"in", ""},           {"out", ""},           {"onnx", ""},      {"arg", ""},
       {"kwarg", ""},      {"tensor", ""}}};
  // "ids" is a plural, but "is", "loss" and "pos" are not.
  const bool is_plural = word.size() > 2 && word.ends_with('s') && !word.ends_with("ss") && word != "pos";
  if (is_plural) word.pop_back();
  for (const auto& [spelling, meaning] : meanings) {
    if (word == spelling) return std::string(meaning);
  }
  return word;
}

/// What the name of an argument says that it is for.
enum class Purpose : std::uint8_t { unknown, mask, positions, segments, tokens, branch, setting };

inline Purpose purpose_of(const Words& words) {
  const auto has = [&](std::string_view word) { return std::ranges::find(words, word) != words.end(); };
  if (has("mask")) return Purpose::mask;
  if (has("position") || has("pos")) return Purpose::positions;
  if (has("segment")) return Purpose::segments;
  if (has("use") && has("cache")) return has("branch") ? Purpose::branch : Purpose::setting;
  if (has("return")) return Purpose::setting;
  return has("id") ? Purpose::tokens : Purpose::unknown;
}

struct NameParts {
  /// Canonical, sorted and unique.
  Words words = {};
  /// The numbers in the name, and then its role if it has one: 0 for keys, 1 for values, and 2 and 3 for those of
  /// cross-attention.
  Coordinates coordinates = {};
  /// Whether the name itself says key or value.
  bool has_role = false;
  /// The words and the number of coordinates, which all the members of one list or cache share.
  std::string stem = {};
  Purpose purpose = Purpose::unknown;
};

/// Turns the words for a role into a last coordinate, so that `past.3.value` resembles `cache[3][1]`.
inline void take_cache_role(NameParts& parts) {
  Words& words = parts.words;
  const auto has = [&](std::string_view word) { return std::find(words.begin(), words.end(), word) != words.end(); };
  if (parts.coordinates.empty() || has("key") == has("value")) return;
  const bool cross = has("cross") || (has("encoder") && !has("self"));
  parts.coordinates.push_back((has("value") ? 1 : 0) + (cross ? 2 : 0));
  parts.has_role = true;
  for (const char* word : {"key", "value", "cross", "self", "encoder", "decoder", "attention"}) std::erase(words, word);
  words.emplace_back("cache");
}

inline NameParts name_parts(std::string_view name) {
  NameParts parts;
  std::string before;
  for (const std::string& token : split_name(name)) {
    std::int64_t index = 0;
    const bool is_index = std::from_chars(token.data(), token.data() + token.size(), index).ec == std::errc();
    std::string word = is_index ? std::string() : canonical_word(token);
    if (is_index) parts.coordinates.push_back(index);
    if (before == "key" && word == "value") {
      parts.words.back() = word = "cache";  // "past_key_values" is neither the keys nor the values.
    } else if (!word.empty()) {
      parts.words.push_back(word);
    }
    before = std::move(word);
  }
  take_cache_role(parts);
  std::sort(parts.words.begin(), parts.words.end());
  parts.words.erase(std::unique(parts.words.begin(), parts.words.end()), parts.words.end());
  parts.stem = concat(join(parts.words, " "), '/', parts.coordinates.size());
  parts.purpose = purpose_of(parts.words);
  return parts;
}

/// "pos" abbreviates "position", but two letters start too many words.
inline constexpr std::size_t min_abbreviation_letters = 3;
/// "pooler" and "pooled" share five letters, but "logit" and "login" only four.
inline constexpr std::size_t min_root_letters = 5;

/// Whether the words are equal, one abbreviates the other, or they differ only in their endings.
inline bool same_word(std::string_view left, std::string_view right) {
  const auto shared = static_cast<std::size_t>(
      std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first - left.begin());
  return left == right || (shared >= min_abbreviation_letters && shared == std::min(left.size(), right.size())) ||
         shared >= min_root_letters;
}

/// The words that both names have, as a share of the words that either has.
inline double word_likeness(const Words& left, const Words& right) {
  const auto found = std::count_if(left.begin(), left.end(), [&](const std::string& word) {
    return std::any_of(right.begin(), right.end(), [&](const std::string& other) { return same_word(word, other); });
  });
  const std::size_t shared = std::min(static_cast<std::size_t>(found), right.size());
  return shared == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(left.size() + right.size() - shared);
}

}  // namespace onnxprobe::detail::graph::matching
