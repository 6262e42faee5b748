#pragma once

// Finds the first tap that is wrong. One that is not right may also be a tensor that the reference never makes, such as
// a product before its bias, and the later taps tell the two apart.

#include <algorithm>
#include <map>
#include <onnxprobe/port/readings.hpp>
#include <onnxprobe/port/reproduce.hpp>
#include <optional>
#include <set>
#include <vector>

namespace onnxprobe::detail::port {

struct Suspect {
  std::size_t position;
  /// The pieces that it may stand for. Its reading holds the likeliest.
  std::vector<Piece> ends;
  /// The nodes between the right taps and those pieces, in order.
  Ids steps = {};
  std::optional<Reproduction> reproduction = {};
  bool were_slips_cut_short = false;
};

class FirstWrong {
 public:
  explicit FirstWrong(Readings& readings)
      : readings_(readings),
        reference_(readings.reference),
        graph_(reference_.graph),
        vouched_(graph_, readings.vouching(0, readings.all.size())) {}

  std::optional<Suspect> find() {
    std::optional<Suspect> first = next_from(0);
    if (!first) return first;
    explain(*first);
    if (first->reproduction || reading(first->position).counterpart.is_near()) return first;
    // If a slip reproduces the next wrong tap and not this one, this one is no tensor of the reference.
    std::optional<Suspect> second = next_from(first->position + 1);
    if (second) explain(*second);
    if (!second || !second->reproduction) return first;
    unmatched.insert(first->position);
    return second;
  }

  /// The taps that the reference has no tensor for.
  std::set<std::size_t> unmatched;
  /// Those among them that could as well be wrong, since no later tap depends on all that they might stand for.
  std::set<std::size_t> doubtful;

 private:
  /// Enough for the tensors of one size in a layer or two.
  static constexpr std::size_t most_ends = 32;

  [[nodiscard]] const Reading& reading(std::size_t position) const { return readings_.all[position]; }

  std::optional<Suspect> next_from(std::size_t first) {
    for (std::size_t position = first; position < readings_.all.size(); ++position) {
      if (reading(position).is_right) continue;
      if (std::optional<Suspect> suspect = examine(position)) return suspect;
      if (!reading(position).is_right) unmatched.insert(position);
    }
    return std::nullopt;
  }

  /// The first tap after `position` that fits the test; the number of taps if there is none.
  template <class Test>
  [[nodiscard]] std::size_t later(std::size_t position, const Test& test) const {
    do ++position;
    while (position < readings_.all.size() && !test(reading(position)));
    return position;
  }

  /// The rows at which the port may be: those of the right taps around this one. Empty if there are no such taps.
  [[nodiscard]] std::set<std::int64_t> rows_around(std::size_t position) const {
    const auto is_row = [](const Reading& other) { return other.vouches && other.counterpart.piece.axis; };
    std::set<std::int64_t> rows;
    const std::size_t next = later(position, is_row);
    if (next < readings_.all.size()) rows.insert(reading(next).counterpart.piece.index);
    while (position > 0 && !is_row(reading(position))) --position;
    if (!is_row(reading(position))) return rows;
    if (rows.empty()) rows.insert(reading(position).counterpart.piece.index + 1);
    rows.insert(reading(position).counterpart.piece.index);
    return rows;
  }

  /// The pieces that no right tap vouches for, and that the port can have made by then.
  std::vector<Piece> open_pieces(std::size_t position, const SampledTap& tap) {
    const std::set<std::int64_t> rows = rows_around(position);
    const std::size_t next = later(position, [](const Reading& other) { return other.vouches; });
    const Piece following = next < readings_.all.size() ? reading(next).counterpart.piece : Piece();
    const NodeSet too_late = nodes_after(graph_, following.tensor == no_id ? Ids() : Ids{following.tensor});
    return readings_.counterparts.pieces(tap, [&](const Piece& piece) {
      const bool is_same_row = !piece.axis || !following.axis || piece.index == following.index;
      return !vouched_.covers(piece) && !graph_.values[piece.tensor].is_constant &&
             (!piece.axis || rows.empty() || rows.contains(piece.index)) &&
             !(is_same_row && is_made_in(too_late, graph_, piece.tensor)) && is_source(piece.tensor);
    });
  }

