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

  /// Starts on a tile whose first element is at `offset`. A tile that is not contiguous is first copied into dense
  /// rows.
  [[gnu::noinline]] void open(const Tile& tile, std::int64_t offset) {
    data_ = static_cast<const std::byte*>(tensor_.data());
    offset_ = offset;
    element_size_ = element_size(tensor_.dtype());
    decode_ = codec_.decode;
    if (column_stride_ == 1 && (tile.rows == 1 || row_stride_ == tile.columns)) return;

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

  /// Elements `first` to `first + count` of the open tile, decoded if they need it.
  const std::byte* read(std::int64_t first, std::int64_t count, Lookahead& next) {
    const std::byte* raw = data_ + (offset_ + first) * static_cast<std::int64_t>(element_size_);
    const std::size_t lanes_per_line = lane_size_ == 4 ? line_bytes / 4 : line_bytes / 8;
    next.step = element_size_ * lanes_per_line;
    next.address = reinterpret_cast<std::uintptr_t>(raw) + next.step * codec_.lines_ahead;
    if (decode_ == nullptr) return raw;
    decode_(data_, tensor_.dtype(), offset_ + first, count, lanes_.bytes.data());
    return lanes_.bytes.data();
  }

 private:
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
  [[gnu::noinline]] bool next() {
    stretch_.first += stretch_.count;
    if (stretch_.first == stretch_.tile.count()) {
      if (next_tile_ == end_tile_) return false;
      stretch_ = {pairing_.tile(next_tile_++)};
      expected_.open(stretch_.tile, stretch_.tile.start.expected);
      actual_.open(stretch_.tile, stretch_.tile.start.actual);
    }
    const auto most = static_cast<std::int64_t>(codec_.lane_size == 4 ? block_bytes / 4 : block_bytes / 8);
    stretch_.count = std::min(most, stretch_.tile.count() - stretch_.first);
    read_block();
    return true;
  }

  [[nodiscard]] const Block& block() const { return block_; }
  /// The pairs that the block holds.
  [[nodiscard]] const Stretch& stretch() const { return stretch_; }

 private:
  void read_block() {
    block_.expected = expected_.read(stretch_.first, stretch_.count, block_.next_expected);
    block_.actual = actual_.read(stretch_.first, stretch_.count, block_.next_actual);
    if (codec_.combine != nullptr) codec_.combine(block_, stretch_.count, room_);
    const std::size_t bytes = static_cast<std::size_t>(stretch_.count) * codec_.lane_size;
    block_.bytes = (bytes + line_bytes - 1) / line_bytes * line_bytes;
    if (block_.bytes == bytes) return;
    pad(block_.expected, bytes, room_.expected);
    pad(block_.actual, bytes, room_.actual);
    if (block_.errors != nullptr) pad(block_.errors, bytes, room_.errors);
  }

  /// A pair of zeros matches and adds nothing to any statistic, so no kernel needs a loop for the tail.
  [[gnu::noinline]] void pad(const std::byte*& lanes, std::size_t bytes, LaneBuffer& buffer) const {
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
