#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace onnxprobe::detail::store {

/// The number that all of `text` spells in decimal.
template <class Integer>
std::optional<Integer> whole_decimal(std::string_view text) {
  Integer number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace onnxprobe::detail::store
