#pragma once

// The inputs that an operator must not be given, although an engine does not refuse them.

#include <cstdint>
#include <functional>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

/// Gives a node's input at a position; None for one that is omitted or unknown.
using InputAt = std::function<Value(int position)>;

inline const char* misfit_of_lengths(const graph::Attention& attention, const InputAt& input) {
  const Value queries = input(0);
  const Value last = input(attention.lengths);
  const Value total = input(attention.lengths + 1);
  if (!queries.is_tensor() || !last.is_tensor() || !total.is_tensor() || queries.tensor().rank() < 2 ||
      total.tensor().count() != 1)
    return nullptr;
  const auto all = element_as<std::int64_t>(total.tensor().view(), 0);
  const std::int64_t tokens = queries.tensor().shape()[1];
  bool fits = last.tensor().count() == queries.tensor().shape()[0];
  for (std::int64_t row = 0; fits && row < last.tensor().count(); ++row) {
    const std::int64_t length = element_as<std::int64_t>(last.tensor().view(), row) + 1;
    fits = length <= all && length >= (tokens == all ? 0 : tokens);
  }
  return fits ? nullptr : "its lengths do not fit its tokens";
}

/// Why ONNX Runtime would end the process or never return; null if it would not. Experiments feed nodes what they were
/// not made for.
inline const char* fatal_inputs(const onnx::NodeProto& node, const InputAt& input) {
  if (graph::has_trait(node, graph::trait::leaves_padding))
    return misfit_of_lengths(*graph::operator_of(node).attention, input);
  const bool resizes = graph::is_op(node, "Resize") && graph::find_attribute(node, "axes") == nullptr;
  const bool convolves = graph::is_any_op(node, {"Conv", "ConvInteger", "ConvTranspose"});
  if (!resizes && !convolves && !graph::is_any_op(node, {"Div", "Mod"})) return nullptr;
  const Value data = input(0);
  const Value operand = input(resizes ? node.input_size() - 1 : 1);
  if (!data.is_tensor() || !operand.is_tensor()) return nullptr;
  const Tensor& other = operand.tensor();
  if (resizes)
    return other.count() > 0 && std::cmp_not_equal(data.tensor().rank(), other.count())
               ? "it has not one scale or size for each axis"
               : nullptr;
  if (convolves) return data.tensor().rank() != other.rank() ? "its input and its weight differ in rank" : nullptr;
  for (std::int64_t i = 0; is_integer(other.dtype()) && i < other.count(); ++i) {
    if (element_as(other.view(), i) == 0) return "it divides an integer by zero";
  }
  return nullptr;
}

inline bool reflects(const onnx::NodeProto& node) {
  const onnx::AttributeProto* mode = graph::is_op(node, "Pad") ? graph::find_attribute(node, "mode") : nullptr;
  return mode != nullptr && mode->s() == "reflect";
}

/// Whether a reflecting Pad has fewer elements than it mirrors. ONNX Runtime then reads beyond them.
inline bool reflects_too_far(const onnx::NodeProto& pad, const InputAt& input) {
  const onnx::AttributeProto* listed = graph::find_attribute(pad, "pads");
  const Value pads = listed != nullptr
                         ? Value(Tensor(std::vector<std::int64_t>(listed->ints().begin(), listed->ints().end()),
                                        {listed->ints_size()}))
                         : input(1);
  const Value data = input(0);
  const Value axes = input(3);
  if (!pads.is_tensor() || !data.is_tensor()) return false;
  const std::int64_t rank = std::ssize(data.tensor().shape());
  const std::int64_t padded = pads.tensor().count() / 2;
  for (std::int64_t i = 0; i < 2 * padded && rank > 0; ++i) {
    const std::int64_t axis =
        axes.is_tensor() ? element_as<std::int64_t>(axes.tensor().view(), i % padded) : i % padded;
    const auto mirrored = element_as<std::int64_t>(pads.tensor().view(), i);
    if (mirrored > 0 && mirrored >= data.tensor().shape()[static_cast<std::size_t>((axis + rank) % rank)]) return true;
  }
  return false;
}

}  // namespace onnxprobe::detail::trace
