#pragma once

// UTF-8, for the formats whose strings or names are Unicode.

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::formats {

inline constexpr char32_t last_code_point = 0x10FFFF;

inline int continuation_count(char32_t code) { return code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3; }

inline void append_code_point(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  int following = continuation_count(code);
  text.push_back(static_cast<char>(leads[static_cast<std::size_t>(following)] | code >> (6 * following)));
  while (following-- > 0) text.push_back(static_cast<char>(0x80U | (code >> (6 * following) & 0x3FU)));
}

/// None if the text is not valid UTF-8.
inline std::optional<std::u32string> code_points(std::string_view text) {
  std::u32string codes;
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<std::uint8_t>(text[at++]);
    const int ones = std::countl_one(lead);
    if (ones == 1 || ones > 4) return std::nullopt;
    const int following = ones == 0 ? 0 : ones - 1;
    char32_t code = lead & (0x7FU >> ones);
    for (int i = 0; i < following; ++i, ++at) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return std::nullopt;
      code = code << 6U | static_cast<char32_t>(text[at] & 0x3F);
    }
    const bool is_surrogate = code >= 0xD800 && code < 0xE000;
    if (continuation_count(code) != following || code > last_code_point || is_surrogate) return std::nullopt;
    codes.push_back(code);
  }
  return codes;
}

}  // namespace onnxprobe::detail::formats
