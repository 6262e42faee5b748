#pragma once

// Patches that hold fixed what changes from run to run or from batch to batch, so that a model can be compared with
// itself.

#include <cmath>
#include <functional>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <string>

namespace onnxprobe::detail::graph {

/// Half a deviation above the mean, since a zero would hide whatever it multiplies.
inline float likely_draw(const onnx::NodeProto& random) {
  const auto number = [&](const char* name, float otherwise) {
    return find_attribute(random, name) != nullptr ? find_attribute(random, name)->f() : otherwise;
  };
  return random.op_type().starts_with("RandomNormal") ? number("mean", 0) + number("scale", 1) / 2
                                                      : (number("low", 0) + number("high", 1)) / 2;
}

/// Adds the steps that give the node's likely result, in any dtype. @return The name of that result.
inline std::string add_likely_result(const onnx::NodeProto& random, Graft& graft) {
  using Integers = std::vector<std::int64_t>;
  if (is_op(random, "Bernoulli")) return graft.step("Round", {random.input(0)});
  if (is_op(random, "Multinomial")) {
    const std::string likeliest = graft.step("ArgMax", {random.input(0)}, {int_attribute("axis", 1)});
    return graft.step(
        "Tile", {likeliest, graft.constant(Tensor(Integers{1, integer_attribute(random, "sample_size", 1)}, {2}))});
  }
  const onnx::AttributeProto* listed = find_attribute(random, "shape");
  const std::string shape =
      listed != nullptr
          ? graft.constant(Tensor(Integers(listed->ints().begin(), listed->ints().end()), {listed->ints_size()}))
          : graft.step("Shape", {random.input(0)});
  return graft.step("ConstantOfShape", {shape},
                    {Graft::tensor_attribute(Tensor(std::vector{likely_draw(random)}, {1}))});
}

/// Whether the node is a Dropout that may be told to train.
inline bool has_training_switch(const onnx::NodeProto& node) { return is_op(node, "Dropout") && node.input_size() > 2; }

/// Without that input, a Dropout does nothing.
inline void remove_training_switch(const onnx::NodeProto& dropout, Patch& patch) {
  patch.edit(dropout).mutable_input()->RemoveLast();
}

/// Gives each random node one likely value in place of every number that it would draw. A constant is the same in each
/// row and at each position, which seeded noise would not be.
inline Patch hold_random_nodes(const onnx::ModelProto& model) {
  constexpr std::int64_t first_with_cast_like = 15;
  Patch patch;
  for_each_model_node(model, [&](const onnx::NodeProto& node) {
    if (has_training_switch(node)) remove_training_switch(node, patch);
    const bool is_whole =
        node.output_size() == 1 && (node.input_size() == 1 || find_attribute(node, "shape") != nullptr);
    if (!is_random(node) || !is_whole) return;
    Graft& graft = patch.replace(node);
    const std::string likely = add_likely_result(node, graft);
    const bool samples = is_op(node, "Multinomial");
    const std::int64_t dtype =
        integer_attribute(node, "dtype", samples ? onnx::TensorProto::INT32 : onnx::TensorProto::FLOAT);
    const bool keeps_dtype = !samples && find_attribute(node, "dtype") == nullptr && !node.input().empty() &&
                             opset_of(model) >= first_with_cast_like;
    onnx::NodeProto& last = keeps_dtype ? graft.make(node.output(0), "CastLike", {likely, node.input(0)})
                                        : graft.make(node.output(0), "Cast", {likely}, {int_attribute("to", dtype)});
    last.set_name(node.name());
  });
  return patch;
}

/// The lowest and the highest value of a tensor.
struct Range {
  double low;
  double high;
};

/// Gives each dynamic quantiser the scale that suits `range_of(node)`, whatever its input holds.
inline Patch hold_dynamic_scales(const onnx::ModelProto& model,
                                 const std::function<Range(const onnx::NodeProto&)>& range_of) {
  constexpr double highest_code = 255;
  Patch patch;
  for_each_model_node(model, [&](const onnx::NodeProto& node) {
    const bool is_fused = node.op_type() == "DynamicQuantizeMatMul" && node.input_size() >= 3;
    if (!is_fused && !(is_op(node, "DynamicQuantizeLinear") && node.input_size() == 1 && node.output_size() == 3))
      return;
    const Range range = range_of(node);
    const double low = std::min(range.low, 0.0);
    const double width = std::max(range.high, 0.0) - low;
    const double step = width > 0 ? width / highest_code : 1;
    Graft& graft = patch.replace(node);
    const std::string scale = graft.constant(Tensor(std::vector{static_cast<float>(step)}, {}));
    const std::string zero =
        graft.constant(Tensor(std::vector{static_cast<std::uint8_t>(std::round(-low / step))}, {}));
    const std::string codes = is_fused ? graft.fresh_name() : node.output(0);
    graft.make(codes, "QuantizeLinear", {node.input(0), scale, zero}).set_name(is_fused ? "" : node.name());
    if (!is_fused) {
      graft.make(node.output(1), "Identity", {scale});
      graft.make(node.output(2), "Identity", {zero});
      return;
    }
    std::vector<std::string> inputs{codes, node.input(1), scale, node.input(2), zero};
    inputs.insert(inputs.end(), node.input().begin() + 3, node.input().end());
    onnx::NodeProto& product = graft.make(node.output(0), "MatMulIntegerToFloat", inputs);
    product.set_domain(node.domain());
    product.set_name(node.name());
  });
  return patch;
}

}  // namespace onnxprobe::detail::graph
