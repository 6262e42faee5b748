#pragma once

// Runs the kernels over the blocks of a reader, and hands the exact rule what they cannot decide.

#include <onnxprobe/compare/block_reader.hpp>
#include <onnxprobe/compare/non_finite_kernel.hpp>
#include <onnxprobe/compare/statistics_kernel.hpp>
#include <onnxprobe/compare/totals.hpp>
#include <onnxprobe/compare/verdict_kernel.hpp>

namespace onnxprobe::detail {

ONNXPROBE_BEGIN_KERNELS
inline namespace ONNXPROBE_ISA {

template <class L>
class BlockScan {
 public:
  /// Counts mismatches and nothing else, until the verdict is lost.
  static void count_mismatches(BlockReader& reader, Totals& totals) {
    BlockScan scan(reader, totals);
    while (reader.next()) {
      scan.add_block([&](const Block& block, bool is_finite) { return scan.add_verdict(block, is_finite); });
      if (totals.has_failed(reader.pairing())) return;
    }
  }

  /// Gathers every statistic.
  static void measure(BlockReader& reader, Totals& totals) {
    BlockScan scan(reader, totals);
    while (reader.next()) {
      scan.add_block([&](const Block& block, bool is_finite) { return scan.add_statistics(block, is_finite); });
    }
  }

 private:
  enum class Outcome : std::uint8_t { added, needs_filter, needs_exact_rule };

  BlockScan(BlockReader& reader, Totals& totals)
      : reader_(reader),
        totals_(totals),
        verdict_(reader.pairing().limits(), !has_fractions(reader.pairing().expected().dtype()) &&
                                                !has_fractions(reader.pairing().actual().dtype())),
        filter_(reader.pairing().limits().equal_nan) {}

  static bool has_fractions(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

  /// `attempt(block, is_finite)` adds the block to the totals, or else adds nothing and says why.
  template <class Attempt>
  void add_block(const Attempt& attempt) {
    Outcome outcome = Outcome::added;
    if constexpr (L::given_errors) {
      outcome = attempt(reader_.block(), is_integer(reader_.pairing().expected().dtype()));
    } else {
      const NonFiniteCounts removed = filter_.run(reader_.block(), [&](const Block& block, bool is_finite) {
        outcome = attempt(block, is_finite);
        return outcome == Outcome::added;
      });
      if (outcome == Outcome::added && removed.pairs > 0) totals_.non_finite.add(removed);
      if (removed.mismatches > 0 && outcome == Outcome::added) promote_to_first_suspect();
    }
    if (outcome != Outcome::added) tally_exactly(reader_.pairing(), reader_.stretch(), totals_);
  }

  /// A block with a NaN or an infinity that mismatches outranks all others, and must be listed only once.
  void promote_to_first_suspect() {
    const Stretch& stretch = reader_.stretch();
    for (Peak& peak : totals_.suspects) {
      if (!peak.stretch.is(stretch)) continue;
      std::copy(&peak + 1, totals_.suspects.data() + totals_.suspects.size(), &peak);
      totals_.suspects.back() = {};
      break;
    }
    totals_.suspect(infinity, stretch);
  }

  [[gnu::noinline]] Outcome add_verdict(const Block& block, bool is_finite) {
    if (!had_mismatches_ && verdict_.all_match(block)) return Outcome::added;
    BlockVerdict verdict = verdict_.count(block);
    const bool overflowed = !(verdict.excess < infinity);
    if (!is_finite && (overflowed || !verdict.decided)) return Outcome::needs_filter;
    if (overflowed) return Outcome::needs_exact_rule;
    if (!verdict.decided) verdict_.for_each_undecided(block, [&](std::size_t lane) { settle(lane, verdict); });
    totals_.mismatches += verdict.mismatches;
    had_mismatches_ = verdict.mismatches > 0;
    if (had_mismatches_) totals_.suspect(verdict.excess, reader_.stretch());
    return Outcome::added;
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

  Outcome add_statistics(const Block& block, bool is_finite) {
    const BlockStatistics<L> statistics(needed_verdict_ ? block.for_pass(0, 2) : block);
    if (!is_finite && !statistics.is_finite()) return Outcome::needs_filter;
    const double max_relative = statistics.max_relative(block);
    if (statistics.max_error() == infinity || max_relative == infinity) return Outcome::needs_exact_rule;
    // Unusual sums need the products of the elements, which moduli cannot give.
    const bool moduli = L::given_errors && is_complex(reader_.pairing().expected().dtype());
    if (moduli && !statistics.is_ordinary() && statistics.max_error() > 0) return Outcome::needs_exact_rule;
    needed_verdict_ = !verdict_.clears(statistics.max_error(), statistics.max_ratio());
    if (needed_verdict_ && add_verdict(block.for_pass(1, 2), true) != Outcome::added) return Outcome::needs_exact_rule;
    totals_.sums.add(statistics.sums(block));
    totals_.max_abs.raise(statistics.max_error(), reader_.stretch());
    totals_.max_rel.raise(max_relative, reader_.stretch());
    return Outcome::added;
  }

  BlockReader& reader_;
  Totals& totals_;
  VerdictKernel<L> verdict_;
  // Neighbouring blocks are alike, so the previous one tells which pass to try first. Results do not depend on it.
  bool had_mismatches_ = false;
  bool needed_verdict_ = false;
  NonFiniteFilter<L> filter_;
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
