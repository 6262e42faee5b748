#pragma once

// Says what is wrong with a weight that the reference does not hold in the same form: a folded or a quantised one, or a
// rotary table.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <onnxprobe/search/trials.hpp>
#include <onnxprobe/trace/floor.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

/// For each channel of a Conv's result, the line that takes it nearest to the wanted one. Without `scales`, its slope
/// is 1.
inline cause::Fold fit_channels(const Tensor& result, const Tensor& wanted, bool scales) {
  cause::Fold fold;
  for (std::int64_t channel = 0; channel < result.shape()[1]; ++channel) {
    const Tensor from = trace::slab(result, 1, channel, 1).clone();
    const Tensor to = trace::slab(wanted, 1, channel, 1).clone();
    const double mean = trace::fingerprint_of(from.view()).mean;
    double along = 0;
    double length = 0;
    trace::for_each_pair(from, to, [&](std::size_t, double now, double goal) {
      along += (now - mean) * goal;
      length += (now - mean) * (now - mean);
    });
    const double factor = scales && length > 0 ? along / length : 1;
    if (scales) fold.factors.push_back(factor);
    fold.offsets.push_back(trace::fingerprint_of(to.view()).mean - factor * mean);
  }
  return fold;
}

/// Each slice of the first axis times its factor, plus its offset. Either list may be empty.
inline Tensor with_channels_changed(const Tensor& tensor, const std::vector<double>& factors,
                                    const std::vector<double>& offsets) {
  std::vector<double> numbers(static_cast<std::size_t>(tensor.count()));
  read_as(tensor.view(), 0, tensor.count(), numbers.data());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::size_t channel = i / (numbers.size() / static_cast<std::size_t>(tensor.shape()[0]));
    numbers[i] = numbers[i] * (factors.empty() ? 1 : factors[channel]) + (offsets.empty() ? 0 : offsets[channel]);
  }
  return cast(Tensor(std::move(numbers), tensor.shape()), tensor.dtype());
}

/// A normalisation scales and shifts each channel, so a wrong fold leaves just such an error.
inline std::optional<Cause> other_fold(Trials& trials, Id node) {
  // A line goes through any two elements.
  constexpr std::int64_t fewest_in_a_channel = 8;
  const graph::Node& conv = trials.graph.nodes[node];
  const Value result = trials.result_in(trials.mend.before);
  if (conv.op() != "Conv" || conv.outputs[0] != trials.mend.tensor() || !trials.is_comparable(result))
    return std::nullopt;
  const std::int64_t channels = result.tensor().shape()[1];
  const Value weight = trials.graph.stored_value(conv.inputs[1]);
  const bool has_bias = conv.inputs.size() > 2 && conv.inputs[2] != no_id;
  if (weight.is_none() || channels == 0 || result.tensor().count() < fewest_in_a_channel * channels)
    return std::nullopt;
  const Value bias = has_bias ? trials.graph.stored_value(conv.inputs[2])
                              : cast(Tensor(std::vector<float>(static_cast<std::size_t>(channels)), {channels}),
                                     weight.tensor().dtype());
  for (const bool scales : {false, true}) {
    if (bias.is_none()) break;
    cause::Fold fold = fit_channels(result.tensor(), trials.wanted.tensor(), scales);
    fold.weight = trials.graph.values[conv.inputs[1]].name;
    graph::Patch patch;
    if (scales) patch.set_constant(*conv.proto, 1, with_channels_changed(weight.tensor(), fold.factors, {}));
    patch.set_constant(*conv.proto, 2, with_channels_changed(bias.tensor(), fold.factors, fold.offsets));
    if (auto cause = trials.cause_if_it_mends(std::move(fold), node, std::move(patch))) return cause;
  }
  return std::nullopt;
}

