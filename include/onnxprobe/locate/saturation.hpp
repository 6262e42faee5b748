#pragma once

// Finds a quantiser that rounds correctly, but to a range that does not suit its tensor.

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/locate/sweep.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::locate {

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

struct FlatSlice {
  std::size_t axis;
  std::int64_t index;
  /// Of the exact values.
  double mean;
};

/// The slices, at one index of one axis, in which `exact` varies and `coarse` does not.
inline std::vector<FlatSlice> flattened_slices(const Tensor& exact, const Tensor& coarse) {
  // Fewer values may be equal by chance.
  constexpr std::int64_t fewest_elements = 8;
  std::vector<FlatSlice> slices;
  const Tensor left = reshaped(exact, exact.shape());
  const Tensor right = reshaped(coarse, exact.shape());
  for (std::size_t axis = 0; axis < left.rank(); ++axis) {
    const std::int64_t length = left.shape()[axis];
    for (std::int64_t index = 0; length > 1 && left.count() / length >= fewest_elements && index < length; ++index) {
      const auto summary_of = [&](const Tensor& whole) {
        Shape shape = whole.shape();
        shape[axis] = 1;
        const std::int64_t skip =
            index * whole.view().strides()[axis] * static_cast<std::int64_t>(element_size(whole.dtype()));
        return summarize(
            {static_cast<const std::byte*>(whole.view().data()) + skip, whole.dtype(), shape, whole.view().strides()});
      };
      const Summary rounded = summary_of(right);
      if (rounded.min != rounded.max) continue;
      const Summary wanted = summary_of(left);
      if (wanted.min < wanted.max) slices.push_back({axis, index, wanted.mean});
    }
  }
  return slices;
}

class SaturationSearch {
 public:
  SaturationSearch(Sweep& sweep, const State& state) : state_(state) {
    const Flow& flow = sweep.lab.flow;
    for (const Id node : sweep.steps) {
      const graph::FlowNode& own = flow.nodes[node];
      const Id quantizer = graph::is_op(*own.proto, "DequantizeLinear") ? flow.values[own.inputs[0]].maker : no_id;
      if (quantizer == no_id || own.is_constant || !graph::is_op(*flow.nodes[quantizer].proto, "QuantizeLinear"))
        continue;
      const Kept& codes = state[own.inputs[0]].value;
      if (!codes.is_tensor() || is_packed(codes.dtype()) || state[own.outputs[0]].value.count() == 0) continue;
      if (auto grid = trace::grid_of(sweep.lab, node, sweep.inputs_of(state, node), codes.tensor())) {
        pairs_.push_back({{quantizer, node}, own.outputs[0], codes.dtype(), std::move(*grid)});
      }
    }
  }

  /// The first quantiser that flattens what one of these wrong outputs has flat.
  std::optional<Saturation> flattening(const Value& expected, const Value& actual) {
    if (pairs_.empty() || !trace::takes_noise(expected) || !trace::takes_noise(actual) ||
        expected.tensor().shape() != actual.tensor().shape())
      return std::nullopt;
    const std::vector<FlatSlice> lost = flattened_slices(expected.tensor(), actual.tensor());
    for (const Pair& pair : lost.empty() ? std::span<Pair>() : pairs_) {
      const Tensor exact = state_[pair.result].value.tensor();
      for (const FlatSlice& slice : flattened_slices(exact, pair.grid.quantized(exact, pair.codes))) {
        const auto is_same = [&](const FlatSlice& other) {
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
      double outside = 0;
      trace::for_each_pair(exact, exact, [&](std::size_t i, double value, double) {
        const auto position = static_cast<std::int64_t>(i);
        outside += value >= trace::mask_below &&
                           std::abs(pair.grid.clipped(value, position) - value) > std::abs(pair.grid.step(position))
                       ? 1
                       : 0;
      });
      shares.push_back(pair.saturation.clipped = outside / static_cast<double>(exact.count()));
    }
    if (shares.empty()) return std::nullopt;
    Saturation worst = pairs_[static_cast<std::size_t>(std::ranges::max_element(shares) - shares.begin())].saturation;
    std::ranges::sort(shares);
    worst.usual = shares.size() > 1 ? shares[(shares.size() - 1) / 2] : 0;
    return worst.clipped > std::max(trace::least_saturation, times_the_usual * worst.usual) ? std::optional(worst)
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

inline Finding saturation_finding(const Flow& flow, const Saturation& found) {
  const onnx::NodeProto& node = *flow.nodes[found.quantizer].proto;
  if (found.flattened) {
    return {"saturation", node.name(),
            concat(graph::describe_node(node), " turns all values at index ", found.flattened->second, " of axis ",
                   found.flattened->first, " into one, and the output has lost them too"),
            "one scale cannot serve values of such different sizes: leave this tensor in float, or quantise its parts "
            "before they are joined"};
  }
  return {"saturation", node.name(),
          concat(graph::describe_node(node), " clips ", number_text(100 * found.clipped, 3),
                 "% of its values, where other quantisers clip ", number_text(100 * found.usual, 3), '%'),
          "calibrate on inputs like these, and see that its scale is the one that calibration gave"};
}

}  // namespace onnxprobe::detail::locate
