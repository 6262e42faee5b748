#pragma once

// Other libraries' tensors are recognised by their members. So they need no header of ours, mean the same in every file
// of a program, and leave a user's own TensorAdapter for them in force.

#include <onnxprobe/core/libraries/mdspan.hpp>
#include <onnxprobe/core/libraries/opencv.hpp>
#include <onnxprobe/core/libraries/openvino.hpp>
#include <onnxprobe/core/libraries/torch.hpp>
#include <onnxprobe/core/libraries/xtensor.hpp>

namespace onnxprobe::detail::inline core {

template <class T>
concept LibraryTensor = requires(const T& tensor) { detail::library_view(tensor); };

template <class T>
concept OrtValueLike = requires(const T& value) {
  value.IsTensor();
  value.GetTensorRawData();
  value.GetTensorTypeAndShapeInfo();
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define ONNXPROBE_DETAIL_HAS(member)                                                        \
  (                                                                                         \
      requires(T& object) { object.member; } || requires(T& object) { object.member(); } || \
      requires(T& object) { object.member(0); })
// NOLINTEND(bugprone-macro-parentheses)

/// Has a member by which some array or image library tells a shape.
template <class T>
concept HasShape = ONNXPROBE_DETAIL_HAS(shape) || ONNXPROBE_DETAIL_HAS(Shape) || ONNXPROBE_DETAIL_HAS(get_shape) ||
                   ONNXPROBE_DETAIL_HAS(extents) || ONNXPROBE_DETAIL_HAS(sizes) || ONNXPROBE_DETAIL_HAS(strides) ||
                   ONNXPROBE_DETAIL_HAS(dims) || ONNXPROBE_DETAIL_HAS(dimensions) || ONNXPROBE_DETAIL_HAS(ndim) ||
                   ONNXPROBE_DETAIL_HAS(rows) || ONNXPROBE_DETAIL_HAS(n_rows) || ONNXPROBE_DETAIL_HAS(nrows) ||
                   ONNXPROBE_DETAIL_HAS(num_rows) || ONNXPROBE_DETAIL_HAS(nr) || ONNXPROBE_DETAIL_HAS(size1) ||
                   ONNXPROBE_DETAIL_HAS(height) || requires(T& object) { object.extent(0); };

#undef ONNXPROBE_DETAIL_HAS

}  // namespace onnxprobe::detail::inline core
