#pragma once

// A graph with numbered values and nodes, and cuts through it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/site.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <queue>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::graph {

using Id = std::size_t;
using Ids = std::vector<Id>;
inline constexpr Id no_id = std::numeric_limits<Id>::max();

inline bool has_id(const Ids& ids, Id id) { return std::find(ids.begin(), ids.end(), id) != ids.end(); }

inline void add_id(Ids& ids, Id id) {
  if (id != no_id && !has_id(ids, id)) ids.push_back(id);
}

/// A value of the graph.
struct Edge {
  std::string name;
  Id maker = no_id;
  Ids readers = {};
  /// Whether it is the same in every call, like a weight.
  bool is_constant = true;
  /// An initializer, or the value of a Constant.
  const onnx::TensorProto* stored = nullptr;
  const onnx::SparseTensorProto* sparse = nullptr;
  /// Set for an input of the graph.
  const onnx::ValueInfoProto* declared = nullptr;
  bool is_output = false;
  /// What the model says of the type of an output or of a value within. It may be stale.
  const onnx::TypeProto* annotation = nullptr;
};

struct Node {
  const onnx::NodeProto* proto;
  /// Once bodies are unfolded, `proto` is a copy of this node under other names.
  Site site;
  /// The most nodes on a way to it from an input.
  std::size_t depth = 0;
  /// By position, with `no_id` for an omitted one, and then what the subgraphs capture.
  Ids inputs = {};
  /// Without the omitted ones.
  Ids outputs = {};
  bool is_constant = true;

  [[nodiscard]] const std::string& op() const { return proto->op_type(); }
};

/// Values of a graph, by their numbers.
using Values = std::map<Id, Value>;

/// The nodes that compute some values, and the values that they need from outside. Both ascend.
struct Cut {
  Ids wanted;
  Ids nodes = {};
  Ids sources = {};
};

/// The positions of the nodes, each after those that it reads from. Converters append nodes out of order, and runtimes
/// forgive that. The file's order is kept where it can be.
inline std::vector<int> sorted_nodes(const onnx::GraphProto& graph, const std::filesystem::path& file) {
  const auto made_by = producers(graph);
  std::vector<int> waiting(static_cast<std::size_t>(graph.node_size()));
  std::vector<std::vector<int>> followers(waiting.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < graph.node_size(); ++node) {
    int& count = waiting[static_cast<std::size_t>(node)];
    for (const std::string_view name : values_read(graph.node(node))) {
      const auto maker = made_by.find(name);
      if (maker == made_by.end()) continue;
      followers[static_cast<std::size_t>(maker->second)].push_back(node);
      ++count;
    }
    if (count == 0) ready.push(node);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int next : followers[static_cast<std::size_t>(order.back())]) {
      if (--waiting[static_cast<std::size_t>(next)] == 0) ready.push(next);
    }
  }
  if (order.size() != waiting.size()) {
    throw Error({.code = "cycle", .file = utf8_of(file), .cause = "the graph's nodes form a cycle"});
  }
  return order;
}

/// Nodes are numbered so that each follows those that it reads from.
class Graph {
 public:
  /// For a graph that `unfold` made from `folded`, `sites` has an item for each node.
  explicit Graph(store::ModelFile source, std::shared_ptr<const Graph> folded = {}, const std::vector<Site>& sites = {})
      : model(std::move(source)), folded_(std::move(folded)) {
    const onnx::GraphProto& graph = model.proto.graph();
    for (const onnx::TensorProto& tensor : graph.initializer()) values[intern(tensor.name())].stored = &tensor;
    for (const auto& tensor : graph.sparse_initializer()) values[intern(tensor.values().name())].sparse = &tensor;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      Edge& value = values[intern(input.name())];
      value.declared = &input;
      value.is_constant = value.stored != nullptr;
    }
    for (const int index : sorted_nodes(graph, model.file)) {
      const onnx::NodeProto& node = graph.node(index);
      add_node(node, folded_ ? sites[static_cast<std::size_t>(index)] : Site{&node, index});
    }
    for (const onnx::ValueInfoProto& output : graph.output()) values[intern(output.name())].is_output = true;
    for (const auto* infos : {&graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *infos) {
        if (const Id id = find(info.name()); id != no_id && info.has_type()) values[id].annotation = &info.type();
      }
    }
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  [[nodiscard]] Id find(const std::string& name) const {
    const auto found = ids_.find(name);
    return found == ids_.end() ? no_id : found->second;
  }

