#pragma once

// Pairs as many rows of two tables as their limits allow, one to one, and the nearest first.

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace onnxprobe::detail::compare {

inline constexpr std::size_t no_row = static_cast<std::size_t>(-1);

/// The columns that one leaf has in each row.
struct Columns {
  std::size_t first = 0;
  std::size_t count = 0;
  Limits limits = {};
  /// The usual size of its values, so that every leaf has a like share in a distance.
  double scale = 1;
  /// If not empty, each column's own limits.
  std::vector<Limits> own_limits = {};

  [[nodiscard]] const Limits& limits_of(std::size_t column) const {
    return own_limits.empty() ? limits : own_limits[column - first];
  }
};

template <class WhenUsed>
class Matching {
 public:
  using Rows = std::vector<std::size_t>;

  /// Both tables are row-major. They and the leaves must outlive it.
  Matching(std::span<const double> expected, std::span<const double> actual, const std::vector<Columns>& leaves)
      : leaves_(leaves),
        width_(leaves.back().first + leaves.back().count),
        expected_(expected),
        actual_(actual),
        partners_(expected.size() / width_, no_row),
        owners_(actual.size() / width_, no_row) {
    choose_key();
    order_ = sorted(actual_);
    const Rows rows = sorted(expected_);
    pair_equal_rows(rows);
    pair_nearest_rows(rows);
    pair_remaining_rows(rows);
  }

  /// For each expected row, its actual one, or `no_row`.
  [[nodiscard]] Rows partners() const {
    Rows rows = partners_;
    for (std::size_t& row : rows) row = row == no_row ? no_row : order_[row];
    return rows;
  }

  [[nodiscard]] bool matches_in(const Columns& leaf, std::size_t expected_row, std::size_t actual_row) const {
    for (std::size_t column = leaf.first; column < leaf.first + leaf.count; ++column) {
      if (!judge(expected_[expected_row * width_ + column], actual_[actual_row * width_ + column],
                 leaf.limits_of(column))
               .match)
        return false;
    }
    return true;
  }

  /// The root mean square of the differences in one leaf, as a share of its scale.
  [[nodiscard]] double distance_in(const Columns& leaf, std::size_t expected_row, std::size_t actual_row) const {
    double sum = 0;
    for (std::size_t column = leaf.first; column < leaf.first + leaf.count; ++column) {
      const double gap =
          (actual_[actual_row * width_ + column] - expected_[expected_row * width_ + column]) / leaf.scale;
      if (is_finite(gap)) sum += gap * gap;
    }
    return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(leaf.count, 1)));
  }

  [[nodiscard]] double distance(std::size_t expected_row, std::size_t actual_row) const {
    double sum = 0;
    for (const Columns& leaf : leaves_) sum += distance_in(leaf, expected_row, actual_row);
    return sum;
  }

 private:
  /// Visits places in order, and jumps over those that have been taken out.
  class Places {
   public:
    explicit Places(std::size_t count) : next_(count + 1) { std::iota(next_.begin(), next_.end(), 0); }
    void take(std::size_t place) { next_[place] = place + 1; }

    std::size_t from(std::size_t place) {
      while (next_[place] != place) place = next_[place] = next_[next_[place]];
      return place;
    }

   private:
    Rows next_;
  };

  static double orderable(double number) { return is_nan(number) ? infinity : number; }

  /// The key is the column that best tells rows apart, since only rows with a matching key need to be tried.
  void choose_key() {
    constexpr std::size_t columns_of_each_leaf = 8;
    std::size_t most = 0;
    std::vector<double> values(partners_.size());
    for (const Columns& leaf : leaves_) {
      const std::size_t tried = std::min(leaf.count, columns_of_each_leaf);
      for (std::size_t i = 0; i < tried; ++i) {
        const std::size_t column = leaf.first + i * leaf.count / tried;
        for (std::size_t row = 0; row < values.size(); ++row) values[row] = orderable(expected_[row * width_ + column]);
        std::sort(values.begin(), values.end());
        std::size_t distinct = 1;
        for (std::size_t row = 1, last = 0; row < values.size(); ++row) {
          if (judge(values[last], values[row], leaf.limits_of(column)).match) continue;
          last = row;
          ++distinct;
        }
        if (distinct > most) std::tie(most, key_, key_limits_) = std::tuple(distinct, column, leaf.limits_of(column));
      }
    }
  }

  /// By the key, and then by the other columns.
  [[nodiscard]] bool is_before(const double* one, const double* other) const {
    if (orderable(one[key_]) != orderable(other[key_])) return orderable(one[key_]) < orderable(other[key_]);
    return std::lexicographical_compare(one, one + width_, other, other + width_,
                                        [](double left, double right) { return orderable(left) < orderable(right); });
  }

  [[nodiscard]] Rows sorted(std::span<const double> table) const {
    Rows rows(table.size() / width_);
    std::iota(rows.begin(), rows.end(), 0);
    std::sort(rows.begin(), rows.end(), [&](std::size_t one, std::size_t other) {
      return is_before(&table[one * width_], &table[other * width_]) ||
             (one < other && !is_before(&table[other * width_], &table[one * width_]));
    });
    return rows;
  }

  [[nodiscard]] const double* at(std::size_t place) const { return &actual_[order_[place] * width_]; }

  template <class Predicate>
  [[nodiscard]] std::size_t first_place_without(const Predicate& holds) const {
    const auto found = std::partition_point(order_.begin(), order_.end(),
                                            [&](std::size_t row) { return holds(&actual_[row * width_]); });
    return static_cast<std::size_t>(found - order_.begin());
  }

  /// The places whose key may match that of the row.
  [[nodiscard]] std::pair<std::size_t, std::size_t> window_of(std::size_t row) const {
    // The exact rule decides. This must only not be narrower, however it rounds.
    constexpr double slack = 1e-9;
    const double key = orderable(expected_[row * width_ + key_]);
    const double reach = is_finite(key) ? key_limits_.allowed(std::abs(key)) * (1 + slack) : 0;
    return {first_place_without([&](const double* other) { return orderable(other[key_]) < key - reach; }),
            first_place_without([&](const double* other) { return orderable(other[key_]) <= key + reach; })};
  }

  [[nodiscard]] bool matches(std::size_t row, std::size_t place) const {
    return std::all_of(leaves_.begin(), leaves_.end(),
                       [&](const Columns& leaf) { return matches_in(leaf, row, order_[place]); });
  }

  void join(std::size_t row, std::size_t place) {
    partners_[row] = place;
    owners_[place] = row;
  }

  /// Padding makes many rows equal, which would crowd each other out of the next step.
  void pair_equal_rows(const Rows& rows) {
    std::size_t place = 0;
    for (const std::size_t row : rows) {
      const double* wanted = &expected_[row * width_];
      while (place < order_.size() && is_before(at(place), wanted)) ++place;
      if (place < order_.size() && !is_before(wanted, at(place)) && matches(row, place)) join(row, place++);
    }
  }

  void pair_nearest_rows(const Rows& rows) {
    // Of the matching rows whose keys are nearest. More would only matter among that many near duplicates.
    constexpr std::size_t most_rivals = 16;
    std::vector<std::tuple<double, std::size_t, std::size_t>> edges;
    for (const std::size_t row : rows) {
      if (partners_[row] != no_row) continue;
      const auto [first, end] = window_of(row);
      std::size_t above =
          first_place_without([&](const double* other) { return is_before(other, &expected_[row * width_]); });
      std::size_t below = above;
      const std::size_t enough = edges.size() + most_rivals;
      const auto consider = [&](std::size_t place) {
        if (owners_[place] == no_row && matches(row, place))
          edges.emplace_back(distance(row, order_[place]), row, place);
      };
      while (edges.size() < enough && (above < end || below > first)) {
        if (above < end) consider(above++);
        if (below > first) consider(--below);
      }
    }
    std::sort(edges.begin(), edges.end());
    for (const auto& [gap, row, place] : edges) {
      if (partners_[row] == no_row && owners_[place] == no_row) join(row, place);
    }
  }

  /// A row whose matches are all taken gets one whose owner can move on to another. That makes the pairing a largest.
  void pair_remaining_rows(const Rows& rows) {
    Places vacant(order_.size());
    for (std::size_t place = 0; place < order_.size(); ++place) {
      if (owners_[place] != no_row) vacant.take(place);
    }
    // What a search has seen in vain leads nowhere in later ones either.
    Places unseen(order_.size());
    Rows reached_from(order_.size(), no_row);
    for (const std::size_t row : rows) {
      if (partners_[row] != no_row) continue;
      std::size_t place = find_vacancy(row, vacant, unseen, reached_from);
      if (place == no_row) continue;
      vacant.take(place);
      if (reached_from[place] != row) unseen = Places(order_.size());
      while (place != no_row) {
        const std::size_t mover = reached_from[place];
        const std::size_t left = partners_[mover];
        join(mover, place);
        place = left;
      }
    }
  }

  std::size_t find_vacancy(std::size_t start, Places& vacant, Places& unseen, Rows& reached_from) const {
    Rows queue{start};
    for (std::size_t i = 0; i < queue.size(); ++i) {
      const std::size_t row = queue[i];
      const auto [first, end] = window_of(row);
      for (std::size_t place = vacant.from(first); place < end; place = vacant.from(place + 1)) {
        if (!matches(row, place)) continue;
        reached_from[place] = row;
        return place;
      }
      for (std::size_t place = unseen.from(first); place < end; place = unseen.from(place + 1)) {
        if (owners_[place] == no_row || !matches(row, place)) continue;
        unseen.take(place);
        reached_from[place] = row;
        queue.push_back(owners_[place]);
      }
    }
    return no_row;
  }

  const std::vector<Columns>& leaves_;
  std::size_t width_;
  std::span<const double> expected_;
  std::span<const double> actual_;
  std::size_t key_ = 0;
  Limits key_limits_;
  /// The actual rows, sorted. A place is a position in it.
  Rows order_;
  /// The place of each expected row, and the expected row of each place.
  Rows partners_;
  Rows owners_;
};

}  // namespace onnxprobe::detail::compare
