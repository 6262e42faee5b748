#pragma once

// Reads and writes UTF-8. Users' text may hold any bytes, so nothing here assumes that it is well formed.

#include <bit>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::inline core {

inline constexpr char32_t last_code_point = 0x10FFFF;
inline constexpr std::size_t max_character_bytes = 4;

/// Whether this is a second, third or fourth byte of a character.
constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

constexpr bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80U; }

constexpr std::size_t character_count(std::string_view text) {
  std::size_t count = 0;
  for (const char byte : text) count += continues_character(byte) ? 0U : 1U;
  return count;
}

constexpr std::size_t encoded_bytes(char32_t code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

struct Character {
  char32_t code = 0;
  /// 0 if there is no character.
  std::size_t bytes = 0;
};

/// The character that starts `text`. There is none if it is cut short, overlong, a surrogate or beyond Unicode.
constexpr Character first_character(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (is_ascii(text[0])) return {lead, 1};
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 1 || bytes > max_character_bytes || bytes > text.size()) return {};
  char32_t code = lead & (0x7FU >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    if (!continues_character(text[i])) return {};
    code = code << 6U | (static_cast<unsigned char>(text[i]) & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  if (encoded_bytes(code) != bytes || is_surrogate || code > last_code_point) return {};
  return {code, bytes};
}

/// None if the text is not well formed.
inline std::optional<std::u32string> code_points(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.bytes == 0) return std::nullopt;
    codes.push_back(next.code);
    text.remove_prefix(next.bytes);
  }
  return codes;
}

/// `code` is at most `last_code_point`.
inline void append_code_point(std::string& text, char32_t code) {
  std::size_t following = encoded_bytes(code) - 1;
  // The first of several bytes starts with as many ones as there are bytes.
  const char32_t lead = following == 0 ? 0 : 0xFF80U >> following & 0xFFU;
  text.push_back(static_cast<char>(lead | code >> (6 * following)));
  while (following-- > 0) text.push_back(static_cast<char>(0x80U | (code >> (6 * following) & 0x3FU)));
}

}  // namespace onnxprobe::detail::inline core
