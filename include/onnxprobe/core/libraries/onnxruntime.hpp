#pragma once

// Ort::Value as a tree: it may hold a sequence or a map, as well as a tensor.

#include <memory>
#include <onnxprobe/core/value.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace Ort {
struct AllocatorWithDefaultOptions;
}  // namespace Ort

namespace onnxprobe::detail::inline core {

// ONNX Runtime numbers the 2-bit types one lower than ONNX does: 1.24 has no float8_e8m0fnu, and later versions put it
// after them.
inline constexpr int ort_float8_e8m0fnu = 26;

template <class ElementType>
DType dtype_from_ort(ElementType type) {
  const auto number = static_cast<int>(type);
  if (number == ort_float8_e8m0fnu) return DType::float8_e8m0fnu;
  const auto dtype = dtype_from_onnx(number + (number >= static_cast<int>(DType::float8_e8m0fnu) ? 1 : 0));
  if (!dtype) fail("bad_dtype", concat("ONNX has no dtype for ONNX Runtime's type ", number));
  return *dtype;
}

/// Strings are copied, since ONNX Runtime does not lend them.
template <OrtValueLike T>
Tensor tensor_of_ort(const T& value, const std::shared_ptr<const void>& owner) {
  using Device = decltype(value.GetTensorMemoryInfo().GetDeviceType());
  if (value.GetTensorMemoryInfo().GetDeviceType() != Device::OrtMemoryInfoDeviceType_CPU) {
    fail("wrong_device", "the Ort::Value is not in the CPU's memory", "bind it to the CPU, or copy it there first");
  }
  const auto type = value.GetTensorTypeAndShapeInfo();
  const DType dtype = dtype_from_ort(type.GetElementType());
  const Shape shape(type.GetShape());
  if (dtype != DType::string) return Tensor({value.GetTensorRawData(), dtype, shape}, owner);
  std::vector<std::string> strings(type.GetElementCount());
  for (std::size_t i = 0; i < strings.size(); ++i) strings[i] = value.GetStringTensorElement(i);
  return {std::move(strings), shape};
}

/// A tensor; a list for a sequence; a dict for a map; None for an absent optional.
template <OrtValueLike T>
Value tree_of_ort(const T& value, const std::shared_ptr<const void>& owner) {
  if (!value || !value.HasValue()) return {};
  if (value.IsTensor()) return tensor_value(tensor_of_ort(value, owner));
  using Kind = decltype(value.GetTypeInfo().GetONNXType());
  const Kind kind = value.GetTypeInfo().GetONNXType();
  if (kind != Kind::ONNX_TYPE_SEQUENCE && kind != Kind::ONNX_TYPE_MAP) {
    fail("wrong_kind", "the Ort::Value is sparse or opaque, and no Value can hold it");
  }
  // The condition only delays the use of the type until the caller has defined it.
  const std::conditional_t<OrtValueLike<T>, Ort::AllocatorWithDefaultOptions, T> allocator;
  std::vector<Value> items(value.GetCount());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto item =
        std::make_shared<decltype(value.GetValue(0, allocator))>(value.GetValue(static_cast<int>(i), allocator));
    items[i] = tree_of_ort(*item, item);
  }
  if (kind == Kind::ONNX_TYPE_SEQUENCE) return Value::list(std::move(items));
  const TensorView& keys = items[0].tensor().view();
  const Tensor& values = items[1].tensor();
  std::vector<Entry> entries;
  for (std::int64_t i = 0; i < keys.count(); ++i) {
    const void* item = static_cast<const std::byte*>(values.view().data()) +
                       static_cast<std::size_t>(i) * element_size(values.dtype());
    entries.push_back({keys.dtype() == DType::string ? Key(string_at(keys, i)) : Key(element_as<std::int64_t>(keys, i)),
                       tensor_value(alias(values, {item, values.dtype(), {}}))});
  }
  return Value::dict(std::move(entries));
}

}  // namespace onnxprobe::detail::inline core
