#pragma once

// Walks two tensors row by row, whatever their dtypes and layouts, and holds their figures to the gates.

#include <array>
#include <onnxprobe/compare/kernels/decode.hpp>
#include <onnxprobe/compare/kernels/gather.hpp>
#include <onnxprobe/compare/quality/kernels.hpp>
#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/compare/quality/probabilities.hpp>
#include <vector>

namespace onnxprobe::detail::compare {
inline namespace ONNXPROBE_DETAIL_ISA {

/// A float32 sum of this many terms, split among the lanes, is still good to seven digits.
inline constexpr std::int64_t stretch_length = 1024;
/// A transposed tensor is read this many rows at a time, so that each cache line is fetched once.
inline constexpr std::int64_t rows_together = 16;

/// Gives stretches of one tensor's rows as lanes.
template <class Lane>
class StretchReader {
 public:
  explicit StretchReader(const TensorView& tensor)
      : tensor_(tensor),
        step_(tensor.rank() == 0 ? 1 : tensor.strides()[tensor.rank() - 1]),
        size_(static_cast<std::int64_t>(element_size(tensor.dtype()))) {
    if (is_gathered()) tile_.resize(static_cast<std::size_t>(rows_together * stretch_length * size_));
  }

  [[nodiscard]] bool is_gathered() const { return step_ != 1 && (size_ == 2 || size_ == 4 || size_ == 8); }

  /// Moves to the stretch that starts at the row-major `position`, and to the `rows` - 1 below it.
  void move_to(std::int64_t position, std::int64_t rows, std::int64_t columns) {
    offset_ = offset_of(tensor_, position);
    row_step_ = rows > 1 ? tensor_.strides()[tensor_.rank() - 2] : 0;
    columns_ = columns;
    if (!is_gathered()) return;
    const Rectangle from{static_cast<const std::byte*>(tensor_.data()) + offset_ * size_, rows, columns, row_step_,
                         step_};
    (size_ == 2 ? gather<2> : size_ == 4 ? gather<4> : gather<8>)(from, tile_.data());
  }

  const std::byte* lanes(std::int64_t row) {
    const DType dtype = tensor_.dtype();
    const void* data = is_gathered() ? tile_.data() : tensor_.data();
    const std::int64_t offset = is_gathered() ? row * columns_ : offset_ + row * row_step_;
    const std::int64_t step = is_gathered() ? 1 : step_;
    if (step == 1 && dtype == dtype_of<Lane>) return static_cast<const std::byte*>(data) + offset * size_;
    if (std::same_as<Lane, float> && step == 1 && (dtype == DType::float16 || dtype == DType::bfloat16)) {
      (dtype == DType::float16 ? decode_scalars<Eigen::half, float>
                               : decode_scalars<Eigen::bfloat16, float>)(data, dtype, offset, columns_, lanes_.data());
    } else {
      convert_run(data, dtype, offset, step, columns_, lanes_.data());
    }
    return reinterpret_cast<const std::byte*>(lanes_.data());
  }

 private:
  const TensorView& tensor_;
  std::int64_t step_;
  std::int64_t size_;
  std::int64_t offset_ = 0;
  std::int64_t row_step_ = 0;
  std::int64_t columns_ = 0;
  std::vector<std::byte> tile_;
  alignas(line_bytes) std::array<Lane, stretch_length> lanes_;
};

template <class Lane>
QualitySums measure_rows(const TensorView& expected, const TensorView& actual, bool with_kl) {
  QualitySums sums;
  sums.count = expected.count();
  if (sums.count == 0) return sums;
  const std::size_t rank = expected.rank();
  const std::int64_t length = rank > 0 ? expected.shape()[rank - 1] : 1;
  const std::int64_t height = rank > 1 ? expected.shape()[rank - 2] : 1;
  StretchReader<Lane> left(expected);
  StretchReader<Lane> right(actual);
  const std::int64_t most_rows = left.is_gathered() || right.is_gathered() ? rows_together : 1;
  std::array<RowSums, rows_together> row_sums;
  for (std::int64_t first_row = 0; first_row < sums.count / length;) {
    const std::int64_t rows = std::min(most_rows, height - first_row % height);
    for (std::int64_t column = 0; column < length; column += stretch_length) {
      const std::int64_t columns = std::min(stretch_length, length - column);
      left.move_to(first_row * length + column, rows, columns);
      right.move_to(first_row * length + column, rows, columns);
      for (std::int64_t row = 0; row < rows; ++row)
        RowKernel<Lane>(left.lanes(row), right.lanes(row), columns, with_kl)
            .add_to(row_sums[static_cast<std::size_t>(row)]);
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      RowSums own = std::exchange(row_sums[static_cast<std::size_t>(row)], {});
      if (with_kl && own.expected_top > 0 && own.expected_top <= 1)
        own.divergence_as_given = divergence_of_probabilities(expected, actual, (first_row + row) * length, length);
      sums.add(own);
    }
    first_row += rows;
  }
  return sums;
}

template <class InstructionSet>
QualitySums quality_of(const TensorView& expected, const TensorView& actual, bool with_kl) {
  // These name the parameter, so that the kernels are instantiated only along with this function.
  using Narrow = std::conditional_t<std::is_class_v<InstructionSet>, float, void>;
  using Wide = std::conditional_t<std::is_class_v<InstructionSet>, double, void>;
  const auto fits_float = [](DType dtype) { return dtype == DType::float32 || facts(dtype).bits <= 16; };
  return fits_float(expected.dtype()) && fits_float(actual.dtype()) ? measure_rows<Narrow>(expected, actual, with_kl)
                                                                    : measure_rows<Wide>(expected, actual, with_kl);
}

#ifndef ONNXPROBE_DETAIL_PREBUILT
template <class InstructionSet>
QualitySums measure_quality(const TensorView& expected, const TensorView& actual, bool with_kl) {
  return quality_of<InstructionSet>(expected, actual, with_kl);
}
#endif

}  // namespace ONNXPROBE_DETAIL_ISA

inline namespace ONNXPROBE_DETAIL_ENTRY {

template <class InstructionSet>
bool judge_by_gates(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance,
                    LeafReport* leaf) {
  const bool with_kl = static_cast<bool>(tolerance.max_kl);
  const QualitySums sums = measure_quality<InstructionSet>(expected, actual, with_kl);
  if (leaf != nullptr) fill_quality(sums, tolerance, with_kl, *leaf);
  return gate_failure(sums, sums.figures(with_kl), tolerance).empty();
}

}  // namespace ONNXPROBE_DETAIL_ENTRY
}  // namespace onnxprobe::detail::compare
