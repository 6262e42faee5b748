#pragma once

// Numbers and users' text as they appear in messages, the same under every locale.

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/utf8.hpp>
#include <string>
#include <string_view>

namespace onnxprobe {
namespace detail::inline core {

/// The shortest text that reads back as `number`, or the number rounded to `digits` significant digits.
template <std::floating_point Float>
ONNXPROBE_DETAIL_NOINLINE std::string number_text(Float number, int digits = 0) {
  if (is_nan(number)) return "nan";
  std::array<char, 48> text{};
  char* const end = text.data() + text.size();
  const auto written = digits > 0 ? std::to_chars(text.data(), end, number, std::chars_format::general, digits)
                                  : std::to_chars(text.data(), end, number);
  return {text.data(), written.ptr};
}

/// One argument of `concat`. It may point into itself, so it is never copied.
class TextPiece {
 public:
  TextPiece(std::string_view text) : text_(text) {}
  TextPiece(const std::string& text) : text_(text) {}
  TextPiece(const char* text) : text_(text) {}
  TextPiece(char letter) : buffer_{letter}, text_(buffer_.data(), 1) {}
  ONNXPROBE_DETAIL_NOINLINE TextPiece(double number)
      : text_(
            buffer_.data(),
            std::to_chars(buffer_.data(), buffer_.data() + buffer_.size(), number, std::chars_format::general, 6).ptr) {
    if (text_ == "-nan") text_.remove_prefix(1);
  }
  template <std::integral Integer>
  TextPiece(Integer number) {
    write(static_cast<std::uint64_t>(number), number < Integer{});
  }
  TextPiece(const TextPiece&) = delete;
  TextPiece& operator=(const TextPiece&) = delete;
  ~TextPiece() = default;

  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  /// One function for all integers, since each use of std::to_chars takes long to compile.
  ONNXPROBE_DETAIL_NOINLINE void write(std::uint64_t bits, bool is_negative) {
    char* const end = buffer_.data() + buffer_.size();
    char* first = end;
    for (std::uint64_t rest = is_negative ? 0 - bits : bits; first == end || rest != 0; rest /= 10)
      *--first = static_cast<char>('0' + rest % 10);
    if (is_negative) *--first = '-';
    text_ = {first, end};
  }

  std::array<char, 24> buffer_;
  std::string_view text_;
};

ONNXPROBE_DETAIL_NOINLINE inline void append_pieces(std::string& text, std::initializer_list<TextPiece> pieces) {
  for (const TextPiece& piece : pieces) text.append(piece.text());
}

/// Appends strings, characters and numbers to `text`; floats get six significant digits.
template <class... Pieces>
void append(std::string& text, const Pieces&... pieces) {
  append_pieces(text, {pieces...});
}

template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string text;
  append_pieces(text, {pieces...});
  return text;
}

/// The items of `range`, each turned into text by `show`, with `separator` between them.
template <class Range, class Show>
std::string join(const Range& range, std::string_view separator, const Show& show) {
  std::string text;
  std::string_view before;
  for (const auto& item : range) {
    append(text, before, show(item));
    before = separator;
  }
  return text;
}

template <class Range>
std::string join(const Range& range, std::string_view separator) {
  return join(range, separator, [](const auto& item) { return concat(item); });
}

/// "1 leaf" or "3 leaves"; the plural defaults to the singular with an s.
template <std::integral Count>
std::string counted(Count count, std::string_view singular, std::string_view plural = {}) {
  if (count == 1) return concat("1 ", singular);
  return plural.empty() ? concat(count, ' ', singular, 's') : concat(count, ' ', plural);
}

}  // namespace detail::inline core

/// Users' text for a terminal: control characters are spelled out, and what exceeds `limit` bytes is cut.
ONNXPROBE_DETAIL_RARE inline std::string printable(std::string_view text, std::size_t limit = 200) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    // The cut waits for the end of a character.
    const std::size_t room = detail::continues_character(letter) ? detail::max_character_bytes : 0;
    if (shown.size() >= limit && shown.size() - limit >= room) return shown.append("...");
    if (byte < 0x20U || byte == 0x7FU) {
      detail::append(shown, "\\x", hex[byte >> 4U], hex[byte & 15U]);
    } else {
      shown.push_back(letter);
    }
  }
  return shown;
}

namespace detail::inline core {

inline std::string quoted_name(std::string_view name) { return concat('\'', printable(name), '\''); }

inline std::string ascii_lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

inline bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (choice == text) return true;
  }
  return false;
}

}  // namespace detail::inline core
}  // namespace onnxprobe
