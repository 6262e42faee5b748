#pragma once

// How far apart two tensors are on their own scale, and fingerprints that tell which pairs are worth measuring.
//
// Attention masks are written with any very negative number, from -10000 to minus infinity; all count as the same.

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <onnxprobe/core.hpp>
#include <vector>

namespace onnxprobe::detail {

inline constexpr double mask_like = -5e3;
inline constexpr double surely_mask = -6e4;
/// The error of tensors that have nothing in common.
inline constexpr double unrelated = 1;

/// The relative error that rounding to a dtype typically leaves.
constexpr double rounding_of(DType dtype) {
  if (dtype == DType::float16) return 3e-4;
  if (dtype == DType::bfloat16) return 2e-3;
  return is_floating(dtype) && facts(dtype).bits <= 8 ? 3e-2 : 2e-7;
}

/// A dense tensor of real numbers: complex numbers become pairs, and strings their hashes.
inline Tensor as_real(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    std::vector<std::uint32_t> hashes;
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

using ElementBlock = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, 512, 1>;

/// Reads the block that starts at `first`. @return Whether it is free of NaNs, infinities and masks.
inline bool read_block(const TensorView& tensor, std::int64_t first, ElementBlock& block) {
  block.resize(std::min<std::int64_t>(ElementBlock::MaxRowsAtCompileTime, tensor.count() - first));
  read_as(tensor, first, block.size(), block.data());
  return std::isfinite(block.sum()) && block.minCoeff() > mask_like;
}

struct Fingerprint {
  /// Means over all elements, in which masks and what is not finite count as 0. Reordering changes neither.
  double mean = 0;
  double magnitude = 0;
  /// NaNs and positive infinities.
  std::int64_t blown = 0;
  std::int64_t negative_infinities = 0;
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
  for (std::int64_t first = 0; first < tensor.count(); first += block.size()) {
    if (!read_block(tensor, first, block)) {
      for (double& value : block) {
        if (std::isfinite(value) && value > mask_like) continue;
        if (!std::isfinite(value)) ++(value < 0 ? print.negative_infinities : print.blown);
        value = 0;
      }
    }
    print.mean += block.sum();
    print.magnitude += block.abs().sum();
  }
  print.mean /= static_cast<double>(tensor.count());
  print.magnitude /= static_cast<double>(tensor.count());
  if (!std::isfinite(print.magnitude)) print.mean = print.magnitude = std::numeric_limits<double>::max();
  for (std::size_t i = 0; i < print.samples.size(); ++i) {
    print.samples[i] = element_as(tensor, sample_position(i, tensor.count()));
  }
  return print;
}

/// From 0 to 1. Adding the tensor's `magnitude` keeps elements near zero from counting for much.
inline double element_error(double expected, double actual, double magnitude) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  if (expected <= mask_like && actual <= mask_like && std::min(expected, actual) <= surely_mask) return 0;
  const double error = std::abs(actual - expected) / (std::abs(expected) + magnitude);
  return error < unrelated ? error : unrelated;
}

/// The root mean square of the elements' errors, or a tenth of the largest if that is more. Elements pair up in
/// row-major order. Integers are equal or unrelated.
inline double relative_error(const TensorView& expected, const TensorView& actual, double magnitude) {
  if (expected.count() != actual.count()) return unrelated;
  magnitude = std::max(magnitude, std::numeric_limits<double>::min());
  double squares = 0;
  double largest = 0;
  ElementBlock wanted;
  ElementBlock got;
  for (std::int64_t first = 0; first < expected.count(); first += got.size()) {
    const bool is_ordinary = read_block(expected, first, wanted);
    if (read_block(actual, first, got) && is_ordinary) {
      got = ((got - wanted).abs() / (wanted.abs() + magnitude)).min(unrelated);
    } else {
      for (Eigen::Index i = 0; i < got.size(); ++i) got[i] = element_error(wanted[i], got[i], magnitude);
    }
    squares += got.square().sum();
    largest = std::max(largest, got.maxCoeff());
  }
  if (largest == 0) return 0;
  if (!is_floating(expected.dtype()) && !is_floating(actual.dtype())) return unrelated;
  return std::max(std::sqrt(squares / static_cast<double>(expected.count())), largest / 10);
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

}  // namespace onnxprobe::detail
