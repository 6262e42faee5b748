#pragma once

// Tries an edit of one node, and sees whether the stretch of a mend is then right.

#include <algorithm>
#include <onnxprobe/graph/in_file.hpp>
#include <onnxprobe/search/causes.hpp>
#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/sweep.hpp>
#include <optional>
#include <utility>

namespace onnxprobe::detail::search {

class Trials {
 public:
  Trials(Sweep& given, const Mend& tried)
      : sweep(given), graph(given.executor.graph), mend(tried), wanted(as_numbers(tried.splice.value)) {}

  /// The mend's tensor.
  [[nodiscard]] Value result_in(const State& state) const { return as_numbers(state[mend.tensor()].value); }

  [[nodiscard]] bool is_comparable(const Value& result) const {
    return result.is_tensor() && wanted.is_tensor() && result.tensor().shape() == wanted.tensor().shape();
  }

  /// 0 if the stretch is right.
  [[nodiscard]] double distance_in(const State& state) const {
    const Value result = result_in(state);
    if (!result.is_none() && sweep.is_same(wanted, result)) return 0;
    return is_comparable(result) ? trace::distance(wanted.tensor(), result.tensor()) : trace::unrelated;
  }

  /// The distance without an edit.
  double error() {
    if (!error_) error_ = distance_in(mend.before);
    return *error_;
  }

  /// Whether no more is left than the nodes of a stretch round together.
  bool is_mended(double distance) {
    const auto is_coarse = [&](Id id) {
      return mend.before[id].value.is_float() && trace::is_coarse(mend.before[id].value.dtype());
    };
    const bool rounds_coarsely = sweep.is_quantized(mend.before, mend.stretch) || is_coarse(mend.tensor()) ||
                                 std::ranges::any_of(mend.stretch.inputs, is_coarse);
    return distance == 0 ||
           distance < (rounds_coarsely ? std::min(0.1 * error(), trace::plainly_wrong(true)) : 1e-4 * error());
  }

  /// Whether another run may be made.
  bool spend() { return runs_left_-- > 0; }

  /// The patch edits that node of the unfolded graph.
  double distance_with(Id node, const graph::Patch& patch) {
    if (!spend()) return trace::unrelated;
    return distance_in(sweep.rerun(mend.before, node, {.nodes = &mend.surroundings.nodes, .patch = &patch}));
  }

  bool mends(Id node, const graph::Patch& patch) { return is_mended(distance_with(node, patch)); }

  /// The cause with its patch of the file, if the edit mends.
  std::optional<Cause> cause_if_it_mends(Difference difference, Id node, graph::Patch patch) {
    if (!mends(node, patch)) return std::nullopt;
    return Cause(std::move(difference), graph::in_file(graph, node, std::move(patch)));
  }

  /// The cause that is mended by these values for constants that the node reads.
  [[nodiscard]] Cause with_constants(Difference difference, Id node, const std::map<Id, Tensor>& constants) const {
    Cause cause(std::move(difference));
    std::set<Id> readers{node};
    for (const auto& [id, value] : constants) {
      if (mend.mends_every_reader) readers.insert(sweep.readers(id).begin(), sweep.readers(id).end());
    }
    for (const Id reader : readers) cause.patch.merge(graph::with_weights(graph, reader, constants));
    cause.constants = constants;
    return cause;
  }

  /// The graft in which to make a tensor anew. Its node stays only if it has other outputs.
  graph::Graft& remake(Id tensor, graph::Patch& patch) const {
    const graph::Node& maker = graph.nodes[graph.values[tensor].maker];
    graph::Graft& graft = patch.replace(*maker.proto);
    if (maker.outputs.size() > 1)
      *std::ranges::find(*patch.edit(*maker.proto).mutable_output(), graph.values[tensor].name) = graft.fresh_name();
    return graft;
  }

  Sweep& sweep;
  const Graph& graph;
  const Mend& mend;
  const Value wanted;

 private:
  /// The codes that a QLinear operator makes are near one another as floats are.
  [[nodiscard]] Value as_numbers(const Kept& value) const {
    if (value.is_tensor() && sweep.result_grid(mend.before, mend.tensor())) return cast(value.tensor(), DType::float32);
    return value ? value.get() : Value();
  }

  std::optional<double> error_;
  /// Enough for every attribute of a layer's nodes.
  int runs_left_ = 300;
};

}  // namespace onnxprobe::detail::search
