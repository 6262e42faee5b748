#pragma once

// How a call names the kernels that it needs. dispatch.hpp defines the choice, or the compiled library.

#include <concepts>
#include <cstdint>
#include <onnxprobe/compare/kernels/instruction_set.hpp>
#include <onnxprobe/core/dtype.hpp>

namespace onnxprobe::detail::compare {

/// One bit for each dtype.
using DTypeSet = std::uint32_t;

template <std::same_as<DType>... DTypes>
constexpr DTypeSet dtype_set(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<unsigned>(dtypes)) | ... | 0U);
}

inline constexpr DTypeSet every_dtype = (DTypeSet{1} << (dtype_facts.size() + 1)) - 2;

/// What a caller wants from a scan.
enum class Work : std::uint8_t { verdict, statistics };

struct Kernels;

using ChooseKernels = Kernels (*)(DType expected, DType actual);

inline namespace ONNXPROBE_DETAIL_ENTRY {

/// Compiles only the kernels for the `Possible` dtypes.
template <DTypeSet Possible, Work Wanted>
Kernels choose_kernels(DType expected, DType actual);

}  // namespace ONNXPROBE_DETAIL_ENTRY
}  // namespace onnxprobe::detail::compare
