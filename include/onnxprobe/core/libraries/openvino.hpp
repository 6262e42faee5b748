#pragma once

// ov::Tensor as a view.

#include <array>
#include <onnxprobe/core/libraries/dtype_names.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::inline core {

inline constexpr std::array<DTypeName, 18> openvino_dtypes{{{DType::boolean, "boolean"},
                                                            {DType::float16, "f16"},
                                                            {DType::bfloat16, "bf16"},
                                                            {DType::float32, "f32"},
                                                            {DType::float64, "f64"},
                                                            {DType::int8, "i8"},
                                                            {DType::int16, "i16"},
                                                            {DType::int32, "i32"},
                                                            {DType::int64, "i64"},
                                                            {DType::uint8, "u8"},
                                                            {DType::uint16, "u16"},
                                                            {DType::uint32, "u32"},
                                                            {DType::uint64, "u64"},
                                                            {DType::int4, "i4"},
                                                            {DType::uint4, "u4"},
                                                            {DType::float8_e4m3fn, "f8e4m3"},
                                                            {DType::float8_e5m2, "f8e5m2"},
                                                            {DType::string, "string"}}};

template <class T>
concept OpenVinoTensor = requires(const T& tensor) {
  tensor.get_element_type().to_string();
  tensor.get_shape();
  tensor.get_strides();
  tensor.is_continuous();
  tensor.data();
};

template <OpenVinoTensor T>
TensorView library_view(const T& tensor) {
  const DType dtype = dtype_named(openvino_dtypes, tensor.get_element_type().to_string(), "OpenVINO");
  // Elements below a byte have no strides, and are always dense.
  if (tensor.is_continuous()) return {tensor.data(), dtype, Shape(tensor.get_shape())};
  Shape strides(tensor.get_strides());
  for (std::int64_t& stride : strides) stride /= static_cast<std::int64_t>(tensor.get_element_type().size());
  return {tensor.data(), dtype, Shape(tensor.get_shape()), std::move(strides)};
}

}  // namespace onnxprobe::detail::inline core
