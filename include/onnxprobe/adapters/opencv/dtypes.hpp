#pragma once

// OpenCV's depths as dtypes, and back.

#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <opencv2/core/mat.hpp>
#include <opencv2/core/version.hpp>
#include <utility>

namespace onnxprobe::detail::adapters {

inline constexpr std::pair<DType, int> opencv_depths[]{
    // NOLINT(modernize-avoid-c-arrays): its length varies
    {DType::uint8, CV_8U},      {DType::int8, CV_8S},      {DType::uint16, CV_16U},  {DType::int16, CV_16S},
    {DType::int32, CV_32S},     {DType::float32, CV_32F},  {DType::float64, CV_64F}, {DType::float16, CV_16F},
#if CV_VERSION_MAJOR >= 5
    {DType::bfloat16, CV_16BF}, {DType::boolean, CV_Bool}, {DType::uint64, CV_64U},  {DType::int64, CV_64S},
    {DType::uint32, CV_32U},
#endif
};

inline DType dtype_from_opencv(int depth) {
  for (const auto& [dtype, other] : opencv_depths) {
    if (other == depth) return dtype;
  }
  fail("wrong_dtype", concat("OpenCV's depth ", depth, " has no counterpart"));
}

inline int opencv_depth(DType dtype) {
  for (const auto& [own, depth] : opencv_depths) {
    if (own == dtype) return depth;
  }
  fail("no_kernel", concat("OpenCV has no dtype ", to_string(dtype)));
}

}  // namespace onnxprobe::detail::adapters