  /// Whether it is no mere rearrangement of an earlier tensor.
  [[nodiscard]] bool is_source(Id id) const {
    const graph::Node& maker = *reference_.maker(id);
    const Id first = maker.inputs.empty() ? no_id : maker.inputs[0];
    return first == no_id || !only_moves(maker) || graph::job_of(maker.op()) == "gather" ||
           reference_.value(first).count() != reference_.value(id).count();
  }

  /// Where nothing is near, the piece with which the tap varies most alike, whatever its scale.
  Counterpart most_alike(SampledTap& tap, const std::vector<Piece>& pieces) {
    // By chance, the cosine of n elements is about one over the root of n.
    double best = 4 / std::sqrt(static_cast<double>(tap.values.count()));
    const auto is_shaped_alike = [&](const Piece& piece) { return piece.shape == tap.values.shape(); };
    const auto shaped = std::ranges::find_if(pieces.rbegin(), pieces.rend(), is_shaped_alike);
    const Piece& fallback = shaped != pieces.rend() ? *shaped : pieces.back();
    Counterpart found{fallback, {fallback.shape, {}}};
    for (const Piece& piece : pieces) {
      const Tensor values = readings_.counterparts.values_of(piece);
      const double sizes = size_of(values) * size_of(tap.values) * static_cast<double>(values.count());
      for (const Layout& layout : layouts_between(tap.values.shape(), piece.shape)) {
        double product = 0;
        trace::for_each_pair(values, layout.turned(tap.values), [&](std::size_t, double one, double other) {
          product += is_finite(one * other) && std::min(one, other) >= trace::mask_below ? one * other : 0;
        });
        if (std::abs(product) > best * sizes)
          std::tie(best, found) = std::pair(std::abs(product) / sizes, Counterpart{piece, layout});
      }
    }
    return found;
  }

  std::optional<Suspect> examine(std::size_t position) {
    SampledTap tap(readings_.taps[position].tensor);
    std::vector<Piece> open = open_pieces(position, tap);
    // A port that takes one token at a time makes the same tensor again for each.
    const Counterpart guess = reading(position).counterpart;
    if (open.empty() && guess.is_near() && guess.piece.axis &&
        excused_.contains({guess.piece.tensor, readings_.taps[position].source}))
      return std::nullopt;
    const std::set<std::pair<Id, std::int64_t>> is_open = [&] {
      std::set<std::pair<Id, std::int64_t>> keys;
      for (const Piece& piece : open) keys.emplace(piece.tensor, piece.index);
      return keys;
    }();
    const Counterpart nearest = readings_.counterparts.nearest(tap, [](const Piece&) { return true; });
    readings_.hold(position, nearest);
    if (reading(position).is_right) return std::nullopt;
    // A wrong step may leave a tensor about as near to its input as to what it should be.
    constexpr double about_as_near = 3;
    const Counterpart nearest_open = readings_.counterparts.nearest(
        tap, [&](const Piece& piece) { return is_open.contains({piece.tensor, piece.index}); });
    const bool prefers_open = nearest_open.is_near() && nearest_open.distance <= about_as_near * nearest.distance;
    if (prefers_open) readings_.hold(position, nearest_open);
    if (reading(position).is_right) return std::nullopt;
    open.resize(std::min(open.size(), most_ends));
    const bool is_plain = nearest.distance > trace::plainly_wrong(true);
    if (!prefers_open && !open.empty() && is_plain) return unrelated(position, tap, std::move(open));
    if (!nearest.is_near()) return std::nullopt;
    const Piece& piece = reading(position).counterpart.piece;
    if (is_another_tensor(position)) {
      excused_.emplace(piece.tensor, readings_.taps[position].source);
      return std::nullopt;
    }
    if (!is_plain) open.clear();
    open.insert(open.begin(), piece);
    return Suspect{position, std::move(open)};
  }

  std::optional<Suspect> unrelated(std::size_t position, SampledTap& tap, std::vector<Piece> open) {
    const std::size_t end = readings_.all.size();
    const auto is_spoiled = [&](const Reading& other) {
      return !other.is_right && other.counterpart.exists() && !vouched_.covers(other.counterpart.piece);
    };
    const std::size_t next = later(position, is_spoiled);
    // Garbage does not shrink to this on its way to the next tap.
    constexpr double far_too_small = 1e-4;
    if (next < end && reading(next).counterpart.distance < far_too_small) return std::nullopt;
    if (next == end && later(position, [](const Reading& other) { return other.vouches; }) < end) {
      doubtful.insert(position);
      return std::nullopt;
    }
    readings_.hold(position, most_alike(tap, open));
    return Suspect{position, std::move(open)};
  }

