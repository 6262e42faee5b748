#pragma once

// What a quantised tensor stands for, and which operands of a quantised operator carry rounding.

#include <algorithm>
#include <cmath>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/trace/executor.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::trace {

/// The real numbers that a quantised tensor can hold: scale × (code - zero point).
class Grid {
 public:
  /// For `codes`, with one scale, one for each index of `axis`, or one for each `block` indices of it.
  static std::optional<Grid> of(const Tensor& codes, const Value& scale, const Value& zero_point, std::int64_t axis,
                                std::int64_t block) {
    if (!is_integer(codes.dtype()) || !scale.is_tensor() || scale.tensor().count() == 0) return std::nullopt;
    Grid grid;
    grid.scales_ = numbers_of(scale.tensor());
    grid.zero_points_ = zero_point.is_tensor() ? numbers_of(zero_point.tensor()) : std::vector<double>{0};
    if (grid.zero_points_.empty()) return std::nullopt;
    const int bits = facts(codes.dtype()).bits;
    grid.lowest_ = family(codes.dtype()) == Family::signed_integer ? -std::ldexp(1.0, bits - 1) : 0;
    grid.highest_ = grid.lowest_ + std::ldexp(1.0, bits) - 1;
    if (grid.scales_.size() == 1) return grid;
    const auto rank = static_cast<std::int64_t>(codes.rank());
    if (axis < -rank || axis >= rank) return std::nullopt;
    const auto along = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
    for (std::size_t later = along + 1; later < codes.rank(); ++later) grid.inner_ *= codes.shape()[later];
    grid.length_ = codes.shape()[along];
    grid.block_ = block;
    return grid;
  }

  [[nodiscard]] double step(std::int64_t position) const { return scales_[parameter(position) % scales_.size()]; }
  [[nodiscard]] double zero_point(std::int64_t position) const {
    return zero_points_[parameter(position) % zero_points_.size()];
  }
  [[nodiscard]] double real(double code, std::int64_t position) const {
    return (code - zero_point(position)) * step(position);
  }

  /// The nearest number within the range.
  [[nodiscard]] double clipped(double number, std::int64_t position) const {
    const auto [low, high] = std::minmax({real(lowest_, position), real(highest_, position)});
    return std::clamp(number, low, high);
  }

  /// How many of the numbers lie more than a step outside the range. Masks do not count.
  [[nodiscard]] double count_clipped(const Tensor& numbers) const {
    double outside = 0;
    std::int64_t position = 0;
    for_each_block(numbers.view(), [&](std::span<const double> values) {
      for (const double value : values) {
        outside += value >= mask_below && std::abs(clipped(value, position) - value) > std::abs(step(position)) ? 1 : 0;
        ++position;
      }
    });
    return outside;
  }

  [[nodiscard]] Tensor dequantized(const Tensor& codes) const {
    return mapped<float>(codes, [&](double code, std::int64_t i) { return real(code, i); });
  }

  [[nodiscard]] Tensor clipped(const Tensor& numbers) const {
    return mapped<float>(numbers, [&](double number, std::int64_t i) { return clipped(number, i); });
  }

  [[nodiscard]] Tensor quantized(const Tensor& numbers, DType dtype) const {
    const auto code = [&](double number, std::int64_t i) {
      const double unbounded = std::nearbyint(number / step(i)) + zero_point(i);
      return is_nan(unbounded) ? lowest_ : std::clamp(unbounded, lowest_, highest_);
    };
    return cast(mapped<double>(numbers, code), dtype);
  }

 private:
  static std::vector<double> numbers_of(const Tensor& tensor) {
    std::vector<double> numbers(static_cast<std::size_t>(tensor.count()));
    read_as(tensor.view(), 0, tensor.count(), numbers.data());
    return numbers;
  }

