#pragma once

// What a quantiser loses when its range does not suit its tensor: it clips values, or turns unequal ones into one.

#include <cstdint>
#include <onnxprobe/trace/quantization.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <vector>

namespace onnxprobe::detail::probes {

/// A quantiser that clips more than this share of its values saturates. Calibration by percentile clips a tenth of it.
inline constexpr double least_saturation = 0.01;

struct FlatSlice {
  std::size_t axis;
  std::int64_t index;
  /// Of the exact values.
  double mean;
};

/// The slices, at one index of one axis, in which `exact` varies and `coarse` does not.
inline std::vector<FlatSlice> flattened_slices(const Tensor& exact, const Tensor& coarse) {
  // Fewer values may be equal by chance.
  constexpr std::int64_t fewest_elements = 8;
  std::vector<FlatSlice> slices;
  const Tensor left = reshaped(exact, exact.shape());
  const Tensor right = reshaped(coarse, exact.shape());
  for (std::size_t axis = 0; axis < left.rank(); ++axis) {
    const std::int64_t length = left.shape()[axis];
    for (std::int64_t index = 0; length > 1 && left.count() / length >= fewest_elements && index < length; ++index) {
      const auto summary_of = [&](const Tensor& whole) { return summarize(trace::slab(whole, axis, index, 1).view()); };
      const Summary rounded = summary_of(right);
      if (rounded.min != rounded.max) continue;
      const Summary wanted = summary_of(left);
      if (wanted.min < wanted.max) slices.push_back({axis, index, wanted.mean});
    }
  }
  return slices;
}

}  // namespace onnxprobe::detail::probes
