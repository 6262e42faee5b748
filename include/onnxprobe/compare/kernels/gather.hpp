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

/// Copies the part of `from` that lies at or beyond the given row and column, and before `end_row`.
template <std::size_t Size>
ONNXPROBE_DETAIL_NOINLINE void gather_elements(const Rectangle& from, std::int64_t first_row, std::int64_t end_row,
                                               std::int64_t first_column, std::byte* to) {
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

#ifdef ONNXPROBE_DETAIL_AVX_PACKETS

/// Transposes a square whose sides are one packet. Moving numbers between the halves of a register is slow, so each
/// half is loaded where it belongs.
template <class L>
EIGEN_ALWAYS_INLINE void transpose_packets(const std::byte* from, std::int64_t from_pitch, std::byte* to,
                                           std::int64_t to_pitch) {
  constexpr auto half = static_cast<std::int64_t>(L::width / 2);
  ONNXPROBE_DETAIL_UNROLL(2)
  for (std::int64_t part = 0; part < 2; ++part) {
    typename L::Packet in[L::width / 2];
    ONNXPROBE_DETAIL_UNROLL(4)
    for (std::int64_t i = 0; i < half; ++i) {
      const std::byte* low = from + i * from_pitch + part * std::int64_t{sizeof(__m128)};
      in[i] = same_bits<typename L::Packet>(_mm256_insertf128_ps(_mm256_castps128_ps256(load_unaligned<__m128>(low)),
                                                                 load_unaligned<__m128>(low + half * from_pitch), 1));
    }
    std::byte* out = to + part * half * to_pitch;
    if constexpr (half == 2) {
      L::store(out, _mm256_unpacklo_pd(in[0], in[1]));
      L::store(out + to_pitch, _mm256_unpackhi_pd(in[0], in[1]));
    } else {
      const __m256 front[]{_mm256_unpacklo_ps(in[0], in[1]), _mm256_unpacklo_ps(in[2], in[3])};
      const __m256 back[]{_mm256_unpackhi_ps(in[0], in[1]), _mm256_unpackhi_ps(in[2], in[3])};
      L::store(out, _mm256_shuffle_ps(front[0], front[1], _MM_SHUFFLE(1, 0, 1, 0)));
      L::store(out + to_pitch, _mm256_shuffle_ps(front[0], front[1], _MM_SHUFFLE(3, 2, 3, 2)));
      L::store(out + 2 * to_pitch, _mm256_shuffle_ps(back[0], back[1], _MM_SHUFFLE(1, 0, 1, 0)));
      L::store(out + 3 * to_pitch, _mm256_shuffle_ps(back[0], back[1], _MM_SHUFFLE(3, 2, 3, 2)));
    }
  }
}

#else

/// Transposes a square whose sides are one packet.
template <class L>
EIGEN_ALWAYS_INLINE void transpose_packets(const std::byte* from, std::int64_t from_pitch, std::byte* to,
                                           std::int64_t to_pitch) {
  constexpr auto width = static_cast<std::int64_t>(L::width);
  ei::PacketBlock<typename L::Packet> square;
  ONNXPROBE_DETAIL_UNROLL(16)
  for (std::int64_t i = 0; i < width; ++i) square.packet[i] = L::load(from + i * from_pitch);
  ei::ptranspose(square);
  ONNXPROBE_DETAIL_UNROLL(16)
  for (std::int64_t i = 0; i < width; ++i) L::store(to + i * to_pitch, square.packet[i]);
}

#endif

/// Prefetches columns one after the other, each from its top to its bottom, which is the order that memory serves best.
class ColumnLookahead {
 public:
  ColumnLookahead(const std::byte* top, std::int64_t bytes, std::int64_t pitch)
      : top_(reinterpret_cast<std::uintptr_t>(top)),
        bytes_(static_cast<std::uintptr_t>(bytes)),
        pitch_(static_cast<std::uintptr_t>(pitch)) {}

  void skip_columns(std::int64_t count) { top_ += static_cast<std::uintptr_t>(count) * pitch_; }

  EIGEN_ALWAYS_INLINE void request(std::uintptr_t lines) {
    ONNXPROBE_DETAIL_UNROLL(4)
    for (std::uintptr_t line = 0; line < lines; ++line) prefetch<2>(top_ + done_ + line * line_bytes);
    done_ += lines * line_bytes;
    if (done_ < bytes_) return;
    // A column that does not start with a line reaches into one more.
    prefetch<2>(top_ + bytes_ - 1);
    top_ += pitch_;
    done_ = 0;
  }

 private:
  std::uintptr_t top_;
  std::uintptr_t bytes_;
  std::uintptr_t pitch_;
  std::uintptr_t done_ = 0;
};

/// Gathers a rectangle whose columns are contiguous. No arithmetic is done, so `Lane` may be any type of the element's
/// size.
///
/// It goes down strips that are one cache line wide, so that each line is read and written whole. Meanwhile it
/// prefetches the next strip, a few lines at a time: a burst of requests would stall the loads of the transposition.
template <class Lane>
ONNXPROBE_DETAIL_FLATTEN void gather_transposed(const Rectangle& from, std::byte* to) {
  using L = Lanes<Lane>;
  constexpr auto size = static_cast<std::int64_t>(sizeof(Lane));
  constexpr auto width = static_cast<std::int64_t>(L::width);
  constexpr auto side = static_cast<std::int64_t>(line_bytes) / size;
  const std::int64_t rows = from.rows / side * side;
  const std::int64_t columns = from.columns / side * side;
  const std::int64_t from_pitch = from.column_stride * size;
  const std::int64_t to_pitch = from.columns * size;
  for (std::int64_t strip = 0; strip < columns; strip += side) {
    ColumnLookahead next(from.data, rows * size, from_pitch);
    next.skip_columns(strip + side);
    for (std::int64_t top = 0; top < rows; top += side) {
      for (std::int64_t column = strip; column < strip + side; column += width) {
        ONNXPROBE_DETAIL_UNROLL(4)
        for (std::int64_t row = 0; row < side; row += width) {
          // As many lines as are transposed, in requests that are shorter than a tile's column.
          const std::int64_t lines = (row + width) * width / side - row * width / side;
          ONNXPROBE_DETAIL_UNROLL(4)
          for (std::int64_t done = 0; done < lines; done += 4)
            next.request(static_cast<std::uintptr_t>(std::min<std::int64_t>(lines, 4)));
          transpose_packets<L>(from.data + column * from_pitch + (top + row) * size, from_pitch,
                               to + (top + row) * to_pitch + column * size, to_pitch);
        }
      }
    }
  }
  gather_elements<sizeof(Lane)>(from, 0, rows, columns, to);
  gather_elements<sizeof(Lane)>(from, rows, from.rows, 0, to);
}

template <std::size_t Size>
void gather(const Rectangle& from, std::byte* to) {
  if constexpr (Size == 4 || Size == 8) {
    if (from.row_stride == 1) return gather_transposed<std::conditional_t<Size == 4, float, double>>(from, to);
  }
  gather_elements<Size>(from, 0, from.rows, 0, to);
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
