#pragma once

// Finds the tensor of the reference that a tap stands for. Only values count: a tap may be flat or transposed, and may
// be one row of a tensor, as in a port that takes one token at a time.

#include <algorithm>
#include <map>
#include <numeric>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/judge/reference.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <optional>
#include <span>
#include <vector>

namespace onnxprobe::detail::port {

using graph::Graph;
using graph::Id;
using graph::Ids;
using graph::no_id;
using judge::Reference;

/// A tensor of the reference, or one index of one of its axes.
struct Piece {
  Id tensor = no_id;
  /// Without axes of size 1.
  Shape shape = {};
  std::optional<std::size_t> axis = {};
  std::int64_t index = 0;

  /// `whole` is any version of the tensor.
  [[nodiscard]] Tensor of(const Tensor& whole) const {
    const Tensor real = trace::as_real(whole);
    return reshaped(axis ? trace::slab(real, *axis, index, 1) : real, shape);
  }

  /// `whole`, with `values` in this piece's place.
  [[nodiscard]] Tensor put_into(const Tensor& whole, const Tensor& values) const {
    Shape full = whole.shape();
    if (axis) full[*axis] = 1;
    const Tensor part = reshaped(cast(values, whole.dtype()), full);
    return axis ? trace::with_slab(whole, part, *axis, index) : part;
  }
};

/// How a tap's elements come into the order of a piece: read with this shape, and then transposed.
struct Layout {
  Shape shape = {};
  Shape order = {};

  [[nodiscard]] Tensor turned(const Tensor& tap) const { return trace::transposed(reshaped(tap, shape), order); }
};

/// Whether joining neighbouring axes of `fine` gives `coarse`.
inline bool joins_into(const Shape& fine, const Shape& coarse) {
  std::int64_t joined = 1;
  std::size_t done = 0;
  for (const std::int64_t size : fine) {
    joined *= size;
    if (done < coarse.size() && joined == coarse[done]) std::tie(joined, done) = std::pair(1, done + 1);
  }
  return done == coarse.size();
}

/// Calls `visit(order, the shape in that order)` for each order of the axes but the given one.
template <class Visit>
void for_each_order(const Shape& shape, const Visit& visit) {
  // Six axes have 720 orders.
  constexpr std::size_t highest_rank = 5;
  Shape order = shape;
  std::iota(order.begin(), order.end(), 0);
  while (shape.size() <= highest_rank && std::next_permutation(order.begin(), order.end())) {
    Shape turned;
    for (const std::int64_t axis : order) turned.push_back(shape[static_cast<std::size_t>(axis)]);
    visit(order, turned);
  }
}

/// The first keeps the order. Others must suit the tap's shape: a [2,3] that holds a [3,2]'s elements is a mistake.
inline std::vector<Layout> layouts_between(const Shape& tap, const Shape& piece) {
  std::vector<Layout> layouts{{piece, {}}};
  for_each_order(piece, [&](const Shape& order, const Shape& turned) {
    Shape inverse = order;
    for (std::size_t axis = 0; axis < order.size(); ++axis)
      inverse[static_cast<std::size_t>(order[axis])] = static_cast<std::int64_t>(axis);
    if (joins_into(turned, tap)) layouts.push_back({turned, inverse});
  });
  for_each_order(tap, [&](const Shape& order, const Shape& turned) {
    if (tap.size() > piece.size() && joins_into(turned, piece)) layouts.push_back({tap, order});
  });
  return layouts;
}

struct Counterpart {
  Piece piece = {};
  Layout layout = {};
  double distance = trace::unrelated;

  [[nodiscard]] bool exists() const { return piece.tensor != no_id; }
  [[nodiscard]] bool is_near() const { return distance <= judge::farthest_match; }
  /// The tap, in the piece's shape.
  [[nodiscard]] Tensor laid_out(const Tensor& tap) const { return reshaped(layout.turned(tap), piece.shape); }
};

/// A tap, with samples of it in each layout that has been asked for.
class SampledTap {
 public:
  explicit SampledTap(const Tensor& tap)
      : values(reshaped(trace::as_real(tap), trace::without_ones(trace::as_real(tap).shape()))),
        print(trace::fingerprint_of(values.view())) {}

  /// From samples alone.
  Counterpart estimate(const Piece& piece, const trace::Fingerprint& wanted) {
    Counterpart best{piece, {}, infinity};
    for (const Turned& turned : layouts_for(piece.shape)) {
      const double distance = trace::sampled_error(wanted, [&](std::size_t i) { return turned.samples[i]; });
      if (distance < best.distance) std::tie(best.layout, best.distance) = std::pair(turned.layout, distance);
    }
    best.distance = std::max(best.distance, trace::gap_between(print, wanted));
    return best;
  }

  /// Against other values of the piece. Samples may all be zero, so every layout that they favour is measured.
  Counterpart measure(const Piece& piece, const Tensor& expected) {
    const trace::Fingerprint wanted = trace::fingerprint_of(expected.view());
    const auto sampled = [&](const Turned& turned) {
      return trace::sampled_error(wanted, [&](std::size_t i) { return turned.samples[i]; });
    };
    double least = infinity;
    for (const Turned& turned : layouts_for(piece.shape)) least = std::min(least, sampled(turned));
    Counterpart best{piece, {}, infinity};
    for (const Turned& turned : layouts_for(piece.shape)) {
      if (best.distance == 0 || sampled(turned) > least) continue;
      Counterpart next{piece, turned.layout};
      next.distance = trace::relative_error(expected.view(), next.laid_out(values).view(), wanted.magnitude);
      if (next.distance < best.distance) best = std::move(next);
    }
    return best;
  }

