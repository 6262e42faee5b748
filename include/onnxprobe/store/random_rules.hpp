#pragma once

// Which tensors `randomize` must keep. Any token may stand for another, but a mask, a position or a size that is drawn
// at random makes a model fail. A tensor's key tells which it is, and otherwise its values do.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <onnxprobe/core/summary.hpp>
#include <onnxprobe/store/random.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::store {

/// The words of a key such as "attention_mask" or "inputIds", in lower case.
class KeyWords {
 public:
  explicit KeyWords(std::string_view key) {
    unsigned char before = ' ';
    for (const char letter : key) {
      const auto code = static_cast<unsigned char>(letter);
      if (std::isalpha(code) != 0) {
        if (std::isalpha(before) == 0 || (std::islower(before) != 0 && std::isupper(code) != 0)) words_.emplace_back();
        words_.back().append(ascii_lowercase({&letter, 1}));
      }
      before = code;
    }
  }

  [[nodiscard]] bool has(std::initializer_list<std::string_view> choices) const {
    return std::ranges::any_of(words_, [&](const std::string& word) { return is_among(word, choices); });
  }

  /// Counting from the end, where the noun is: "mask_token_ids" holds ids. Empty if there are fewer words.
  [[nodiscard]] std::string_view last(std::size_t skipped = 0) const {
    return skipped < words_.size() ? std::string_view(words_[words_.size() - 1 - skipped]) : std::string_view();
  }

 private:
  std::vector<std::string> words_;
};

inline bool names_tokens(const KeyWords& key) {
  if (key.last() == "ids") return !is_among(key.last(1), {"position", "pos", "type", "segment"});
  return is_among(key.last(), {"token", "tokens", "labels"}) && !key.has({"num", "n", "max", "min", "total"});
}

/// Whether `holds(element)` for every element, as a double.
template <class Predicate>
bool all_elements(const TensorView& tensor, const Predicate& holds) {
  bool all = true;
  for_each_block(tensor, [&](std::span<const double> values) { all = all && std::ranges::all_of(values, holds); });
  return all;
}

inline bool is_constant(const TensorView& tensor) {
  return all_elements(tensor, [first = element_as(tensor, 0)](double value) { return value == first; });
}

inline bool is_binary(const TensorView& tensor) {
  return all_elements(tensor, [](double value) { return value == 0 || value == 1; });
}

/// Zeros, and one number so low that a softmax ignores its place.
inline bool is_additive_mask(const TensorView& tensor) {
  // BERT's -10000, as bfloat16 rounds it.
  constexpr double highest_masking = -9984;
  const double lowest = summarize(tensor).min;
  return lowest <= highest_masking && all_elements(tensor, [&](double value) { return value == 0 || value == lowest; });
}

/// Whether `holds(before, after)` for all neighbours along the last axis, and there are some.
template <class Predicate>
bool all_neighbours(const TensorView& tensor, const Predicate& holds) {
  const std::int64_t columns = tensor.shape()[tensor.rank() - 1];
  for (std::int64_t i = 1; i < tensor.count(); ++i) {
    if (i % columns != 0 && !holds(element_as(tensor, i - 1), element_as(tensor, i))) return false;
  }
  return columns > 1;
}

inline constexpr std::string_view kept_as_mask = "a mask";
inline constexpr std::string_view kept_as_scalar = "a single number";
inline constexpr std::string_view kept_as_constant = "all its elements are equal";
inline constexpr std::string_view kept_as_pair = "its spread gives both its elements";

inline std::string_view reason_to_keep_integers(const TensorView& tensor, const KeyWords& key) {
  constexpr std::int64_t longest_shape = 8;
  if (names_tokens(key)) return {};
  if (tensor.rank() == 0) return kept_as_scalar;
  if (key.has({"mask", "masks"})) return kept_as_mask;
  if (key.has({"position", "positions", "pos"})) return "positions";
  if (key.has({"length", "lengths", "len", "lens", "seqlen", "seqlens", "shape", "shapes", "size", "sizes", "dims",
               "axes", "grid", "offset", "offsets", "splits", "num"}))
    return "lengths or sizes";
  if (is_binary(tensor)) return "only 0 and 1, as in a mask";
  if (all_neighbours(tensor, [](double before, double after) { return after == before + 1; }))
    return "it counts up, as positions do";
  if (tensor.rank() > 1) return {};
  if (tensor.count() <= longest_shape) return "a short vector, as lengths and shapes are";
  if (element_as(tensor, 0) == 0 && all_neighbours(tensor, [](double before, double after) { return after >= before; }))
    return "it rises from 0, as offsets do";
  return {};
}

/// Why the values of a tensor that has elements stay readable; empty if they are replaced. `key` is the last string key
/// of its path.
inline std::string_view reason_to_keep(const Tensor& tensor, std::string_view key) {
  const DType dtype = tensor.dtype();
  const KeyWords words(key);
  if (dtype == DType::string) return "text";
  if (dtype == DType::boolean) return "true or false";
  if (is_integer(dtype)) return reason_to_keep_integers(tensor.view(), words);
  if (!has_random_operator(dtype)) return "no random operator has its dtype";
  // Not every engine draws a tensor without axes.
  if (tensor.rank() == 0) return kept_as_scalar;
  if (is_additive_mask(tensor.view())) return kept_as_mask;
  if (is_constant(tensor.view())) return kept_as_constant;
  if (words.last() == "mask" && is_binary(tensor.view())) return kept_as_mask;
  if (tensor.count() == 2) return kept_as_pair;
  return {};
}

}  // namespace onnxprobe::detail::store
