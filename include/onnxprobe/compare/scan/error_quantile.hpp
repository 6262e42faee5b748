#pragma once

// An exact quantile of the error, without a copy of the errors. A sample brackets the answer. One pass then counts the
// errors below the bracket and keeps those inside it. Should they be too many, their histogram narrows the bracket.

#include <algorithm>
#include <cmath>
#include <onnxprobe/compare/kernels/bracket.hpp>
#include <onnxprobe/compare/scan/dispatch.hpp>
#include <utility>

namespace onnxprobe::detail::compare {

/// The least rank from 1 to `count` for which `rank / count >= share`, rounded as in `Limits::passes`.
inline std::int64_t rank_of_share(double share, std::int64_t count) {
  const auto total = static_cast<double>(count);
  auto rank = std::clamp<std::int64_t>(static_cast<std::int64_t>(share * total) - 1, 1, count);
  while (rank < count && static_cast<double>(rank) / total < share) ++rank;
  return rank;
}

/// A linear congruential generator, whose draws are the same everywhere.
inline std::int64_t draw_below(std::int64_t bound, std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<std::int64_t>((state >> 16U) % static_cast<std::uint64_t>(bound));
}

/// The value that has `rank` values before it; reorders them. Unlike std::nth_element, it compiles quickly.
ONNXPROBE_DETAIL_NOINLINE inline double select_rank(double* values, std::int64_t count, std::int64_t rank) {
  for (std::uint64_t state = 1;;) {
    const double pivot = values[draw_below(count, state)];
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

class QuantileSearch {
 public:
  /// 12 MB of errors.
  static constexpr std::int64_t default_capacity = 1'500'000;

  /// At most `capacity` errors are held at a time.
  QuantileSearch(const Pairing& pairing, const Kernels& kernels, std::int64_t capacity = default_capacity)
      : pairing_(pairing),
        kernels_(kernels),
        bracket_(std::min(capacity, pairing.expected().count()), pairing.expected().count() > capacity) {}

  /// Lets a Scan make the first pass for `share`, so that the tensors are read once. The next `find` must be for it.
  /// @return What to give the Scan; null if its kernels cannot do that.
  [[nodiscard]] Bracket* lend_first_pass(double share) {
    if (kernels_.count_errors == nullptr) return nullptr;
    start_from_sample(share);
    is_counted_ = true;
    return &bracket_;
  }

  /// `finite` is the number of finite pairs, and at least 1.
  [[nodiscard]] ONNXPROBE_DETAIL_COLD double find(double share, std::int64_t finite) {
    const std::int64_t rank = rank_of_share(share, finite);
    if (!is_counted_) start_from_sample(share);
    for (;;) {
      if (!std::exchange(is_counted_, false)) count_errors();
      const std::int64_t left = rank - bracket_.below - bracket_.at_low;
      if (rank <= bracket_.below) {
        bracket_.reset(0, bracket_.low);
      } else if (left <= 0) {
        return bracket_.low;
      } else if (left <= bracket_.inside) {
        if (bracket_.kept_all()) {
          const auto [rank_kept, kept] = bracket_.keep_only_bin_of(left);
          return select_rank(bracket_.kept(), kept, rank_kept - 1);
        }
        bracket_.narrow(left);
      } else if (left <= bracket_.inside + bracket_.at_high) {
        return bracket_.high;
      } else {
        bracket_.reset(bracket_.high, infinity);
      }
    }
  }

 private:
  /// A draw costs far more than a pair in a pass, so the sample is small: one pair in 16, up to a limit.
  static constexpr std::int64_t pairs_per_draw = 16;
  static constexpr std::int64_t max_draws = 1 << 15;
  static constexpr std::int64_t draws_ahead = 8;
  /// The bracket's reach to either side, in standard deviations of the quantile's rank in the sample, and in further
  /// ranks for tiny samples. Missing the answer only costs more passes.
  static constexpr double reach_deviations = 3;
  static constexpr double reach_ranks = 2;

  ONNXPROBE_DETAIL_RARE void start_from_sample(double share) {
    const std::int64_t draws = std::min(pairing_.expected().count() / pairs_per_draw, max_draws);
    const auto sample = std::make_unique_for_overwrite<double[]>(static_cast<std::size_t>(draws));
    std::int64_t size = 0;
    std::uint64_t state = 0;
    // The draws go through the tiles in order, and each is requested some draws before it is read. Drawn at random and
    // read at once, they would take half as long as a pass.
    std::array<Stretch, draws_ahead> drawn;
    for (std::int64_t i = 0; i < draws + draws_ahead; ++i) {
      Stretch& pair = drawn[static_cast<std::size_t>(i % draws_ahead)];
      pairing_.judge_each(std::exchange(pair, {}), [&](const Judged& judged, std::int64_t /*position*/) {
        if (judged.finite()) sample[static_cast<std::size_t>(size++)] = judged.error;
      });
      if (i >= draws) continue;
      const Tile tile = pairing_.tile((i * pairing_.tile_count() + draw_below(pairing_.tile_count(), state)) / draws);
      pair = {tile, draw_below(tile.count(), state), 1};
      pairing_.prefetch_pair(pair);
    }
    const double middle = share * static_cast<double>(size);
    const double spread = reach_deviations * std::sqrt(middle * (1 - share)) + reach_ranks;
    const auto first = static_cast<std::int64_t>(middle - spread);
    const auto last = static_cast<std::int64_t>(middle + spread);
    bracket_.reset(first > 0 ? select_rank(sample.get(), size, first) : 0,
                   last < size ? select_rank(sample.get(), size, last) : infinity);
  }

  ONNXPROBE_DETAIL_RARE void count_errors() {
    if (kernels_.count_errors == nullptr)
      return pairing_.for_each_finite_error([&](double error) { bracket_.add(error); });
    BlockReader reader(pairing_, kernels_.codec);
    for (reader.seek(0, pairing_.tile_count()); reader.next();) {
      kernels_.count_errors(reader.block(), reader.stretch().count, bracket_);
    }
  }

  const Pairing& pairing_;
  const Kernels& kernels_;
  Bracket bracket_;
  /// Whether the bracket holds the counts of a pass that `find` has not seen yet.
  bool is_counted_ = false;
};

}  // namespace onnxprobe::detail::compare
