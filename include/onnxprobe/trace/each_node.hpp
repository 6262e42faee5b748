#pragma once

// Isolates every node on another engine, on the inputs that it had in a run.
//
// Some engines take tens of milliseconds to load any model. So many nodes share one, side by side and unconnected, and
// a node runs in a model of its own only if that one fails or gives it a doubtful result.

#include <functional>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/trace/expose.hpp>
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
    Run outputs = {};
    std::optional<ErrorInfo> failure = {};
  };

  EachNode(const Runtime& engine, const Lab& lab, const Run& run, IsRight is_right)
      : engine_(engine), lab_(lab), run_(run), is_right_(std::move(is_right)) {}

  /// @return The doubts, in the graph's order. `on_step` hears of some nodes before they run.
  std::vector<Doubt> run(const Ids& nodes, const std::function<void(Id)>& on_step) && {
    // Larger groups gain little, and take longer to halve when one node fails.
    constexpr std::size_t most_nodes = 64;
    constexpr std::int64_t most_elements = std::int64_t{1} << 24U;
    Ids group;
    std::int64_t elements = 0;
    for (const Id node : nodes) {
      if (!can_share(node)) {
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

  /// What the run gives the node.
  [[nodiscard]] static Values inputs(const Lab& lab, const Run& run, Id node) {
    Values values;
    for (const Id id : lab.reads(node)) {
      if (run.contains(id)) values[id] = run.at(id).get();
    }
    return values;
  }

 private:
  /// Renaming would have to reach into subgraphs.
  [[nodiscard]] bool can_share(Id node) const {
    bool has_body = false;
    graph::for_each_subgraph(*lab_.flow.nodes[node].proto, [&](const auto&, const auto&) { has_body = true; });
    return !has_body;
  }

  [[nodiscard]] std::int64_t elements_around(Id node) const {
    std::int64_t count = 0;
    for (const Ids* ids : {&lab_.reads(node), &std::as_const(lab_.flow.nodes[node].outputs)}) {
      for (const Id id : *ids) {
        const onnx::TensorProto* stored = lab_.flow.values[id].stored;
        count += run_.contains(id) ? run_.at(id).count() : stored != nullptr ? checked_count(stored->dims()) : 0;
      }
    }
    return count;
  }

  /// Many engines need to know a shape or an axis when they load the node.
  [[nodiscard]] bool is_size(Id node, Id id, const Value& value) const {
    const graph::FlowNode& own = lab_.flow.nodes[node];
    const bool is_data = id == own.inputs.at(0) && !graph::is_any_op(*own.proto, {"ConstantOfShape", "Range"});
    return !is_data && value.is_tensor() && value.tensor().dtype() == DType::int64 && value.tensor().rank() <= 1 &&
           std::cmp_less_equal(value.tensor().count(), max_rank);
  }

  /// Adds the node to `whole`, with `prefix` before every name.
  void add_node(Id node, const std::string& prefix, onnx::ModelProto& whole, std::vector<Entry>& feeds) const {
    const Values given = inputs(lab_, run_, node);
    onnx::ModelProto part =
        part_model(lab_.flow, cut_at(lab_.flow, lab_.flow.nodes[node].outputs, given), given, Sizes::fixed);
    declare_outputs(part, lab_.flow, examples_in(run_));
    onnx::GraphProto own = std::move(*part.mutable_graph());
    if (!whole.has_graph()) whole = part;
    if (whole.functions().empty()) *whole.mutable_functions() = part.functions();
    onnx::GraphProto& graph = *whole.mutable_graph();
    const auto rename = [&](std::string& name) { name.insert(0, name.empty() ? "" : prefix); };
    graph.set_name("nodes");
    for (onnx::ValueInfoProto& input : *own.mutable_input()) {
      const Id id = lab_.flow.find(input.name());
      rename(*input.mutable_name());
      if (!is_size(node, id, given.at(id))) {
        feeds.push_back({input.name(), given.at(id)});
        *graph.add_input() = input;
        continue;
      }
      const Tensor& sizes = given.at(id).tensor();
      onnx::TensorProto& stored = *graph.add_initializer();
      stored.set_name(input.name());
      stored.set_data_type(onnx::TensorProto::INT64);
      for (const std::int64_t size : sizes.shape()) stored.add_dims(size);
      for (std::int64_t i = 0; i < sizes.count(); ++i) stored.add_int64_data(element_as<std::int64_t>(sizes.view(), i));
    }
    for (auto& stored : *own.mutable_initializer()) rename(*stored.mutable_name());
    for (auto& sparse : *own.mutable_sparse_initializer()) rename(*sparse.mutable_values()->mutable_name());
    for (auto& output : *own.mutable_output()) rename(*output.mutable_name());
    for (onnx::NodeProto& inner : *own.mutable_node()) {
      rename(*inner.mutable_name());
      std::ranges::for_each(*inner.mutable_input(), rename);
      std::ranges::for_each(*inner.mutable_output(), rename);
    }
    own.clear_input();
    graph.MergeFrom(own);
  }

  /// @throws Error if the engine fails.
  [[nodiscard]] std::vector<Values> run_side_by_side(std::span<const Id> nodes) const {
    const auto prefix = [&](Id node) { return nodes.size() == 1 ? std::string() : concat('n', node, '_'); };
    onnx::ModelProto model;
    std::vector<Entry> feeds;
    for (const Id node : nodes) add_node(node, prefix(node), model, feeds);
    const Value results = load_part(engine_, std::move(model), lab_.flow).run(Value::dict(std::move(feeds)));
    std::vector<Values> outputs;
    for (const Id node : nodes) {
      Values& own = outputs.emplace_back();
      for (const Id id : lab_.flow.nodes[node].outputs) {
        const Value* result = results.find(prefix(node) + lab_.flow.values[id].name);
        if (result == nullptr)
          fail("run_failed", "the engine did not return " + quoted_name(lab_.flow.values[id].name));
        own[id] = *result;
      }
    }
    return outputs;
  }

  void run_group(std::span<const Id> given) {
    Ids nodes;
    for (const Id node : given) {
      const bool is_suspect = given.size() == 1 || failing_ops_.contains(lab_.flow.nodes[node].op());
      is_suspect ? run_alone(node) : nodes.push_back(node);
    }
    std::vector<Values> outputs;
    if (nodes.empty()) return;
    if (engine_failure([&] { outputs = run_side_by_side(nodes); })) {
      run_group(std::span(nodes).first(nodes.size() / 2));
      return run_group(std::span(nodes).subspan(nodes.size() / 2));
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!is_right_(nodes[i], outputs[i])) run_alone(nodes[i]);
    }
  }

  void run_alone(Id node) {
    Values outputs;
    Doubt doubt{.node = node, .failure = engine_failure([&] { outputs = run_side_by_side({&node, 1})[0]; })};
    if (doubt.failure) failing_ops_.insert(lab_.flow.nodes[node].op());
    if (!doubt.failure && is_right_(node, outputs)) return;
    for (const auto& [id, value] : outputs) doubt.outputs[id] = lab_.store.keep(value.clone());
    doubts_.push_back(std::move(doubt));
  }

  const Runtime& engine_;
  const Lab& lab_;
  const Run& run_;
  IsRight is_right_;
  std::vector<Doubt> doubts_;
  /// Their nodes would spoil one group after another.
  std::set<std::string> failing_ops_;
};

}  // namespace onnxprobe::detail::trace
