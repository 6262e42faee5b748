#pragma once

// An exact quantile of the error, without a copy of the errors. A sample brackets the answer. One pass then counts the
// errors below the bracket and keeps those inside it. Should they be too many, their histogram narrows the bracket.

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <onnxprobe/compare/error_stream.hpp>
#include <vector>

namespace onnxprobe::detail {

/// The fewest of `count` things that make up `share` of them, by the arithmetic of a quantile's verdict; at least 1.
inline std::int64_t rank_of_share(double share, std::int64_t count) {
  const auto total = static_cast<double>(count);
  auto rank = std::clamp<std::int64_t>(static_cast<std::int64_t>(share * total) - 1, 1, count);
  while (rank < count && static_cast<double>(rank) / total < share) ++rank;
  return rank;
}

/// The value that has `rank` values before it; reorders them. Unlike std::nth_element, it compiles quickly.
[[gnu::noinline]] inline double select_rank(double* values, std::int64_t count, std::int64_t rank) {
  for (std::uint64_t seed = 1;;) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    const double pivot = values[(seed >> 33U) % static_cast<std::uint64_t>(count)];
    std::int64_t less = 0;
    std::int64_t more = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      less += values[i] < pivot ? 1 : 0;
      more += values[i] > pivot ? 1 : 0;
    }
    if (rank >= less && rank < count - more) return pivot;
    const double side = rank < less ? -1 : 1;
    std::int64_t kept = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const double value = values[i];
      values[i] = values[kept];
      values[kept] = value;
      kept += side * value > side * pivot ? 1 : 0;
    }
    if (rank >= less) rank -= count - more;
    count = kept;
  }
}

ONNXPROBE_BEGIN_KERNELS
inline namespace ONNXPROBE_ISA {

class QuantileSearch {
 public:
  /// `finite` is the number of finite pairs, and at least 1. At most `capacity` errors are held at a time.
  QuantileSearch(const Pairing& pairing, const Kernels& kernels, std::int64_t finite, std::int64_t capacity = 1'500'000)
      : pairing_(pairing),
        kernels_(kernels),
        finite_(finite),
        capacity_(std::min(capacity, finite)),
        kept_(std::make_unique_for_overwrite<double[]>(static_cast<std::size_t>(capacity_ + sample_size()))) {}

  [[nodiscard, gnu::noinline]] double find(double share) {
    const std::int64_t rank = rank_of_share(share, finite_);
    bracket(share);
    for (;;) {
      count_errors();
      if (rank <= below_) {
        high_ = std::exchange(low_, 0);
      } else if (rank <= through_low_) {
        return low_;
      } else if (rank <= through_low_ + inside_) {
        if (inside_ <= capacity_) return select_rank(kept_.get(), inside_, rank - through_low_ - 1);
        narrow(rank - through_low_);
      } else if (rank <= through_high_) {
        return high_;
      } else {
        low_ = std::exchange(high_, infinity);
      }
    }
  }

 private:
  using L = Lanes<double>;
  static constexpr int bin_bits = 12;

  [[nodiscard]] std::int64_t sample_size() const {
    return std::min<std::int64_t>(pairing_.expected().count() / 16, 1 << 15);
  }

  void bracket(double share) {
    std::int64_t size = 0;
    std::uint64_t seed = 0;
    const auto draw = [&](std::int64_t bound) {
      seed = seed * 6364136223846793005U + 1442695040888963407U;
      return static_cast<std::int64_t>((seed >> 16U) % static_cast<std::uint64_t>(bound));
    };
    for (std::int64_t i = 0; i < sample_size(); ++i) {
      const Tile tile = pairing_.tile(draw(pairing_.tile_count()));
      pairing_.judge_each({tile, draw(tile.count()), 1}, [&](const Judged& pair, std::int64_t /*position*/) {
        if (pair.finite()) kept_[static_cast<std::size_t>(size++)] = pair.error;
      });
    }
    const double middle = share * static_cast<double>(size);
    const double spread = 3.5 * std::sqrt(middle * (1 - share)) + 2;
    const auto first = static_cast<std::int64_t>(middle - spread);
    const auto last = static_cast<std::int64_t>(middle + spread);
    low_ = first > 0 ? select_rank(kept_.get(), size, first) : 0;
    high_ = last < size ? select_rank(kept_.get(), size, last) : infinity;
  }

  /// Errors often tie, so those at either end of the bracket are counted, not kept.
  void count_errors() {
    below_ = through_low_ = inside_ = through_high_ = 0;
    bins_.assign(finite_ > capacity_ ? std::size_t{1} << bin_bits : 0, 0);
    shift_ = std::max(0, static_cast<int>(std::bit_width(key(high_) - key(low_))) - bin_bits);
    const L::Packet low = L::all(low_);
    const L::Packet high = L::all(high_);
    std::array<std::uint16_t, block_bytes / sizeof(float) + 1> hits;
    for (ErrorStream stream(pairing_, kernels_); stream.next();) {
      L::Packet below = L::all(0);
      L::Packet through_low = below;
      L::Packet through_high = below;
      std::size_t hit_count = 0;
      const Block block = stream.as_block();
      L::stream(block, [&](std::size_t at) {
        const L::Packet error = L::load(block.expected + at);
        L::count(below, ei::pcmp_lt(error, low));
        L::count(through_low, ei::pcmp_le(error, low));
        L::count(through_high, ei::pcmp_le(error, high));
        // A branch here would be mispredicted for every error inside the bracket.
        hits[hit_count] = static_cast<std::uint16_t>(at / sizeof(double));
        hit_count += L::any(L::drop(ei::pcmp_le(error, low), ei::pcmp_lt(error, high))) ? 1U : 0U;
      });
      below_ += L::total(below);
      through_low_ += L::total(through_low);
      through_high_ += L::total(through_high);
      keep_inside(stream.errors().data(), {hits.data(), hit_count});
    }
  }

  void keep_inside(const double* errors, std::span<const std::uint16_t> packets) {
    std::array<double, block_bytes / sizeof(float) + 1> found;
    std::size_t count = 0;
    for (const std::uint16_t first : packets) {
      for (const double error : std::span(errors + first, L::width)) {
        found[count] = error;
        count += static_cast<std::size_t>(error > low_) & static_cast<std::size_t>(error < high_);
      }
    }
    for (const double error : std::span(found.data(), count)) {
      if (inside_ < capacity_) kept_[static_cast<std::size_t>(inside_)] = error;
      ++inside_;
      if (!bins_.empty()) ++bins_[(key(error) - key(low_)) >> shift_];
    }
  }

  void narrow(std::int64_t rank) {
    std::uint64_t bin = 0;
    for (; rank > bins_[bin]; ++bin) rank -= bins_[bin];
    high_ = std::bit_cast<double>(std::min(key(high_), key(low_) + ((bin + 1) << shift_) - 1));
    low_ = std::bit_cast<double>(key(low_) + (bin << shift_));
  }

  /// Floats that are not negative sort as their bits do.
  static std::uint64_t key(double error) { return std::bit_cast<std::uint64_t>(error); }

  const Pairing& pairing_;
  const Kernels& kernels_;
  std::int64_t finite_;
  std::int64_t capacity_;
  std::unique_ptr<double[]> kept_;
  std::vector<std::int64_t> bins_;
  int shift_ = 0;
  double low_ = 0;
  double high_ = infinity;
  std::int64_t below_ = 0;
  std::int64_t through_low_ = 0;
  std::int64_t inside_ = 0;
  std::int64_t through_high_ = 0;
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
