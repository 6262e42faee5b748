#include <doctest/doctest.h>

#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/core/utf8.hpp>
#include <string>
#include <vector>

TEST_CASE("UTF-8 is read and written as the compiler encodes it, at the ends of each length") {
  const std::u8string encoded = u8"\x7F\u0080\u07FF\u0800\uD7FF\uE000\uFFFF\U00010000\U0010FFFF";
  const std::u32string codes = U"\x7F\u0080\u07FF\u0800\uD7FF\uE000\uFFFF\U00010000\U0010FFFF";
  const std::string text(encoded.begin(), encoded.end());

  CHECK((onnxprobe::detail::code_points(text) == codes));
  CHECK(onnxprobe::detail::character_count(text) == codes.size());
  std::string written;
  for (const char32_t code : codes) onnxprobe::detail::append_code_point(written, code);
  CHECK(written == text);
}

TEST_CASE("bytes that are stray, cut short, overlong, a surrogate or beyond Unicode are no character") {
  for (const char* bytes : {"", "\x80", "\xC3", "\xE2\x82", "\xC3z", "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF",
                            "\xED\xA0\x80", "\xED\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    CAPTURE(bytes);
    CHECK(onnxprobe::detail::first_character(bytes).bytes == 0);
  }
  CHECK_FALSE(onnxprobe::detail::code_points("fine until \xC3").has_value());
}

TEST_CASE("long text is cut between characters, and is cut even if no character ever ends") {
  CHECK(onnxprobe::printable("a\xE2\x82\xACz", 2) == "a\xE2\x82\xAC...");
  CHECK(onnxprobe::printable(std::string(100, '\x80'), 2) == std::string(6, '\x80') + "...");
}

TEST_CASE("a stable sort keeps the order of equal items") {
  std::vector<std::string> words{"ccc", "z", "bb", "a", "aa", "m"};
  onnxprobe::detail::sort_stably(words, [](const auto& left, const auto& right) { return left.size() < right.size(); });
  CHECK(words == std::vector<std::string>{"z", "a", "m", "bb", "aa", "ccc"});
}