  /// Dense and real, without axes of size 1.
  const Tensor values;
  const trace::Fingerprint print;

 private:
  struct Turned {
    Layout layout;
    decltype(trace::Fingerprint::samples) samples = {};
  };

  const std::vector<Turned>& layouts_for(const Shape& shape) {
    std::vector<Turned>& known = layouts_[{shape.begin(), shape.end()}];
    if (!known.empty()) return known;
    for (const Layout& layout : layouts_between(values.shape(), shape)) {
      const Tensor turned = layout.turned(values);
      Turned& added = known.emplace_back(Turned{layout});
      for (std::size_t i = 0; i < added.samples.size(); ++i)
        added.samples[i] = element_as(turned.view(), trace::sample_position(i, turned.count()));
    }
    return known;
  }

  std::map<std::vector<std::int64_t>, std::vector<Turned>> layouts_;
};

class Counterparts {
 public:
  explicit Counterparts(Reference& reference) : reference_(reference) {}

  [[nodiscard]] Tensor values_of(const Piece& piece) const { return piece.of(reference_.value(piece.tensor).tensor()); }

  /// Looks only at the pieces that are nearest in magnitude, among which a right tap's is.
  Counterpart quickly(SampledTap& tap) {
    constexpr std::ptrdiff_t neighbours = 256;
    const std::vector<Printed>& all = of_count(tap.values.count());
    const auto middle = std::ranges::lower_bound(all, tap.print.magnitude, {}, magnitude_of);
    return nearest_among(
        tap, {middle - std::min(neighbours, middle - all.begin()), middle + std::min(neighbours, all.end() - middle)},
        [](const Piece&) { return true; });
  }

  template <class IsAllowed>
  Counterpart nearest(SampledTap& tap, const IsAllowed& is_allowed) {
    return nearest_among(tap, of_count(tap.values.count()), is_allowed);
  }

  /// The pieces of the tap's size that are allowed, in the graph's order.
  template <class IsAllowed>
  std::vector<Piece> pieces(const SampledTap& tap, const IsAllowed& is_allowed) {
    std::vector<Piece> found;
    for (const Printed& printed : of_count(tap.values.count())) {
      if (is_allowed(printed.piece)) found.push_back(printed.piece);
    }
    sort_by(found, [](const Piece& piece) { return std::pair(piece.tensor, piece.index); });
    return found;
  }

 private:
  struct Printed {
    Piece piece;
    trace::Fingerprint print;
  };

  static double magnitude_of(const Printed& printed) { return printed.print.magnitude; }

  void add(std::vector<Printed>& all, const Piece& piece, const Tensor& whole) const {
    all.push_back({piece, trace::fingerprint_of(piece.of(whole).view())});
  }

  /// Rows of the last axis would be features, which no port takes one at a time.
  void add_rows(std::vector<Printed>& all, Id id, const Shape& shape, std::int64_t count) const {
    // Among thousands of shorter rows, some would fit by chance.
    constexpr std::int64_t shortest_row = 8;
    if (count < shortest_row || reference_.graph.values[id].is_constant) return;
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
      Shape row = shape;
      row[axis] = 1;
      if (shape[axis] == 1 || checked_count(row) != count) continue;
      const Tensor whole = reference_.value(id).tensor();
      for (std::int64_t index = 0; trace::is_plain(whole) && index < shape[axis]; ++index)
        add(all, {id, trace::without_ones(row), axis, index}, whole);
    }
  }

  const std::vector<Printed>& of_count(std::int64_t count) {
    const auto [entry, is_new] = by_count_.try_emplace(count);
    std::vector<Printed>& all = entry->second;
    if (!is_new || count == 0) return all;
    for (const std::int64_t size : reference_.counts()) {
      for (const Id id : reference_.with_count(size)) {
        if (size != count && reference_.graph.values[id].stored != nullptr) continue;
        const trace::Kept& value = reference_.value(id);
        Shape shape = value.shape();
        if (is_complex(value.dtype())) shape.push_back(2);
        if (checked_count(shape) == count) add(all, {id, trace::without_ones(shape)}, value.tensor());
        add_rows(all, id, shape, count);
      }
    }
    sort_by(all, magnitude_of);
    return all;
  }

  template <class IsAllowed>
  Counterpart nearest_among(SampledTap& tap, std::span<const Printed> among, const IsAllowed& is_allowed) {
    // Samples may overstate a distance, but hardly by this factor. Those of sparse tensors look alike.
    constexpr double sampling_error = 3;
    constexpr std::size_t most_measured = 16;
    std::vector<Counterpart> guesses;
    for (const Printed& printed : among) {
      if (is_allowed(printed.piece)) guesses.push_back(tap.estimate(printed.piece, printed.print));
    }
    sort_by(guesses, [](const Counterpart& guess) { return std::pair(guess.distance, guess.piece.tensor); });
    std::vector<Counterpart> measured;
    double least = infinity;
    for (const Counterpart& guess : std::span(guesses).first(std::min(guesses.size(), most_measured))) {
      if (guess.distance > sampling_error * least) break;
      least = std::min(least, measured.emplace_back(tap.measure(guess.piece, values_of(guess.piece))).distance);
    }
    // Reshaping copies a tensor, and sums in another order differ in their last digits. The first copy is the source.
    constexpr double slack = 1 + 1e-9;
    std::erase_if(measured, [&](const Counterpart& one) { return one.distance > slack * least; });
    sort_by(measured, [](const Counterpart& one) { return one.piece.tensor; });
    return measured.empty() ? Counterpart() : measured.front();
  }

  Reference& reference_;
  /// Ascending in magnitude.
  std::map<std::int64_t, std::vector<Printed>> by_count_;
};

}  // namespace onnxprobe::detail::port