/// Where a node takes the cosines of a rotary embedding, with the sines after them; 0 if it takes none.
inline std::size_t rotary_tables_of(const onnx::NodeProto& node) {
  if (node.op_type() == "GroupQueryAttention") return 7;
  return node.op_type() != "RotaryEmbedding" ? 0 : graph::is_default_domain(node.domain()) ? 1 : 2;
}

/// A fused node holds its tables ready, where PyTorch computes them from a frequency for each column. So they are made
/// anew, from the reference's tensors that may be such frequencies, and from the usual bases.
inline std::optional<Cause> other_rotary_base(Trials& trials, Id node) {
  const Ids& inputs = trials.graph.nodes[node].inputs;
  const std::size_t first = rotary_tables_of(*trials.graph.nodes[node].proto);
  const Value sines = first > 0 && first + 1 < inputs.size() ? trials.graph.stored_value(inputs[first + 1]) : Value();
  if (!sines.is_tensor() || sines.tensor().rank() != 2 || std::ranges::min(sines.tensor().shape()) < 2)
    return std::nullopt;
  const Shape& shape = sines.tensor().shape();
  const std::int64_t width = shape[1];
  std::set<std::vector<float>> choices;
  for (const Id id : trials.sweep.reference.with_count(width)) {
    const Kept& value = trials.sweep.reference.value(id);
    if (!value.is_float()) continue;
    const Tensor numbers = reshaped(cast(value.tensor(), DType::float32), {width});
    if (element_as(numbers.view(), 0) > element_as(numbers.view(), 1) && element_as(numbers.view(), width - 1) > 0)
      choices.emplace(numbers.data<float>(), numbers.data<float>() + width);
  }
  for (const double base : {1e4, 1e5, 5e5, 1e6}) {
    std::vector<float> frequencies;
    frequencies.reserve(static_cast<std::size_t>(width));
    for (std::int64_t i = 0; i < width; ++i)
      frequencies.push_back(static_cast<float>(std::pow(base, -static_cast<double>(i) / static_cast<double>(width))));
    choices.insert(frequencies);
  }
  const auto base_of = [&](double second_frequency) { return std::pow(second_frequency, -static_cast<double>(width)); };
  for (const std::vector<float>& frequencies : choices) {
    std::array<std::vector<float>, 2> tables;
    for (std::int64_t i = 0; i < sines.tensor().count(); ++i) {
      const std::int64_t position = i / width;
      const float angle = static_cast<float>(position) * frequencies[static_cast<std::size_t>(i % width)];
      tables[0].push_back(std::cos(angle));
      tables[1].push_back(std::sin(angle));
    }
    const std::map<Id, Tensor> constants{{inputs[first], cast(Tensor(tables[0], shape), sines.tensor().dtype())},
                                         {inputs[first + 1], cast(Tensor(tables[1], shape), sines.tensor().dtype())}};
    if (!trials.spend() || !trials.is_mended(trials.distance_in(trials.sweep.with_constants(
                               trials.mend.before, constants, {.nodes = &trials.mend.surroundings.nodes}))))
      continue;
    const cause::RotaryTables found{
        trials.graph.values[inputs[first]].name, trials.graph.values[inputs[first + 1]].name,
        base_of(std::asin(element_as(sines.tensor().view(), width + 1))), base_of(frequencies[1])};
    return trials.with_constants(found, node, constants);
  }
  return std::nullopt;
}

