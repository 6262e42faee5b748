#pragma once

// Presents the tiles of a pairing as blocks of lanes, in place where it can, and through small buffers elsewhere.

#include <memory>
#include <onnxprobe/compare/kernels/combine.hpp>
#include <onnxprobe/compare/kernels/decode.hpp>
#include <onnxprobe/compare/kernels/gather.hpp>
#include <onnxprobe/compare/scan/pairing.hpp>

namespace onnxprobe::detail::compare {

/// How one tensor's elements become lanes.
struct SideCodec {
  /// Null for a packed dtype, which is decoded where it lies.
  Gather gather = nullptr;
  /// Null if the elements are lanes already.
  Decode decode = nullptr;
  /// How far ahead a pass prefetches. By default a whole block, since decoding reads all of the next one at once.
  std::size_t lines_ahead = block_bytes / line_bytes;
};

/// How a pair of tensors becomes blocks. `combine` is null unless the errors must be computed from the elements.
struct Codec {
  SideCodec expected = {};
  SideCodec actual = {};
  Combine combine = nullptr;
  std::size_t lane_size = 0;
};

/// One side of a BlockReader.
class SideReader {
 public:
  SideReader(const Pairing& pairing, const TensorView& tensor, std::int64_t Offsets::* side, SideCodec codec,
             std::size_t lane_size)
      : tensor_(tensor),
        codec_(codec),
        lane_size_(lane_size),
        capacity_(pairing.tile_size()),
        row_stride_(pairing.row_stride().*side),
        column_stride_(pairing.column_stride().*side) {}

  /// Starts on a tile whose first element is at `offset`. Unless its rows are contiguous, it is first copied into
  /// dense ones.
  ONNXPROBE_DETAIL_NOINLINE void open(const Tile& tile, std::int64_t offset) {
    data_ = static_cast<const std::byte*>(tensor_.data());
    offset_ = offset;
    element_size_ = element_size(tensor_.dtype());
    decode_ = codec_.decode;
    const bool is_dense = column_stride_ == 1 && (tile.rows == 1 || row_stride_ == tile.columns);
    has_gaps_ = !is_dense && column_stride_ == 1 && codec_.gather != nullptr;
    if (is_dense || has_gaps_) return;

    std::byte* dense = scratch(codec_.gather != nullptr ? element_size_ : lane_size_);
    if (codec_.gather != nullptr) {
      codec_.gather({data_ + offset * static_cast<std::int64_t>(element_size_), tile.rows, tile.columns, row_stride_,
                     column_stride_},
                    dense);
    } else {
      for (std::int64_t i = 0; i < tile.count(); ++i) {
        const std::int64_t at = offset + i / tile.columns * row_stride_ + i % tile.columns * column_stride_;
        decode_(data_, tensor_.dtype(), at, 1, dense + static_cast<std::size_t>(i) * lane_size_);
      }
      element_size_ = lane_size_;
      decode_ = nullptr;
    }
    data_ = dense;
    offset_ = 0;
  }

  /// Whether the rows of the open tile lie apart.
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }

  /// The stretch of the open tile, decoded if it needs that. `run_bytes` is that of the block.
  const std::byte* read(const Stretch& stretch, std::size_t run_bytes, Lookahead& next) {
    const std::size_t lanes_per_line = lane_size_ == 4 ? line_bytes / 4 : line_bytes / 8;
    next.step = element_size_ * lanes_per_line;
    const std::byte* data = data_;
    std::int64_t offset = offset_ + stretch.first;
    if (has_gaps_) {
      data = join_rows(stretch);
      offset = 0;
      aim_at_rows_after(stretch, run_bytes, next);
    }
    const std::byte* raw = data + offset * static_cast<std::int64_t>(element_size_);
    if (!has_gaps_) next = {reinterpret_cast<std::uintptr_t>(raw) + next.step * codec_.lines_ahead, next.step};
    if (decode_ == nullptr) return raw;
    decode_(data, tensor_.dtype(), offset, stretch.count, lanes_.bytes.data());
    return lanes_.bytes.data();
  }

 private:
  /// Copies no more than a block, which then stays in the first-level cache.
  ONNXPROBE_DETAIL_NOINLINE const std::byte* join_rows(const Stretch& stretch) {
    const auto size = static_cast<std::int64_t>(element_size_);
    std::byte* const joined = scratch(element_size_);
    std::int64_t row = stretch.first / stretch.tile.columns;
    std::int64_t column = stretch.first % stretch.tile.columns;
    for (std::int64_t done = 0; done < stretch.count; ++row, column = 0) {
      const std::int64_t length = std::min(stretch.count - done, stretch.tile.columns - column);
      std::memcpy(joined + done * size, data_ + (offset_ + row * row_stride_ + column) * size,
                  static_cast<std::size_t>(length * size));
      done += length;
    }
    return joined;
  }

  /// After a tile's last rows come the first of the tile beside it.
  void aim_at_rows_after(const Stretch& stretch, std::size_t run_bytes, Lookahead& next) const {
    const std::int64_t row = (stretch.first + stretch.count + stretch.tile.columns - 1) / stretch.tile.columns;
    const std::int64_t start = offset_ + (row < stretch.tile.rows ? row * row_stride_ : stretch.tile.columns);
    next.address = reinterpret_cast<std::uintptr_t>(data_) + static_cast<std::uintptr_t>(start) * element_size_;
    // A line that a row shares with the tile before has come already, and the one that it shares with the next has not.
    next.address += line_bytes - 1;
    next.gap = static_cast<std::uintptr_t>(row_stride_) * element_size_ - run_bytes / line_bytes * next.step;
  }

