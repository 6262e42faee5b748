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

// ONNX Runtime numbers the 2-bit types one lower than ONNX does: 1.24 has no float8_e8m0fnu, and later versions put it
// after them.
inline constexpr int ort_float8_e8m0fnu = 26;

inline DType dtype_from_ort(ONNXTensorElementDataType type) {
  const auto number = static_cast<int>(type);
  if (number == ort_float8_e8m0fnu) return DType::float8_e8m0fnu;
  const auto dtype = dtype_from_onnx(number + (number >= static_cast<int>(DType::float8_e8m0fnu) ? 1 : 0));
  if (!dtype) fail("run_failed", concat("ONNX Runtime returned a tensor of the unknown type ", number));
  return *dtype;
}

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

/// Takes over the value. An output that is one of the `lent` inputs is copied, since those may be borrowed.
inline Tensor tensor_from_ort(Ort::Value value, const std::vector<Tensor>& lent) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  const DType dtype = dtype_from_ort(type.GetElementType());
  const Shape shape(type.GetShape());
  if (dtype == DType::string) {
    std::vector<std::string> strings(type.GetElementCount());
    for (std::size_t i = 0; i < strings.size(); ++i) strings[i] = value.GetStringTensorElement(i);
    return {std::move(strings), shape};
  }
  const TensorView elements(value.GetTensorRawData(), dtype, shape);
  if (elements.count() == 0 || points_into(elements.data(), lent)) return copy_of(elements);
  return Tensor(elements, std::make_shared<const Ort::Value>(std::move(value)));
}

inline Value dict_from_columns(const Tensor& keys, const Tensor& values) {
  std::vector<Entry> entries;
  for (std::int64_t i = 0; i < keys.count(); ++i) {
    const void* item = static_cast<const std::byte*>(values.view().data()) +
                       static_cast<std::size_t>(i) * element_size(values.dtype());
    entries.push_back(
        {keys.dtype() == DType::string ? Key(string_at(keys.view(), i)) : Key(element_as<std::int64_t>(keys.view(), i)),
         alias(values, {item, values.dtype(), {}})});
  }
  return Value::dict(std::move(entries));
}

/// A tensor; a list for a sequence; a dict for a map; None for an absent optional.
inline Value value_from_ort(Ort::Value value, const std::vector<Tensor>& lent) {
  if (static_cast<OrtValue*>(value) == nullptr || !value.HasValue()) return {};
  if (value.IsTensor()) return tensor_from_ort(std::move(value), lent);
  const ONNXType type = value.GetTypeInfo().GetONNXType();
  if (type != ONNX_TYPE_SEQUENCE && type != ONNX_TYPE_MAP) {
    fail("run_failed", "an output is sparse or opaque, and no Value can hold it");
  }
  const Ort::AllocatorWithDefaultOptions allocator;
  std::vector<Value> items(value.GetCount());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = value_from_ort(value.GetValue(static_cast<int>(i), allocator), lent);
  }
  return type == ONNX_TYPE_MAP ? dict_from_columns(items[0].tensor(), items[1].tensor())
                               : Value::list(std::move(items));
}

}  // namespace onnxprobe::detail::adapters
