#pragma once

// Finds the way that a call takes through If, Loop and Scan, so that their bodies can be unfolded.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <onnxprobe/trace/walk.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// Makes the node's first output the number of its turns.
inline graph::Patch counting_turns(const onnx::NodeProto& node) {
  graph::Patch patch;
  graph::Graft& graft = patch.replace(node);
  if (graph::is_op(node, "Scan")) {
    const onnx::AttributeProto* axes = graph::find_attribute(node, "scan_input_axes");
    const std::vector<std::int64_t> axis{axes != nullptr && axes->ints_size() > 0 ? axes->ints(0) : 0};
    const auto first_scanned =
        static_cast<int>(node.input_size() - graph::integer_attribute(node, "num_scan_inputs", 1));
    graft.make(node.output(0), "Gather",
               {graft.step("Shape", {node.input(first_scanned)}), graft.constant(Tensor(axis, {}))});
    return patch;
  }
  onnx::NodeProto loop = node;
  for (std::string& name : *loop.mutable_output()) name = graft.fresh_name();
  const std::string counters = *loop.add_output() = graft.fresh_name();
  onnx::GraphProto& body = *std::ranges::find(*loop.mutable_attribute(), "body", [](const auto& one) {
                              return std::string_view(one.name());
                            })->mutable_g();
  const std::string counter = graft.fresh_name();
  *body.add_node() = graph::Graft(counter).make(counter, "Identity", {body.input(0).name()});
  *body.add_output() = graph::open_tensor(
      counter, DType::int64, static_cast<std::size_t>(body.input(0).type().tensor_type().shape().dim_size()));
  graft.nodes.push_back(std::move(loop));
  graft.make(node.output(0), "Size", {counters});
  return patch;
}

/// The way that a call takes through one node; nothing if the node has no turn, or the nodes before it fail.
inline std::optional<std::int64_t> course_of(const Executor& executor, Id node, const Values& feeds) {
  const graph::Node& outer = executor.graph.nodes[node];
  if (!graph::is_any_op(*outer.proto, {"If", "Loop", "Scan"})) return 1;
  const bool branches = graph::is_op(*outer.proto, "If");
  if (outer.inputs.empty() || outer.proto->output().empty() || outer.proto->output(0).empty()) return std::nullopt;
  const Id decider = branches ? outer.inputs[0] : outer.outputs[0];
  Value decision = executor.value_in(feeds, decider);
  const graph::Patch patch = branches ? graph::Patch() : counting_turns(*outer.proto);
  runtime::engine_failure([&] {
    if (decision.is_none())
      decision = executor.part({decider}, feeds, {graph::Sizes::open, &patch}).run(feeds).at(decider);
  });
  if (!decision.is_tensor() || decision.tensor().count() != 1) return std::nullopt;
  const auto course = static_cast<std::int64_t>(element_as(decision.tensor().view(), 0));
  return branches || course > 0 ? std::optional(course) : std::nullopt;
}

/// Says whether a node that has a body is to be unfolded.
using Opens = std::function<bool(const Graph&, Id node)>;

/// Whether anything within the node may round.
inline bool computes_within(const Graph& graph, Id node) {
  const onnx::NodeProto& proto = *graph.nodes[node].proto;
  bool computes = !graph::has_subgraph(proto);
  graph::for_each_subgraph(proto, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) {
    graph::for_each_node(
        body, [&](const onnx::NodeProto& inner) { computes |= !graph::is_exact(inner) && !graph::reads_shape(inner); });
  });
  return computes;
}

struct Unfolded {
  std::shared_ptr<const Executor> executor;
  /// The first node that has too many turns.
  graph::Site too_long = {};
};

/// Unfolds, at any depth, the nodes through which all the `calls` go the same way.
inline Unfolded unfolded(const Executor& folded, const std::vector<Value>& calls,
                         const Opens& opens = computes_within) {
  Unfolded result{folded.shared_from_this()};
  for (int depth = 0; depth < graph::deepest_body; ++depth) {
    const Graph& graph = result.executor->graph;
    graph::Courses courses;
    std::size_t size = graph.nodes.size();
    for (Id node = 0; node < graph.nodes.size(); ++node) {
      if (graph::body_of(graph, node) == nullptr || !opens(graph, node)) continue;
      const auto course_in = [&](const Value& feeds) {
        return course_of(*result.executor, node, values_in(trace_of(graph, feeds)));
      };
      const std::optional<std::int64_t> course = course_in(calls.at(0));
      const graph::NodeList* body = course ? graph::body_of(graph, node, *course) : nullptr;
      if (body == nullptr ||
          !std::all_of(calls.begin() + 1, calls.end(), [&](const Value& feeds) { return course_in(feeds) == course; }))
        continue;
      const auto added = static_cast<std::size_t>(std::max<std::int64_t>(*course, 1) * (body->size() + 1));
      if (*course > 1 && size + added > graph::most_unfolded_nodes) {
        if (!result.too_long) result.too_long = graph.nodes[node].site;
        continue;
      }
      size += added;
      courses[node] = *course;
    }
    if (courses.empty()) break;
    result.executor = result.executor->unfolded(courses);
  }
  return result;
}

}  // namespace onnxprobe::detail::trace
