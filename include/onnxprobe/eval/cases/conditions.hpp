#pragma once

// Cases that branch on their inputs. The input sets take every branch that can be reached.

#include <algorithm>
#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

/// A reference graph that starts by setting `positive` to whether the sum of `x` is.
inline std::string branching(const char* signature, const char* nodes) {
  return concat(signature, " { total = ReduceSum<keepdims = 0>(x) positive = Greater(total, $0.0) ", nodes, " }");
}

inline Grid sine_if(bool condition, const Grid& x) {
  return condition ? each(x, [](float e) { return std::sin(e); }) : each(x, [](float e) { return std::cos(e); });
}

inline bool has_positive_sum(const Value& x) { return grid(x).sum() > 0; }

inline Case cond() {
  return {.name = "ControlFlowCond",
          .description = "sin(x) if the sum of x is positive, else cos(x).",
          .feature = "torch.cond",
          .parameters = {"x"},
          .input_sets = {{uniform({5, 3})}, {negative({5, 3})}, {uniform({7, 3})}, {negative({7, 3})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return result(sine_if(has_positive_sum(in[0]), grid(in[0]))); },
          .reference = branching("(float[N,3] x) => (float[N,3] y)", R"(
            y = If<then_branch = yes () => (float[] a) { a = Sin(x) },
                   else_branch = no () => (float[] b) { b = Cos(x) }>(positive))")};
}

inline Case cond_two_inputs() {
  std::vector<Arguments> sets = cond().input_sets;
  for (Arguments& set : sets) set.push_back(uniform(shape_of(set[0]), 1));
  return {.name = "ControlFlowCond2Inputs",
          .description = "(sin(x), cos(x) + y) if the sum of x is positive, else (cos(x), sin(x) + y).",
          .feature = "torch.cond with two operands",
          .parameters = {"x", "y"},
          .input_sets = sets,
          .dynamic = batch_of({"x", "y"}),
          .eager =
              [](const Arguments& in) {
                const bool positive = has_positive_sum(in[0]);
                const Grid x = grid(in[0]);
                return tuple(result(sine_if(positive, x)), result(sine_if(!positive, x) + grid(in[1])));
              },
          .reference = branching("(float[N,3] x, float[N,3] y) => (float[N,3] u, float[N,3] v)", R"(
            u, v = If<then_branch = yes () => (float[] a, float[] b) { a = Sin(x) c = Cos(x) b = Add(c, y) },
                      else_branch = no () => (float[] d, float[] e) { d = Cos(x) s = Sin(x) e = Add(s, y) }>(positive))")};
}

inline Case cond_two_outputs() {
  return {.name = "ControlFlowCond2Outputs",
          .description = "(sin(x), cos(x)) if the sum of x is positive, else the two swapped.",
          .feature = "torch.cond with two results",
          .parameters = {"x"},
          .input_sets = cond().input_sets,
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const bool positive = has_positive_sum(in[0]);
                return tuple(result(sine_if(positive, grid(in[0]))), result(sine_if(!positive, grid(in[0]))));
              },
          .reference = branching("(float[N,3] x) => (float[N,3] u, float[N,3] v)", R"(
            u, v = If<then_branch = yes () => (float[] a, float[] b) { a = Sin(x) b = Cos(x) },
                      else_branch = no () => (float[] c, float[] d) { c = Cos(x) d = Sin(x) }>(positive))")};
}

inline Case cond_constant() {
  return {
      .name = "ControlFlowCondConstant",
      .description = "sin(x) - 1 if the sum of x is positive, else cos(x) + 1; each branch makes its own ones.",
      .feature = "tensors created inside torch.cond",
      .parameters = {"x"},
      .input_sets = {{uniform({1024, 1024})}, {negative({1024, 1024})}, {uniform({3, 1024})}, {negative({3, 1024})}},
      .dynamic = batch_of({"x"}),
      .eager =
          [](const Arguments& in) {
            const bool positive = has_positive_sum(in[0]);
            return result(sine_if(positive, grid(in[0])) + (positive ? -1.0F : 1.0F));
          },
      .reference = branching("(float[N,1024] x) => (float[N,1024] y)", R"(
            y = If<then_branch = yes () => (float[] a) { s = Sin(x) n = Shape(x) all = Expand($1.0, n) a = Sub(s, all) },
                   else_branch = no () => (float[] b) { c = Cos(x) row = Expand($1.0, $[1,1024]) b = Add(c, row) }
                  >(positive))")};
}

inline Case cond_identity() {
  return {.name = "ControlFlowCondIdentity_153832",
          .description = "y plus either abs(x) + 1, if the sum of x is positive, or x itself.",
          .feature = "a torch.cond branch that returns its operand",
          .parameters = {"x", "y"},
          .input_sets = {{uniform({3, 4}), uniform({3, 4}, 1)},
                         {uniform({4, 5}), uniform({4, 5}, 1)},
                         {negative({3, 4}), uniform({3, 4}, 1)},
                         {negative({4, 5}), uniform({4, 5}, 1)}},
          .dynamic = {{"x", 0}, {"x", 1}, {"y", 0}, {"y", 1}},
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                return result((has_positive_sum(in[0]) ? Grid(x.abs() + 1) : x) + grid(in[1]));
              },
          .reference = branching("(float[N,K] x, float[N,K] y) => (float[N,K] sum)", R"(
            z = If<then_branch = yes () => (float[] a) { size = Abs(x) a = Add(size, $1.0) },
                   else_branch = no () => (float[] b) { b = Identity(x) }>(positive)
            sum = Add(z, y))")};
}

inline Case cond_nested_module() {
  return {.name = "ControlFlowCondNestedModule",
          .description = "x - 42 unless the integers x have a positive sum; then x * 100 if large, else x / 100.",
          .feature = "torch.cond in a child module, captured parameters, type promotion",
          .parameters = {"x"},
          .input_sets = {{integers({-1, 2})}, {integers({-50, 70})}, {integers({-3, 1})}, {integers({60, -10, 40})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                if (x.sum() <= 0) return result(x - 42, shape_of(in[0]));
                return result(Grid(x.abs()).sum() > 100 ? Grid(x * 100) : Grid(x / 100), shape_of(in[0]));
              },
          .reference = R"((int64[N] x) => (float[N] y) {
            real = Cast<to = 1>(x)
            total = ReduceSum<keepdims = 0>(x)
            positive = Greater(total, $0)
            y = If<then_branch = child () => (float[] a) {
                     norm = ReduceL1<keepdims = 0>(real)
                     large = Greater(norm, $100.0)
                     a = If<then_branch = yes () => (float[] b) { b = Mul(real, $[100.0]) },
                            else_branch = no () => (float[] c) { c = Div(real, $[100.0]) }>(large)
                   },
                   else_branch = parent () => (float[] d) { d = Sub(real, $[42.0]) }>(positive)
          })"};
}

inline Case cond_nonzero() {
  const Value tokens = filled({2, 12}, [](std::int64_t i) { return i - 8; });
  return {.name = "ControlFlowCondNonZero",
          .description = "Unless features is empty, clamps the tokens and says where they were negative.",
          .feature = "torch.cond on a size, nonzero in a branch, an int operand",
          .parameters = {"tokens", "features", "vocabulary"},
          .input_sets = {{tokens, uniform({2, 16}), 1025},
                         {tokens, uniform({2, 0}), 1025},
                         {filled({3, 12}, [](std::int64_t i) { return 50 * (i - 5); }), uniform({3, 8}), 1025}},
          .dynamic = {{"tokens", 0, "N"}, {"features", 0, "N"}, {"features", 1, "S"}},
          .eager =
              [](const Arguments& in) {
                if (in[1].tensor().count() == 0) return tuple(in[0].clone(), integers({}), integers({}));
                Integers clamped = integers_of(in[0]);
                for (auto& token : clamped) token = std::clamp<std::int64_t>(token, 0, in[2].as<std::int64_t>());
                const Grid ids = grid(in[0]);
                const auto [rows, columns] = nonzero_positions((ids < 0 && ids > -1e9F).cast<float>());
                return tuple(Value(Tensor(clamped, shape_of(in[0]))), integers(rows), integers(columns));
              },
          .reference = R"((int64[N,12] tokens, float[N,S] features, int64 vocabulary)
                          => (int64[N,12] clamped, int64[K] rows, int64[K] columns) {
            count = Size(features)
            any = Greater(count, $0)
            clamped, positions = If<then_branch = yes () => (int64[] a, int64[] b) {
                                      a = Clip(tokens, $0, vocabulary)
                                      below = Less(tokens, $0)
                                      above = Greater(tokens, $-1000000000)
                                      mask = And(below, above)
                                      b = NonZero(mask)
                                    },
                                    else_branch = no () => (int64[] c, int64[] d) {
                                      c = Identity(tokens)
                                      nothing = Expand($0, $[1,1])
                                      d = NonZero(nothing)
                                    }>(any)
            rows = Gather(positions, $0)
            columns = Gather(positions, $1)
          })"};
}

inline Case cond_in_cond() {
  return {.name = "ControlFlowNestCond",
          .description = "-x unless the sum of x is positive; then a second condition, which always gives cos(x).",
          .feature = "torch.cond inside torch.cond",
          .parameters = {"x"},
          .input_sets = cond().input_sets,
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                return result(x.sum() > 0 ? sine_if(x.sum() < 0, x) : Grid(-x));
              },
          .reference = branching("(float[N,3] x) => (float[N,3] y)", R"(
            y = If<then_branch = outer () => (float[] a) {
                     negative = Less(total, $0.0)
                     a = If<then_branch = yes () => (float[] b) { b = Sin(x) },
                            else_branch = no () => (float[] c) { c = Cos(x) }>(negative)
                   },
                   else_branch = other () => (float[] d) { d = Neg(x) }>(positive))")};
}

inline std::vector<Case> condition_cases() {
  return {cond(),          cond_two_inputs(),    cond_two_outputs(), cond_constant(),
          cond_identity(), cond_nested_module(), cond_nonzero(),     cond_in_cond()};
}

}  // namespace onnxprobe::detail::eval
