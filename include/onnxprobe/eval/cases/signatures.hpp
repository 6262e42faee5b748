#pragma once

// Cases whose arguments are not plain tensors. Most add something to h(x), a logistic unit of three inputs.

#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

inline Grid logistic_unit(const Value& value) {
  const Grid x = grid(value);
  Grid h(x.rows(), 1);
  for (Eigen::Index i = 0; i < x.rows(); ++i) {
    h(i) = 1 / (1 + std::exp(-(0.02F * x(i, 0) - 0.03F * x(i, 1) + 0.015F * x(i, 2) + 0.1F)));
  }
  return h;
}

/// h(x) - 0.5 + term
inline Value unit_plus(const Value& x, const Grid& term) { return result(Grid(logistic_unit(x) - 0.5F) + term); }

/// A reference graph that starts by computing `h`, and `centred`, which is h - 0.5.
inline std::string after_unit(const char* signature, const char* nodes) {
  return concat(signature, R"( {
    weights = Reshape($[0.02,-0.03,0.015], $[1,3])
    linear = Gemm<transB = 1>(x, weights, $[0.1])
    h = Sigmoid(linear)
    centred = Sub(h, $[0.5]) )",
                nodes, " }");
}

/// x, and a list of ramps of 1, 2... `length` columns.
inline Arguments x_and_list(int rows, int length) {
  std::vector<Value> items;
  for (int columns = 1; columns <= length; ++columns) items.push_back(ramp({rows, columns}));
  return {ramp({rows, 3}), Value::list(items)};
}

inline Grid first_times_second(const Value& items) { return grid(items[0]) * row_sums(grid(items[1])); }

