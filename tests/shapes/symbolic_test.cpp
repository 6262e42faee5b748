#include <doctest/doctest.h>

#include <onnxprobe/shapes.hpp>
#include <random>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

/// Inference reads no elements, so there need be none.
op::Value of_shape(op::Shape shape) { return op::view(static_cast<const float*>(nullptr), std::move(shape)); }

/// One call for each shape, with one tensor named x.
op::SymbolicShapes shapes_of_x(const std::vector<op::Shape>& shapes, const std::string& name = "x") {
  std::vector<op::Value> calls;
  calls.reserve(shapes.size());
  for (const op::Shape& shape : shapes) calls.push_back(op::dict(op::kw(name, of_shape(shape))));
  return op::guess_symbolic_shapes(calls);
}

std::string dims_text(const op::SymbolicShapes& shapes, const op::SymbolicTensor& tensor) {
  return op::detail::join(tensor.dims, " ", [&](const op::Dimension& dim) { return shapes.expression(dim); });
}

std::string dims_of_x(const std::vector<op::Shape>& shapes) {
  const op::SymbolicShapes guess = shapes_of_x(shapes);
  return dims_text(guess, guess.inputs.at(0));
}

}  // namespace

TEST_CASE("relations are found once three calls show them") {
  CHECK(dims_of_x({{3, 8, 5, 4}, {4, 11, 7, 4}, {6, 6, 0, 4}}) == "s0 s0+s1 s1 4");
  CHECK(dims_of_x({{6, 3}, {8, 4}, {14, 7}}) == "2*s0 s0");
  CHECK(dims_of_x({{3, 4}, {4, 5}, {7, 8}}) == "s0 s0+1");
  CHECK(dims_of_x({{2, 5, 10}, {3, 9, 27}, {4, 2, 8}}) == "s0 s1 s0*s1");
  CHECK(dims_of_x({{2, 5}, {3, 7}, {5, 11}, {9, 19}}) == "s0 2*s0+1");
}

TEST_CASE("a relation that may be chance is a question, with the call that settles it") {
  const op::SymbolicShapes guess = shapes_of_x({{5, 6}, {7, 8}, {5, 6}});
  CHECK(dims_text(guess, guess.inputs[0]) == "s0 s1");
  REQUIRE(guess.open_questions.size() == 1);
  CHECK(guess.open_questions[0] ==
        "s1 = s0+1 so far, which may be chance. One more call, with s0 = 9, would settle it: does s1 have to be 10 "
        "then?");
  CHECK(dims_of_x({{1, 4}, {2, 6}, {3, 8}}) == "s0 s1");
  CHECK(dims_of_x({{0, 0}, {0, 0}}) == "s0 s1");
  CHECK(dims_of_x({{2, 2}, {3, 3}}) == "s0 s0");
}

TEST_CASE("a dynamic size of 0 or 1 in the first call is a warning that names a better call") {
  const op::SymbolicShapes guess = shapes_of_x({{1, 5}, {2, 1}, {3, 9}});
  REQUIRE(guess.warnings.size() == 1);
  CHECK_CONTAINS(guess.warnings[0], "s0 (axis 0 of x) is 1 in the first call");
  CHECK_CONTAINS(guess.warnings[0], "export with call 2");
  CHECK(shapes_of_x({{2, 1}, {1, 1}}).warnings.empty());
}

TEST_CASE("outputs use the inputs' symbols, and never explain an input") {
  const std::vector<op::Value> inputs{op::tuple(of_shape({4})), op::tuple(of_shape({6})), op::tuple(of_shape({11}))};
  const op::SymbolicShapes guess =
      op::guess_symbolic_shapes(inputs, {.outputs = {of_shape({3, 2}), of_shape({5, 3}), of_shape({10, 5})}});
  CHECK(dims_text(guess, guess.inputs[0]) == "s0");
  CHECK(dims_text(guess, guess.outputs[0]) == "s0-1 s1");
  CHECK_CONTAINS(op::to_dynamic_axes(guess), "input_names = [\"input_0\"]\noutput_names = [\"output\"]\n");
  CHECK_CONTAINS(op::to_dynamic_axes(guess), "\"output\": {0: \"s0-1\", 1: \"s1\"},");
}

TEST_CASE("a tensor that some calls lack shares the symbols of the others") {
  const op::SymbolicShapes guess =
      op::guess_symbolic_shapes({op::tuple(op::none, of_shape({4})), op::tuple(of_shape({2, 7}), of_shape({2})),
                                 op::tuple(of_shape({3, 5}), of_shape({3}))});
  CHECK(dims_text(guess, guess.inputs[0]) == "s0 s1");
  CHECK(dims_text(guess, guess.inputs[1]) == "s0");
  CHECK(guess.symbols[1].values == std::vector<std::optional<std::int64_t>>{std::nullopt, 7, 5});
  CHECK(guess.symbols[1].min == 5);
}

TEST_CASE("lent names are used once, and only if they are identifiers") {
  const op::SymbolicShapes guess =
      op::guess_symbolic_shapes({op::tuple(of_shape({2, 9, 5, 7})), op::tuple(of_shape({3, 4, 1, 6}))},
                                {.input_names = {{.path = {{0}}, .name = "image", .axes = {"n", "n", "a + b", "s0"}}}});
  CHECK(guess.inputs[0].name == "image");
  CHECK(dims_text(guess, guess.inputs[0]) == "n s1 s2 s0");
}

TEST_CASE("trtexec's profiles obey the relations") {
  CHECK(op::to_trtexec(shapes_of_x({{3, 8, 5}, {4, 11, 7}, {6, 6, 0}})) ==
        "--minShapes=x:3x3x0 --optShapes=x:3x8x5 --maxShapes=x:6x13x7\n");
  CHECK_CONTAINS(op::to_trtexec(shapes_of_x({{3}, {4}}, "in:0 $x")), R"('--minShapes='\''in:0 $x'\'':3' )");
  CHECK(test::error_of([] { return op::to_trtexec(shapes_of_x({{3}, {4}}, "a,b")); }).code == "bad_name");
  CHECK(op::to_trtexec(shapes_of_x({{3}, {3}})).empty());
}

TEST_CASE("names stay text in Python") {
  CHECK_CONTAINS(op::to_torch_dynamic_shapes(shapes_of_x({{3}, {4}}, "a\"\\\nb")), R"("a\"\\\x0ab": {0: )");
}

TEST_CASE("the expressions reproduce every call, and planted relations cost no symbol") {
  std::mt19937 random(20);
  const auto size = [&] { return static_cast<std::int64_t>(random() % 300); };
  for (int round = 0; round < 200; ++round) {
    std::vector<op::Shape> calls;
    const std::size_t count = 2 + random() % 5;
    while (calls.size() < count) {
      const std::int64_t a = size(), b = size();
      calls.emplace_back(a + b, a, 3 * b, b, a + 2);
    }
    const op::SymbolicShapes guess = shapes_of_x(calls);
    for (std::size_t call = 0; call < count; ++call) {
      op::Shape rebuilt;
      for (const op::Dimension& dim : guess.inputs[0].dims) {
        rebuilt.push_back(
            op::detail::shapes::size_at(dim, [&](std::size_t i) { return guess.symbols[i].values[call].value(); }));
      }
      REQUIRE(rebuilt == calls[call]);
    }
    if (count >= 4) CHECK(dims_text(guess, guess.inputs[0]) == "s0+s1 s0 3*s1 s1 s0+2");
  }
}