  /// Had the port gone on from this tap as from its counterpart, the next tap that depends on it would show that.
  bool is_another_tensor(std::size_t position) {
    const Counterpart& own = reading(position).counterpart;
    const NodeSet after = nodes_after(graph_, {own.piece.tensor});
    const std::size_t next = later(position, [&](const Reading& other) {
      const Piece& piece = other.counterpart.piece;
      return other.counterpart.is_near() && is_made_in(after, graph_, piece.tensor) &&
             reference_.value(piece.tensor).is_float() && (other.vouches || !other.is_right) &&
             (!piece.axis || !own.piece.axis || piece.index == own.piece.index);
    });
    const trace::Kept& whole = reference_.value(own.piece.tensor);
    if (next == readings_.all.size()) return false;
    const Counterpart& witness = reading(next).counterpart;
    const double seen = std::max(witness.distance, trace::roundoff(readings_.taps[next].tensor.dtype()) / 2);
    // Without an experiment: an error hardly shrinks so far within a few steps.
    constexpr double most_shrinking = 50;
    const bool is_far_larger = own.distance > most_shrinking * seen;
    if (!reference_.executor || !trace::takes_noise(whole.dtype())) return is_far_larger;
    const Tensor spliced = own.piece.put_into(whole.tensor(), readings_.laid_out(position));
    const graph::Values results =
        rerun(reference_, {.spliced = {{own.piece.tensor, spliced}}}, {witness.piece.tensor}).values;
    if (results.empty()) return is_far_larger;
    const Tensor result = witness.piece.of(results.begin()->second.tensor());
    // A large difference that changes nothing is a way of computing, as when a softmax subtracts the maximum.
    if (own.distance > trace::plainly_wrong(false) && reading(next).is_right &&
        judge::is_same(readings_.counterparts.values_of(witness.piece), result))
      return true;
    // A second fault may make up for a part of the first, so a wrong witness must be clearer.
    const double clearly_worse = reading(next).is_right ? 3 : 10;
    return trace::distance(result, readings_.laid_out(next)) > clearly_worse * seen;
  }

  [[nodiscard]] Ids steps_to(const std::vector<Piece>& ends, std::size_t position) const {
    Ids tensors;
    for (const Piece& end : ends) tensors.push_back(end.tensor);
    // Later taps may hide the fault, so they do not count. Nor does an earlier one that lies after the counterpart.
    std::vector<Piece> right = readings_.vouching(0, position);
    const NodeSet after = nodes_after(graph_, {ends[0].tensor});
    std::erase_if(right, [&](const Piece& piece) {
      return piece.tensor == ends[0].tensor || is_made_in(after, graph_, piece.tensor);
    });
    const Vouched before(graph_, right);
    Ids steps = graph_.cut(tensors, [](Id) { return false; }).nodes;
    std::erase_if(steps, [&](Id node) { return before.nodes_for(ends[0])[node] || graph_.nodes[node].is_constant; });
    return steps;
  }

  void explain(Suspect& suspect) {
    const Reading& own = reading(suspect.position);
    if (reference_.executor) {
      SampledTap tap(readings_.taps[suspect.position].tensor);
      const WrongTap wrong{tap, own.computed_in, own.counterpart, suspect.ends};
      Reproducer reproducer(reference_, readings_.floors, wrong);
      suspect.reproduction = reproducer.among(steps_to(suspect.ends, suspect.position));
      suspect.were_slips_cut_short = !suspect.reproduction && reproducer.is_cut_short();
    }
    if (suspect.reproduction) {
      Counterpart found = suspect.reproduction->counterpart;
      found.distance = trace::distance(readings_.counterparts.values_of(found.piece),
                                       found.laid_out(trace::as_real(readings_.taps[suspect.position].tensor)));
      readings_.hold(suspect.position, found);
    }
    suspect.steps = steps_to({own.counterpart.piece}, suspect.position);
  }

  Readings& readings_;
  Reference& reference_;
  const Graph& graph_;
  const Vouched vouched_;
  /// The tensors that the taps of a line were shown not to be.
  std::set<std::pair<Id, std::string>> excused_;
};

}  // namespace onnxprobe::detail::port
