#pragma once

// Runs the kernels over the blocks of a reader, and hands the exact rule what they cannot decide.
//
// Neighbouring blocks tend to be alike. So each block first gets the cheapest pass that would have sufficed for the one
// before it, and then costlier passes until one settles it. The totals do not depend on which pass that is.

#include <onnxprobe/compare/kernels/bracket.hpp>
#include <onnxprobe/compare/kernels/non_finite.hpp>
#include <onnxprobe/compare/kernels/statistics.hpp>
#include <onnxprobe/compare/kernels/verdict.hpp>
#include <onnxprobe/compare/scan/block_reader.hpp>
#include <onnxprobe/compare/scan/totals.hpp>

namespace onnxprobe::detail::compare {

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {

template <class L>
class BlockScan {
 public:
  /// Counts mismatches and nothing else, and stops once there are too many for the tensors to match.
  static void count_mismatches(BlockReader& reader, Totals& totals, Bracket* /*bracket*/) {
    BlockScan scan(reader, totals);
    while (!totals.has_failed(reader.pairing()) && reader.next()) {
      if (!scan.try_add_verdict()) add_by_exact_rule(reader.pairing(), reader.stretch(), totals);
    }
  }

  /// Counts mismatches, and adds up every statistic. Lanes without given errors are also added to `bracket`, if any.
  static void measure(BlockReader& reader, Totals& totals, Bracket* bracket) {
    BlockScan scan(reader, totals);
    while (reader.next()) {
      if (!scan.try_add_statistics(bracket)) add_by_exact_rule(reader.pairing(), reader.stretch(), totals);
    }
  }

 private:
  BlockScan(BlockReader& reader, Totals& totals)
      : reader_(reader),
        totals_(totals),
        thresholds_(reader.pairing().limits(), !has_fractions(reader.pairing().expected().dtype()) &&
                                                   !has_fractions(reader.pairing().actual().dtype())) {}

  static bool has_fractions(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

  [[nodiscard]] bool lanes_are_moduli() const {
    return L::given_errors && is_complex(reader_.pairing().expected().dtype());
  }

  // Each `try_add_` function adds the reader's block to the totals. If the block needs the exact rule instead, it adds
  // nothing and returns false.

  bool try_add_verdict() {
    const Block* block = &reader_.block();
    if (first_try_ == Extras::none && all_match<L, false>(*block, thresholds_)) return true;
    const bool expects_infinities = first_try_ == Extras::verdict_and_infinities;
    BlockVerdict verdict{.decided = false};
    if (!expects_infinities) verdict = count_verdicts<L>(*block, thresholds_);
    NonFiniteCounts non_finite;
    if constexpr (!L::given_errors) {
      const bool may_hold_non_finite = !verdict.decided || verdict.excess == infinity;
      if (may_hold_non_finite) {
        // This short cut cannot tell when the infinities have ended, so the first block of each tile goes without it.
        const bool starts_tile = reader_.stretch().first == 0;
        if (expects_infinities && !starts_tile && all_match<L, true>(*block, thresholds_)) return true;
        block = &finite_pairs(non_finite);
        verdict = count_verdicts<L>(*block, thresholds_);
      }
    } else if (!verdict.decided && lanes_are_moduli()) {
      return false;
    }
    first_try_ = verdict.mismatches > 0 ? Extras::verdict : Extras::none;
    if (non_finite.pairs > 0) first_try_ = Extras::verdict_and_infinities;
    return try_add_counts(*block, verdict, non_finite);
  }

  bool try_add_statistics(Bracket* bracket) {
    const Block* block = &reader_.block();
    BlockStatistics<L> statistics;
    NonFiniteCounts non_finite;
    if (!measure_in_place(*block, bracket, statistics)) {
      if constexpr (L::given_errors) {
        return false;
      } else {
        block = &finite_pairs(non_finite);
        statistics.template measure<Extras::verdict>(*block, thresholds_);
      }
    }
    const double max_relative = statistics.max_relative(*block);
    const bool overflowed = statistics.max_error() == infinity || max_relative == infinity;
    if (overflowed) return false;
    // Rescaled sums multiply the two sides' elements, and moduli have lost the elements' phases.
    if (lanes_are_moduli() && !statistics.has_plain_sums() && statistics.max_error() > 0) return false;

    const std::int64_t infinities = statistics.equal_infinities();
    non_finite.add({.pairs = infinities, .expected_infinities = infinities, .actual_infinities = infinities});
    if (!try_add_counts(*block, statistics.verdict(), non_finite)) return false;
    totals_.sums.add(statistics.sums(*block));
    totals_.max_abs.raise(statistics.max_error(), reader_.stretch());
    totals_.max_rel.raise(max_relative, reader_.stretch());
    first_try_ = non_finite.pairs > 0 ? Extras::verdict_and_infinities : cheapest_pass_for(statistics);
    return true;
  }

  bool try_add_counts(const Block& block, BlockVerdict verdict, const NonFiniteCounts& non_finite) {
    if (verdict.excess == infinity) return false;
    if (!verdict.decided) {
      for_each_undecided<L>(block, thresholds_, [&](std::size_t lane) { judge_exactly(lane, verdict); });
    }
    totals_.mismatches += verdict.mismatches;
    totals_.non_finite.add(non_finite);
    if (verdict.mismatches + non_finite.mismatches > 0) {
      totals_.note_mismatches(non_finite.mismatches > 0 ? infinity : verdict.excess, reader_.stretch());
    }
    return true;
  }

  /// Runs ever costlier passes, from `first_try_` on, until one gives both the statistics and a verdict. The first
  /// also adds the block to `bracket`, if any.
  /// @return False if none does: the block may hold a NaN, or an infinity that is not on both sides.
  bool measure_in_place(const Block& block, [[maybe_unused]] Bracket* bracket, BlockStatistics<L>& statistics) const {
    bool is_measured = false;
    if constexpr (!L::given_errors) {
      if (bracket != nullptr) {
        is_measured = first_try_ == Extras::none && ErrorCounter<L>::gives_statistics;
        ErrorCounter<L>::measure(is_measured ? block : reader_.share_prefetching(), reader_.stretch().count, *bracket,
                                 statistics);
      }
    }
    if (first_try_ == Extras::none) {
      if (!is_measured) statistics.template measure<Extras::none>(block, thresholds_);
      if (statistics.is_finite() && maxima_prove_match(statistics)) return true;
    } else if (first_try_ == Extras::bound) {
      statistics.template measure<Extras::bound>(block, thresholds_);
      if (statistics.is_finite() && statistics.verdict().decided) return true;
    }
    if (first_try_ == Extras::verdict || (first_try_ < Extras::verdict && statistics.is_finite())) {
      statistics.template measure<Extras::verdict>(block, thresholds_);
      if (statistics.is_finite()) return true;
    }
    if constexpr (L::given_errors) {
      return false;
    } else {
      statistics.template measure<Extras::verdict_and_infinities>(block, thresholds_);
      return statistics.is_finite();
    }
  }

  /// The cheapest pass that would have settled a finite block with these statistics.
  [[nodiscard]] Extras cheapest_pass_for(const BlockStatistics<L>& statistics) const {
    if (maxima_prove_match(statistics)) return Extras::none;
    return statistics.verdict().decided && statistics.verdict().mismatches == 0 ? Extras::bound : Extras::verdict;
  }

  [[nodiscard]] bool maxima_prove_match(const BlockStatistics<L>& statistics) const {
    return thresholds_.prove_match(statistics.max_error(), statistics.max_relative_or_infinity());
  }

  /// A copy of the reader's block with zeros in place of the pairs that are not finite, which go into `non_finite`.
  const Block& finite_pairs(NonFiniteCounts& non_finite) {
    non_finite = remove_non_finite<L>(reader_.block(), reader_.pairing().limits().equal_nan, filtered_);
    return filtered_.block;
  }

  /// Adds one pair of the reader's block to `verdict`, by the exact rule.
  ONNXPROBE_DETAIL_NOINLINE void judge_exactly(std::size_t lane, BlockVerdict& verdict) const {
    const Stretch& stretch = reader_.stretch();
    const bool is_padding = static_cast<std::int64_t>(lane) >= stretch.count;
    if (is_padding) return;
    const Stretch one{stretch.tile, stretch.first + static_cast<std::int64_t>(lane), 1};
    reader_.pairing().judge_each(one, [&](const Judged& pair, std::int64_t /*position*/) {
      if (pair.match || !pair.finite()) return;
      ++verdict.mismatches;
      verdict.excess = std::max(verdict.excess, excess_of(pair, reader_.pairing().limits()));
    });
  }

  BlockReader& reader_;
  Totals& totals_;
  Thresholds<typename L::Lane> thresholds_;
  /// The pass that the next block gets first. Without statistics, `none` stands for `all_match`.
  Extras first_try_ = Extras::none;
  FilteredBlock filtered_;
};

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
