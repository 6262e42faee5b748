#pragma once

// Copies a strided rectangle of elements into dense rows.

#include <cstring>
#include <onnxprobe/compare/kernels/packets.hpp>

namespace onnxprobe::detail::compare {

/// Strides count elements.
struct Rectangle {
  const std::byte* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

using Gather = void (*)(const Rectangle& from, std::byte* to);

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// Into the second-level cache, since a tile is larger than the first.
inline void prefetch_bytes(const std::byte* data, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += static_cast<std::int64_t>(line_bytes))
    __builtin_prefetch(data + at, 0, 2);
}

/// Copies the part of `from` that lies at or beyond the given row and column, and before `end_row`.
template <std::size_t Size>
void gather_elements(const Rectangle& from, std::int64_t first_row, std::int64_t end_row, std::int64_t first_column,
                     std::byte* to) {
  constexpr auto size = static_cast<std::int64_t>(Size);
  // Narrow strips keep the lines of a transposed source in the cache from one row to the next.
  // That cache commonly has 8 ways, so it holds 8 columns even if their addresses all collide.
  constexpr std::int64_t narrow = 8;
  const bool is_transposed = std::abs(from.row_stride) < std::abs(from.column_stride);
  const std::int64_t strip = is_transposed && end_row - first_row > narrow ? narrow : from.columns;
  for (std::int64_t column = first_column; column < from.columns; column += strip) {
    for (std::int64_t row = first_row; row < end_row; ++row) {
      gather_run<Size>(from.data + (row * from.row_stride + column * from.column_stride) * size, from.column_stride,
                       std::min(strip, from.columns - column), to + (row * from.columns + column) * size);
    }
  }
}

/// Transposes a square whose sides are one cache line, so that each line is read and written whole.
template <class L>
EIGEN_ALWAYS_INLINE void transpose_square(const std::byte* from, std::int64_t from_pitch, std::byte* to,
                                          std::int64_t to_pitch) {
  constexpr auto size = static_cast<std::int64_t>(sizeof(typename L::Lane));
  constexpr auto width = static_cast<std::int64_t>(L::width);
  constexpr auto side = static_cast<std::int64_t>(line_bytes) / size;
  for (std::int64_t row = 0; row < side; row += width) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < side; column += width) {
      ei::PacketBlock<typename L::Packet> square;
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < width; ++i)
        square.packet[i] = L::load(from + (row + i) * from_pitch + column * size);
      ei::ptranspose(square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < width; ++i) L::store(to + (column + i) * to_pitch + row * size, square.packet[i]);
    }
  }
}

/// Gathers a rectangle whose columns are contiguous. No arithmetic is done, so `Lane` may be any type of the element's
/// size.
template <class Lane>
[[gnu::flatten]] void gather_transposed(const Rectangle& from, std::byte* to) {
  constexpr auto size = static_cast<std::int64_t>(sizeof(Lane));
  constexpr auto side = static_cast<std::int64_t>(line_bytes) / size;
  const std::int64_t rows = from.rows / side * side;
  const std::int64_t columns = from.columns / side * side;
  const std::int64_t pitch = from.column_stride * size;
  for (std::int64_t column = 0; column < columns; column += side) {
    for (std::int64_t row = 0; row < rows; row += side) {
      // Each square asks for its share of the next strip, column by column.
      const std::int64_t ahead = column + side + row * side / rows;
      if (ahead < from.columns) prefetch_bytes(from.data + ahead * pitch, from.rows * size);
      transpose_square<Lanes<Lane>>(from.data + column * pitch + row * size, pitch,
                                    to + (row * from.columns + column) * size, from.columns * size);
    }
  }
  gather_elements<sizeof(Lane)>(from, 0, rows, columns, to);
  gather_elements<sizeof(Lane)>(from, rows, from.rows, 0, to);
}

template <std::size_t Size>
void gather(const Rectangle& from, std::byte* to) {
  constexpr auto size = static_cast<std::int64_t>(Size);
  if (from.column_stride == 1) {
    // The processor does not foresee the jump from one row to the next.
    constexpr std::int64_t rows_ahead = 4;
    const std::int64_t bytes = from.columns * size;
    for (std::int64_t row = 0; row < from.rows; ++row) {
      if (row + rows_ahead < from.rows) prefetch_bytes(from.data + (row + rows_ahead) * from.row_stride * size, bytes);
      std::memcpy(to + row * bytes, from.data + row * from.row_stride * size, static_cast<std::size_t>(bytes));
    }
    return;
  }
  if constexpr (Size == 4 || Size == 8) {
    if (from.row_stride == 1) return gather_transposed<std::conditional_t<Size == 4, float, double>>(from, to);
  }
  gather_elements<Size>(from, 0, from.rows, 0, to);
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