  /// The inputs of a node that are present, and differ from call to call.
  [[nodiscard]] Ids varying_inputs(Id node) const {
    Ids ids = nodes[node].inputs;
    std::erase_if(ids, [&](Id id) { return id == no_id || values[id].is_constant; });
    return ids;
  }

  /// Goes back from `wanted` until it meets initializers, inputs, or values that are `given`.
  [[nodiscard]] Cut cut(Ids wanted, const std::function<bool(Id)>& given) const {
    std::set<Id> kept;
    std::set<Id> sources;
    const std::set<Id> is_wanted(wanted.begin(), wanted.end());
    Ids pending = wanted;
    for (std::size_t i = 0; i < pending.size(); ++i) {
      const Id id = pending[i];
      const Edge& value = values[id];
      if (value.maker == no_id || (!is_wanted.contains(id) && given(id))) {
        sources.insert(id);
      } else if (kept.insert(value.maker).second) {
        const Ids& inputs = nodes[value.maker].inputs;
        std::copy_if(inputs.begin(), inputs.end(), std::back_inserter(pending),
                     [](Id input) { return input != no_id; });
      }
    }
    std::erase_if(sources, [&](Id id) { return kept.contains(values[id].maker); });
    return {std::move(wanted), {kept.begin(), kept.end()}, {sources.begin(), sources.end()}};
  }

  /// These nodes and all that they depend on, the nearest first.
  [[nodiscard]] Ids with_ancestors(Ids found) const {
    std::set<Id> seen(found.begin(), found.end());
    for (std::size_t next = 0; next < found.size(); ++next) {
      for (const Id id : nodes[found[next]].inputs) {
        if (id != no_id && values[id].maker != no_id && seen.insert(values[id].maker).second)
          found.push_back(values[id].maker);
      }
    }
    return found;
  }

  /// The graph's outputs in their order, each once.
  [[nodiscard]] Ids outputs() const {
    Ids ids;
    for (const onnx::ValueInfoProto& output : model.proto.graph().output()) add_id(ids, find(output.name()));
    return ids;
  }

  /// The value of an initializer or a Constant; None for any other.
  [[nodiscard]] Value stored_value(Id id) const {
    return id != no_id && values[id].stored != nullptr ? Value(model.tensor(*values[id].stored)) : Value();
  }

  /// The model as the file has it, into which the sites point.
  [[nodiscard]] const onnx::ModelProto& original() const { return folded_ ? folded_->original() : model.proto; }

  /// Reading a weight maps its file.
  mutable store::ModelFile model;
  std::vector<Edge> values;
  std::vector<Node> nodes;

 private:
  Id intern(std::string_view name) {
    const auto [entry, is_new] = ids_.emplace(name, values.size());
    if (is_new) values.push_back({entry->first});
    return entry->second;
  }

  void add_node(const onnx::NodeProto& proto, Site site) {
    Node node{&proto, std::move(site)};
    for (const std::string& name : proto.input()) node.inputs.push_back(name.empty() ? no_id : intern(name));
    for_each_subgraph(proto, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) {
      for (const std::string_view name : captured_values(body)) node.inputs.push_back(intern(name));
    });
    for (const Id id : node.inputs) {
      if (id == no_id) continue;
      Ids& readers = values[id].readers;
      if (readers.empty() || readers.back() != nodes.size()) readers.push_back(nodes.size());
      node.is_constant = node.is_constant && values[id].is_constant;
      if (!values[id].is_constant && values[id].maker != no_id)
        node.depth = std::max(node.depth, nodes[values[id].maker].depth + 1);
    }
    const onnx::AttributeProto* constant = is_op(proto, "Constant") ? find_attribute(proto, "value") : nullptr;
    for (const std::string& name : proto.output()) {
      if (name.empty()) continue;
      node.outputs.push_back(intern(name));
      Edge& value = values[node.outputs.back()];
      value.maker = nodes.size();
      value.is_constant = node.is_constant;
      if (constant != nullptr) value.stored = &constant->t();
    }
    nodes.push_back(std::move(node));
  }

  std::shared_ptr<const Graph> folded_;
  std::unordered_map<std::string, Id> ids_;
};

}  // namespace onnxprobe::detail::graph
