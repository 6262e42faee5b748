#pragma once

// Cases whose PyTorch modules write into an input or a view. Only their results are compared: ONNX mutates nothing.

#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

inline Case add_ones(const char* name, const char* feature) {
  return {.name = name,
          .description = "Adds a row of ones, a plain attribute of the module, to x.",
          .feature = feature,
          .parameters = {"x"},
          .input_sets = {{uniform({3, 4})}, {uniform({5, 4})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return result(grid(in[0]) + 1); },
          .reference = "(float[N,4] x) => (float[N,4] y) { y = Add(x, $[1.0,1.0,1.0,1.0]) }"};
}

inline Case add_then_double() {
  Case variant = add_ones("InplaceAdd_Mul", "add_ on an input that is read afterwards");
  variant.description = "Adds a row of ones to x, then doubles it.";
  variant.eager = [](const Arguments& in) { return result(Grid(grid(in[0]) + 1) * 2); };
  variant.reference = "(float[N,4] x) => (float[N,4] y) { sum = Add(x, $[1.0,1.0,1.0,1.0]) y = Mul(sum, $2.0) }";
  return variant;
}

inline Case set_columns(const char* name, int width, const Value& first, const Value& second) {
  constexpr int height = 8192;
  return {.name = name,
          .description = concat("Writes the columns of update, at index, into ", width, " columns of zeros."),
          .feature = "setitem with an ellipsis and an index tensor",
          .parameters = {"index", "update"},
          .input_sets = {{first, ramp({height, 4})}, {second, ramp({height, 3})}},
          .dynamic = {{"index", 0, "K"}, {"update", 1, "K"}},
          .eager =
              [width](const Arguments& in) {
                const Grid update = grid(in[1]);
                Grid y = Grid::Zero(update.rows(), width);
                Eigen::Index source = 0;
                for (const std::int64_t column : integers_of(in[0])) y.col(column) = update.col(source++);
                return result(y, {1, y.rows(), width});
              },
          .reference = concat("(int64[K] index, float[8192,K] update) => (float[1,8192,", width, R"(] y) {
            blank = Expand($0.0, $[1,8192,)",
                              width, R"(])
            values = Unsqueeze(update, $[0])
            shape = Shape(values)
            columns = Expand(index, shape)
            y = ScatterElements<axis = 2>(blank, columns, values)
          })")};
}

inline Case set_by_mask() {
  return {.name = "InplaceSetItemMask",
          .description = "Sets the elements of x that are not zero to 2.",
          .feature = "setitem with a boolean mask",
          .parameters = {"x"},
          .input_sets = {{normal({2, 3, 3})}, {normal({3, 3, 3})}, {with_zeros({2, 3, 3})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                return filled(shape_of(in[0]), [&](std::int64_t i) { return x(i) != 0 ? 2 : x(i); });
              },
          .reference = "(float[N,3,3] x) => (float[N,3,3] y) { mask = Cast<to = 9>(x) y = Where(mask, $2.0, x) }"};
}

inline Grid with_corner_set(const Value& value) {
  Grid x = grid(value);
  x.topLeftCorner(2, 3).setOnes();
  return x;
}

/// A reference graph that starts by computing `written`, which is x with its corner set.
inline std::string after_setting_corner(const char* outputs, const char* nodes) {
  return concat("(float[N,5] x) => (", outputs, R"() {
    corner = Reshape($[0,0, 0,1, 0,2, 1,0, 1,1, 1,2], $[6,2])
    ones = Expand($1.0, $[6])
    written = ScatterND(x, corner, ones) )",
                nodes, " }");
}

inline Case set_corner() {
  return {.name = "InplaceSetItemSquare",
          .description = "Sets x[:2, :3] to 1.",
          .feature = "setitem with two slices",
          .parameters = {"x"},
          .input_sets = {{uniform({5, 5})}, {uniform({7, 5})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return result(with_corner_set(in[0])); },
          .reference = after_setting_corner("float[N,5] written", "")};
}

inline Case set_corner_then_add() {
  Case variant = set_corner();
  variant.name = "InplaceSetItemSquareAdd";
  variant.description = "Sets x[:2, :3] to 1, and returns x + 2.";
  variant.feature = "a write through a view, read afterwards";
  variant.eager = [](const Arguments& in) { return result(with_corner_set(in[0]) + 2); };
  variant.reference = after_setting_corner("float[N,5] y", "y = Add(written, $2.0)");
  return variant;
}

inline Case set_corner_then_add_twice() {
  Case variant = set_corner();
  variant.name = "InplaceSetItemSquareAdd2";
  variant.description = "Sets x[:2, :3] to 1, and returns x + 2 and x + 3.";
  variant.feature = "a write through a view, read twice";
  variant.eager = [](const Arguments& in) {
    return tuple(result(with_corner_set(in[0]) + 2), result(with_corner_set(in[0]) + 3));
  };
  variant.reference =
      after_setting_corner("float[N,5] y, float[N,5] z", "y = Add(written, $2.0) z = Add(written, $3.0)");
  return variant;
}

inline std::vector<Case> inplace_cases() {
  return {add_ones("InplaceAdd", "an input mutated by +="),
          add_ones("InplaceAdd2", "an input mutated by add_"),
          add_then_double(),
          add_ones("InplaceCloneAdd_", "add_ on a copy of the input"),
          set_columns("InplaceSetItemEllipsis_1", 4, integers({0, 3, 2, 1}), integers({2, 0, 3})),
          set_columns("InplaceSetItemEllipsis_2", 6, integers({0, 3, 2, 5}), integers({4, 0, 1})),
          set_by_mask(),
          set_corner(),
          set_corner_then_add(),
          set_corner_then_add_twice()};
}

}  // namespace onnxprobe::detail::eval
