#pragma once

// Cases that loop over the rows of an input.

#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

inline Case scan() {
  return {.name = "ControlFlowScan",
          .description = "The column sums, one row at a time.",
          .feature = "scan with one state",
          .parameters = {"x"},
          .input_sets = {{result(grid(ramp({3, 3})) - 9)}, {uniform({5, 3})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return result(row_sums(grid(in[0]).transpose()), {3}); },
          .reference = R"((float[N,3] x) => (float[3] y) {
            y, every = Scan<num_scan_inputs = 1, body = step (float[3] sum, float[3] row) => (float[3] a, float[3] b) {
              a = Add(sum, row)
              b = Identity(a)
            }>($[0.0,0.0,0.0], x)
          })"};
}

inline Case scan_two_states() {
  const Tensor first(std::vector<float>{1, 2, 3, -1, 4, 5, 6, -1, 7, 8, 9, -1}, {3, 4});
  return {.name = "ControlFlowScan2Carried",
          .description = "The running sum of the rows of x and the running product of those of 2x, last and all.",
          .feature = "scan with two states and two sequences",
          .parameters = {"x"},
          .input_sets = {{first}, {uniform({5, 4})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                Grid sums = grid(in[0]);
                Grid products = sums * 2;
                for (Eigen::Index i = 1; i < sums.rows(); ++i) {
                  sums.row(i) += sums.row(i - 1);
                  products.row(i) *= products.row(i - 1);
                }
                return tuple(result(sums.bottomRows(1), {4}), result(products.bottomRows(1), {4}), result(sums),
                             result(products));
              },
          .reference = R"((float[N,4] x) => (float[4] sum, float[4] product, float[N,4] sums, float[N,4] products) {
            twice = Mul(x, $2.0)
            sum, product, sums, products = Scan<num_scan_inputs = 2,
                body = step (float[4] s, float[4] p, float[4] term, float[4] factor)
                       => (float[4] a, float[4] b, float[4] c, float[4] d) {
              a = Add(s, term)
              b = Mul(p, factor)
              c = Identity(a)
              d = Identity(b)
            }>($[0.0,0.0,0.0,0.0], $[1.0,1.0,1.0,1.0], x, twice)
          })"};
}

inline Grid squared_distances(const Grid& x, const Grid& y) {
  Grid distances(x.rows(), y.rows());
  for (Eigen::Index i = 0; i < x.rows(); ++i) {
    for (Eigen::Index j = 0; j < y.rows(); ++j) distances(i, j) = (x.row(i) - y.row(j)).square().sum();
  }
  return distances;
}

/// The distances between the rows of the first argument and those of the last.
inline Value distances(const Arguments& in) {
  return result(each(squared_distances(grid(in.front()), grid(in.back())), [](float e) { return std::sqrt(e); }));
}

inline Case scan_distances() {
  return {.name = "ControlFlowScanCDist",
          .description = "The distances between the rows of x, which is also the state.",
          .feature = "scan where one tensor is the state and the sequence",
          .parameters = {"x"},
          .input_sets = scan_two_states().input_sets,
          .dynamic = batch_of({"x"}),
          .eager = distances,
          .reference = R"((float[N,4] x) => (float[N,N] y) {
            last, y = Scan<num_scan_inputs = 1, body = step (float[] points, float[] row) => (float[] a, float[] b) {
              a = Identity(points)
              difference = Sub(points, row)
              squares = ReduceSumSquare<keepdims = 0>(difference, $[1])
              b = Pow(squares, $0.5)
            }>(x, x)
          })"};
}

inline Case scan_with_invariant() {
  return {.name = "ControlFlowScanCDist2",
          .description = "The distances between the rows of x, which reaches the step from outside.",
          .feature = "scan with an additional input",
          .parameters = {"x"},
          .input_sets = scan_two_states().input_sets,
          .dynamic = batch_of({"x"}),
          .eager = distances,
          .reference = R"((float[N,4] x) => (float[N,N] y) {
            points = Identity(x)
            last, y = Scan<num_scan_inputs = 1, body = step (float[1] dummy, float[] row) => (float[1] a, float[] b) {
              a = Identity(dummy)
              difference = Sub(points, row)
              b = ReduceL2<keepdims = 0>(difference, $[1])
            }>($[0.0], x)
          })"};
}

