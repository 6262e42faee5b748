#pragma once

// cv::Mat as a view.

#include <array>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::inline core {

/// By OpenCV's depth, from CV_8U. Those after CV_16F are version 5's.
inline constexpr std::array opencv_dtypes{
    DType::uint8,   DType::int8,     DType::uint16,  DType::int16,  DType::int32, DType::float32, DType::float64,
    DType::float16, DType::bfloat16, DType::boolean, DType::uint64, DType::int64, DType::uint32};

template <class T>
concept OpenCvMat = requires(const T& mat) {
  mat.datastart;
  mat.dims;
  mat.size[0];
  mat.step[0];
  mat.depth();
  mat.channels();
};

/// Several channels are the last axis, as in OpenCV's Python module.
template <OpenCvMat T>
TensorView library_view(const T& mat) {
  const auto depth = static_cast<std::size_t>(mat.depth());
  if (depth >= opencv_dtypes.size()) fail("bad_dtype", concat("ONNX has no dtype for OpenCV's depth ", depth));
  const DType dtype = opencv_dtypes[depth];
  if (mat.dims == 0 && mat.empty()) return {nullptr, dtype, Shape{0}};
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < mat.dims; ++axis) {
    shape.push_back(mat.size[axis]);
    strides.push_back(static_cast<std::int64_t>(mat.step[axis] / element_size(dtype)));
  }
  if (mat.channels() > 1) {
    shape.push_back(mat.channels());
    strides.push_back(1);
  }
  return {mat.data, dtype, std::move(shape), std::move(strides)};
}

}  // namespace onnxprobe::detail::inline core
