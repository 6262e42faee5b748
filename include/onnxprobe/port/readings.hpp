#pragma once

// Holds each tap to its nearest tensor in the reference: by that tensor's floor, or by the user's tolerance.

#include <algorithm>
#include <map>
#include <numeric>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/port/floors.hpp>
#include <onnxprobe/store/taps.hpp>
#include <span>
#include <vector>

namespace onnxprobe::detail::port {

/// What one tap shows by itself.
struct Reading {
  Counterpart counterpart = {};
  /// The coarsest dtype of the taps up to this one, since the port may have gone on from any of them.
  DType computed_in = DType::float32;
  bool is_right = false;
  /// Absent where no floor was needed, or none applies.
  std::optional<double> multiple = {};
  /// It is right, and a broken port would not have made it so.
  bool vouches = false;
};

class Readings {
 public:
  Readings(Reference& source, const Taps& given, const judge::Limits& limits)
      : reference(source), taps(given.all()), counterparts(source), floors(source), limits_(limits) {}

  void read_all() {
    DType coarsest = DType::float32;
    for (const Tap& tap : taps) {
      if (trace::takes_noise(tap.tensor.dtype())) coarsest = trace::coarser(coarsest, tap.tensor.dtype());
      SampledTap sampled(tap.tensor);
      all.push_back({counterparts.quickly(sampled), coarsest});
    }
    std::vector<std::size_t> positions(taps.size());
    std::iota(positions.begin(), positions.end(), 0);
    judge_with(trace::usual_runs, positions);
    // Three runs may put a floor too low by this factor.
    constexpr double close_call = 2 * trace::floor_margin;
    std::erase_if(positions,
                  [&](std::size_t i) { return all[i].is_right || all[i].multiple.value_or(infinity) > close_call; });
    judge_with(trace::careful_runs, positions);
  }

  /// Holds the tap to this counterpart from now on.
  void hold(std::size_t position, const Counterpart& counterpart) {
    Reading& reading = all[position];
    reading = {counterpart, reading.computed_in};
    if (!counterpart.is_near()) return;
    const Tensor expected = counterparts.values_of(counterpart.piece);
    const Tensor actual = laid_out(position);
    if (!is_by_floor(position)) {
      const std::string& name = taps[position].name;
      reading.is_right =
          judge::compare_outputs(dict(kw(name, expected)), dict(kw(name, with_masks_of(expected, actual))),
                                 limits_.tolerance, options_for(name))
              .match();
    } else if (counterpart.distance == 0) {
      reading.is_right = true;
    } else {
      const judge::Agreed agreed = floors.agree(counterpart.piece, expected, actual, reading.computed_in);
      reading.is_right = judge::agrees(agreed.agreement);
      reading.multiple = agreed.multiple;
    }
    reading.vouches = reading.is_right && is_telling(counterpart.piece, expected);
  }

  /// The tap in the shape of its counterpart.
  [[nodiscard]] Tensor laid_out(std::size_t position) const {
    return all[position].counterpart.laid_out(trace::as_real(taps[position].tensor));
  }

  [[nodiscard]] bool is_by_floor(std::size_t position) const {
    const judge::IsAutomatic is_automatic = limits_.is_automatic();
    return is_automatic && is_automatic(Path{{Key(taps[position].name)}});
  }

  /// The counterparts of the taps from `first` to `last` that vouch.
  [[nodiscard]] std::vector<Piece> vouching(std::size_t first, std::size_t last) const {
    std::vector<Piece> pieces;
    for (const Reading& reading : std::span(all).subspan(first, last - first)) {
      if (reading.vouches) pieces.push_back(reading.counterpart.piece);
    }
    return pieces;
  }

  Reference& reference;
  const std::span<const Tap> taps;
  Counterparts counterparts;
  Floors floors;
  std::vector<Reading> all;

 private:
  void judge_with(std::size_t runs, const std::vector<std::size_t>& positions) {
    std::map<DType, Ids> wanted;
    for (const std::size_t i : positions) {
      const Counterpart& counterpart = all[i].counterpart;
      if (counterpart.is_near() && counterpart.distance > 0 && is_by_floor(i))
        wanted[all[i].computed_in].push_back(counterpart.piece.tensor);
    }
    for (const auto& [dtype, ids] : wanted) floors.measure(ids, dtype, runs);
    for (const std::size_t i : positions) hold(i, Counterpart(all[i].counterpart));
  }

  /// `compare` refuses a rule that names none of its leaves.
  [[nodiscard]] CompareOptions options_for(const std::string& name) const {
    CompareOptions options = limits_.options;
    std::erase_if(options.per_leaf,
                  [&](const LeafTolerance& rule) { return !compare::pattern_covers(rule.pattern, Path{{Key(name)}}); });
    return options;
  }

  /// A copy of an input or a weight shows nothing, nor does a buffer of zeros, nor a number that may fit by chance.
  [[nodiscard]] bool is_telling(const Piece& piece, const Tensor& values) const {
    constexpr std::int64_t fewest_elements = 4;
    const graph::Edge& edge = reference.graph.values[piece.tensor];
    const Summary summary = summarize(values.view());
    if (edge.maker == no_id || edge.is_constant || trace::fingerprint_of(values.view()).non_finite == values.count())
      return false;
    return edge.is_output || (values.count() >= fewest_elements && summary.min < summary.max);
  }

  const judge::Limits& limits_;
};

}  // namespace onnxprobe::detail::port
