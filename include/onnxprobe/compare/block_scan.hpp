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
    bool outliers = false;
    while (reader.next()) {
      const std::int64_t before = totals.mismatches;
      scan.add_block([&](const Block& block, bool is_finite) {
        if (!outliers && scan.verdict_.all_match(block)) return Outcome::added;
        const BlockVerdict verdict = scan.verdict_.count(block);
        if (!is_finite && !(verdict.decided && verdict.excess < infinity)) return Outcome::needs_filter;
        return scan.add_mismatches(block, verdict);
      });
      outliers = totals.mismatches != before;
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

  /// Writes the absolute errors of a block in float64, and NaN for each pair that is not finite.
  static void write_errors(const Block& block, std::int64_t count, double* errors) {
    using Lane = typename L::Lane;
    in_groups(count, [errors, block](std::int64_t i) {
      if constexpr (L::given_errors) {
        errors[i] = load_unaligned<double>(block.errors, i);
      } else {
        const auto expected = load_unaligned<Lane>(block.expected, i);
        const auto actual = load_unaligned<Lane>(block.actual, i);
        errors[i] = std::abs(double{actual} - double{expected}) + double{expected * 0 + actual * 0};
      }
    });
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

  Outcome add_mismatches(const Block& block, BlockVerdict verdict) {
    if (!(verdict.excess < infinity)) return Outcome::needs_exact_rule;
    if (!verdict.decided) verdict_.for_each_undecided(block, [&](std::size_t lane) { settle(lane, verdict); });
    totals_.mismatches += verdict.mismatches;
    if (verdict.mismatches > 0) totals_.suspect(verdict.excess, reader_.stretch());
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

  Outcome add_statistics(Block block, bool is_finite) {
    const BlockStatistics<L> statistics(block);
    if (!is_finite && !statistics.is_finite()) return Outcome::needs_filter;
    const double max_relative = statistics.max_relative(block);
    if (statistics.max_error() == infinity || max_relative == infinity) return Outcome::needs_exact_rule;
    // Unusual sums need the products of the elements, which moduli cannot give.
    const bool moduli = L::given_errors && is_complex(reader_.pairing().expected().dtype());
    if (moduli && !statistics.is_ordinary() && statistics.max_error() > 0) return Outcome::needs_exact_rule;
    if (!verdict_.clears(statistics.max_error(), statistics.max_ratio())) {
      block.next_expected.step = block.next_actual.step = 0;
      if (add_mismatches(block, verdict_.count(block)) != Outcome::added) return Outcome::needs_exact_rule;
    }
    totals_.sums.add(statistics.sums(block));
    totals_.max_abs.raise(statistics.max_error(), reader_.stretch());
    totals_.max_rel.raise(max_relative, reader_.stretch());
    return Outcome::added;
  }

  BlockReader& reader_;
  Totals& totals_;
  VerdictKernel<L> verdict_;
  NonFiniteFilter<L> filter_;
};

}  // namespace ONNXPROBE_ISA
ONNXPROBE_END_KERNELS

}  // namespace onnxprobe::detail
