#pragma once

// Values to ONNX Runtime's and back. Row-major aligned tensors of numbers cross without a copy.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <onnxprobe/core.hpp>
#include <string>
#include <utility>
#include <vector>

static_assert(ORT_API_VERSION >= 16, "this ONNX Runtime is too old: install 1.17 or later");

namespace onnxprobe::detail::adapters {

/// The number under which a tensor of this dtype is made. For the newest dtypes the runtime is asked what each number
/// gives, since 1.24 reads them as ONNX numbers them, and would take float8_e8m0fnu for int2.
inline ONNXTensorElementDataType ort_dtype(DType dtype) {
  if (dtype < DType::float8_e8m0fnu) return static_cast<ONNXTensorElementDataType>(dtype);
  for (int number = static_cast<int>(DType::float8_e8m0fnu); number <= ort_float8_e8m0fnu; ++number) {
    const auto type = static_cast<ONNXTensorElementDataType>(number);
    try {
      const Ort::Value scalar = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), nullptr, 0, type);
      if (dtype_from_ort(scalar.GetTensorTypeAndShapeInfo().GetElementType()) == dtype) return type;
    } catch (const Ort::Exception&) {
      continue;
    }
  }
  fail("run_failed",
       concat("tensors of ", to_string(dtype), " cannot be fed to ONNX Runtime ", Ort::GetVersionString()),
       "use a newer ONNX Runtime");
}

inline Ort::Value ort_strings(const TensorView& strings) {
  Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), strings.shape().data(),
                                              strings.rank(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  for (std::int64_t i = 0; i < strings.count(); ++i) {
    const std::string& text = string_at(strings, i);
    std::copy(text.begin(), text.end(),
              value.GetResizedStringTensorElementBuffer(static_cast<std::size_t>(i), text.size()));
  }
  return value;
}

/// Lends the tensor's data, and adds what keeps that data alive to `lent`.
inline Ort::Value ort_tensor(const Tensor& tensor, std::vector<Tensor>& lent) {
  const TensorView& given = tensor.view();
  if (given.dtype() == DType::string) return ort_strings(given);
  const std::size_t alignment = std::max<std::size_t>(element_size(given.dtype()), 1);
  const bool usable = given.data() != nullptr && given.is_contiguous() &&
                      reinterpret_cast<std::uintptr_t>(given.data()) % alignment == 0;
  const TensorView& dense = lent.emplace_back(usable ? tensor : tensor.clone()).view();
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(cpu, const_cast<void*>(dense.data()), byte_size(dense.dtype(), dense.count()),
                                  dense.shape().data(), dense.rank(), ort_dtype(dense.dtype()));
}

inline bool points_into(const void* data, const std::vector<Tensor>& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& tensor) {
    const auto offset = reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(tensor.view().data());
    return offset < byte_size(tensor.dtype(), tensor.count());
  });
}

/// An output that no Value can hold is the engine's failure, and not its caller's mistake.
template <OrtValueLike T>
Value output_tree(T output) {
  try {
    return Value(std::move(output));
  } catch (const Error& error) {
    if (!is_among(error.info().code, {"wrong_kind", "bad_dtype"})) throw;
    fail("run_failed", "an output cannot be read: " + error.info().cause);
  }
}

/// Takes over the value. An output that is one of the `lent` inputs is copied, since those may be borrowed.
inline Value value_from_ort(Ort::Value value, const std::vector<Tensor>& lent) {
  return map_tensors(output_tree(std::move(value)), [&](const Tensor& tensor) {
    return tensor.count() == 0 || points_into(tensor.view().data(), lent) ? tensor.clone() : tensor;
  });
}

}  // namespace onnxprobe::detail::adapters
