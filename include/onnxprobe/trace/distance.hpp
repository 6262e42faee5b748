#pragma once

// How far apart two tensors are on their own scale, and fingerprints that tell which pairs are worth measuring.
//
// Masks count as equal, whichever very negative number each model writes them with.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

/// The distance of tensors that have nothing in common.
inline constexpr double unrelated = 1;

/// Up to this distance, two tensors are the same without further ado. One node rounds by about one step of a 16-bit
/// float; in float32 there is room for a whole layer's rounding, since faults lie far above it.
constexpr double same_within(DType dtype) {
  return facts(dtype).bits >= 32 && roundoff(dtype) > 0 ? 1e-5 : 1.5 * roundoff(dtype);
}

/// From this distance on, a user would call an output wrong, so that no floor may pass it. Correct models stay ten
/// times below it. A model `is_coarse` if it computes in 16 bits or fewer.
constexpr double plainly_wrong(bool is_coarse) { return is_coarse ? 0.05 : 0.01; }

/// Two large negative numbers may be data that differ. One at the end of float16's range is a mask for sure.
inline bool are_both_masks(double one, double other) {
  constexpr double surely_mask = -6e4;
  return one < mask_below && other < mask_below && std::min(one, other) <= surely_mask;
}

/// A dense tensor of real numbers: complex numbers become pairs, and strings their hashes.
inline Tensor as_real(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    std::vector<std::uint32_t> hashes;
    hashes.reserve(static_cast<std::size_t>(tensor.count()));
    for (std::int64_t i = 0; i < tensor.count(); ++i) {
      hashes.push_back(static_cast<std::uint32_t>(std::hash<std::string>{}(string_at(tensor.view(), i))));
    }
    return {std::move(hashes), tensor.shape()};
  }
  if (!is_complex(tensor.dtype())) return tensor;
  const Tensor dense = reshaped(tensor, tensor.shape());
  Shape pairs = tensor.shape();
  pairs.push_back(2);
  return alias(dense, {dense.view().data(), complex_part(dense.view(), 0).dtype(), pairs});
}

/// Consecutive elements of a tensor, padded with zeros to whole rows of lanes, so that loops over them vectorize.
class ElementBlock {
 public:
  static constexpr std::size_t lanes = 8;
  using Lanes = std::array<double, lanes>;

  /// Reads the block that starts at `first`. @return Whether it is free of NaNs, infinities and masks.
  bool read(const TensorView& tensor, std::int64_t first) {
    count = std::min(static_cast<std::int64_t>(values.size()), tensor.count() - first);
    read_as(tensor, first, count, values.data());
    std::fill(values.begin() + count, values.begin() + static_cast<std::ptrdiff_t>(padded()), 0.0);
    Lanes sums{};
    Lanes lows{};
    for_each([&](std::size_t lane, std::size_t i) {
      sums[lane] += values[i];
      lows[lane] = values[i] < lows[lane] ? values[i] : lows[lane];
    });
    return is_finite(total(sums)) && *std::min_element(lows.begin(), lows.end()) >= mask_below;
  }

  /// Calls `visit(lane, position)` for each element, the padding included.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t row = 0, end = padded(); row < end; row += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) visit(lane, row + lane);
    }
  }

  static double total(const Lanes& sums) { return std::accumulate(sums.begin(), sums.end(), 0.0); }

  std::array<double, 512> values;
  std::int64_t count = 0;

 private:
  [[nodiscard]] std::size_t padded() const { return (static_cast<std::size_t>(count) + lanes - 1) / lanes * lanes; }
};

struct Fingerprint {
  /// Means over all elements, in which masks and what is not finite count as 0. Reordering changes neither.
  double mean = 0;
  double magnitude = 0;
  /// NaNs and positive infinities.
  std::int64_t non_finite = 0;
  /// Negative infinities too.
  std::int64_t masks = 0;
  /// The elements at `sample_position`.
  std::array<double, 32> samples = {};
};

/// Positions that are spread evenly, and that follow no stride.
inline std::int64_t sample_position(std::size_t sample, std::int64_t count) {
  const double golden = 0.6180339887498949 * static_cast<double>(sample);
  return static_cast<std::int64_t>((golden - std::floor(golden)) * static_cast<double>(count));
}

inline Fingerprint fingerprint_of(const TensorView& tensor) {
  Fingerprint print;
  if (tensor.count() == 0) return print;
  ElementBlock block;
  ElementBlock::Lanes sums{};
  ElementBlock::Lanes magnitudes{};
  for (std::int64_t first = 0; first < tensor.count(); first += block.count) {
    if (!block.read(tensor, first)) {
      block.for_each([&](std::size_t, std::size_t i) {
        double& value = block.values[i];
        if (is_finite(value) && value >= mask_below) return;
        ++(value < 0 ? print.masks : print.non_finite);
        value = 0;
      });
    }
    block.for_each([&](std::size_t lane, std::size_t i) {
      sums[lane] += block.values[i];
      magnitudes[lane] += std::abs(block.values[i]);
    });
  }
  print.mean = ElementBlock::total(sums) / static_cast<double>(tensor.count());
  print.magnitude = ElementBlock::total(magnitudes) / static_cast<double>(tensor.count());
  if (!is_finite(print.magnitude)) print.mean = print.magnitude = std::numeric_limits<double>::max();
  for (std::size_t i = 0; i < print.samples.size(); ++i) {
    print.samples[i] = element_as(tensor, sample_position(i, tensor.count()));
  }
  return print;
}

