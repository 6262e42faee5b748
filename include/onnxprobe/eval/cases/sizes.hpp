#pragma once

// Cases whose output takes its size from the shape or the content of an input.

#include <onnxprobe/eval/cases/tools.hpp>

namespace onnxprobe::detail::eval {

inline Case create_from_shape() {
  return {.name = "CreateFromShape",
          .description = "Ones, with one column more than x.",
          .feature = "a tensor built from size arithmetic",
          .parameters = {"x"},
          .input_sets = {{uniform({4, 4})}, {uniform({5, 5})}},
          .dynamic = {{"x", 0, "N"}, {"x", 1, "K"}},
          .eager = [](const Arguments& in) { return result(Grid::Ones(shape_of(in[0])[0], shape_of(in[0])[1] + 1)); },
          .reference = R"((float[N,K] x) => (float[N,L] y) {
            shape = Shape(x)
            wider = Add(shape, $[0,1])
            y = Expand($1.0, wider)
          })"};
}

inline Case create_through_function() {
  Case variant = create_from_shape();
  variant.name = "CreateFromShapeThroughFunction";
  variant.feature = "a symbolic size that crosses a function call";
  variant.input_sets[1] = {uniform({5, 6})};
  return variant;
}

inline Value cropped(const Value& x, std::int64_t length) {
  return result(grid(x).leftCols(length), {shape_of(x)[0], shape_of(x)[1], length});
}

inline Case crop_by_content() {
  return {.name = "CropLastDimensionWithTensorContent",
          .description = "The first size[0] entries of the last axis of x.",
          .feature = "a slice bound that is an element of a tensor",
          .parameters = {"x", "size"},
          .input_sets = {{uniform({3, 4, 4}), integers({2})},
                         {uniform({6, 4, 4}), integers({3})},
                         {uniform({3, 4, 4}), integers({3})}},
          .dynamic = batch_of({"x"}),
          .eager = [](const Arguments& in) { return cropped(in[0], integers_of(in[1])[0]); },
          .reference = "(float[N,4,4] x, int64[1] size) => (float[N,4,C] y) { y = Slice(x, $[0], size, $[2]) }"};
}

inline Case crop_by_shape() {
  return {.name = "CropLastDimensionWithTensorShape",
          .description = "As many entries of the last axis of x as y has elements.",
          .feature = "a slice bound that is the size of another input",
          .parameters = {"x", "y"},
          .input_sets = {{uniform({3, 4, 4}), uniform({2})}, {uniform({6, 4, 4}), uniform({3})}},
          .dynamic = {{"x", 0, "N"}, {"y", 0, "C", 1, 3}},
          .eager = [](const Arguments& in) { return cropped(in[0], shape_of(in[1])[0]); },
          .reference = R"((float[N,4,4] x, float[C] y) => (float[N,4,C] z) {
            size = Shape(y)
            z = Slice(x, $[0], size, $[2])
          })"};
}

inline std::vector<Case> size_cases() {
  return {create_from_shape(), create_through_function(), crop_by_content(), crop_by_shape()};
}

}  // namespace onnxprobe::detail::eval
