#pragma once

// What the weights and the constants of a graph say of sizes.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/graph/shape_rules.hpp>
#include <onnxprobe/inputs/outline.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

/// A size that is declared dynamic, but that a weight fixes.
struct FixedSize {
  std::int64_t size;
  std::string node;
};

/// The axis of the node's first input that meets its weight, and the size that it must have there.
inline std::optional<std::pair<int, std::int64_t>> size_that_meets_weight(const Outline& outline,
                                                                          const graph::Node& node) {
  const auto attribute = [&](const char* name, std::int64_t otherwise) {
    return graph::integer_attribute(*node.proto, name, otherwise);
  };
  const std::string job = graph::job_of(node.op());
  if (job == "matmul" && attribute("K", 0) > 0) return std::pair(-1, attribute("K", 0));
  const Shape weight =
      outline.constant_shape(input_of(node, node.op().starts_with("QLinear") ? 3 : 1)).value_or(Shape());
  if (job == "matmul" && weight.size() == 2 && attribute("transA", 0) == 0)
    return std::pair(-1, weight[attribute("transB", 0) != 0 ? 1 : 0]);
  if (job == "conv" && weight.size() > 2 && !node.op().starts_with("Nhwc"))
    return std::pair(1, node.op().ends_with("Transpose") ? weight[0] : weight[1] * attribute("group", 1));
  if (is_among(job, {"gru", "lstm", "rnn"}) && weight.size() == 3 && graph::is_default_domain(node.proto->domain()))
    return std::pair(-1, weight[2]);
  if (weight.size() != 1 || weight[0] == 1) return std::nullopt;
  if (is_among(node.op(), {"BatchNormalization", "InstanceNormalization"})) return std::pair(1, weight[0]);
  return job == "layernormalization" ? std::optional(std::pair(-1, weight[0])) : std::nullopt;
}

/// By their symbols.
inline std::map<std::string, FixedSize> sizes_fixed_by_weights(const Outline& outline) {
  std::map<std::string, FixedSize> fixed;
  const auto fix = [&](Id value, int axis, std::int64_t size, const graph::Node& node) {
    const auto& dims = outline.known(value).shape;
    const auto position = dims ? graph::shape_rules::axis_position(axis, dims->size()) : std::nullopt;
    if (position && !(*dims)[*position].size && size > 0)
      fixed.try_emplace((*dims)[*position].symbol, FixedSize{size, graph::describe_node(node.site)});
  };
  for (const graph::Node& node : outline.graph.nodes) {
    const auto met = size_that_meets_weight(outline, node);
    if (!met || input_of(node, 0) == no_id) continue;
    fix(input_of(node, 0), met->first, met->second, node);
    // The heads of a fused attention together are as wide as the weight that reads them.
    const Id maker = outline.graph.values[input_of(node, 0)].maker;
    const graph::Node& before = maker != no_id ? outline.graph.nodes[maker] : node;
    const std::optional<graph::Attention>& attention = graph::operator_of(*before.proto).attention;
    const std::int64_t heads =
        graph::integer_attribute(*before.proto, "num_heads", graph::integer_attribute(*before.proto, "q_num_heads", 0));
    for (int i = 0; attention && attention->past >= 0 && heads > 0 && i < attention->pasts; ++i)
      fix(input_of(before, attention->past + i), -1, met->second / heads, node);
  }
  return fixed;
}

/// The numbers that the graph holds positions or lengths against, such as that of a sliding window. They ascend.
inline std::set<std::int64_t> telling_sizes(const Outline& outline) {
  // The first calls cross smaller ones anyway.
  constexpr double least = 8;
  constexpr double most = 0x1p20;
  const std::vector<bool> holds_data = graph::data_dependence(outline.graph);
  std::set<std::int64_t> sizes;
  const auto add = [&](double number) {
    if (std::abs(number) >= least && std::abs(number) <= most) sizes.insert(std::llround(std::abs(number)));
  };
  for (const graph::Node& node : outline.graph.nodes) {
    add(static_cast<double>(graph::integer_attribute(*node.proto, "local_window_size", 0)));
    if (node.op() == "Trilu") add(outline.scalar(node, 1).value_or(0));
    const bool bounds = graph::class_of(*node.proto) == graph::OpClass::compares ||
                        is_among(node.op(), {"Add", "Max", "Min", "Mod", "Sub"});
    for (int side = 0; bounds && side < 2; ++side) {
      const Id other = input_of(node, 1 - side);
      const bool counts = other != no_id && !outline.graph.values[other].is_constant && !holds_data[other] &&
                          is_integer(outline.known(other).dtype.value_or(DType::float32));
      if (counts) add(outline.scalar(node, side).value_or(0));
    }
  }
  return sizes;
}

/// About how many products the model computes for each token, or for each element of an input that it convolves.
inline double products_per_position(const Outline& outline) {
  // Convolutional models halve their sizes until about this many pixels or samples share a position.
  constexpr double usual_stride = 256;
  double products = 0;
  bool convolves = false;
  for (const graph::Node& node : outline.graph.nodes) {
    if (!graph::has_trait(*node.proto, graph::trait::sums | graph::trait::computes_quantized) ||
        graph::job_of(node.op()) == "gather")
      continue;
    convolves = convolves || graph::job_of(node.op()) == "conv";
    for (const Id id : node.inputs)
      products += static_cast<double>(checked_count(outline.constant_shape(id).value_or(Shape{0})) * 8) /
                  graph::code_bits(*node.proto);
  }
  const auto holds_tokens = [](const graph::Edge& value) {
    return value.declared != nullptr && value.name.ends_with("ids");
  };
  return convolves && std::ranges::none_of(outline.graph.values, holds_tokens) ? products / usual_stride : products;
}

}  // namespace onnxprobe::detail::inputs
