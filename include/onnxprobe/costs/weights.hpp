#pragma once

// How far a segment's weights are from the reference's.

#include <onnxprobe/costs/segments.hpp>

namespace onnxprobe::detail::costs {

/// The stored tensor with the most elements among the sources of a cut, of those whose dtype is `wanted`.
template <class Wanted>
Id largest_weight(const Graph& graph, const graph::Cut& cut, const Wanted& is_wanted) {
  Id largest = no_id;
  std::int64_t most = 1;
  const auto consider = [&](Id id) {
    const onnx::TensorProto* stored = id == no_id ? nullptr : graph.values[id].stored;
    const auto dtype = stored != nullptr ? dtype_from_onnx(stored->data_type()) : std::nullopt;
    if (!dtype || !is_wanted(*dtype) || checked_count(stored->dims()) <= most) return;
    largest = id;
    most = checked_count(stored->dims());
  };
  for (const Id node : cut.nodes) std::ranges::for_each(graph.nodes[node].inputs, consider);
  return largest;
}

inline bool is_narrow(DType dtype) {
  return dtype == DType::float16 || (facts(dtype).bits <= 8 && dtype != DType::boolean);
}

/// Each way to read the codes that a node takes as real numbers. Integer operators leave the scale to a later Mul.
inline std::vector<Tensor> dequantized_weights(const trace::Executor& executor, const Segment& segment, Id node,
                                               Id codes) {
  const graph::Node& candidate = executor.graph.nodes[node];
  const Tensor stored = executor.value_in({}, codes).tensor();
  if (stored.dtype() == DType::float16) return {stored};
  if (candidate.op() == "DequantizeLinear") return {executor.isolate(node, {{}})[0].at(candidate.outputs[0]).tensor()};
  if (is_among(candidate.op(), {"MatMulBnb4", "MatMulNBits"})) {
    const std::int64_t rows = graph::integer_attribute(*candidate.proto, "K", 0);
    std::vector<float> identity(static_cast<std::size_t>(rows * rows));
    for (std::int64_t i = 0; i < rows; ++i) identity[static_cast<std::size_t>(i * rows + i)] = 1;
    const Tensor input = cast(Tensor(std::move(identity), {rows, rows}), segment.dtype);
    return {executor.isolate(node, {{{candidate.inputs[0], input}}})[0].at(candidate.outputs[0]).tensor()};
  }
  Value zero_point;
  for (const auto& [operand, zero] : graph::quantized_operands(*candidate.proto)) {
    if (operand < candidate.inputs.size() && candidate.inputs[operand] == codes && zero < candidate.inputs.size())
      zero_point = executor.value_in({}, candidate.inputs[zero]);
  }
  std::vector<Tensor> readings;
  for (const Id source : segment.candidate.sources) {
    const Value scale = executor.value_in({}, source);
    if (!trace::takes_noise(scale) || stored.rank() == 0) continue;
    const std::int64_t axis = candidate.op().find("Conv") != std::string::npos ? 0 : std::ssize(stored.shape()) - 1;
    const bool fits =
        scale.tensor().count() == 1 || scale.tensor().count() == stored.shape()[static_cast<std::size_t>(axis)];
    if (const auto grid = fits ? trace::Grid::of(stored, scale, zero_point, axis, 0) : std::nullopt)
      readings.push_back(grid->dequantized(stored));
  }
  return readings;
}

inline std::optional<double> weight_snr(const trace::Executor& executor, const Graph& reference,
                                        const Segment& segment) {
  const Id candidate = largest_weight(executor.graph, segment.candidate, is_narrow);
  const Id in_reference = largest_weight(reference, segment.reference, is_floating);
  if (candidate == no_id || in_reference == no_id) return std::nullopt;
  const Tensor exact = reference.model.tensor(*reference.values[in_reference].stored);
  const Id reader = *std::ranges::find_if(
      segment.candidate.nodes, [&](Id node) { return graph::has_id(executor.graph.nodes[node].inputs, candidate); });
  std::optional<double> best;
  runtime::engine_failure([&] {
    for (const Tensor& reading : dequantized_weights(executor, segment, reader, candidate)) {
      // Quantisers transpose the weight of a Gemm.
      for (const TensorView& view :
           {reading.view(), reading.rank() == 2 ? permuted(reading.view(), {1, 0}) : reading.view()}) {
        if (view.shape() != exact.shape() || (best && *best > 0 && !view.is_contiguous())) continue;
        const double snr = compare::measure_quality(exact.view(), view, false).figures(false).snr_db;
        best = std::max(best.value_or(snr), snr);
      }
    }
  });
  return best;
}

}  // namespace onnxprobe::detail::costs
