#pragma once

// The parts of a report that every way to a fault fills in alike.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/origin.hpp>
#include <onnxprobe/locate/report.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <span>
#include <vector>

namespace onnxprobe::detail::locate {

/// More suspects than this help nobody.
inline constexpr std::size_t largest_region = 12;

/// Without its errors.
inline LocatedNode located_node(const graph::Flow& flow, const graph::FlowNode& node) {
  LocatedNode listed{.name = node.proto->name(),
                     .op = node.op(),
                     .position = static_cast<std::size_t>(node.position),
                     .depth = node.depth};
  for (const graph::Id id : node.outputs) listed.outputs.push_back(flow.values[id].name);
  return listed;
}

inline void lead_with(const LocatedFault& fault, LocateReport& report) {
  report.culprit = fault.culprit;
  report.region = fault.region;
  report.causes = fault.causes;
  report.proven = fault.proven;
  report.source = fault.source;
}

/// Makes these suspects the report's, and its only fault unless that is drift. `nodes` are all those of `flow`.
inline void name_suspects(const graph::Flow& flow, const std::vector<LocatedNode>& nodes, Fault kind,
                          const graph::Ids& suspects, std::string cause, LocateReport& report) {
  LocatedFault fault{.causes = {std::move(cause)}};
  for (const graph::Id suspect : std::span(suspects).first(std::min(suspects.size(), largest_region)))
    fault.region.push_back(nodes[suspect]);
  report.fault = kind;
  report.causes = fault.causes;
  if (suspects.empty()) return;
  fault.culprit = fault.region[0];
  fault.source = graph::source_line(*flow.nodes[suspects[0]].proto);
  lead_with(fault, report);
  if (kind != Fault::drift) report.faults.push_back(std::move(fault));
}

inline FirstWrongTensor first_wrong_tensor(std::string name, std::string reference_name, const Value& expected,
                                           const Value& actual) {
  FirstWrongTensor first{std::move(name), std::move(reference_name), expected.clone(), actual.clone()};
  const double within = trace::same_within(first.actual.tensor().dtype());
  const double magnitude = trace::fingerprint_of(trace::as_real(first.expected.tensor()).view()).magnitude;
  const Tolerance tolerance{.atol = within * magnitude, .rtol = within, .check_dtype = false};
  first.comparison = onnxprobe::compare(first.expected, first.actual, tolerance, {.hints = true}).leaves.at(0);
  return first;
}

}  // namespace onnxprobe::detail::locate
