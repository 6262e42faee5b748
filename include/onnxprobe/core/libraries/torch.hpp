#pragma once

// at::Tensor as a view.

#include <array>
#include <onnxprobe/core/libraries/dtype_names.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::inline core {

inline constexpr std::array<DTypeName, 20> torch_dtypes{{{DType::boolean, "Bool"},
                                                         {DType::float16, "Half"},
                                                         {DType::bfloat16, "BFloat16"},
                                                         {DType::float32, "Float"},
                                                         {DType::float64, "Double"},
                                                         {DType::int8, "Char"},
                                                         {DType::int16, "Short"},
                                                         {DType::int32, "Int"},
                                                         {DType::int64, "Long"},
                                                         {DType::uint8, "Byte"},
                                                         {DType::uint16, "UInt16"},
                                                         {DType::uint32, "UInt32"},
                                                         {DType::uint64, "UInt64"},
                                                         {DType::complex64, "ComplexFloat"},
                                                         {DType::complex128, "ComplexDouble"},
                                                         {DType::float8_e4m3fn, "Float8_e4m3fn"},
                                                         {DType::float8_e4m3fnuz, "Float8_e4m3fnuz"},
                                                         {DType::float8_e5m2, "Float8_e5m2"},
                                                         {DType::float8_e5m2fnuz, "Float8_e5m2fnuz"},
                                                         {DType::float8_e8m0fnu, "Float8_e8m0fnu"}}};

template <class T>
concept TorchTensor = requires(const T& tensor) {
  tensor.is_conj();
  tensor.sizes();
  tensor.strides();
  tensor.const_data_ptr();
  toString(tensor.scalar_type());
};

template <TorchTensor T>
TensorView library_view(const T& tensor) {
  if (!tensor.defined()) fail("bad_argument", "the at::Tensor is undefined");
  if (!tensor.is_cpu()) fail("wrong_device", "the at::Tensor is not on the CPU", "call cpu() on it first");
  if (!tensor.has_storage() || tensor.is_nested() || tensor._is_zerotensor()) {
    fail("bad_argument", "the at::Tensor's elements are not laid out in memory", "make a dense copy first");
  }
  if (tensor.is_conj() || tensor.is_neg()) {
    fail("bad_argument", "the at::Tensor has a conjugation or a negation that its memory does not show",
         "call resolve_conj().resolve_neg() on it first");
  }
  return {tensor.const_data_ptr(), dtype_named(torch_dtypes, toString(tensor.scalar_type()), "PyTorch"),
          Shape(tensor.sizes()), Shape(tensor.strides())};
}

}  // namespace onnxprobe::detail::inline core
