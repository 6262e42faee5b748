#include <doctest/doctest.h>

#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/dot/labels.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace op = onnxprobe;

TEST_CASE("a drawing holds tiny constants inline, and derived types on its edges") {
  const std::string dot = op::to_dot(test::model_of(R"(g (float[N,2] x) => (float[M] y) <int64[1] s = {-1}> {
      half = Constant<value_float = 0.5>() m = Mul(x, half) t = Transpose(m) y = Reshape(t, s) })"));
  CHECK_CONTAINS(dot, "Mul(., 0.5)");
  CHECK_CONTAINS(dot, "Reshape(., [-1])");
  CHECK_CONTAINS(dot, "label=\" float32[2,N]\"");
  CHECK_FALSE(test::contains(dot, "Constant"));
}

TEST_CASE("any name stays text in a drawing") {
  CHECK(op::detail::graph::dot_string({"a\"b\\N&lt;\n\xff\xc3\xa9", "", "c\\"}) ==
        "\"a\\\"b\\\\N&amp;lt;\\\\x0a�é\\nc\\\\\"");
}

TEST_CASE("a part of a graph is drawn with its marks, and with stubs for what comes from elsewhere") {
  const auto model = test::model_of("g (float[1] x) => (float[1] y) { a = Neg(x) b = Abs(a) y = Exp(b) }");
  const std::string dot = op::detail::graph::draw_graph(model.graph(), {{{1, {"#ff0000", "one\ntwo"}}}, true});
  CHECK_CONTAINS(dot, "Abs\\nmake_b\\none\\ntwo\", fillcolor=\"#ff0000\"");
  CHECK_CONTAINS(dot, "label=\"a\\nfloat32[1]\"");
  CHECK_FALSE(test::contains(dot, "Neg"));
  CHECK_FALSE(test::contains(dot, "Exp"));
}

TEST_CASE("the part around a node reaches so many steps each way, and not sideways") {
  const auto model = test::model_of(
      "g (float[1] x) => (float[1] y) { a = Neg(x) b = Abs(a) s = Sin(b) c = Exp(b) d = Add(c, s) y = Log(d) }");
  const auto drawn = [&](const char* name, std::size_t depth) {
    const std::string dot = op::to_dot(model, {.around = {name}, .depth = depth});
    std::string letters;
    for (const char letter : std::string("abscdy")) {
      if (test::contains(dot, std::string("make_") + letter)) letters += letter;
    }
    return letters;
  };
  CHECK(drawn("make_c", 0) == "c");
  CHECK(drawn("c", 1) == "bcd");
  CHECK(drawn("c", 2) == "abcdy");
  CHECK(drawn("x", 1) == "ab");
  CHECK_CONTAINS(op::to_dot(model, {.around = {"c"}, .depth = 1}), "make_b\\n(1 reader not drawn)");
  CHECK_CONTAINS(test::error_of([&] { return drawn("exp", 1); }).remedy, "'make_c'");
}
