#pragma once

// DLPack tensors in host memory, viewed and exported without a copy. Needs DLPack 0.6 or later.
//
// A DLTensor or a DLManagedTensor is borrowed wherever a tree is taken: `op::save("x.onnx", dl_tensor)`.

#include <onnxprobe/core/enter.hpp>

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <onnxprobe/core.hpp>
#include <span>
#include <utility>

namespace onnxprobe {
namespace detail::adapters {

/// DLPack's type code, as a number because older headers name only the first six; -1 for strings.
inline int dlpack_code(DType dtype) {
  constexpr std::array<std::pair<DType, int>, 7> own_codes{{{DType::bfloat16, 4},
                                                            {DType::float8_e4m3fn, 10},
                                                            {DType::float8_e4m3fnuz, 11},
                                                            {DType::float8_e5m2, 12},
                                                            {DType::float8_e5m2fnuz, 13},
                                                            {DType::float8_e8m0fnu, 14},
                                                            {DType::float4_e2m1fn, 17}}};
  for (const auto& [own, code] : own_codes) {
    if (own == dtype) return code;
  }
  constexpr std::array<int, 6> family_codes{kDLFloat, kDLInt, kDLUInt, 6, kDLComplex, -1};
  return family_codes[static_cast<std::size_t>(family(dtype))];
}

inline DType dtype_of_dlpack(DLDataType type) {
  for (std::int64_t number = 1; const std::optional<DType> dtype = dtype_from_onnx(number); ++number) {
    if (type.lanes == 1 && type.code == dlpack_code(*dtype) && type.bits == facts(*dtype).bits) return *dtype;
  }
  fail("bad_dtype", concat("ONNX has no dtype for DLPack's code ", type.code, " of ", type.bits, " bits and ",
                           counted(type.lanes, "lane")));
}

inline TensorView view_of_dlpack(const DLTensor& tensor) {
  constexpr std::array host_devices{1, 3, 11, 13};  // The CPU, CUDA's and ROCm's pinned memory, CUDA's managed memory.
  const auto device = static_cast<int>(tensor.device.device_type);
  if (std::find(host_devices.begin(), host_devices.end(), device) == host_devices.end()) {
    fail("wrong_device", concat("the DLPack tensor is on a device of type ", device), "copy it to the CPU first");
  }
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, max_rank)) {
    fail("bad_shape", concat("the DLPack tensor has the rank ", tensor.ndim, ", outside 0 to 64"));
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const void* data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  const DType dtype = dtype_of_dlpack(tensor.dtype);
  if (tensor.strides == nullptr) return {data, dtype, std::span(tensor.shape, rank)};
  return {data, dtype, std::span(tensor.shape, rank), std::span(tensor.strides, rank)};
}

template <class Managed>
concept VersionedDlpack = requires(Managed managed) { managed.version.major; };

struct DlpackDeleter {
  template <class Managed>
  void operator()(Managed* managed) const {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }
};

}  // namespace detail::adapters

template <>
struct TensorAdapter<DLTensor> {
  static TensorView view(const DLTensor& tensor) { return detail::adapters::view_of_dlpack(tensor); }
};

template <>
struct TensorAdapter<DLManagedTensor> {
  static TensorView view(const DLManagedTensor& managed) { return detail::adapters::view_of_dlpack(managed.dl_tensor); }
};

/// Takes over a DLManagedTensor or a DLManagedTensorVersioned. Its deleter runs when the last copy of the result goes.
/// @throws Error, after running the deleter, if the tensor is not in host memory or ONNX lacks its dtype.
template <class Managed>
[[nodiscard]] Tensor from_dlpack(Managed* managed) {
  if (managed == nullptr) detail::fail("bad_argument", "the DLPack tensor is null");
  const std::shared_ptr<Managed> owner(managed, detail::adapters::DlpackDeleter());
  if constexpr (detail::adapters::VersionedDlpack<Managed>) {
    constexpr std::uint64_t has_padded_elements = 4;
    if (managed->version.major != 1) detail::fail("newer_version", "only DLPack's major version 1 is understood");
    if ((managed->flags & has_padded_elements) != 0) detail::fail("bad_dtype", "ONNX packs elements below 8 bits");
  }
  return Tensor(detail::adapters::view_of_dlpack(managed->dl_tensor), owner);
}

/// Shares a tensor's data, which the consumer must not write: it may be a mapped file. `release()` hands it over.
///
/// Only misaligned data is copied. `Managed` may be DLManagedTensorVersioned, which is then marked read-only.
/// @throws Error for strings.
template <class Managed = DLManagedTensor>
[[nodiscard]] std::unique_ptr<Managed, detail::adapters::DlpackDeleter> to_dlpack(const Tensor& tensor) {
  struct Export {
    Tensor tensor;
    Shape shape = tensor.shape();
    Shape strides = tensor.view().strides();
    Managed managed = {};
  };
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) detail::fail("bad_dtype", "DLPack has no strings");
  const std::size_t alignment =
      std::max<std::size_t>(detail::element_size(dtype) / (detail::is_complex(dtype) ? 2 : 1), 1);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(tensor.view().data()) % alignment == 0;
  auto* const kept = new Export{is_aligned ? tensor : tensor.clone()};
  DLTensor& out = kept->managed.dl_tensor;
  out.data = const_cast<void*>(kept->tensor.view().data());
  out.device.device_type = kDLCPU;
  out.ndim = static_cast<int>(tensor.rank());
  out.dtype = {static_cast<std::uint8_t>(detail::adapters::dlpack_code(dtype)),
               static_cast<std::uint8_t>(detail::facts(dtype).bits), 1};
  out.shape = kept->shape.data();
  out.strides = kept->strides.data();
  kept->managed.manager_ctx = kept;
  kept->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  if constexpr (detail::adapters::VersionedDlpack<Managed>) {
    constexpr std::uint64_t is_read_only = 1;
    kept->managed.version = {1, 1};
    kept->managed.flags = is_read_only;
  }
  return std::unique_ptr<Managed, detail::adapters::DlpackDeleter>(&kept->managed);
}

}  // namespace onnxprobe

#include <onnxprobe/core/leave.hpp>
