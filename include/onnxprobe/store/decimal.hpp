#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

/// The number that all of `text` spells in decimal.
template <class Integer>
std::optional<Integer> whole_decimal(std::string_view text) {
  Integer number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// The number that all of `text` spells, as in "-1.5e-3", "inf" or "nan". libc++ 19 has no std::from_chars for floats.
inline std::optional<double> whole_real(std::string_view text) {
  const std::string_view sign = text.substr(0, text.starts_with('-') ? 1 : 0);
  const std::string word = ascii_lowercase(text.substr(sign.size()));
  if (is_among(word, {"inf", "infinity", "nan"})) return std::strtod(concat(sign, word).c_str(), nullptr);

  const std::size_t mark = std::min(word.find('e'), word.size());
  const std::string power = mark == word.size() ? "0" : word.substr(mark + 1);
  const bool has_plus = power.starts_with('+') && !power.starts_with("+-");
  const auto exponent = whole_decimal<std::int32_t>(power.substr(has_plus ? 1 : 0));
  // Without a decimal point, std::strtod does not depend on the locale.
  std::string digits = word.substr(0, mark);
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (!exponent || digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  const auto decimals = static_cast<std::int64_t>(digits.size() - point);
  return std::strtod(concat(sign, digits, 'e', *exponent - decimals).c_str(), nullptr);
}

}  // namespace onnxprobe::detail::store
