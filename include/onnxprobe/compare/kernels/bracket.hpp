#pragma once

// For the search of a quantile: counts the errors below a range, at its two ends and inside it.

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/compare/kernels/statistics.hpp>
#include <onnxprobe/core/floats.hpp>
#include <utility>

namespace onnxprobe::detail::compare {

/// A range of errors. Many errors are often equal, so those at either end are only counted. Those strictly inside are
/// kept, up to `capacity` of them. Any more go into a histogram, for `narrow`.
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
    if (inside < capacity_) {
      kept_[static_cast<std::size_t>(inside)] = error;
    } else {
      ++(*bins_)[bin_of(error)];
    }
    ++inside;
  }

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  [[nodiscard]] bool kept_all() const { return inside <= capacity_; }
  [[nodiscard]] double* kept() const { return kept_.get(); }

  /// Drops the kept errors that lie in other bins than number `rank` inside, counting from 1.
  /// @return Its rank among those that are left, and their number.
  std::pair<std::int64_t, std::int64_t> keep_only_bin_of(std::int64_t rank) {
    if (!bins_) return {rank, inside};
    const std::uint64_t bin = find_bin(rank);
    const std::uint64_t first = key(low) + (bin << shift_);
    const std::uint64_t width = std::uint64_t{1} << shift_;
    std::size_t left = 0;
    for (const double *next = kept(), *end = next + inside; next != end; ++next) {
      const double error = *next;
      kept_[left] = error;
      left += key(error) - first < width ? 1U : 0U;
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

  /// Adds the kept errors to the histogram, so it may be called once after each pass.
  /// @return The bin of number `rank` inside, which becomes its rank in that bin.
  std::uint64_t find_bin(std::int64_t& rank) {
    for (const double *error = kept(), *end = error + std::min(inside, capacity_); error != end; ++error)
      ++(*bins_)[bin_of(*error)];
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

/// Adds blocks to a bracket.
///
/// Rounding keeps order, so an error that rounds to outside the rounded bracket is outside the exact one. Those errors,
/// and the ones that exactly equal an end, are counted on packets. The rest are computed again in float64.
template <class L>
class ErrorCounter {
  using Lane = typename L::Lane;
  using Packet = typename L::Packet;

 public:
  /// Whether `measure` also gives a block's statistics. It leaves them to a pass on wider packets, if there is one,
  /// whose sums would round differently.
  static constexpr bool gives_statistics = !BlockStatistics<L>::has_avx_pass;

  /// Adds the `count` pairs of a block. The same pass may give the block's statistics, without extras.
  ONNXPROBE_DETAIL_NOINLINE ONNXPROBE_DETAIL_FLATTEN static void measure(
      const Block& block, std::int64_t count, Bracket& bracket, [[maybe_unused]] BlockStatistics<L>& statistics) {
    const Lane low = static_cast<Lane>(std::min(bracket.low, largest));
    const Lane high = bracket.high < largest ? static_cast<Lane>(bracket.high) : L::infinity;
    typename BlockStatistics<L>::Running running;
    typename L::Tally below;
    typename L::Tally up_to_low;
    typename L::Tally up_to_high;
    // A branch on the errors inside would often be mispredicted, so they are only marked.
    Marks inside{};
    std::uint64_t marks = 0;
    const Block local = block;
    L::stream(local, [&](std::size_t at) {
      const auto pair = L::pair(local, at);
      running.add(pair);
      const Packet is_up_to_low = ei::pcmp_le(pair.error, L::all(low));
      below.add(ei::pcmp_lt(pair.error, L::all(low)));
      up_to_low.add(is_up_to_low);
      up_to_high.add(ei::pcmp_le(pair.error, L::all(high)));
      const Packet is_inside = L::drop(is_up_to_low, ei::pcmp_lt(pair.error, L::all(high)));
      marks = (at % line_bytes == 0 ? 0 : marks) | L::bits(is_inside) << at % line_bytes / sizeof(Lane);
      if ((at + sizeof(Packet)) % line_bytes == 0) inside[at / line_bytes] = static_cast<LineMarks>(marks);
    });
    if constexpr (gives_statistics) statistics.finish(running);
    const std::int64_t at_low = up_to_low.total() - below.total();
    const std::int64_t at_high = up_to_high.total() - up_to_low.total() - add_marked(local, inside, bracket);
    bracket.below += below.total();
    bracket.at_low += at_low;
    bracket.at_high += at_high;

    const bool ends_are_lanes = low == bracket.low && high == bracket.high && bracket.high < largest;
    const bool errors_are_exact = sizeof(Lane) == 8 || ei::predux_max(running.max_relative) < exact_below;
    const bool only_zeros_tie = at_high == 0 && (at_low == 0 || bracket.low == 0);
    if (!only_zeros_tie && !(ends_are_lanes && errors_are_exact))
      recount_ties(block, low, high, ends_are_lanes, bracket);
    // The padding's errors are zero.
    (bracket.low > 0 ? bracket.below : bracket.at_low) -= static_cast<std::int64_t>(block.bytes / sizeof(Lane)) - count;
  }

 private:
  /// A bit for each lane.
  using LineMarks = std::conditional_t<sizeof(Lane) == 4, std::uint16_t, std::uint8_t>;
  using Marks = std::array<LineMarks, block_bytes / line_bytes>;

  static constexpr double largest = std::numeric_limits<Lane>::max();
  /// By Sterbenz's lemma, floats subtract exactly if their relative error is below this.
  static constexpr Lane exact_below = 0.5;

  static double exact_error(const Block& block, std::int64_t lane) {
    return std::abs(double{load_unaligned<Lane>(block.actual, lane)} - load_unaligned<Lane>(block.expected, lane));
  }

  /// Each round takes one mark from every word that has any left, so that only the rounds' ends are mispredicted.
  /// @return The number of marks.
  static std::int64_t add_marked(const Block& block, const Marks& marks, Bracket& bracket) {
    struct Word {
      std::uint64_t marks;
      std::int64_t first_lane;
    };
    // Where the first line of a word comes in its highest bits, this turns a bit's number into its lane's.
    constexpr int swap = std::endian::native == std::endian::big ? 64 - 8 * sizeof(LineMarks) : 0;
    std::array<Word, sizeof(Marks) / sizeof(std::uint64_t)> words;
    std::size_t left = 0;
    const auto keep_unless_empty = [&](Word word) {
      words[left] = word;
      left += word.marks != 0 ? 1U : 0U;
    };
    for (std::int64_t i = 0; i < std::ssize(words); ++i)
      keep_unless_empty({load_unaligned<std::uint64_t>(marks.data(), i), 64 * i});
    std::size_t total = 0;
    while (left > 0) {
      const std::size_t count = std::exchange(left, 0);
      total += count;
      for (std::size_t i = 0; i < count; ++i) {
        const Word word = words[i];
        keep_unless_empty({word.marks & (word.marks - 1), word.first_lane});
        bracket.add(exact_error(block, word.first_lane + (std::countr_zero(word.marks) ^ swap)));
      }
    }
    return static_cast<std::int64_t>(total);
  }

  /// Takes back the errors that were counted at an end but may only round to it, and adds them exactly.
  ONNXPROBE_DETAIL_NOINLINE static void recount_ties(const Block& block, Lane low, Lane high, bool ends_are_lanes,
                                                     Bracket& bracket) {
    L::revisit(block, [&](std::size_t at) {
      const auto pair = L::pair(block, at);
      const Packet is_at_low = ei::pcmp_eq(pair.error, L::all(low));
      const Packet ties = ei::por(is_at_low, ei::pcmp_eq(pair.error, L::all(high)));
      // Two zeros give NaN.
      const Packet may_round = ei::pcmp_le(L::all(exact_below), ei::pdiv(pair.error, pair.magnitude));
      for (auto lanes = L::bits(ends_are_lanes ? ei::pand(ties, may_round) : ties); lanes != 0; lanes &= lanes - 1) {
        const int bit = std::countr_zero(lanes);
        --((L::bits(is_at_low) >> bit & 1U) != 0 ? bracket.at_low : bracket.at_high);
        const std::int64_t lane = static_cast<std::int64_t>(at / sizeof(Lane)) + bit;
        if (is_finite(load_unaligned<Lane>(block.expected, lane)) &&
            is_finite(load_unaligned<Lane>(block.actual, lane)))
          bracket.add(exact_error(block, lane));
      }
    });
  }
};

template <class L>
void count_errors(const Block& block, std::int64_t count, Bracket& bracket) {
  BlockStatistics<L> unused;
  ErrorCounter<L>::measure(block, count, bracket, unused);
}

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
