#pragma once

// Text that users paste into a shell or into Python. It is never cut short.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::inline core {

/// Such as \x1b.
inline std::string escaped_code(char kind, std::uint32_t code, unsigned digits) {
  std::string text{'\\', kind};
  while (digits-- > 0) text += "0123456789abcdef"[code >> (4 * digits) & 15U];
  return text;
}

/// One word for a POSIX shell.
inline std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:=/@%+-";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  // Only the quotes of $'...' can spell a character that a terminal must not be sent.
  const bool has_escapes = printable(text, std::string::npos) != text;
  std::string word = has_escapes ? "$'" : "'";
  for (const char letter : text) {
    if (letter == '\'') {
      word += has_escapes ? "\\'" : "'\\''";
    } else if (has_escapes && (letter < ' ' || letter > '~' || letter == '\\')) {
      word += escaped_code('x', static_cast<unsigned char>(letter), 2);
    } else {
      word += letter;
    }
  }
  return word + '\'';
}

inline std::string python_string(std::string_view text) {
  std::string literal = "'";
  while (!text.empty()) {
    const Character first = first_character(text);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(first.bytes, 1));
    text.remove_prefix(bytes.size());
    if (bytes == "'" || bytes == "\\") {
      append(literal, '\\', bytes);
    } else if (first.bytes == 0) {
      // As the error handler "surrogateescape" reads a byte that is no UTF-8.
      literal += escaped_code('u', 0xDC00U + static_cast<unsigned char>(bytes[0]), 4);
    } else {
      append(literal, printable(bytes) == bytes ? std::string(bytes) : escaped_code('U', first.code, 8));
    }
  }
  return literal + '\'';
}

}  // namespace onnxprobe::detail::inline core
