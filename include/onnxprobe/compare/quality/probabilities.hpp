#pragma once

// The KL divergence of a row that is a distribution already. Its softmax would be nearly uniform, and hide any error.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/floats.hpp>
#include <optional>

namespace onnxprobe::detail::compare {

/// For the `length` elements from the row-major position `first` on. Nothing unless the expected ones are 0 or more,
/// and add up to 1.
inline std::optional<double> divergence_of_probabilities(const TensorView& expected, const TensorView& actual,
                                                         std::int64_t first, std::int64_t length) {
  // Probabilities that were rounded to 8 or 16 bits add up to 1 only roughly.
  constexpr double sum_slack = 0.05;
  // A probability that has underflowed to 0 would make the divergence infinite, however little it weighs.
  constexpr double least = std::numeric_limits<float>::min();
  std::array<double, 64> wanted;
  std::array<double, 64> got;
  double total = 0;
  double divergence = 0;
  for (std::int64_t done = 0; done < length; done += std::ssize(wanted)) {
    const std::int64_t count = std::min<std::int64_t>(std::ssize(wanted), length - done);
    read_as(expected, first + done, count, wanted.data());
    read_as(actual, first + done, count, got.data());
    for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
      total += wanted[i];
      if (!is_at_most(0, wanted[i]) || !is_finite(got[i]) || total > 1 + sum_slack) return std::nullopt;
      // The last two terms cancel over a row if both sides add up to 1. They keep a side that does not from gaining.
      if (wanted[i] > 0) divergence += wanted[i] * std::log(std::max(wanted[i], least) / std::max(got[i], least));
      divergence += std::abs(got[i]) - wanted[i];
    }
  }
  return total >= 1 - sum_slack ? std::optional(std::max(divergence, 0.0)) : std::nullopt;
}

}  // namespace onnxprobe::detail::compare