  template <class T, class Function>
  static Tensor mapped(const Tensor& tensor, const Function& function) {
    const NewTensor result = allocate_tensor(dtype_of<T>, tensor.shape());
    std::int64_t position = 0;
    for_each_block(tensor.view(), [&](std::span<const double> values) {
      for (const double value : values) {
        result.as<T>()[position] = static_cast<T>(function(value, position));
        ++position;
      }
    });
    return result.tensor;
  }

  [[nodiscard]] std::size_t parameter(std::int64_t position) const {
    if (length_ == 1) return 0;
    const std::int64_t index = position / inner_ % length_;
    if (block_ <= 0) return static_cast<std::size_t>(index);
    const std::int64_t blocks = (length_ + block_ - 1) / block_;
    return static_cast<std::size_t>((position / inner_ / length_ * blocks + index / block_) * inner_ +
                                    position % inner_);
  }

  std::vector<double> scales_;
  std::vector<double> zero_points_;
  double lowest_ = 0;
  double highest_ = 0;
  std::int64_t inner_ = 1;
  std::int64_t length_ = 1;
  std::int64_t block_ = 0;
};

/// The grid of `codes`, which a quantiser or a QLinear operator makes, or a DequantizeLinear reads.
inline std::optional<Grid> grid_of(const Executor& executor, Id node, const Values& inputs, const Tensor& codes) {
  const graph::Node& current = executor.graph.nodes[node];
  const std::optional<std::size_t> position = graph::operator_of(*current.proto).scale;
  if (!position) return std::nullopt;
  return Grid::of(codes, executor.input_in(inputs, node, *position), executor.input_in(inputs, node, *position + 1),
                  graph::integer_attribute(*current.proto, "axis", 1),
                  graph::integer_attribute(*current.proto, "block_size", 0));
}

inline bool holds_bytes(const Value& value) {
  return value.is_tensor() && (value.tensor().dtype() == DType::int8 || value.tensor().dtype() == DType::uint8);
}

inline Ids quantized_operands(const Executor& executor, Id node, const Values& inputs) {
  const graph::Node& current = executor.graph.nodes[node];
  Ids operands;
  for (const auto& [operand, zero_point] : graph::quantized_operands(*current.proto)) {
    const Value codes = executor.input_in(inputs, node, operand);
    const bool holds_nibbles = graph::computes_quantized(*current.proto) && codes.is_tensor() &&
                               is_integer(codes.tensor().dtype()) && facts(codes.tensor().dtype()).bits == 4;
    if (holds_bytes(codes) || holds_nibbles) operands.push_back(current.inputs[operand]);
  }
  return operands;
}

/// Turns a node's int8 weights into uint8 ones that mean the same. @return Whether it has any.
///
/// Without VNNI, x86 multiplies uint8 by int8 into sums of 16 bits, which saturate; uint8 by uint8 is exact.
inline bool read_operands_unsigned(const Executor& executor, Id node, std::vector<Values>& runs) {
  const graph::Node& current = executor.graph.nodes[node];
  const auto is_signed = [&](std::size_t position) {
    const Value value = executor.input_in(runs[0], node, position);
    return value.is_tensor() && value.tensor().dtype() == DType::int8;
  };
  if (!graph::computes_quantized(*current.proto) || is_signed(0)) return false;
  Ids shifted;
  for (const auto& [operand, zero_point] : graph::quantized_operands(*current.proto)) {
    if (!is_signed(operand) || !is_signed(zero_point)) continue;
    graph::add_id(shifted, current.inputs[operand]);
    graph::add_id(shifted, current.inputs[zero_point]);
  }
  for (const Id id : shifted) {
    const Tensor codes = executor.value_in(runs[0], id).tensor();
    const NewTensor result = allocate_tensor(DType::uint8, codes.shape());
    copy_elements(codes.view(), 0, codes.count(), result.data);
    for (std::uint8_t& code : std::span(result.as<std::uint8_t>(), static_cast<std::size_t>(codes.count())))
      code ^= 0x80U;
    for (Values& run : runs) run[id] = result.tensor;
  }
  return !shifted.empty();
}

}  // namespace onnxprobe::detail::trace