inline Case list_of_fixed_length() {
  return {.name = "SignatureListFixedLength",
          .description = "h(x) - 0.5, plus items[0] times the row sums of items[1].",
          .feature = "a list argument",
          .parameters = {"x", "items"},
          .input_sets = {x_and_list(4, 2), x_and_list(8, 2)},
          .dynamic = batch_of({"x", "items_0", "items_1"}),
          .eager = [](const Arguments& in) { return unit_plus(in[0], first_times_second(in[1])); },
          .reference = after_unit("(float[N,3] x, float[N,1] items_0, float[N,2] items_1) => (float[N,1] y)", R"(
            sums = ReduceSum(items_1, $[1])
            term = Mul(items_0, sums)
            y = Add(centred, term))")};
}

inline Case type_test() {
  Case variant = list_of_fixed_length();
  variant.name = "BuildInIsInstance";
  variant.description = "h(x) - 0.5, plus items if it is a tensor, or a product of its two items if it is a list.";
  variant.feature = "a Python test on the type of an argument";
  variant.eager_only_sets = {{ramp({4, 3}), ramp({4, 1})}};
  variant.eager = [](const Arguments& in) {
    return unit_plus(in[0], in[1].is_tensor() ? grid(in[1]) : first_times_second(in[1]));
  };
  return variant;
}

inline Case length_test() {
  return {.name = "BuildInLen",
          .description = "h(x) - 0.5, plus a product of two items, plus the row sums of a third if there is one.",
          .feature = "a Python test on the length of a list",
          .parameters = {"x", "items"},
          .input_sets = {x_and_list(4, 2), x_and_list(8, 3)},
          .dynamic = batch_of({"x", "items_0", "items_1"}),
          .eager =
              [](const Arguments& in) {
                const Grid term = first_times_second(in[1]);
                return unit_plus(in[0], in[1].size() > 2 ? Grid(term + row_sums(grid(in[1][2]))) : term);
              },
          .reference = after_unit("(float[N,3] x, float[N,?] items) => (float[N,1] y)", R"(
            first = SequenceAt(items, $0)
            second = SequenceAt(items, $1)
            sums = ReduceSum(second, $[1])
            product = Mul(first, sums)
            length = SequenceLength(items)
            longer = Greater(length, $2)
            term = If<then_branch = yes () => (float[] a) {
                        third = SequenceAt(items, $2)
                        more = ReduceSum(third, $[1])
                        a = Add(product, more)
                      },
                      else_branch = no () => (float[] b) { b = Identity(product) }>(longer)
            y = Add(centred, term))")};
}

inline Case list_of_any_length() {
  Case variant = length_test();
  variant.name = "SignatureListVariableLength";
  variant.description = "h(x) - 0.5, plus the row sums of all the items side by side.";
  variant.feature = "cat over a list whose length changes";
  variant.eager = [](const Arguments& in) {
    Grid sums = Grid::Zero(shape_of(in[0])[0], 1);
    for (const Value& item : in[1].items()) sums = sums + row_sums(grid(item));
    return unit_plus(in[0], sums);
  };
  variant.reference = after_unit("(float[N,3] x, float[N,?] items) => (float[N,1] y)", R"(
    joined = ConcatFromSequence<axis = 1>(items)
    sums = ReduceSum(joined, $[1])
    y = Add(centred, sums))");
  return variant;
}

inline Case list_with_none() {
  const auto square = [](std::uint64_t seed) { return uniform({4, 4}, seed); };
  return {.name = "SignatureListFixedWithNone",
          .description = "The sum of three items, skipping those that are None.",
          .feature = "optional items in a list, one of them mutated",
          .parameters = {"items"},
          .input_sets = {{list(square(0), square(1), none)},
                         {list(square(2), square(3), square(4))},
                         {list(uniform({6, 4}), uniform({6, 4}, 1), none)}},
          .eager_only_sets = {{list(square(5), none, square(6))}},
          .dynamic = batch_of({"items_0", "items_1"}),
          .eager =
              [](const Arguments& in) {
                Grid sum = grid(in[0][0]);
                for (const Value& item : in[0].items().subspan(1)) {
                  if (!item.is_none()) sum = sum + grid(item);
                }
                return result(sum);
              },
          .reference = R"((float[N,4] items_0, float[N,4] items_1, float[N,4] items_2) => (float[N,4] y) {
            sum = Add(items_0, items_1)
            given = OptionalHasElement(items_2)
            y = If<then_branch = yes () => (float[] a) { third = OptionalGetElement(items_2) a = Add(sum, third) },
                   else_branch = no () => (float[] b) { b = Identity(sum) }>(given)
          })"};
}

inline Case float_argument() {
  return {.name = "SignatureFloat1",
          .description = "h(x) - alpha * 0.5.",
          .feature = "a float argument that changes between calls",
          .parameters = {"x", "alpha"},
          .input_sets = {{ramp({4, 3}), 1.5}, {ramp({8, 3}), 2.5}},
          .dynamic = {{"x", 0, "N", 1, 1024}},
          .eager = [](const Arguments& in) { return result(logistic_unit(in[0]) - in[1].as<float>() * 0.5F); },
          .reference = after_unit("(float[N,3] x, double alpha) => (float[N,1] y)", R"(
            narrow = Cast<to = 1>(alpha)
            shift = Mul(narrow, $[0.5])
            y = Sub(h, shift))")};
}

inline Case int_as_slice_bound() {
  return {.name = "SignatureInt1",
          .description = "h(x) - 0.5 + x[:, i:i+1].",
          .feature = "an int argument that bounds a slice and changes between calls",
          .parameters = {"x", "i"},
          .input_sets = {{ramp({4, 3}), 1}, {ramp({8, 3}), 2}},
          .dynamic = {{"x", 0, "N", 1, 1024}},
          .eager = [](const Arguments& in) { return unit_plus(in[0], grid(in[0]).middleCols(in[1].as<int>(), 1)); },
          .reference = after_unit("(float[N,3] x, int64 i) => (float[N,1] y)", R"(
            start = Unsqueeze(i, $[0])
            end = Add(start, $1)
            column = Slice(x, start, end, $[1])
            y = Add(centred, column))")};
}

inline Case int_as_index() {
  return {.name = "SignatureInt2",
          .description = "h(x) - 0.5 + x[:, i], which broadcasts to a square.",
          .feature = "an int argument as an index",
          .parameters = {"x", "i"},
          .input_sets = {{ramp({4, 3}), 1}, {ramp({8, 3}), 1}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                const Grid centred = logistic_unit(in[0]) - 0.5F;
                const std::int64_t n = x.rows();
                return filled({n, n}, [&](std::int64_t k) { return centred(k / n) + x(k % n, in[1].as<int>()); });
              },
          .reference = after_unit("(float[N,3] x, int64 i) => (float[N,N] y)", R"(
            column = Gather<axis = 1>(x, i)
            y = Add(centred, column))")};
}

inline Case shape_as_index() {
  return {.name = "SignatureShapeAsIndex",
          .description = "As many columns of h(x) + x as y has.",
          .feature = "another input's size as a slice bound, with bounded dimensions",
          .parameters = {"x", "y"},
          .input_sets = {{ramp({4, 3}), ramp({4, 2})}, {ramp({6, 3}), ramp({6, 1})}},
          .dynamic = {{"x", 0, "N", 0, 1024}, {"y", 0, "N", 0, 1024}, {"y", 1, "C", 0, 2}},
          .eager =
              [](const Arguments& in) {
                const std::int64_t columns = shape_of(in[1])[1];
                return result(Grid(logistic_unit(in[0]).replicate(1, columns)) + Grid(grid(in[0]).leftCols(columns)));
              },
          .reference = after_unit("(float[N,3] x, float[N,C] y) => (float[N,C] z)", R"(
            sum = Add(h, x)
            columns = Shape<start = 1>(y)
            z = Slice(sum, $[0], columns, $[1]))")};
}

inline std::vector<Case> signature_cases() {
  return {type_test(),      length_test(),        float_argument(), int_as_slice_bound(),  int_as_index(),
          list_with_none(), list_of_any_length(), shape_as_index(), list_of_fixed_length()};
}

}  // namespace onnxprobe::detail::eval
