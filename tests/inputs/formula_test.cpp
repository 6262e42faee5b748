#include <doctest/doctest.h>

#include <onnxprobe/inputs/plan.hpp>

TEST_CASE("a symbol may be a formula of other symbols") {
  const auto size = [](const char* text) {
    return onnxprobe::detail::inputs::size_of_symbol(text, {{"a", 7}, {"b_1", 4}, {"my size", 2}});
  };
  CHECK(size("a + b_1") == 11);
  CHECK(size("(((a-1)//2))+1") == 4);
  CHECK(size("2*a - b_1*3") == 2);
  CHECK(size("my size") == 2);
  for (const char* text : {"", "c", "a +", "(a", "a)", "a//0", "b_1 - a", "floor(a/2)", "99999999999*99999999999"})
    CHECK_MESSAGE(!size(text), text);
}
