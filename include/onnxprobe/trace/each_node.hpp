#pragma once

// Isolates every node on another engine, on the inputs that it had in a run.
//
// Some engines take tens of milliseconds to load any model. So many nodes share one, side by side and unconnected, and
// a node runs in a model of its own only if that one fails or gives it a doubtful result.

#include <functional>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace onnxprobe::detail::trace {

class EachNode {
 public:
  /// Says whether a node's outputs are plainly right.
  using IsRight = std::function<bool(Id node, const Values& outputs)>;

  /// What a node that is not plainly right gives in a model of its own; or why it gives nothing.
  struct Doubt {
    Id node;
    Trace outputs = {};
    std::optional<ErrorInfo> failure = {};
  };

  EachNode(const Runtime& engine, const Executor& executor, const Trace& run, IsRight is_right)
      : engine_(engine), executor_(executor), run_(run), is_right_(std::move(is_right)) {}

  /// @return The doubts, in the graph's order. `on_step` hears of some nodes before they run.
  std::vector<Doubt> run(const Ids& nodes, const std::function<void(Id)>& on_step) && {
    // Larger groups gain little, and take longer to halve when one node fails.
    constexpr std::size_t most_nodes = 64;
    constexpr std::int64_t most_elements = std::int64_t{1} << 24U;
    Ids group;
    std::int64_t elements = 0;
    for (const Id node : nodes) {
      if (graph::has_subgraph(*executor_.graph.nodes[node].proto)) {
        run_alone(node);
        continue;
      }
      group.push_back(node);
      elements += elements_around(node);
      if (group.size() < most_nodes && elements < most_elements) continue;
      on_step(node);
      run_group(std::exchange(group, {}));
      elements = 0;
    }
    run_group(group);
    sort_by(doubts_, [](const Doubt& doubt) { return doubt.node; });
    return std::move(doubts_);
  }

 private:
  [[nodiscard]] std::int64_t elements_around(Id node) const {
    std::int64_t count = 0;
    for (const Ids* ids : {&executor_.reads(node), &std::as_const(executor_.graph.nodes[node].outputs)}) {
      for (const Id id : *ids) {
        const onnx::TensorProto* stored = executor_.graph.values[id].stored;
        count += run_.contains(id) ? run_.at(id).count() : stored != nullptr ? checked_count(stored->dims()) : 0;
      }
    }
    return count;
  }

  /// Many engines need to know a shape or an axis when they load the node.
  [[nodiscard]] bool is_size(Id node, Id id, const Value& value) const {
    const graph::Node& current = executor_.graph.nodes[node];
    const bool is_data = id == current.inputs.at(0) && !graph::is_any_op(*current.proto, {"ConstantOfShape", "Range"});
    return !is_data && value.is_tensor() && value.tensor().dtype() == DType::int64 && value.tensor().rank() <= 1 &&
           std::cmp_less_equal(value.tensor().count(), max_rank);
  }

  /// Adds the node to `whole`, with `prefix` before every name.
  void add_node(Id node, const std::string& prefix, onnx::ModelProto& whole, std::vector<Entry>& feeds) const {
    const Graph& graph = executor_.graph;
    const Values given = values_in(run_, executor_.reads(node));
    Values fed = given;
    graph::Patch sizes;
    for (const auto& [id, value] : given) {
      if (!is_size(node, id, value)) continue;
      *sizes.additions.mutable_graph()->add_initializer() =
          store::tensor_to_proto(value.tensor(), graph.values[id].name);
      fed.erase(id);
    }
    graph::Cut cut = graph::cut_at(graph, graph.nodes[node].outputs, given);
    std::erase_if(cut.sources, [&](Id id) { return given.contains(id) && !fed.contains(id); });
    onnx::ModelProto part = graph::apply(graph, cut, fed, graph::Sizes::fixed, sizes);
    graph::declare_outputs(part, graph, examples_in(run_));
    graph::rename_values(*part.mutable_graph(), [&](const std::string& name) { return prefix + name; });
    for (onnx::NodeProto& inner : *part.mutable_graph()->mutable_node())
      inner.set_name(inner.name().empty() ? "" : prefix + inner.name());
    for (const Id id : cut.sources) {
      if (fed.contains(id)) feeds.push_back({prefix + graph.values[id].name, fed.at(id)});
    }
    if (whole.has_graph()) part.clear_opset_import();
    if (!whole.functions().empty()) part.clear_functions();
    whole.MergeFrom(part);
  }

  /// @throws Error if the engine fails.
  [[nodiscard]] std::vector<Values> run_side_by_side(std::span<const Id> nodes) const {
    const auto prefix = [&](Id node) { return nodes.size() == 1 ? std::string() : concat('n', node, '_'); };
    onnx::ModelProto model;
    std::vector<Entry> feeds;
    for (const Id node : nodes) add_node(node, prefix(node), model, feeds);
    const Value results =
        load_model(engine_, std::move(model), executor_.graph.model.external).run(Value::dict(std::move(feeds)));
    std::vector<Values> outputs;
    for (const Id node : nodes) {
      Values& made = outputs.emplace_back();
      for (const Id id : executor_.graph.nodes[node].outputs) {
        const Value* result = results.find(prefix(node) + executor_.graph.values[id].name);
        if (result == nullptr)
          fail("run_failed", "the engine did not return " + quoted_name(executor_.graph.values[id].name));
        made[id] = *result;
      }
    }
    return outputs;
  }

  void run_group(std::span<const Id> given) {
    Ids nodes;
    for (const Id node : given) {
      const bool is_suspect = given.size() == 1 || failing_ops_.contains(executor_.graph.nodes[node].op());
      if (is_suspect) {
        run_alone(node);
      } else {
        nodes.push_back(node);
      }
    }
    std::vector<Values> outputs;
    if (nodes.empty()) return;
    if (runtime::engine_failure([&] { outputs = run_side_by_side(nodes); })) {
      run_group(std::span(nodes).first(nodes.size() / 2));
      return run_group(std::span(nodes).subspan(nodes.size() / 2));
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!is_right_(nodes[i], outputs[i])) run_alone(nodes[i]);
    }
  }

  void run_alone(Id node) {
    Values outputs;
    Doubt doubt{.node = node, .failure = runtime::engine_failure([&] { outputs = run_side_by_side({&node, 1})[0]; })};
    if (doubt.failure) failing_ops_.insert(executor_.graph.nodes[node].op());
    if (!doubt.failure && is_right_(node, outputs)) return;
    for (const auto& [id, value] : outputs) doubt.outputs[id] = executor_.store.keep(value);
    doubts_.push_back(std::move(doubt));
  }

  const Runtime& engine_;
  const Executor& executor_;
  const Trace& run_;
  IsRight is_right_;
  std::vector<Doubt> doubts_;
  /// Their nodes would spoil one group after another.
  std::set<std::string> failing_ops_;
};

}  // namespace onnxprobe::detail::trace