/// From 0 to 1. Adding the tensor's `magnitude` keeps elements near zero from counting for much.
inline double element_error(double expected, double actual, double magnitude) {
  if (expected == actual || (is_nan(expected) && is_nan(actual))) return 0;
  if (are_both_masks(expected, actual)) return 0;
  const double error = std::abs(actual - expected) / (std::abs(expected) + magnitude);
  return is_at_most(error, unrelated) ? error : unrelated;
}

/// The root mean square of the elements' errors, or a tenth of the largest if that is more. Elements pair up in
/// row-major order. Integers are equal or unrelated.
inline double relative_error(const TensorView& expected, const TensorView& actual, double magnitude) {
  if (expected.count() != actual.count()) return unrelated;
  magnitude = std::max(magnitude, std::numeric_limits<double>::min());
  ElementBlock wanted;
  ElementBlock got;
  ElementBlock::Lanes sums{};
  ElementBlock::Lanes highs{};
  const auto add = [&](std::size_t lane, double error) {
    sums[lane] += error * error;
    highs[lane] = error > highs[lane] ? error : highs[lane];
  };
  for (std::int64_t first = 0; first < expected.count(); first += got.count) {
    const bool is_ordinary = wanted.read(expected, first);
    if (got.read(actual, first) && is_ordinary) {
      got.for_each([&](std::size_t lane, std::size_t i) {
        const double error = std::abs(got.values[i] - wanted.values[i]) / (std::abs(wanted.values[i]) + magnitude);
        add(lane, error < unrelated ? error : unrelated);
      });
    } else {
      got.for_each([&](std::size_t lane, std::size_t i) {
        add(lane, element_error(wanted.values[i], got.values[i], magnitude));
      });
    }
  }
  const double squares = ElementBlock::total(sums);
  const double largest = *std::max_element(highs.begin(), highs.end());
  if (largest == 0) return 0;
  if (!is_floating(expected.dtype()) && !is_floating(actual.dtype())) return unrelated;
  return std::max(std::sqrt(squares / static_cast<double>(expected.count())), largest / 10);
}

/// `relative_error` on the expected tensor's own scale.
inline double distance(const Tensor& expected, const Tensor& actual) {
  const Tensor wanted = as_real(expected);
  return relative_error(wanted.view(), as_real(actual).view(), fingerprint_of(wanted.view()).magnitude);
}

/// The largest among the tensors of two trees. Those of another dtype or shape are unrelated.
inline double distance(const Value& expected, const Value& actual) {
  if (expected.is_tensor() && actual.is_tensor()) {
    const bool is_alike =
        expected.tensor().shape() == actual.tensor().shape() && expected.tensor().dtype() == actual.tensor().dtype();
    return is_alike ? distance(expected.tensor(), actual.tensor()) : unrelated;
  }
  if (expected.is_tensor() || actual.is_tensor() || expected.size() != actual.size()) return unrelated;
  double largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i)
    largest = std::max(largest, distance(expected.items()[i], actual.items()[i]));
  return largest;
}

/// What `relative_error` is likely to be, from the samples alone. `actual(i)` is the candidate's sample number `i`.
template <class Sample>
double sampled_error(const Fingerprint& expected, const Sample& actual) {
  double squares = 0;
  for (std::size_t i = 0; i < expected.samples.size(); ++i) {
    const double error = element_error(expected.samples[i], actual(i), expected.magnitude);
    squares += error * error;
  }
  return std::sqrt(squares / static_cast<double>(expected.samples.size()));
}

inline Shape without_ones(const Shape& shape) {
  Shape kept;
  for (const std::int64_t size : shape) {
    if (size != 1) kept.push_back(size);
  }
  return kept;
}

/// The orders of the axes of `from`, but for the given one, that turn it into `to`. Axes of size 1 are left out.
inline std::vector<Shape> transpositions(const Shape& from, const Shape& to) {
  constexpr std::size_t highest_rank = 5;
  const Shape source = without_ones(from);
  const Shape target = without_ones(to);
  std::vector<Shape> orders;
  if (source.size() != target.size() || source.size() > highest_rank ||
      !std::is_permutation(source.begin(), source.end(), target.begin())) {
    return orders;
  }
  Shape order = source;
  std::iota(order.begin(), order.end(), 0);
  while (std::next_permutation(order.begin(), order.end())) {
    const auto fits = [&](std::int64_t axis, std::int64_t size) {
      return source[static_cast<std::size_t>(axis)] == size;
    };
    if (std::equal(order.begin(), order.end(), target.begin(), fits)) orders.push_back(order);
  }
  return orders;
}

/// A view in one of the orders that `transpositions` gives; the tensor itself for an empty order.
inline Tensor transposed(const Tensor& tensor, const Shape& order) {
  if (order.empty()) return tensor;
  const Tensor plain = reshaped(tensor, without_ones(tensor.shape()));
  return alias(plain, permuted(plain.view(), order));
}

}  // namespace onnxprobe::detail::trace
