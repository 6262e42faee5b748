#pragma once

// Compares two tensors: as a verdict, or as the report of a leaf.

#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/scan/kernel_choice.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::compare {

bool tensors_match(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance, unsigned threads,
                   ChooseKernels choose);

ONNXPROBE_DETAIL_NOINLINE inline void describe_side(DType dtype, const Shape& shape, LeafSide& side) {
  side.type = describe(dtype, shape);
  side.dtype = dtype;
  side.shape = shape;
}

/// Fills all of `leaf` but its path.
void compare_tensors(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance,
                     const CompareOptions& options, ChooseKernels choose, LeafReport& leaf);

}  // namespace onnxprobe::detail::compare

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/compare/tensors_impl.hpp>
#endif
