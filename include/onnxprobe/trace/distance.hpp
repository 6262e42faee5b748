#pragma once

// How far apart two tensors are on their own scale, and fingerprints that tell which pairs are worth measuring.
//
// Masks count as equal, whichever very negative number each model writes them with.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <onnxprobe/compare.hpp>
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

/// Whether it is about a number that models hide scores with, or twice one: a power of ten or two, or the end of a
/// dtype.
inline bool is_usual_mask(double number) {
  // Scores are added to a mask.
  constexpr double most_added = 0.02;
  constexpr double beyond_any_data = 1e12;
  const auto is_power = [](double size, double base) {
    return std::abs(size / std::pow(base, std::round(std::log(size) / std::log(base))) - 1) <= most_added;
  };
  return -number >= beyond_any_data || is_power(-number, 10) || is_power(-number / 2, 10) || is_power(-number, 2);
}

/// Two large negative numbers may be data that differ, as log-likelihoods are. Masks are round numbers, unless they
/// were scaled, and then they differ by orders of magnitude.
inline bool are_both_masks(double one, double other) {
  constexpr double end_of_float16 = -6e4;
  constexpr double orders_apart = 100;
  const auto [lower, higher] = std::minmax(one, other);
  return one < mask_below && other < mask_below && lower <= end_of_float16 &&
         (lower <= orders_apart * higher || (is_usual_mask(one) && is_usual_mask(other)));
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

/// Consecutive elements of a tensor as float64, so that arithmetic on them is vectorised.
class ElementBlock {
 public:
  static constexpr std::int64_t capacity = 1024;
  using Array = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, capacity>;

  /// Reads at most `most` elements from `first` on.
  /// @return Whether they are free of NaNs, infinities and masks. Only then may Eigen compute with them.
  bool read(const TensorView& tensor, std::int64_t first, std::int64_t most = capacity) {
    count = std::min(most, tensor.count() - first);
    values.resize(count);
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(tensor.data()) % sizeof(float) == 0;
    if (tensor.dtype() == DType::float32 && is_aligned && tensor.is_contiguous()) {
      const float* const floats = static_cast<const float*>(tensor.data()) + first;
      convert(floats, count, values.data());
      if (count % lanes == 0) return are_ordinary(floats, count);
    } else {
      read_as(tensor, first, count, values.data());
    }
    return is_finite(values.sum()) && values.minCoeff() >= mask_below;
  }

  /// In runs of a fixed length, which compilers vectorise. Eigen 3.4 converts one element at a time.
  template <class From, class To>
  static void convert(const From* from, std::int64_t count, To* to) {
    std::int64_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) to[i + lane] = static_cast<To>(from[i + lane]);
    }
    for (; i < count; ++i) to[i] = static_cast<To>(from[i]);
  }

  Array values;
  std::int64_t count = 0;

 private:
  static constexpr std::int64_t lanes = 16;

  /// As integers, the bits of floats sort by size within each sign, with infinities and NaNs last.
  static bool are_ordinary(const float* floats, std::int64_t count) {
    constexpr auto lowest = std::bit_cast<std::uint32_t>(static_cast<float>(mask_below));
    constexpr auto highest = std::bit_cast<std::int32_t>(std::numeric_limits<float>::max());
    std::array<std::uint32_t, lanes> beyond{};
    for (std::int64_t i = 0; i < count; i += lanes) {
      for (std::size_t lane = 0; lane < beyond.size(); ++lane) {
        const auto bits = load_unaligned<std::uint32_t>(floats + i, static_cast<std::int64_t>(lane));
        beyond[lane] |= static_cast<std::uint32_t>(bits > lowest) |
                        static_cast<std::uint32_t>(static_cast<std::int32_t>(bits) > highest);
      }
    }
    return std::ranges::count(beyond, 0U) == lanes;
  }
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
  for (std::int64_t first = 0; first < tensor.count(); first += block.count) {
    if (!block.read(tensor, first)) {
      for (double& value : block.values) {
        if (is_finite(value) && value >= mask_below) continue;
        ++(value < 0 ? print.masks : print.non_finite);
        value = 0;
      }
    }
    print.mean += block.values.sum();
    print.magnitude += block.values.abs().sum();
  }
  print.mean /= static_cast<double>(tensor.count());
  print.magnitude /= static_cast<double>(tensor.count());
  if (!is_finite(print.magnitude)) print.mean = print.magnitude = std::numeric_limits<double>::max();
  for (std::size_t i = 0; i < print.samples.size(); ++i) {
    print.samples[i] = element_as(tensor, sample_position(i, tensor.count()));
  }
  return print;
}

/// No distance is much below the gap between two tensors' means.
inline double gap_between(const Fingerprint& one, const Fingerprint& other) {
  const double difference = std::max(std::abs(one.magnitude - other.magnitude), std::abs(one.mean - other.mean));
  return difference == 0 ? 0 : difference / (one.magnitude + other.magnitude);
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
  double squares = 0;
  double largest = 0;
  for (std::int64_t first = 0; first < expected.count(); first += got.count) {
    const bool is_ordinary = wanted.read(expected, first);
    ElementBlock::Array& errors = got.values;
    if (got.read(actual, first) && is_ordinary) {
      errors = ((got.values - wanted.values).abs() / (wanted.values.abs() + magnitude)).min(unrelated);
    } else {
      for (std::int64_t i = 0; i < got.count; ++i)
        errors[i] = element_error(wanted.values[i], got.values[i], magnitude);
    }
    squares += errors.square().sum();
    largest = std::max(largest, errors.maxCoeff());
  }
  if (largest == 0) return 0;
  if (!is_floating(expected.dtype()) && !is_floating(actual.dtype())) return unrelated;
  return std::max(std::sqrt(squares / static_cast<double>(expected.count())), largest / 10);
}

/// Whether two dense tensors hold the same bytes.
inline bool is_copy(const Tensor& one, const Tensor& other) {
  const TensorView& left = one.view();
  const TensorView& right = other.view();
  if (left.dtype() != right.dtype() || left.count() != right.count() || left.dtype() == DType::string ||
      is_packed(left.dtype()) || !left.is_contiguous() || !right.is_contiguous())
    return false;
  return left.count() == 0 || left.data() == right.data() ||
         std::memcmp(left.data(), right.data(), byte_size(left.dtype(), left.count())) == 0;
}

/// `relative_error` on the expected tensor's own scale.
inline double distance(const Tensor& expected, const Tensor& actual) {
  if (is_copy(expected, actual)) return 0;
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

/// Whether two trees have equal elements.
inline bool are_equal(const Value& left, const Value& right) {
  const bool are_tensors = left.is_tensor() && right.is_tensor();
  return (are_tensors && left.tensor().shape() == right.tensor().shape() && is_copy(left.tensor(), right.tensor())) ||
         all_close(left, right, {.atol = 0, .rtol = 0});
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
