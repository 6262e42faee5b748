#pragma once

// Chooses the kernels for a pair of dtypes. The template names the dtypes that can occur, so a call on two float
// matrices compiles the float32 kernels alone.

#include <onnxprobe/compare/kernels/bracket.hpp>
#include <onnxprobe/compare/kernels/short_run.hpp>
#include <onnxprobe/compare/scan/block_scan.hpp>
#include <onnxprobe/compare/scan/kernel_choice.hpp>

namespace onnxprobe::detail::compare {

/// No lane holds these exactly. The other two sets name the smallest lane that holds their dtypes.
inline constexpr DTypeSet wide_dtypes = dtype_set(DType::int64, DType::uint64, DType::complex64, DType::complex128);
inline constexpr DTypeSet float64_lane_dtypes = dtype_set(DType::float64, DType::int32, DType::uint32);
inline constexpr DTypeSet float32_lane_dtypes =
    every_dtype & ~(wide_dtypes | float64_lane_dtypes | dtype_set(DType::string));

constexpr bool has(DTypeSet set, DType dtype) { return (set & dtype_set(dtype)) != 0; }

/// Where a kernel is null, every pair goes to the exact rule.
struct Kernels {
  Codec codec = {};
  void (*scan)(BlockReader&, Totals&, Bracket*) = nullptr;
  void (*count_errors)(const Block&, std::int64_t count, Bracket&) = nullptr;
  bool (*short_runs_match)(const TensorView&, const TensorView&, const Limits&) = nullptr;
};

inline namespace ONNXPROBE_DETAIL_ISA {

template <DTypeSet Possible, class Lane, class... Scalars>
Decode scalar_decoder(DType dtype) {
  Decode found = decode_any<Lane>;
  const auto consider = [&]<class T>(T* /*type*/) {
    if constexpr (has(Possible, dtype_of<T>)) {
      if (dtype == dtype_of<T>) found = decode_scalars<T, Lane>;
    }
  };
  (consider(static_cast<Scalars*>(nullptr)), ...);
  return found;
}

template <DTypeSet Possible, class Lane>
Decode decoder(DType dtype) {
  if (dtype == dtype_of<Lane>) return nullptr;
  if constexpr (Possible == dtype_set(dtype_of<Lane>)) {
    return nullptr;
  } else if constexpr (std::same_as<Lane, float>) {
    if constexpr (has(Possible, DType::float8_e5m2)) {
      if (is_floating(dtype) && element_size(dtype) == 1) return decode_float8;
    }
    return scalar_decoder<Possible, Lane, Eigen::half, Eigen::bfloat16, bool, std::int8_t, std::uint8_t, std::int16_t,
                          std::uint16_t>(dtype);
  } else {
    return scalar_decoder<Possible, Lane, float, std::int32_t, std::uint32_t>(dtype);
  }
}

template <DTypeSet Possible, std::size_t Size = 1>
Gather gatherer(DType dtype) {
  constexpr bool occurs = [] {
    for (unsigned number = 1; number <= dtype_facts.size(); ++number) {
      if (has(Possible, static_cast<DType>(number)) && element_size(static_cast<DType>(number)) == Size) return true;
    }
    return false;
  }();
  if constexpr (occurs) {
    if (element_size(dtype) == Size) return gather<Size>;
  }
  if constexpr (Size < 16) return gatherer<Possible, 2 * Size>(dtype);
  return nullptr;
}

template <DTypeSet Possible, Work Wanted, class L>
Kernels kernels_on(DType expected, DType actual, Decode decode_expected, Decode decode_actual,
                   Combine combine = nullptr) {
  Kernels kernels{.codec = {{gatherer<Possible>(expected), decode_expected},
                            {gatherer<Possible>(actual), decode_actual},
                            combine,
                            sizeof(typename L::Lane)}};
  if constexpr (Wanted == Work::verdict) {
    kernels.scan = BlockScan<L>::count_mismatches;
    if constexpr (!L::given_errors) {
      if (decode_expected == nullptr && decode_actual == nullptr) {
        kernels.short_runs_match = short_runs_match<L>;
        // With nothing to decode and no statistics, a pass is a few percent faster when it prefetches close ahead.
        constexpr std::size_t close_ahead = 16;
        kernels.codec.expected.lines_ahead = kernels.codec.actual.lines_ahead = close_ahead;
      }
    }
  } else {
    kernels.scan = BlockScan<L>::measure;
    if constexpr (!L::given_errors) kernels.count_errors = count_errors<L>;
  }
  return kernels;
}

template <DTypeSet Possible, Work Wanted>
Kernels wide_kernels(DType expected, DType actual) {
  using L = Lanes<double, true>;
  const auto fits_int64 = [](DType dtype) { return is_integer(dtype) && dtype != DType::uint64; };
  if constexpr (has(Possible, DType::int64)) {
    if (fits_int64(expected) && fits_int64(actual)) {
      return kernels_on<Possible, Wanted, L>(expected, actual, decoder<0, std::int64_t>(expected),
                                             decoder<0, std::int64_t>(actual), combine_integers<std::int64_t>);
    }
  }
  Combine combine = nullptr;
  if constexpr (has(Possible, DType::uint64))
    combine = expected == DType::uint64 ? combine_integers<std::uint64_t> : combine;
  if constexpr (has(Possible, DType::complex64))
    combine = expected == DType::complex64 ? combine_complex<float> : combine;
  if constexpr (has(Possible, DType::complex128))
    combine = expected == DType::complex128 ? combine_complex<double> : combine;
  if (combine == nullptr || expected != actual) return {};
  return kernels_on<Possible, Wanted, L>(expected, actual, nullptr, nullptr, combine);
}

template <DTypeSet Possible, Work Wanted>
Kernels kernels_for(DType expected, DType actual) {
  const DTypeSet both = dtype_set(expected, actual);
  if constexpr ((Possible & float32_lane_dtypes) != 0) {
    if ((both & ~float32_lane_dtypes) == 0) {
      return kernels_on<Possible, Wanted, Lanes<float>>(expected, actual, decoder<Possible, float>(expected),
                                                        decoder<Possible, float>(actual));
    }
  }
  if constexpr (has(Possible, DType::int32) || has(Possible, DType::uint32)) {
    if (both == dtype_set(DType::int32) || both == dtype_set(DType::uint32)) {
      return kernels_on<Possible, Wanted, Lanes<float, true>>(
          expected, actual, nullptr, nullptr,
          expected == DType::int32 ? combine_integers<std::int32_t> : combine_integers<std::uint32_t>);
    }
  }
  if constexpr ((Possible & float64_lane_dtypes) != 0) {
    if ((both & ~(float32_lane_dtypes | float64_lane_dtypes)) == 0) {
      return kernels_on<Possible, Wanted, Lanes<double>>(expected, actual, decoder<Possible, double>(expected),
                                                         decoder<Possible, double>(actual));
    }
  }
  if constexpr ((Possible & wide_dtypes) != 0) return wide_kernels<Possible, Wanted>(expected, actual);
  return {};
}

#ifndef ONNXPROBE_DETAIL_PREBUILT
template <DTypeSet Possible, Work Wanted>
Kernels choose_kernels(DType expected, DType actual) {
  return kernels_for<Possible, Wanted>(expected, actual);
}
#endif

}  // namespace ONNXPROBE_DETAIL_ISA
}  // namespace onnxprobe::detail::compare
