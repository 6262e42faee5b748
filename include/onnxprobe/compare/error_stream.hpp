#pragma once

#include <onnxprobe/compare/dispatch.hpp>
#include <span>

namespace onnxprobe::detail {

/// The absolute errors of a pairing in float64, block by block. A pair that is not finite gives NaN, and so does the
/// padding up to a whole number of lines.
class ErrorStream {
 public:
  ErrorStream(const Pairing& pairing, const Kernels& kernels)
      : pairing_(pairing), kernels_(kernels), reader_(pairing, kernels.codec) {
    reader_.seek(0, pairing.tile_count());
  }

  /// Moves to the next block; false if there is none.
  [[gnu::noinline]] bool next() {
    const std::int64_t count = kernels_.write_errors != nullptr ? next_by_kernel() : next_exactly();
    constexpr std::size_t line = line_bytes / sizeof(double);
    for (size_ = static_cast<std::size_t>(count); size_ % line != 0; ++size_) errors_[size_] = nan;
    return count > 0;
  }

  [[nodiscard]] std::span<const double> errors() const { return {errors_.data(), size_}; }

  /// The errors as the expected lanes of a block, which asks for the memory of the next.
  [[nodiscard]] Block as_block() const {
    Block block = reader_.block();
    block.expected = reinterpret_cast<const std::byte*>(errors_.data());
    block.bytes = size_ * sizeof(double);
    block.next_expected.step = block.next_expected.step * kernels_.codec.lane_size / sizeof(double);
    block.next_actual.step = block.next_actual.step * kernels_.codec.lane_size / sizeof(double);
    return block;
  }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();

  std::int64_t next_by_kernel() {
    if (!reader_.next()) return 0;
    kernels_.write_errors(reader_.block(), reader_.stretch().count, errors_.data());
    return reader_.stretch().count;
  }

  std::int64_t next_exactly() {
    stretch_.first += stretch_.count;
    if (stretch_.first == stretch_.tile.count()) {
      if (next_tile_ == pairing_.tile_count()) return 0;
      stretch_ = {pairing_.tile(next_tile_++)};
    }
    stretch_.count = std::min(static_cast<std::int64_t>(errors_.size()), stretch_.tile.count() - stretch_.first);
    double* out = errors_.data();
    pairing_.judge_each(
        stretch_, [&](const Judged& pair, std::int64_t /*position*/) { *out++ = pair.finite() ? pair.error : nan; });
    return stretch_.count;
  }

  const Pairing& pairing_;
  const Kernels& kernels_;
  Stretch stretch_;
  std::int64_t next_tile_ = 0;
  std::size_t size_ = 0;
  BlockReader reader_;
  alignas(line_bytes) std::array<double, block_bytes / sizeof(float)> errors_;
};

}  // namespace onnxprobe::detail
