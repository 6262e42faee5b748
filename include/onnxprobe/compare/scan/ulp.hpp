#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <onnxprobe/core/elements.hpp>

namespace onnxprobe::detail::compare {

/// Consecutive elements of a floating tensor, as values and as places in the order of its dtype's values.
class FloatRanks {
 public:
  static constexpr std::int64_t capacity = 512;

  ONNXPROBE_DETAIL_NOINLINE FloatRanks(const TensorView& tensor, std::int64_t first, std::int64_t count)
      : dtype_(tensor.dtype()) {
    read_as(tensor, first, count, values_.data());
    copy_elements(tensor, first, count, codes_.data());
  }

  [[nodiscard]] bool is_finite(std::int64_t i) const { return std::isfinite(values_[static_cast<std::size_t>(i)]); }

  /// The steps up from the middle of the unsigned range, where both zeros lie.
  [[nodiscard]] std::uint64_t rank(std::int64_t i) const {
    const int bits = facts(dtype_).bits;
    const std::uint64_t code = bits == 64   ? load_unaligned<std::uint64_t>(codes_.data(), i)
                               : bits == 32 ? load_unaligned<std::uint32_t>(codes_.data(), i)
                               : bits == 16 ? load_unaligned<std::uint16_t>(codes_.data(), i)
                                            : packed_code(codes_.data(), i, bits);
    const std::uint64_t sign = dtype_ == DType::float8_e8m0fnu ? 0 : std::uint64_t{1} << (bits - 1);
    return (code & sign) != 0 ? sign - (code ^ sign) : sign + code;
  }

 private:
  DType dtype_;
  std::array<double, capacity> values_;
  std::array<std::uint64_t, capacity> codes_;
};

/// The most steps between two finite elements of two floating tensors of one dtype and shape.
inline std::uint64_t max_ulp_distance(const TensorView& expected, const TensorView& actual) {
  std::uint64_t most = 0;
  for (std::int64_t first = 0; first < expected.count(); first += FloatRanks::capacity) {
    const std::int64_t count = std::min(FloatRanks::capacity, expected.count() - first);
    const FloatRanks left(expected, first, count);
    const FloatRanks right(actual, first, count);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!left.is_finite(i) || !right.is_finite(i)) continue;
      const std::uint64_t one = left.rank(i);
      const std::uint64_t other = right.rank(i);
      most = std::max(most, one > other ? one - other : other - one);
    }
  }
  return most;
}

}  // namespace onnxprobe::detail::compare
