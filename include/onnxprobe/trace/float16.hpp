#pragma once

// Runs a model in true float16, and finds the tensors that are out of that dtype's range.
//
// An engine may compute a chain of float16 nodes in float32, and so hide an overflow that other hardware will show.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/trace/bodies.hpp>
#include <onnxprobe/trace/float16_sums.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <set>
#include <vector>

namespace onnxprobe::detail::trace {

struct Overflow {
  graph::Site site;
  /// The value furthest out, and how many are out.
  double extreme = 0;
  std::int64_t count = 0;
  /// All of them are negative, as in an attention mask, where minus infinity does as well.
  bool may_be_mask = true;
};

struct TrueFloat16 {
  /// Those that could be computed.
  Value outputs;
  std::vector<NodeFailure> failures;
  /// In the graph's order.
  std::vector<Overflow> overflows = {};
  /// If there are any: the outputs without them, computed in float32.
  Value wide_outputs = {};
  /// The nodes whose own sums would go wrong on an engine that adds in float16.
  std::vector<LossySum> sums = {};
};

/// Computes every float16 tensor in float32, so that one overflow does not hide those after it.
class WideStep {
 public:
  /// `narrow` are the values that the model holds in float16.
  WideStep(const Executor& executor, const std::set<Id>& narrow) : executor_(executor), narrow_(narrow) {}

  std::vector<Values> operator()(Id node, std::vector<Values> runs) {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    graph::Patch wide;
    if (graph::cast_target(proto) == DType::float16)
      wide.set_attribute(proto, graph::int_attribute("to", onnx::TensorProto::FLOAT));
    std::vector<Values> outputs;
    // A node may hold float16 within, as in a subgraph. It then gets its inputs as the model has them.
    if (runtime::engine_failure(
            [&] { outputs = executor_.isolate(node, {inputs_as(DType::float32, node, runs[0])}, &wide); })) {
      outputs = executor_.isolate(node, {inputs_as(DType::float16, node, runs[0])});
    }
    for (const auto& [id, value] : outputs[0]) {
      if (narrow_.contains(id) && takes_noise(value)) note(node, id, value.tensor());
    }
    return outputs;
  }

  std::vector<Overflow> overflows;

 private:
  [[nodiscard]] Values inputs_as(DType dtype, Id node, Values inputs) const {
    for (const Id id : executor_.reads(node)) {
      const Value value = executor_.value_in(inputs, id);
      if (is_float16(value) || (narrow_.contains(id) && takes_noise(value))) inputs[id] = cast(value.tensor(), dtype);
    }
    return inputs;
  }

  /// An infinity in float32 too, such as the logarithm of 0, is no overflow.
  void note(Id node, Id id, const Tensor& tensor) {
    Overflow overflow{executor_.graph.nodes[node].site};
    for_each_block(tensor.view(), [&](std::span<const double> values) {
      for (const double value : values) {
        if (!is_finite(value) || std::abs(value) < float16_limit) continue;
        ++overflow.count;
        overflow.may_be_mask = overflow.may_be_mask && value < 0;
        if (std::abs(value) > std::abs(overflow.extreme)) overflow.extreme = value;
      }
    });
    if (overflow.count == 0) return;
    const auto is_out = [&](Id input) { return out_of_range_.contains(input); };
    const bool passes_on =
        graph::is_exact(*executor_.graph.nodes[node].proto) && std::ranges::any_of(executor_.reads(node), is_out);
    out_of_range_.insert(id);
    if (!passes_on) overflows.push_back(overflow);
  }

  const Executor& executor_;
  const std::set<Id>& narrow_;
  std::set<Id> out_of_range_;
};

inline bool has_infinity(const Tensor& half) {
  const Tensor dense = reshaped(half, half.shape());
  const void* data = dense.view().data();
  bool found = false;
  for (std::int64_t i = 0, count = dense.count(); i < count; ++i)
    found |= (load_unaligned<std::uint16_t>(data, i) & 0x7FFFU) == 0x7C00U;
  return found;
}

inline TrueFloat16 run_in_true_float16(const Executor& folded, const Value& feeds) {
  const Unfolded flat = unfolded(folded, {feeds});
  const Executor& executor = *flat.executor;
  std::set<Id> narrow;
  bool saw_infinity = false;
  std::vector<LossySum> sums;
  const Trace start = trace_of(executor.graph, feeds);
  const Traces rounded =
      run_together(executor, {start}, executor.graph.outputs(), [&](Id node, const std::vector<Values>& inputs) {
        std::vector<Values> outputs = executor.isolate(node, inputs);
        for (const auto& [id, value] : outputs[0]) {
          if (!is_float16(value)) continue;
          narrow.insert(id);
          saw_infinity = saw_infinity || has_infinity(value.tensor());
          const graph::Node& maker = executor.graph.nodes[node];
          if (const auto sum = lossy_sum(maker, executor.inputs_of(*maker.proto, inputs[0]), value))
            sums.push_back(*sum);
        }
        return outputs;
      });
  TrueFloat16 result{outputs_of(executor.graph, rounded.runs[0]), rounded.failures};
  result.sums = std::move(sums);
  if (!saw_infinity) return result;
  WideStep wide(executor, narrow);
  result.wide_outputs =
      outputs_of(executor.graph, run_together(executor, {start}, executor.graph.outputs(), std::ref(wide)).runs[0]);
  result.overflows = std::move(wide.overflows);
  return result;
}

}  // namespace onnxprobe::detail::trace