  std::byte* scratch(std::size_t size) {
    std::size_t bytes = static_cast<std::size_t>(capacity_) * size + line_bytes;
    if (bytes <= small_.size()) return small_.data();
    if (!large_) large_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
    void* start = large_.get();
    return static_cast<std::byte*>(std::align(line_bytes, 1, start, bytes));
  }

  const TensorView& tensor_;
  SideCodec codec_;
  std::size_t lane_size_;
  std::int64_t capacity_;
  std::int64_t row_stride_;
  std::int64_t column_stride_;

  const std::byte* data_ = nullptr;
  std::int64_t offset_ = 0;
  std::size_t element_size_ = 0;
  Decode decode_ = nullptr;
  bool has_gaps_ = false;

  /// Room for a copied tile. Small tensors fit in `small_`, and so cause no allocation.
  std::unique_ptr<std::byte[]> large_;
  alignas(line_bytes) std::array<std::byte, 2048> small_;
  LaneBuffer lanes_;
};

/// Steps through the blocks of some tiles. One thread uses it at a time.
class BlockReader {
 public:
  BlockReader(const Pairing& pairing, const Codec& codec)
      : pairing_(pairing),
        codec_(codec),
        expected_(pairing, pairing.expected(), &Offsets::expected, codec.expected, codec.lane_size),
        actual_(pairing, pairing.actual(), &Offsets::actual, codec.actual, codec.lane_size) {}

  [[nodiscard]] const Pairing& pairing() const { return pairing_; }

  /// Starts on the tiles from `first` to before `end`.
  void seek(std::int64_t first, std::int64_t end) {
    next_tile_ = first;
    end_tile_ = end;
    stretch_ = {};
  }

  /// Moves to the next block; false if there is none.
  ONNXPROBE_DETAIL_NOINLINE bool next() {
    stretch_.first += stretch_.count;
    if (stretch_.first == stretch_.tile.count()) {
      if (next_tile_ == end_tile_) return false;
      stretch_ = {pairing_.tile(next_tile_++)};
      expected_.open(stretch_.tile, stretch_.tile.start.expected);
      actual_.open(stretch_.tile, stretch_.tile.start.actual);
      const bool has_gaps = expected_.has_gaps() || actual_.has_gaps();
      block_.run_bytes = has_gaps ? std::min(whole_lines(stretch_.tile.columns), block_bytes) : block_bytes;
    }
    const auto most = static_cast<std::int64_t>(codec_.lane_size == 4 ? block_bytes / 4 : block_bytes / 8);
    stretch_.count = std::min(most, stretch_.tile.count() - stretch_.first);
    read_block();
    return true;
  }

  [[nodiscard]] const Block& block() const { return block_; }
  /// The pairs that the block holds.
  [[nodiscard]] const Stretch& stretch() const { return stretch_; }

  /// The block for the first of two passes, which then do half of the prefetching each.
  Block share_prefetching() {
    const auto halve = [&](Lookahead& second) {
      second.step /= 2;
      const std::uintptr_t half_run = block_.run_bytes / line_bytes * second.step;
      second.gap += half_run;
      const Lookahead first = second;
      second.address += half_run;
      return first;
    };
    Block first = block_;
    first.next_expected = halve(block_.next_expected);
    first.next_actual = halve(block_.next_actual);
    return first;
  }

 private:
  /// The bytes of the lines that `lanes` lanes need.
  [[nodiscard]] std::size_t whole_lines(std::int64_t lanes) const {
    return (static_cast<std::size_t>(lanes) * codec_.lane_size + line_bytes - 1) / line_bytes * line_bytes;
  }

  void read_block() {
    block_.expected = expected_.read(stretch_, block_.run_bytes, block_.next_expected);
    block_.actual = actual_.read(stretch_, block_.run_bytes, block_.next_actual);
    if (codec_.combine != nullptr) codec_.combine(block_, stretch_.count, room_);
    const std::size_t bytes = static_cast<std::size_t>(stretch_.count) * codec_.lane_size;
    block_.bytes = whole_lines(stretch_.count);
    if (block_.bytes == bytes) return;
    pad(block_.expected, bytes, room_.expected);
    pad(block_.actual, bytes, room_.actual);
    if (block_.errors != nullptr) pad(block_.errors, bytes, room_.errors);
  }

  /// A pair of zeros matches and adds nothing to any statistic, so no kernel needs a loop for the tail.
  ONNXPROBE_DETAIL_NOINLINE void pad(const std::byte*& lanes, std::size_t bytes, LaneBuffer& buffer) const {
    if (lanes != buffer.bytes.data()) std::memcpy(buffer.bytes.data(), lanes, bytes);
    std::memset(buffer.bytes.data() + bytes, 0, block_.bytes - bytes);
    lanes = buffer.bytes.data();
  }

  const Pairing& pairing_;
  Codec codec_;
  std::int64_t next_tile_ = 0;
  std::int64_t end_tile_ = 0;
  Stretch stretch_;
  Block block_;
  SideReader expected_;
  SideReader actual_;
  BlockRoom room_;
};

}  // namespace onnxprobe::detail::compare
