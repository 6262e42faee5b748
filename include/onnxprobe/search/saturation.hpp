#pragma once

// Finds a quantiser that rounds correctly, but to a range that does not suit its tensor.

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/probes/saturation.hpp>
#include <onnxprobe/search/sweep.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::search {

struct Saturation {
  /// The QuantizeLinear, and a DequantizeLinear that reads it.
  Id quantizer;
  Id dequantizer;
  /// The share of the values that lie outside the range, and the median of that share among all quantisers.
  double clipped = 0;
  double usual = 0;
  /// Set if it turns all the values at one index of one axis into the same one.
  std::optional<std::pair<std::size_t, std::int64_t>> flattened = {};
};

class SaturationSearch {
 public:
  SaturationSearch(Sweep& sweep, const State& state) : state_(state) {
    const Graph& graph = sweep.executor.graph;
    for (const Id node : sweep.steps) {
      const graph::Node& candidate = graph.nodes[node];
      const Id quantizer =
          graph::is_op(*candidate.proto, "DequantizeLinear") ? graph.values[candidate.inputs[0]].maker : no_id;
      if (quantizer == no_id || candidate.is_constant || !graph::is_op(*graph.nodes[quantizer].proto, "QuantizeLinear"))
        continue;
      const Kept& codes = state[candidate.inputs[0]].value;
      if (!codes.is_tensor() || is_packed(codes.dtype()) || state[candidate.outputs[0]].value.count() == 0) continue;
      if (auto grid = trace::grid_of(sweep.executor, node, sweep.inputs_of(state, node), codes.tensor())) {
        pairs_.push_back({{quantizer, node}, candidate.outputs[0], codes.dtype(), std::move(*grid)});
      }
    }
  }

  /// The first quantiser that flattens what one of these wrong outputs has flat.
  std::optional<Saturation> flattening(const Value& expected, const Value& actual) {
    if (pairs_.empty() || !trace::takes_noise(expected) || !trace::takes_noise(actual) ||
        expected.tensor().shape() != actual.tensor().shape())
      return std::nullopt;
    const std::vector<probes::FlatSlice> lost = probes::flattened_slices(expected.tensor(), actual.tensor());
    if (lost.empty()) return std::nullopt;
    for (const Pair& pair : pairs_) {
      const Tensor exact = state_[pair.result].value.tensor();
      for (const probes::FlatSlice& slice : probes::flattened_slices(exact, pair.grid.quantized(exact, pair.codes))) {
        const auto is_same = [&](const probes::FlatSlice& other) {
          return std::abs(other.mean - slice.mean) <= 1e-2 * std::abs(other.mean);
        };
        if (std::ranges::none_of(lost, is_same)) continue;
        Saturation found = pair.saturation;
        found.flattened = {slice.axis, slice.index};
        return found;
      }
    }
    return std::nullopt;
  }

  /// The quantiser that clips most, if that is far more than the others do.
  std::optional<Saturation> clipping() {
    constexpr double times_the_usual = 10;
    std::vector<double> shares;
    for (Pair& pair : pairs_) {
      const Tensor exact = state_[pair.result].value.tensor();
      shares.push_back(pair.saturation.clipped = pair.grid.count_clipped(exact) / static_cast<double>(exact.count()));
    }
    if (shares.empty()) return std::nullopt;
    Saturation worst = pairs_[static_cast<std::size_t>(std::ranges::max_element(shares) - shares.begin())].saturation;
    std::ranges::sort(shares);
    worst.usual = shares.size() > 1 ? shares[(shares.size() - 1) / 2] : 0;
    return worst.clipped > std::max(probes::least_saturation, times_the_usual * worst.usual) ? std::optional(worst)
                                                                                             : std::nullopt;
  }

 private:
  struct Pair {
    Saturation saturation;
    /// The sweep holds its input there, unrounded.
    Id result;
    DType codes;
    trace::Grid grid;
  };

  const State& state_;
  std::vector<Pair> pairs_;
};

inline Finding saturation_finding(const Graph& graph, const Saturation& found) {
  const graph::Site& node = graph.nodes[found.quantizer].site;
  if (found.flattened) {
    return {"saturation", graph::place_of(node),
            concat(graph::describe_node(node), " turns all values at index ", found.flattened->second, " of axis ",
                   found.flattened->first, " into one, and the output has lost them too"),
            "one scale cannot serve values of such different sizes: leave this tensor in float, or quantise its parts "
            "before they are joined"};
  }
  return {"saturation", graph::place_of(node),
          concat(graph::describe_node(node), " clips ", number_text(100 * found.clipped, 3),
                 "% of its values, where other quantisers clip ", number_text(100 * found.usual, 3), '%'),
          "calibrate on inputs like these, and see that its scale is the one that calibration gave"};
}

}  // namespace onnxprobe::detail::search
