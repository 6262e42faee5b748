#pragma once

// Cases on single operators and dtypes.

#include <algorithm>
#include <complex>
#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

inline Case as_strided() {
  return {.name = "AtenAsStrided",
          .description = "Reads the start of x as (2,2,8,4), with the strides (128,8,16,1).",
          .feature = "as_strided",
          .parameters = {"x"},
          .input_sets = {{normal({2, 2, 8, 8})}, {normal({3, 2, 8, 8})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const TensorView strided = view(in[0].tensor().data<float>(), {2, 2, 8, 4}, {128, 8, 16, 1});
                return Value(copy_of(strided));
              },
          .reference = R"((float[N,2,8,8] x) => (float[2,2,8,4] y) {
            blocks = Reshape($[0,8,128,136], $[2,2,1,1])
            rows = Reshape($[0,16,32,48,64,80,96,112], $[8,1])
            starts = Add(blocks, rows)
            index = Add(starts, $[0,1,2,3])
            flat = Reshape(x, $[-1])
            y = Gather(flat, index)
          })"};
}

/// Twice as many rows, blended linearly, with the corners not aligned.
inline Grid doubled_rows(const Grid& image) {
  Grid doubled(2 * image.rows(), image.cols());
  for (Eigen::Index row = 0; row < doubled.rows(); ++row) {
    const float source = std::max(0.0F, (static_cast<float>(row) + 0.5F) / 2 - 0.5F);
    const auto above = static_cast<Eigen::Index>(source);
    const float weight = source - static_cast<float>(above);
    doubled.row(row) = (1 - weight) * image.row(above) + weight * image.row(std::min(above + 1, image.rows() - 1));
  }
  return doubled;
}

inline Case interpolate() {
  return {.name = "AtenInterpolate",
          .description = "Enlarges the last two axes by 2, bilinearly.",
          .feature = "interpolate with a scale, corners not aligned",
          .parameters = {"x"},
          .input_sets = {{normal({2, 2, 3, 4})}, {normal({3, 2, 3, 4})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Shape& shape = shape_of(in[0]);
                const Grid wide = doubled_rows(grid(in[0]).transpose()).transpose();
                Grid y(2 * wide.rows(), wide.cols());
                for (Eigen::Index top = 0; top < wide.rows(); top += shape[2]) {
                  y.middleRows(2 * top, 2 * shape[2]) = doubled_rows(wide.middleRows(top, shape[2]));
                }
                return result(y, {shape[0], shape[1], 2 * shape[2], 2 * shape[3]});
              },
          .reference = R"((float[N,2,3,4] x) => (float[N,2,6,8] y) {
            y = Resize<mode = "linear", coordinate_transformation_mode = "half_pixel">(x, , $[1.0,1.0,2.0,2.0])
          })"};
}

inline Case nonzero() {
  return {.name = "AtenNonZero",
          .description = "The (row, column) pairs where x is not zero.",
          .feature = "nonzero: the size of the output depends on data",
          .parameters = {"x"},
          .input_sets = {{normal({3, 4})}, {with_zeros({3, 4})}, {with_zeros({5, 4})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const auto [rows, columns] = nonzero_positions(grid(in[0]));
                Integers pairs;
                for (std::size_t i = 0; i < rows.size(); ++i) pairs.insert(pairs.end(), {rows[i], columns[i]});
                return Value(Tensor(pairs, {rows.size(), 2}));
              },
          .reference = R"((float[N,4] x) => (int64[K,2] y) {
            positions = NonZero(x)
            y = Transpose(positions)
          })"};
}

inline Case nonzero_tuple() {
  return {.name = "AtenNonZeroTuple",
          .description = "The rows, then the columns, where x is not zero.",
          .feature = "nonzero in its tuple form",
          .parameters = {"x"},
          .input_sets = nonzero().input_sets,
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const auto [rows, columns] = nonzero_positions(grid(in[0]));
                return tuple(integers(rows), integers(columns));
              },
          .reference = R"((float[N,4] x) => (int64[K] rows, int64[K] columns) {
            positions = NonZero(x)
            rows = Gather(positions, $0)
            columns = Gather(positions, $1)
          })"};
}

