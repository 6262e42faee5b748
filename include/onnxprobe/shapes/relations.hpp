#pragma once

// Explains the sizes of one axis by those of others.

#include <algorithm>
#include <onnxprobe/shapes/dynamic_shapes.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace onnxprobe::detail::shapes {

/// Sizes beyond this take no part in arithmetic, so that none overflows.
inline constexpr std::int64_t largest_related_size = std::int64_t{1} << 30U;

/// Formulas are tried on pairs of symbols, so their time grows with the square of this. Models have fewer than ten.
inline constexpr std::size_t most_related_symbols = 24;

struct Relation {
  Dimension dim;
  /// How many more calls, each with new sizes, would prove it.
  std::size_t calls_lacking = 0;
};

/// Tries formulas on `sizes`, simplest first.
///
/// Any two points lie on a line, so a formula is proven by three different combinations of its symbols, and by four if
/// it is one that a constant has to complete. Two different sizes prove that axes are equal.
class RelationSearch {
 public:
  RelationSearch(const Sizes& sizes, std::span<const Sizes> symbols) : sizes_(sizes), symbols_(symbols) {
    for (std::size_t call = 0; call < sizes.size(); ++call) {
      if (sizes[call] != absent) calls_.push_back(call);
    }
    for (std::size_t symbol = 0; symbol < symbols.size(); ++symbol) {
      const auto usable = [&](std::size_t call) {
        return symbols[symbol][call] != absent && symbols[symbol][call] <= largest_related_size;
      };
      if (std::all_of(calls_.begin(), calls_.end(), usable)) usable_.push_back(symbol);
    }
  }

  /// The relation that lacks the fewest calls, if any fits.
  std::optional<Relation> best() && {
    for (std::size_t a = 0; a < symbols_.size(); ++a) {
      const auto equal = [&](std::size_t call) { return symbols_[a][call] == sizes_[call]; };
      if (std::all_of(calls_.begin(), calls_.end(), equal)) consider({.symbols = {a}}, 2);
    }
    for_each_pair([&](std::size_t a, std::size_t b) { consider({.symbols = {a, b}}, 3); });
    for (const std::size_t a : usable_) consider_line(a);
    for_each_pair([&](std::size_t a, std::size_t b) { consider({.symbols = {a, b}, .is_product = true}, 3); });
    for_each_pair([&](std::size_t a, std::size_t b) {
      const std::size_t call = calls_[0];
      consider({.symbols = {a, b}, .offset = sizes_[call] - symbols_[a][call] - symbols_[b][call]}, 4);
    });
    return std::move(best_);
  }

 private:
  [[nodiscard]] bool proven() const { return best_ && best_->calls_lacking == 0; }

  template <class Visit>
  void for_each_pair(const Visit& visit) {
    for (std::size_t i = 0; i < usable_.size() && !proven(); ++i) {
      for (std::size_t j = i + 1; j < usable_.size(); ++j) visit(usable_[i], usable_[j]);
    }
  }

  void consider_line(std::size_t symbol) {
    const Sizes& values = symbols_[symbol];
    const std::size_t first = calls_[0];
    const auto other =
        std::find_if(calls_.begin(), calls_.end(), [&](auto call) { return values[call] != values[first]; });
    if (other == calls_.end()) return;
    const std::int64_t factor = (sizes_[*other] - sizes_[first]) / (values[*other] - values[first]);
    if (factor < 1 || factor > largest_related_size) return;
    const std::int64_t offset = sizes_[first] - factor * values[first];
    consider({.symbols = {symbol}, .factor = factor, .offset = offset}, factor != 1 && offset != 0 ? 4 : 3);
  }

  void consider(const Dimension& dim, std::size_t points_needed) {
    if (proven()) return;
    for (const std::size_t call : calls_) {
      if (size_at(dim, [&](std::size_t symbol) { return symbols_[symbol][call]; }) != sizes_[call]) return;
    }
    std::set<std::pair<std::int64_t, std::int64_t>> points;
    for (const std::size_t call : calls_)
      points.emplace(symbols_[dim.symbols.front()][call], symbols_[dim.symbols.back()][call]);
    // A symbol that never moves would fit as well as any constant.
    const auto moves = [&](std::size_t symbol) {
      const auto differs = [&](std::size_t call) { return symbols_[symbol][call] != symbols_[symbol][calls_[0]]; };
      return std::any_of(calls_.begin(), calls_.end(), differs);
    };
    if (!moves(dim.symbols.front()) || !moves(dim.symbols.back())) return;
    const std::size_t lacking = points_needed - std::min(points_needed, points.size());
    if (!best_ || lacking < best_->calls_lacking) best_ = {dim, lacking};
  }

  const Sizes& sizes_;
  std::span<const Sizes> symbols_;
  std::vector<std::size_t> calls_;
  std::vector<std::size_t> usable_;
  std::optional<Relation> best_;
};

}  // namespace onnxprobe::detail::shapes
