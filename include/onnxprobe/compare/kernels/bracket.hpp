#pragma once

// For the search of a quantile: counts the errors below a range, at its two ends and inside it.

#include <array>
#include <bit>
#include <memory>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/compare/kernels/packets.hpp>
#include <onnxprobe/core/floats.hpp>
#include <utility>

namespace onnxprobe::detail::compare {

/// A range of errors. Many errors are often equal, so those at either end are only counted. Those strictly inside are
/// kept, up to `capacity` of them; if there may be more, a histogram of them is kept too, for `narrow`.
class Bracket {
 public:
  double low = 0;
  double high = 0;
  std::int64_t below = 0;
  std::int64_t at_low = 0;
  std::int64_t inside = 0;
  std::int64_t at_high = 0;

  Bracket(std::int64_t capacity, bool may_exceed_capacity)
      : capacity_(capacity),
        kept_(std::make_unique_for_overwrite<double[]>(static_cast<std::size_t>(capacity))),
        bins_(may_exceed_capacity ? std::make_unique<Bins>() : nullptr) {}

  ONNXPROBE_DETAIL_NOINLINE void reset(double new_low, double new_high) {
    low = new_low;
    high = new_high;
    below = at_low = inside = at_high = 0;
    shift_ = std::max(0, 64 - std::countl_zero(key(high) - key(low)) - bin_bits);
    if (bins_) bins_->fill(0);
  }

  void add(double error) {
    if (error <= low || error >= high) {
      ++(error < low ? below : error == low ? at_low : error == high ? at_high : above_);
      return;
    }
    if (inside < capacity_) kept_[static_cast<std::size_t>(inside)] = error;
    ++inside;
    if (bins_) ++(*bins_)[bin_of(error)];
  }

  [[nodiscard]] bool kept_all() const { return inside <= capacity_; }
  [[nodiscard]] double* kept() const { return kept_.get(); }

  /// Drops the kept errors that lie in other bins than number `rank` inside, counting from 1.
  /// @return Its rank among those that are left, and their number.
  std::pair<std::int64_t, std::int64_t> keep_only_bin_of(std::int64_t rank) {
    if (!bins_) return {rank, inside};
    const std::uint64_t bin = find_bin(rank);
    std::size_t left = 0;
    for (std::size_t i = 0; i < static_cast<std::size_t>(inside); ++i) {
      if (bin_of(kept_[i]) == bin) kept_[left++] = kept_[i];
    }
    return {rank, left};
  }

  /// Shrinks to the bin of the error that is number `rank` inside, counting from 1.
  void narrow(std::int64_t rank) {
    const std::uint64_t bin = find_bin(rank);
    const std::uint64_t first = key(low) + (bin << shift_);
    reset(std::bit_cast<double>(first),
          std::bit_cast<double>(std::min(key(high), first + (std::uint64_t{1} << shift_) - 1)));
  }

 private:
  /// Each narrowing settles this many of an error's 64 bits, and the bins take 32 KiB.
  static constexpr int bin_bits = 12;
  using Bins = std::array<std::int64_t, std::size_t{1} << bin_bits>;

  /// Floats that are not negative sort as their bits do.
  static std::uint64_t key(double error) { return std::bit_cast<std::uint64_t>(error); }

  [[nodiscard]] std::uint64_t bin_of(double error) const { return (key(error) - key(low)) >> shift_; }

  /// The bin of number `rank` inside, which becomes its rank in that bin.
  std::uint64_t find_bin(std::int64_t& rank) const {
    std::uint64_t bin = 0;
    for (; rank > (*bins_)[bin]; ++bin) rank -= (*bins_)[bin];
    return bin;
  }

  std::int64_t capacity_;
  std::unique_ptr<double[]> kept_;
  std::unique_ptr<Bins> bins_;
  std::int64_t above_ = 0;
  int shift_ = 0;
};

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

/// Adds the `count` pairs of a block to the bracket.
///
/// Rounding keeps order, so an error that rounds to outside the rounded bracket is outside the exact one. Those errors,
/// and the ones that exactly equal an end, are dealt with on packets. The rest are computed again in float64.
template <class L>
ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_FLATTEN void count_errors(const Block& block, std::int64_t count,
                                                                     Bracket& bracket) {
  using Lane = typename L::Lane;
  using Packet = typename L::Packet;
  const auto rounded = [](double bound) {
    return static_cast<Lane>(std::min<double>(bound, std::numeric_limits<Lane>::max()));
  };
  // No error is -1, so that value turns the test for a tie off.
  const auto tie = [&](double bound, bool wanted) {
    return L::all(wanted && rounded(bound) == bound ? rounded(bound) : -1);
  };
  const Packet low = L::all(rounded(bracket.low));
  const Packet high =
      L::all(rounded(bracket.high) < std::numeric_limits<Lane>::max() ? rounded(bracket.high) : L::infinity);
  const Packet low_tie = tie(bracket.low, true);
  const Packet high_tie = tie(bracket.high, bracket.high > bracket.low);
  typename L::Tally below;
  typename L::Tally at_low;
  typename L::Tally at_high;
  // The lines with pairs that must be computed again: each one's offset, above a bit for each such pair. A branch for
  // each line would often be mispredicted.
  constexpr std::size_t most_lanes = line_bytes / sizeof(float);
  std::array<std::uint32_t, block_bytes / line_bytes> unsure;
  std::size_t unsure_count = 0;
  std::uint64_t word = 0;
  const Block local = block;
  L::stream(local, [&](std::size_t at) {
    const auto pair = L::pair(local, at);
    const Packet error = pair.error;
    // By Sterbenz's lemma, floats this close subtract exactly.
    const Packet exact = ei::pcmp_le(ei::padd(error, error), pair.magnitude);
    const auto ties = [&](Packet bound) {
      return sizeof(Lane) == 8 ? ei::pcmp_eq(error, bound) : ei::pand(exact, ei::pcmp_eq(error, bound));
    };
    const Packet is_below = ei::pcmp_lt(error, low);
    const Packet is_at_low = ties(low_tie);
    const Packet is_at_high = ties(high_tie);
    below.add(is_below);
    at_low.add(is_at_low);
    at_high.add(is_at_high);
    const Packet is_unsure = L::drop(ei::por(is_below, ei::por(is_at_low, is_at_high)), ei::pcmp_le(error, high));
    word = (at % line_bytes == 0 ? 0 : word) | L::bits(is_unsure) << at % line_bytes / sizeof(Lane);
    if ((at + sizeof(Packet)) % line_bytes != 0) return;
    unsure[unsure_count] = static_cast<std::uint32_t>((at - at % line_bytes) << most_lanes | word);
    unsure_count += word != 0 ? 1 : 0;
  });
  bracket.below += below.total();
  bracket.at_low += at_low.total();
  bracket.at_high += at_high.total();
  // The padding's errors are zero.
  (bracket.low > 0 ? bracket.below : bracket.at_low) -= static_cast<std::int64_t>(block.bytes / sizeof(Lane)) - count;

  for (std::size_t i = 0; i < unsure_count; ++i) {
    const auto first = static_cast<std::int64_t>((unsure[i] >> most_lanes) / sizeof(Lane));
    for (std::uint32_t lanes = unsure[i] % (1U << most_lanes); lanes != 0; lanes &= lanes - 1) {
      const std::int64_t lane = first + std::countr_zero(lanes);
      const double expected = load_unaligned<Lane>(block.expected, lane);
      const double actual = load_unaligned<Lane>(block.actual, lane);
      if (!is_finite(expected) || !is_finite(actual)) continue;
      bracket.add(std::abs(actual - expected));
    }
  }
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