inline Grid rolled(const Grid& x, Eigen::Index shift) {
  Grid y(x.rows(), x.cols());
  for (Eigen::Index j = 0; j < x.cols(); ++j) y.col((j + shift + x.cols()) % x.cols()) = x.col(j);
  return y;
}

inline Case roll_forward() {
  return {.name = "AtenRollPos",
          .description = "Rotates the last axis one place forward.",
          .feature = "roll by 1 along the axis -1",
          .parameters = {"x"},
          .input_sets = {{ramp({2, 3, 4})}, {normal({5, 3, 4})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return result(rolled(grid(in[0]), 1), shape_of(in[0])); },
          .reference = "(float[N,3,4] x) => (float[N,3,4] y) { y = Gather<axis = -1>(x, $[3,0,1,2]) }"};
}

inline Case roll_back_relu() {
  return {.name = "AtenRollRelu",
          .description = "Rotates the last axis one place back, then applies ReLU.",
          .feature = "roll by -1 along the axis -1",
          .parameters = {"x"},
          .input_sets = roll_forward().input_sets,
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                return result(each(rolled(grid(in[0]), -1), [](float e) { return std::max(e, 0.0F); }),
                              shape_of(in[0]));
              },
          .reference = R"((float[N,3,4] x) => (float[N,3,4] y) {
            rolled = Gather<axis = -1>(x, $[1,2,3,0])
            y = Relu(rolled)
          })"};
}

inline Case complex_polar() {
  return {.name = "ComplexPolar",
          .description = "Complex numbers from their radius and angle; in ONNX, pairs of floats.",
          .feature = "polar: a complex output",
          .parameters = {"radius", "angle"},
          .input_sets = {{uniform({4, 4}), uniform({4, 4}, 1)}, {uniform({6, 4}), uniform({6, 4}, 1)}},
          .dynamic = batch_of({"radius", "angle"}),
          .eager =
              [](const Arguments& in) {
                const Grid radius = grid(in[0]);
                const Grid angle = grid(in[1]);
                return filled(shape_of(in[0]), [&](std::int64_t i) { return std::polar(radius(i), angle(i)); });
              },
          .reference = R"((float[N,4] radius, float[N,4] angle) => (float[N,4,2] y) {
            r = Unsqueeze(radius, $[2])
            a = Unsqueeze(angle, $[2])
            real = Cos(a)
            imaginary = Sin(a)
            unit = Concat<axis = 2>(real, imaginary)
            y = Mul(r, unit)
          })"};
}

inline Case bfloat16_sum() {
  return {.name = "TypeBFloat16",
          .description = "Rounds x to bfloat16, doubles it there and widens it again.",
          .feature = "bfloat16 casts and addition",
          .parameters = {"x"},
          .input_sets = {{uniform({4, 4})}, {uniform({6, 4})}},
          .dynamic = batch_of({"x"}),
          .eager =
              [](const Arguments& in) {
                const Grid x = grid(in[0]);
                return filled(shape_of(in[0]), [&](std::int64_t i) {
                  return static_cast<float>(Eigen::bfloat16(x(i)) + Eigen::bfloat16(x(i)));
                });
              },
          .reference = R"((float[N,4] x) => (float[N,4] y) {
            rounded = Cast<to = 16>(x)
            sum = Add(rounded, rounded)
            y = Cast<to = 1>(sum)
          })"};
}

inline std::vector<Case> operator_cases() {
  return {as_strided(),   interpolate(),    nonzero(),       nonzero_tuple(),
          roll_forward(), roll_back_relu(), complex_polar(), bfloat16_sum()};
}

}  // namespace onnxprobe::detail::eval
