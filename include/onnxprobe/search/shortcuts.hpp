#pragma once

// Edits that take the place of several nodes of a stretch: nothing at all, or one plain function.

#include <algorithm>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/search/trials.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

struct Shortcut {
  /// The nodes that it replaces, in order.
  Ids nodes;
  Cause cause;
};

class Shortcuts {
 public:
  explicit Shortcuts(Trials& trials)
      : trials_(trials), graph_(trials.graph), mend_(trials.mend), sources_(mend_.stretch.inputs) {
    for (const Id node : mend_.stretch.nodes) graph::add_id(sources_, graph_.nodes[node].outputs[0]);
    std::erase_if(sources_,
                  [&](Id id) { return !mend_.before[id].value.is_tensor() || graph_.values[id].is_constant; });
  }

  /// The mend's tensor should be an earlier one, as it is.
  std::optional<Shortcut> past_extra_nodes() {
    for (const Id source : Ids(sources_.rbegin(), sources_.rend())) {
      const Ids nodes = nodes_between(source, mend_.tensor());
      // Quantisers are there on purpose, and it is their scales that may be wrong.
      const auto quantizes = [&](Id node) { return graph::is_quantized(*graph_.nodes[node].proto); };
      if (std::ranges::all_of(nodes, quantizes) || !mend_.splice.value.is_tensor() ||
          mend_.before[source].value.dtype() != mend_.splice.value.dtype() ||
          !trials_.sweep.is_same(trials_.wanted, mend_.before[source].value.get()))
        continue;
      graph::Patch patch = one_step("Identity", source, mend_.tensor());
      return Shortcut{nodes,
                      {cause::ExtraNodes{ops_of(nodes), graph_.values[source].name},
                       graph::in_file(graph_, nodes.back(), std::move(patch))}};
    }
    return std::nullopt;
  }

  /// The fewest nodes that should be a function which one of the reference's `counterparts` computes.
  std::optional<Shortcut> through_function(const Ids& counterparts) {
    // The parts of one operator, with an approximation among them.
    constexpr std::size_t most_nodes = 24;
    std::set<std::string> functions;
    for (const Id other : counterparts) {
      if (const char* function = graph::function_within(graph::job_of(trials_.sweep.reference.graph.nodes[other].op())))
        functions.insert(function);
    }
    if (functions.empty() || mend_.stretch.nodes.size() > most_nodes) return std::nullopt;
    std::vector<std::pair<Id, Ids>> spans;
    for (const Id source : sources_) {
      for (const Id result : sources_) {
        const Kept& from = mend_.before[source].value;
        const Kept& to = mend_.before[result].value;
        if (!from.is_float() || from.dtype() != to.dtype() || from.shape() != to.shape()) continue;
        if (Ids nodes = nodes_between(source, result); !nodes.empty()) spans.emplace_back(source, std::move(nodes));
      }
    }
    sort_by(spans, [](const auto& span) { return span.second.size(); });
    for (const auto& [source, nodes] : spans) {
      for (const std::string& function : functions) {
        const graph::Patch patch = one_step(function.c_str(), source, graph_.nodes[nodes.back()].outputs[0]);
        if (auto cause =
                trials_.cause_if_it_mends(cause::OtherOperators{ops_of(nodes), {function}}, nodes.back(), patch))
          return Shortcut{nodes, std::move(*cause)};
      }
    }
    return std::nullopt;
  }

 private:
  /// The nodes of the stretch on a way from one tensor to another.
  [[nodiscard]] Ids nodes_between(Id source, Id result) const {
    const Ids before =
        graph_.cut({result}, [&](Id id) { return id == source || graph::has_id(mend_.stretch.inputs, id); }).nodes;
    std::set<Id> reached{source};
    Ids nodes;
    for (const Id node : before) {
      const graph::Node& candidate = graph_.nodes[node];
      if (!graph::has_id(mend_.stretch.nodes, node) ||
          std::ranges::none_of(candidate.inputs, [&](Id id) { return reached.contains(id); }))
        continue;
      reached.insert(candidate.outputs.begin(), candidate.outputs.end());
      nodes.push_back(node);
    }
    return nodes;
  }

  /// Without those that only compute sizes.
  [[nodiscard]] std::vector<std::string> ops_of(const Ids& nodes) const {
    std::vector<std::string> ops;
    for (const Id node : nodes) {
      const Id made = graph_.nodes[node].outputs[0];
      if (node == nodes.back() || mend_.before[made].value.is_float()) ops.push_back(graph_.nodes[node].op());
    }
    return ops;
  }

  [[nodiscard]] graph::Patch one_step(const char* op, Id source, Id result) const {
    graph::Patch patch;
    trials_.remake(result, patch).make(graph_.values[result].name, op, {graph_.values[source].name});
    return patch;
  }

  Trials& trials_;
  const Graph& graph_;
  const Mend& mend_;
  /// The tensors that the stretch reads or makes from the inputs.
  Ids sources_;
};

}  // namespace onnxprobe::detail::search