/// For a DequantizeLinear of a weight that makes the mend's tensor.
inline std::optional<cause::QuantizedWeight> dequantized_weight(Trials& trials, Id node) {
  const graph::Node& dequantizer = trials.graph.nodes[node];
  const Value result = trials.result_in(trials.mend.before);
  const Value codes = trials.graph.stored_value(dequantizer.inputs.at(0));
  if (dequantizer.op() != "DequantizeLinear" || dequantizer.outputs[0] != trials.mend.tensor() || codes.is_none() ||
      !trials.is_comparable(result))
    return std::nullopt;
  cause::QuantizedWeight found{{trials.graph.values[dequantizer.inputs[0]].name, result.tensor(),
                                trials.sweep.reference.graph.values[trials.mend.expected()].name,
                                trials.wanted.tensor()}};
  const std::optional<trace::Grid> grid = trace::grid_of(trials.sweep.executor, node, {}, codes.tensor());
  std::int64_t wrong = 0;
  trace::for_each_pair(trials.wanted.tensor(), result.tensor(), [&](std::size_t i, double wanted, double got) {
    const auto position = static_cast<std::int64_t>(i);
    const double step = grid ? std::abs(grid->step(position)) : 0;
    const double rounding = step + trace::same_within(result.tensor().dtype()) * std::abs(got);
    found.step = std::max(found.step, step);
    if (std::abs(got - wanted) <= rounding) return;
    ++wrong;
    found.saturated += grid && std::abs(grid->clipped(wanted, position) - got) <= rounding ? 1 : 0;
  });
  if (found.saturated < wrong) found.saturated = 0;
  return found;
}

/// For a quantised unit whose twin is a product with a weight: the weight that the unit stands for is what it makes of
/// the identity matrix.
inline std::optional<cause::QuantizedWeight> effective_weight(Trials& trials, Id node, const graph::Node& twin) {
  constexpr std::int64_t longest_row = 4096;
  // Of a weight's largest element, in four bits.
  constexpr double coarsest_step = 1.0 / 7;
  const Mend& mend = trials.mend;
  Reference& reference = trials.sweep.reference;
  Ids data = mend.stretch.inputs;
  std::erase_if(data, [&](Id id) { return trials.graph.values[id].is_constant; });
  if (!graph::computes_quantized(*trials.graph.nodes[node].proto) ||
      !graph::is_any_op(*twin.proto, {"Gemm", "MatMul"}) || data.size() != 1 ||
      !mend.before[data[0]].value.is_float() || reference.graph.values[twin.inputs[1]].stored == nullptr)
    return std::nullopt;
  Tensor expected = reference.value(twin.inputs[1]).tensor();
  if (expected.rank() != 2 || expected.shape()[0] == 1 || expected.shape()[1] == 1) return std::nullopt;
  if (graph::integer_attribute(*twin.proto, "transB", 0) != 0) expected = trace::transposed(expected, {1, 0}).clone();
  const std::int64_t rows = expected.shape()[0];
  if (rows > longest_row) return std::nullopt;
  // The last row stays zero, and gives the bias.
  std::vector<float> identity(static_cast<std::size_t>((rows + 1) * rows));
  for (std::size_t i = 0; std::cmp_less(i, rows); ++i) identity[i * static_cast<std::size_t>(rows + 1)] = 1;
  const Tensor fed = cast(Tensor(std::move(identity), {rows + 1, rows}), mend.before[data[0]].value.dtype());
  const Value result = trials.result_in(
      trials.sweep.spliced(mend.before, {data[0], {}, Kept::borrowed(fed)}, {.nodes = &mend.stretch.nodes}));
  const std::int64_t columns = expected.shape()[1];
  if (!trace::takes_noise(result) || result.tensor().shape() != Shape{rows + 1, columns}) return std::nullopt;
  std::vector<double> numbers(static_cast<std::size_t>(expected.count()));
  for (std::int64_t i = 0; double& number : numbers) {
    number = element_as(result.tensor().view(), i) - element_as(result.tensor().view(), expected.count() + i % columns);
    ++i;
  }
  const Tensor effective = cast(Tensor(std::move(numbers), expected.shape()), expected.dtype());
  const Summary values = summarize(expected.view());
  const double step = coarsest_step * std::max(values.max, -values.min);
  if (all_close(expected, effective, {.atol = step, .rtol = 0})) return std::nullopt;
  return cause::QuantizedWeight{{trials.graph.values[trials.graph.nodes[node].inputs[1]].name, effective,
                                 reference.graph.values[twin.inputs[1]].name, expected},
                                0,
                                step};
}

}  // namespace onnxprobe::detail::search
