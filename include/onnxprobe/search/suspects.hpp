#pragma once

// The parts of a report that every way to a fault fills in alike.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/source_line.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <span>
#include <vector>

namespace onnxprobe::detail::search {

/// More suspects than this help nobody.
inline constexpr std::size_t largest_region = 12;

/// Without its errors.
inline LocatedNode located_node(const graph::Site& site, std::size_t depth) {
  LocatedNode listed{.name = site.node->name(),
                     .op = site.node->op_type(),
                     .position = static_cast<std::size_t>(site.position),
                     .depth = depth,
                     .scope = graph::scope_of(site)};
  std::ranges::copy_if(site.node->output(), std::back_inserter(listed.outputs),
                       [](const std::string& name) { return !name.empty(); });
  return listed;
}

/// A node's name, or else that of its first output.
inline std::string place_of(const std::optional<LocatedNode>& node) {
  return !node ? "" : node->name.empty() ? node->outputs.at(0) : node->name;
}

/// Writes faults into a report.
class Suspects {
 public:
  Suspects(const graph::Graph& graph, LocateReport& report) : graph_(graph), report_(report) {
    for (const graph::Node& node : graph.nodes) nodes.push_back(located_node(node.site, node.depth));
  }

  /// Lists the nodes that depend on the inputs, with the errors that they have now.
  void list_nodes() {
    for (graph::Id node = 0; node < nodes.size(); ++node) {
      if (!graph_.nodes[node].is_constant) report_.nodes.push_back(nodes[node]);
    }
  }

  /// A node in a Loop is at fault in each turn, and is listed once.
  [[nodiscard]] bool is_blamed(const graph::Site& site) const {
    return std::ranges::count(culprits, site.node, &graph::Site::node) > 0;
  }

  void add(LocatedFault fault, const graph::Site& culprit) {
    if (report_.faults.empty()) lead_with(fault);
    fault.call = report_.call;
    report_.faults.push_back(std::move(fault));
    culprits.push_back(culprit);
  }

  [[nodiscard]] std::vector<graph::Site> sites_of(const graph::Ids& ids) const {
    std::vector<graph::Site> sites;
    sites.reserve(ids.size());
    for (const graph::Id node : ids) sites.push_back(graph_.nodes[node].site);
    return sites;
  }

  /// The first of the `suspects` is its culprit. They may be sites of a graph that is unfolded otherwise.
  [[nodiscard]] LocatedFault fault_among(const std::vector<graph::Site>& suspects, std::string cause) const {
    LocatedFault fault{.causes = {std::move(cause)}};
    for (const graph::Site& site : std::span(suspects).first(std::min(suspects.size(), largest_region))) {
      const auto is_there = [&](const graph::Node& node) {
        return node.site.node == site.node && node.site.part == site.part;
      };
      const auto node = static_cast<std::size_t>(std::ranges::find_if(graph_.nodes, is_there) - graph_.nodes.begin());
      fault.region.push_back(node < nodes.size() ? nodes[node] : located_node(site, 0));
    }
    if (!suspects.empty())
      std::tie(fault.culprit, fault.source) = std::pair(fault.region[0], graph::source_line(*suspects[0].node));
    return fault;
  }

  /// Makes these suspects the report's, and its only fault unless that is drift.
  void name(Fault kind, const std::vector<graph::Site>& suspects, std::string cause) {
    LocatedFault fault = fault_among(suspects, std::move(cause));
    report_.fault = kind;
    report_.causes = fault.causes;
    if (suspects.empty()) return;
    lead_with(fault);
    if (kind != Fault::drift) add(std::move(fault), suspects[0]);
  }

  /// One for each node of the graph.
  std::vector<LocatedNode> nodes;
  std::vector<graph::Site> culprits;

 private:
  void lead_with(const LocatedFault& fault) {
    report_.culprit = fault.culprit;
    report_.region = fault.region;
    report_.causes = fault.causes;
    report_.proven = fault.proven;
    report_.source = fault.source;
  }

  const graph::Graph& graph_;
  LocateReport& report_;
};

inline FirstWrongTensor first_wrong_tensor(std::string name, std::string reference_name, const Value& expected,
                                           const Value& actual) {
  FirstWrongTensor first{std::move(name), std::move(reference_name), expected.clone(), actual.clone()};
  const double within = trace::same_within(first.actual.tensor().dtype());
  const double magnitude = trace::fingerprint_of(trace::as_real(first.expected.tensor()).view()).magnitude;
  const Tolerance tolerance{.atol = within * magnitude, .rtol = within, .check_dtype = false};
  first.comparison = onnxprobe::compare(first.expected, first.actual, tolerance, {.hints = true}).leaves.at(0);
  return first;
}

}  // namespace onnxprobe::detail::search
