#pragma once

// Which values of the reference lie before and after others, and which its right taps vouch for.

#include <map>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/port/counterparts.hpp>
#include <vector>

namespace onnxprobe::detail::port {

/// One flag for each node of a graph.
using NodeSet = std::vector<bool>;

/// The nodes that make these values, and all that they depend on.
inline NodeSet nodes_before(const Graph& graph, const Ids& values) {
  NodeSet found(graph.nodes.size());
  for (const Id node : graph.cut(values, [](Id) { return false; }).nodes) found[node] = true;
  return found;
}

/// The nodes that depend on the elements of these values.
inline NodeSet nodes_after(const Graph& graph, Ids values) {
  NodeSet found(graph.nodes.size());
  for (std::size_t next = 0; next < values.size(); ++next) {
    for (const Id node : graph.values[values[next]].readers) {
      if (found[node] || graph::reads_shape(*graph.nodes[node].proto)) continue;
      found[node] = true;
      values.insert(values.end(), graph.nodes[node].outputs.begin(), graph.nodes[node].outputs.end());
    }
  }
  return found;
}

inline bool is_made_in(const NodeSet& nodes, const Graph& graph, Id value) {
  return graph.values[value].maker != no_id && nodes[graph.values[value].maker];
}

/// Whether a node of ONNX or an operator of PyTorch only moves or converts elements.
inline bool only_moves(const graph::Node& node) {
  return graph::reads_shape(*node.proto) ||
         is_among(graph::job_of(node.op()),
                  {"alias", "cast", "clone", "concat", "detach", "dropout", "expand", "gather", "identity", "repeat",
                   "reshape", "slice", "split", "tile", "transpose", "unbind"});
}

/// A right tap vouches for all that its tensor depends on. A right row vouches only for rows of its own index.
class Vouched {
 public:
  Vouched(const Graph& graph, const std::vector<Piece>& right) : graph_(graph) {
    Ids all;
    Ids wholes;
    std::map<std::int64_t, Ids> rows;
    for (const Piece& piece : right) {
      all.push_back(piece.tensor);
      (piece.axis ? rows[piece.index] : wholes).push_back(piece.tensor);
    }
    by_any_ = nodes_before(graph, all);
    by_wholes_ = nodes_before(graph, wholes);
    for (auto& [index, ids] : rows) {
      ids.insert(ids.end(), wholes.begin(), wholes.end());
      by_rows_[index] = nodes_before(graph, ids);
    }
  }

  /// The nodes that are vouched for, as far as pieces like this one go.
  [[nodiscard]] const NodeSet& nodes_for(const Piece& piece) const {
    if (!piece.axis) return by_any_;
    const auto row = by_rows_.find(piece.index);
    return row != by_rows_.end() ? row->second : by_wholes_;
  }

  [[nodiscard]] bool covers(const Piece& piece) const {
    return graph_.values[piece.tensor].maker == no_id || is_made_in(nodes_for(piece), graph_, piece.tensor);
  }

 private:
  const Graph& graph_;
  NodeSet by_any_;
  NodeSet by_wholes_;
  std::map<std::int64_t, NodeSet> by_rows_;
};

}  // namespace onnxprobe::detail::port
