#pragma once

// Runs the kernels over the blocks of a reader, and hands the exact rule what they cannot decide.
//
// A block is tried with the cheapest pass that served the one before, and again with a costlier pass if that proves
// too little. Every pass that succeeds gives the same figures.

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
  /// Counts mismatches and nothing else, until the verdict is lost.
  static void count_mismatches(BlockReader& reader, Totals& totals) {
    BlockScan scan(reader, totals);
    while (!totals.has_failed(reader.pairing()) && reader.next()) {
      if (!scan.add_verdict()) tally_exactly(reader.pairing(), reader.stretch(), totals);
    }
  }

  /// Gathers every statistic.
  static void measure(BlockReader& reader, Totals& totals) {
    BlockScan scan(reader, totals);
    while (reader.next()) {
      if (!scan.add_statistics()) tally_exactly(reader.pairing(), reader.stretch(), totals);
    }
  }

 private:
  BlockScan(BlockReader& reader, Totals& totals)
      : reader_(reader),
        totals_(totals),
        thresholds_(reader.pairing().limits(), !has_fractions(reader.pairing().expected().dtype()) &&
                                                   !has_fractions(reader.pairing().actual().dtype())) {}

  static bool has_fractions(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

  /// @return False, with nothing added, if the block needs the exact rule.
  bool add_verdict() {
    const Block* block = &reader_.block();
    if (extras_ == Extras::none && all_match<L, false>(*block, thresholds_)) return true;
    BlockVerdict verdict{.decided = false};
    if (extras_ != Extras::verdict_and_masks) verdict = count_verdicts<L>(*block, thresholds_);
    NonFiniteCounts removed;
    if constexpr (!L::given_errors) {
      if (!verdict.decided || verdict.excess == infinity) {
        // Now and then a block takes the long way, to see whether the masks have ended.
        const bool may_skip = extras_ == Extras::verdict_and_masks && reader_.stretch().first != 0;
        if (may_skip && all_match<L, true>(*block, thresholds_)) return true;
        block = &finite_pairs(removed);
        verdict = count_verdicts<L>(*block, thresholds_);
      }
    } else if (!verdict.decided && is_complex(reader_.pairing().expected().dtype())) {
      return false;
    }
    extras_ = removed.pairs > 0 ? Extras::verdict_and_masks : verdict.mismatches > 0 ? Extras::verdict : Extras::none;
    return add_counts(*block, verdict, removed);
  }

  /// @return False, with nothing added, if the block needs the exact rule.
  bool add_statistics() {
    const Block* block = &reader_.block();
    BlockStatistics<L> statistics;
    NonFiniteCounts removed;
    if (!gather(*block, statistics)) {
      if constexpr (L::given_errors) {
        return false;
      } else {
        block = &finite_pairs(removed);
        statistics.template gather<Extras::verdict>(*block, thresholds_);
      }
    }
    const double max_relative = statistics.max_relative(*block);
    if (statistics.max_error() == infinity || max_relative == infinity) return false;
    // Unusual sums need the products of the elements, which moduli cannot give.
    const bool moduli = L::given_errors && is_complex(reader_.pairing().expected().dtype());
    if (moduli && !statistics.is_ordinary() && statistics.max_error() > 0) return false;

    const std::int64_t masks = statistics.equal_infinities();
    removed.add({.pairs = masks, .expected_infinities = masks, .actual_infinities = masks});
    if (!add_counts(*block, statistics.verdict(), removed)) return false;
    totals_.sums.add(statistics.sums(*block));
    totals_.max_abs.raise(statistics.max_error(), reader_.stretch());
    totals_.max_rel.raise(max_relative, reader_.stretch());
    extras_ = removed.pairs > 0 ? Extras::verdict_and_masks : cheapest_for(statistics);
    return true;
  }

  [[nodiscard]] Extras cheapest_for(const BlockStatistics<L>& statistics) const {
    if (is_clear(statistics)) return Extras::none;
    return statistics.verdict().decided && statistics.verdict().mismatches == 0 ? Extras::bound : Extras::verdict;
  }

  const Block& finite_pairs(NonFiniteCounts& removed) {
    removed = remove_non_finite<L>(reader_.block(), reader_.pairing().limits().equal_nan, filtered_);
    return filtered_.block;
  }

  [[nodiscard]] bool is_clear(const BlockStatistics<L>& statistics) const {
    return thresholds_.clear(statistics.max_error(), statistics.max_ratio());
  }

  /// @return False if the block may hold a NaN, or an infinity that is not on both sides.
  bool gather(const Block& block, BlockStatistics<L>& statistics) const {
    if (extras_ == Extras::none) {
      statistics.template gather<Extras::none>(block, thresholds_);
      if (statistics.is_finite() && is_clear(statistics)) return true;
    } else if (extras_ == Extras::bound) {
      statistics.template gather<Extras::bound>(block, thresholds_);
      if (statistics.is_finite() && statistics.verdict().decided) return true;
    }
    if (extras_ == Extras::verdict || (extras_ < Extras::verdict && statistics.is_finite())) {
      statistics.template gather<Extras::verdict>(block, thresholds_);
      if (statistics.is_finite()) return true;
    }
    if constexpr (L::given_errors) return false;
    statistics.template gather<L::given_errors ? Extras::verdict : Extras::verdict_and_masks>(block, thresholds_);
    return statistics.is_finite();
  }

  bool add_counts(const Block& block, BlockVerdict verdict, const NonFiniteCounts& removed) {
    if (verdict.excess == infinity) return false;
    if (!verdict.decided) for_each_undecided<L>(block, thresholds_, [&](std::size_t lane) { settle(lane, verdict); });
    totals_.mismatches += verdict.mismatches;
    totals_.non_finite.add(removed);
    if (verdict.mismatches + removed.mismatches > 0)
      totals_.suspect(removed.mismatches > 0 ? infinity : verdict.excess, reader_.stretch());
    return true;
  }

  [[gnu::noinline]] void settle(std::size_t lane, BlockVerdict& verdict) const {
    const Stretch& stretch = reader_.stretch();
    if (static_cast<std::int64_t>(lane) >= stretch.count) return;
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
  Extras extras_ = Extras::none;
  FilteredBlock filtered_;
};

}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
