#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe {

/// A tensor's values in a few numbers, computed in float64.
///
/// NaNs are counted and left out of the rest. The parts of a complex number count as two values. With no value to go
/// by, as for an empty tensor or strings, the sum is 0 and the others are NaN.
struct Summary {
  double min = detail::not_a_number;
  double max = detail::not_a_number;
  double mean = detail::not_a_number;
  double sum = 0;
  std::int64_t nans = 0;
};

namespace detail::inline core {

/// Neumaier's compensated sum, whose error does not grow with the number of terms.
class CompensatedSum {
 public:
  void add(double term) {
    const double next = sum_ + term;
    lost_ += std::abs(sum_) >= std::abs(term) ? (sum_ - next) + term : (term - next) + sum_;
    sum_ = next;
  }

  [[nodiscard]] double total() const { return is_finite(sum_) ? sum_ + lost_ : sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

/// Calls `visit(values)` with successive blocks of the tensor as float64, in row-major order.
template <class Visit>
void for_each_block(const TensorView& tensor, const Visit& visit) {
  constexpr std::int64_t block = 1024;
  std::array<double, block> values;
  for (std::int64_t first = 0; first < tensor.count(); first += block) {
    const std::int64_t length = std::min(block, tensor.count() - first);
    read_as(tensor, first, length, values.data());
    visit(std::span<const double>(values.data(), static_cast<std::size_t>(length)));
  }
}

}  // namespace detail::inline core

/// Reads the tensor once, in constant memory.
inline Summary summarize(const TensorView& tensor) {
  Summary summary;
  if (tensor.dtype() == DType::string) return summary;
  const detail::KeepSubnormals keep;
  // A second, scaled sum gives the mean of values whose plain sum overflows.
  constexpr double scale = 0x1p-64;
  detail::CompensatedSum sum;
  double scaled_sum = 0;
  std::int64_t count = 0;
  const auto add = [&](std::span<const double> values) {
    for (const double value : values) {
      if (detail::is_nan(value)) {
        ++summary.nans;
        continue;
      }
      summary.min = count == 0 ? value : std::min(summary.min, value);
      summary.max = count == 0 ? value : std::max(summary.max, value);
      sum.add(value);
      scaled_sum += value * scale;
      ++count;
    }
  };
  if (detail::is_complex(tensor.dtype())) {
    detail::for_each_block(detail::complex_part(tensor, 0), add);
    detail::for_each_block(detail::complex_part(tensor, 1), add);
  } else {
    detail::for_each_block(tensor, add);
  }
  summary.sum = sum.total();
  const auto values = static_cast<double>(count);
  if (count > 0) summary.mean = detail::is_finite(summary.sum) ? summary.sum / values : scaled_sum / values / scale;
  return summary;
}

}  // namespace onnxprobe