inline Case scan_cross_distances() {
  return {.name = "ControlFlowScanCDistXY",
          .description = "The distances from each row of x to each row of y.",
          .feature = "scan with three independent sizes",
          .parameters = {"x", "y"},
          .input_sets = {{normal({3, 4}), normal({5, 4}, 1)}, {normal({13, 14}), normal({15, 14}, 1)}},
          .dynamic = {{"x", 0, "N"}, {"x", 1, "K"}, {"y", 0, "M"}, {"y", 1, "K"}},
          .eager = distances,
          .reference = R"((float[N,K] x, float[M,K] y) => (float[N,M] z) {
            last, z = Scan<num_scan_inputs = 1, body = step (float[] points, float[] row) => (float[] a, float[] b) {
              a = Identity(points)
              difference = Sub(points, row)
              b = ReduceL2<keepdims = 0>(difference, $[1])
            }>(y, x)
          })"};
}

inline Case scan_padding() {
  return {.name = "ControlFlowScanDecomposition_151564",
          .description = "Keeps the first lengths[i] elements of each row i, and zeroes the rest.",
          .feature = "a slice bound read from data inside a scan",
          .parameters = {"x", "lengths"},
          .input_sets = {{normal({5, 6}), integers({1, 2, 3, 4, 5})},
                         {normal({5, 6}, 1), integers({5, 4, 3, 2, 2})},
                         {normal({3, 8}), integers({2, 7, 4})}},
          .dynamic = {{"x", 0}, {"x", 1}, {"lengths", 0}},
          .eager =
              [](const Arguments& in) {
                Grid x = grid(in[0]);
                Eigen::Index row = 0;
                for (const auto length : integers_of(in[1])) x.block(row++, length, 1, x.cols() - length).setZero();
                return result(x);
              },
          .reference = R"((float[N,K] x, int64[N] lengths) => (float[N,K] y) {
            y = Scan<num_scan_inputs = 2, body = step (float[] row, int64 length) => (float[] padded) {
              end = Unsqueeze(length, $[0])
              kept = Slice(row, $[0], end)
              width = Shape(row)
              missing = Sub(width, end)
              pads = Concat<axis = 0>($[0], missing)
              padded = Pad(kept, pads)
            }>(x, lengths)
          })"};
}

inline Case scan_in_place() {
  return {.name = "ControlFlowScanInplace_153705",
          .description = "The squared distances from the rows of x to those of y, written row by row into the state.",
          .feature = "item assignment inside a scan",
          .parameters = {"x", "y"},
          .input_sets = {{uniform({3, 4}), uniform({5, 4}, 1)}, {uniform({4, 5}), uniform({6, 5}, 1)}},
          .dynamic = {{"x", 0}, {"x", 1}, {"y", 0}, {"y", 1}},
          .eager = [](const Arguments& in) { return result(squared_distances(grid(in[0]), grid(in[1]))); },
          .reference = R"((float[N,K] x, float[M,K] y) => (float[N,M] z) {
            n = Shape<end = 1>(x)
            m = Shape<end = 1>(y)
            shape = Concat<axis = 0>(n, m)
            blank = Expand($0.0, shape)
            steps = Squeeze(n)
            z = Loop<body = step (int64 i, bool going, float[] table) => (bool again, float[] filled) {
              again = Identity(going)
              row = Gather(x, i)
              difference = Sub(y, row)
              squares = ReduceSumSquare<keepdims = 0>(difference, $[1])
              index = Unsqueeze(i, $[0])
              filled = ScatterND(table, index, squares)
            }>(steps, , blank)
          })"};
}

inline std::vector<Case> scan_cases() {
  return {scan(),         scan_two_states(), scan_distances(), scan_with_invariant(), scan_cross_distances(),
          scan_padding(), scan_in_place()};
}

}  // namespace onnxprobe::detail::eval
