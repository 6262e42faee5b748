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
  /// Reaching a place in memory costs far more than reading on, so each draw takes this many neighbouring pairs.
  static constexpr std::int64_t draw_length = 8;
  /// A pair costs far more in the sample than in a pass, so the first sample is small: one pair in 16, up to a limit.
  static constexpr std::int64_t pairs_per_draw = 16 * draw_length;
  static constexpr std::int64_t first_draws = 1 << 13;
  static constexpr std::int64_t draws_together = 32;
  /// The bracket's reach to either side, in standard deviations of the quantile's rank in the sample, and in further
  /// ranks for tiny samples. Missing the answer only costs more passes.
  static constexpr double reach_deviations = 3;
  static constexpr double reach_ranks = 2;

  /// Takes ever larger samples, until the errors inside the bracket are likely to fit its room.
  ONNXPROBE_DETAIL_RARE void start_from_sample(double share) {
    const std::int64_t count = pairing_.expected().count();
    // The sample borrows that room, and `rank_variance` needs one more number for each draw.
    const std::int64_t most_draws = std::min(count / pairs_per_draw, bracket_.capacity() / (draw_length + 1));
    double* const sample = bracket_.kept();
    for (std::int64_t draws = std::min(first_draws, most_draws);; draws = std::min(4 * draws, most_draws)) {
      const auto size = static_cast<double>(take_sample(draws, sample));
      const double variance = std::max(rank_variance(share, draws, sample), size * share * (1 - share));
      const double reach = reach_deviations * std::sqrt(variance) + reach_ranks;
      if (draws < most_draws &&
          2 * reach * static_cast<double>(count) > size * static_cast<double>(bracket_.capacity()) && size > 0)
        continue;
      const auto end_at = [&](double rank, double beyond) {
        return rank >= 1 && rank < size ? select_rank(sample, draws * draw_length, static_cast<std::int64_t>(rank))
                                        : beyond;
      };
      return bracket_.reset(end_at(share * size - reach, 0), end_at(share * size + reach, infinity));
    }
  }

  /// Writes `draw_length` errors for each draw. Infinity stands in for a pair that is not finite, or beyond a tile's
  /// end.
  /// @return The number of finite errors.
  ONNXPROBE_DETAIL_RARE std::int64_t take_sample(std::int64_t draws, double* sample) const {
    std::int64_t size = 0;
    std::uint64_t state = 0;
    const std::int64_t tiles = pairing_.tile_count();
    const std::int64_t places = (pairing_.tile_size() + draw_length - 1) / draw_length;
    // The draws go through the tiles in order. Several are asked of memory at once, so that their waits overlap.
    for (std::int64_t done = 0; done < draws; done += draws_together) {
      std::array<Stretch, draws_together> drawn;
      std::array<std::uintptr_t, 2 * draws_together> addresses;
      const auto count = static_cast<std::size_t>(std::min(draws_together, draws - done));
      for (std::size_t i = 0; i < count; ++i) {
        const Tile tile =
            pairing_.tile(((done + static_cast<std::int64_t>(i)) * tiles + draw_below(tiles, state)) / draws);
        const std::int64_t first = draw_below(places, state) * draw_length;
        drawn[i] = {tile, first, std::min(draw_length, tile.count() - first)};
        const Pairing::Batch batch = pairing_.batch(drawn[i]);
        addresses[2 * i] = batch.expected.address();
        addresses[2 * i + 1] = batch.actual.address();
      }
      for (std::size_t i = 0; i < 2 * count; ++i) prefetch(addresses[i]);
      for (std::size_t i = 0; i < count; ++i) {
        double* const end = sample + draw_length;
        pairing_.judge_each(drawn[i], [&](const Judged& pair, std::int64_t /*position*/) {
          if (!is_finite(pair.error) || !pair.finite()) return;
          *sample++ = pair.error;
          ++size;
        });
        while (sample != end) *sample++ = infinity;
      }
    }
    return size;
  }

  /// Estimates the variance of the quantile's rank in the sample, which grows if neighbours have like errors. It is
  /// half the sum of the squared steps, from draw to draw, in the number of errors below the quantile.
  ONNXPROBE_DETAIL_RARE static double rank_variance(double share, std::int64_t draws, double* sample) {
    double* const one_of_each = sample + draws * draw_length;
    std::int64_t size = 0;
    for (std::int64_t i = 0; i < draws; ++i) {
      one_of_each[size] = sample[i * draw_length + i % draw_length];
      size += is_finite(one_of_each[size]) ? 1 : 0;
    }
    if (size == 0) return 0;
    const double guess = select_rank(one_of_each, size, rank_of_share(share, size) - 1);
    // Errors that equal the guess may belong to either side of it.
    std::array<double, 2> squares{};
    std::array<double, 2> last{};
    for (std::int64_t i = 0; i < draws; ++i) {
      std::int64_t finite = 0;
      std::array<std::int64_t, 2> below{};
      for (const double* const end = sample + draw_length; sample != end; ++sample) {
        finite += is_finite(*sample) ? 1 : 0;
        below[0] += *sample < guess ? 1 : 0;
        below[1] += *sample <= guess ? 1 : 0;
      }
      for (std::size_t side = 0; side < 2; ++side) {
        const double surplus = static_cast<double>(below[side]) - share * static_cast<double>(finite);
        const double step = surplus - std::exchange(last[side], surplus);
        squares[side] += step * step;
      }
    }
    return std::max(squares[0], squares[1]) / 2;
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
