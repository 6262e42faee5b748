#pragma once

// Draws integers in place of a tensor's. ONNX has no operator for that, so the drawn values themselves are stored.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <onnxprobe/store/random.hpp>
#include <string_view>

namespace onnxprobe::detail::store {

/// Both ends are included. It is empty until a number is added.
struct IntegerRange {
  std::uint64_t low = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t high = 0;

  void add(std::uint64_t number) {
    low = std::min(low, number);
    high = std::max(high, number);
  }

  /// With its ends rounded inwards. They are elements of the original, and the draws would give them away.
  [[nodiscard]] IntegerRange rounded() const {
    const std::uint64_t step = std::max<std::uint64_t>(std::bit_floor(high - low) / 8, 1);
    return {low + (step - low % step) % step, high - high % step};
  }

  [[nodiscard]] std::uint64_t pick(std::uint64_t bits) const { return low + bits % (high - low + 1); }
};

/// Independent draws within the tensor's range, so that indices stay valid. They depend on `name` and on that range
/// alone. If the elements are all equal, as a single token is, the range reaches to 0.
inline Tensor redraw_integers(const Tensor& tensor, std::string_view name) {
  const DType dtype = tensor.dtype();
  const TensorView& elements = tensor.view();
  // Flipping the sign bit puts signed numbers in the order of unsigned ones.
  const std::uint64_t zero = family(dtype) == Family::signed_integer ? std::uint64_t{1} << 63U : 0;
  const auto ordered = [&](std::int64_t position) {
    return static_cast<std::uint64_t>(element_as<std::int64_t>(elements, position)) ^ zero;
  };
  IntegerRange negative;
  IntegerRange range;
  for (std::int64_t i = 0; i < elements.count(); ++i) {
    const std::uint64_t number = ordered(i);
    (number < zero ? negative : range).add(number);
  }
  // One negative value among others marks padding, as -100 does in labels, and no other would be valid there.
  const bool marks_padding = negative.low == negative.high && range.low <= range.high;
  if (negative.low <= negative.high && !marks_padding) {
    range.add(negative.low);
    range.add(negative.high);
  }
  if (range.low == range.high) range.add(zero);
  range = range.rounded();

  RandomValues values;
  values.mix_in(name);
  const NewTensor result = allocate_pageable(dtype, tensor.shape(), tensor.kind());
  const std::size_t size = element_size(dtype);
  if (is_packed(dtype)) std::memset(result.data, 0, byte_size(dtype, elements.count()));
  for (std::int64_t i = 0; i < elements.count(); ++i) {
    const bool is_padding = marks_padding && ordered(i) < zero;
    const std::uint64_t bits = (is_padding ? negative.low : range.pick(values.next_bits())) ^ zero;
    if (is_packed(dtype)) {
      set_packed_code(result.data, i, facts(dtype).bits, static_cast<unsigned>(bits));
    } else {
      std::memcpy(result.as<char>() + static_cast<std::size_t>(i) * size, &bits, size);
    }
  }
  return result.tensor;
}

}  // namespace onnxprobe::detail::store
