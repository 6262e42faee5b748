#pragma once

// Keeps an engine from a wrong fusion, with a node that changes nothing.
//
// A Max of one input is such a node. Engines remove an Identity before they fuse.

#include <algorithm>
#include <functional>
#include <memory>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/in_file.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/repair/remedy.hpp>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::repair {

/// One input of one node.
struct Gap {
  Id reader;
  int position;
};

/// `node_of` gives the reader as the patched graph has it.
inline graph::Patch with_barriers(const std::vector<Gap>& gaps,
                                  const std::function<const onnx::NodeProto&(Id)>& node_of) {
  graph::Patch patch;
  for (const auto& [reader, position] : gaps) {
    patch.set_input(node_of(reader), position,
                    [](graph::Graft& graft, const std::string& input) { return graft.step("Max", {input}); });
  }
  return patch;
}

/// The inputs of the `readers` that hold a computed tensor, once for each place in the file.
inline std::vector<Gap> gaps_before(const graph::Graph& graph, const Ids& readers) {
  std::vector<Gap> gaps;
  std::set<const onnx::NodeProto*> seen;
  for (const Id reader : readers) {
    const graph::Node& node = graph.nodes[reader];
    if (!graph::is_in_file(node) || graph::has_subgraph(*node.proto) || !seen.insert(node.site.node).second) continue;
    for (int position = 0; position < node.proto->input_size(); ++position) {
      const Id id = node.inputs[static_cast<std::size_t>(position)];
      if (id != no_id && graph.values[id].maker != no_id && graph.values[id].stored == nullptr)
        gaps.push_back({reader, position});
    }
  }
  return gaps;
}

/// Whether the stretch is right on the engine with this barrier.
inline bool stops_fusion(const Runtime& engine, const probes::WrongFusion& fusion, const Gap& gap,
                         probes::Symptom symptom) {
  const trace::Executor& executor = *fusion.executor;
  const graph::Patch patch =
      with_barriers({gap}, [&](Id node) -> const onnx::NodeProto& { return *executor.graph.nodes[node].proto; });
  Value result;
  runtime::engine_failure([&] {
    result = executor.part(fusion.cut.wanted, fusion.inputs, {graph::Sizes::fixed, &patch, &engine})
                 .run(fusion.inputs)
                 .at(fusion.cut.wanted.back())
                 .clone();
  });
  return !result.is_none() && (!symptom.threshold || trace::distance(fusion.expected, result) <= *symptom.threshold);
}

/// A barrier that mends the shortest wrong stretch, and one wherever the same two operators meet, as in other layers.
inline Remedy barriers(const std::shared_ptr<judge::Subject>& model, const Value& feeds, probes::Symptom symptom) {
  const std::optional<probes::WrongFusion> fusion =
      probes::find_fusion(model->engine, model->executor(), feeds, symptom);
  if (!fusion) return {};
  const graph::Graph& graph = fusion->executor->graph;
  const auto maker_at = [&](const Gap& gap) -> const graph::Node& {
    return graph.nodes[graph.values[graph.nodes[gap.reader].inputs[static_cast<std::size_t>(gap.position)]].maker];
  };
  const std::vector<Gap> nearby = gaps_before(graph, fusion->cut.nodes);
  const auto found =
      std::ranges::find_if(nearby, [&](const Gap& gap) { return stops_fusion(model->engine, *fusion, gap, symptom); });
  if (found == nearby.end()) return {};

  Ids alike;
  for (Id node = 0; node < graph.nodes.size(); ++node) {
    if (graph.nodes[node].op() == graph.nodes[found->reader].op()) alike.push_back(node);
  }
  std::vector<Gap> gaps = gaps_before(graph, alike);
  std::erase_if(gaps, [&](const Gap& gap) {
    return gap.position != found->position || maker_at(gap).op() != maker_at(*found).op();
  });
  sort_by(gaps, [&](const Gap& gap) { return gap.reader != found->reader; });

  Remedy remedy{.model = model};
  for (const Gap& gap : gaps) {
    remedy.edits.push_back({"barrier", graph::place_of(graph.nodes[gap.reader].site),
                            concat("the engine goes wrong when it fuses this ", printable(graph.nodes[gap.reader].op()),
                                   " with ", graph::describe_node(maker_at(gap).site))});
  }
  remedy.patch_of = [gaps, executor = fusion->executor](const Choice& choice) {
    std::vector<Gap> chosen;
    chosen.reserve(choice.size());
    for (const std::size_t edit : choice) chosen.push_back(gaps[edit]);
    return with_barriers(chosen,
                         [&](Id node) -> const onnx::NodeProto& { return *executor->graph.nodes[node].site.node; });
  };
  return remedy;
}

}  // namespace onnxprobe::detail::repair
