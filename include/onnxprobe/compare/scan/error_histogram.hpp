#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/scan/pairing.hpp>
#include <vector>

namespace onnxprobe::detail::compare {

/// The bin of equal pairs if there are any, then one bin for each decade from the smallest error to the largest.
ONNXPROBE_DETAIL_COLD inline std::vector<HistogramBin> error_histogram(const Pairing& pairing) {
  // From 1e-324 to 1e309, which covers float64.
  constexpr int first_decade = -324;
  constexpr std::size_t decades = 633;
  std::array<double, decades + 1> bounds{};
  for (std::size_t i = 0; i <= decades; ++i) bounds[i] = std::pow(10.0, static_cast<double>(i) + first_decade);
  std::array<std::int64_t, decades> counts{};
  std::int64_t equal = 0;
  std::size_t first = decades;
  std::size_t end = 0;
  pairing.for_each_finite_error([&](double error) {
    if (error == 0) {
      ++equal;
      return;
    }
    // The binary exponent gives the decade or the one below it.
    constexpr double log10_of_2 = 0.30102999566398120;
    constexpr int largest_exponent = std::numeric_limits<double>::max_exponent - 1;
    auto bin = static_cast<std::size_t>(std::min(std::ilogb(error), largest_exponent) * log10_of_2 - first_decade);
    if (bin + 1 < decades && error >= bounds[bin + 1]) ++bin;
    ++counts[bin];
    first = std::min(first, bin);
    end = std::max(end, bin + 1);
  });
  const std::size_t skipped = equal > 0 ? 1 : 0;
  std::vector<HistogramBin> bins(skipped + std::max(first, end) - first);
  if (equal > 0) bins[0] = {0, 0, equal};
  for (std::size_t bin = first; bin < end; ++bin)
    bins[skipped + bin - first] = {bounds[bin], bounds[bin + 1], counts[bin]};
  return bins;
}

}  // namespace onnxprobe::detail::compare
