#pragma once

// What is known of each of the candidate's tensors, given the splices that have been made.

#include <functional>
#include <memory>
#include <onnxprobe/judge/agree.hpp>
#include <onnxprobe/judge/reference.hpp>
#include <onnxprobe/trace/jitter.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::search {

using graph::Graph;
using graph::Id;
using graph::Ids;
using graph::no_id;
using judge::Agreement;
using judge::Match;
using judge::Reference;
using trace::Kept;

struct Tracked {
  /// What later nodes read: the reference's values if the tensor is right, and else its own. Nothing if unknown.
  Kept value = {};
  /// The nearest tensor of the reference.
  Match match = {};
  /// It equals that tensor, within what rounding or quantisation explains.
  bool is_right = false;
  /// The noise of the quantised unit that made it. Its match is only that exact.
  double slack = 0;
  /// How many tensors in a row, up to this one, were near a tensor of the reference, but not near enough.
  int near_misses = 0;
  /// Set for a spliced tensor: what its node computed, before the reference's tensor replaced it.
  std::optional<Kept> computed = {};
  /// Why its node fails to run, if it does.
  std::string failure = {};
};

/// Copies are cheap, and share their tensors.
class State {
 public:
  explicit State(std::size_t values) : values_(values) {}

  [[nodiscard]] const Tracked& operator[](Id id) const {
    static const Tracked unknown;
    return values_[id] ? *values_[id] : unknown;
  }

  void set(Id id, Tracked tracked) { values_[id] = std::make_shared<const Tracked>(std::move(tracked)); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }

 private:
  std::vector<std::shared_ptr<const Tracked>> values_;
};

/// The nodes that make a tensor from tensors that are right.
struct Stretch {
  /// In the graph's order.
  Ids nodes = {};
  /// What they read from outside, weights included.
  Ids inputs = {};
  /// False if it was cut short.
  bool is_whole = true;
};

/// Goes back from `id` through the tensors that are not right. What a node reads only the shape of is left out.
/// It also goes through those right ones that `is_doubtful`.
inline Stretch stretch_to(const trace::Executor& executor, const State& state, Id id, std::size_t most_nodes,
                          const std::function<bool(Id)>& is_doubtful = {}) {
  Stretch stretch;
  std::set<Id> nodes{executor.graph.values[id].maker};
  std::set<Id> inputs;
  if (*nodes.begin() == no_id || !executor.is_step(*nodes.begin())) return stretch;
  for (Ids pending(nodes.begin(), nodes.end()); !pending.empty();) {
    const Id node = pending.front();
    pending.erase(pending.begin());
    for (const Id input : executor.reads(node)) {
      const graph::Edge& source = executor.graph.values[input];
      const bool is_outside = source.stored != nullptr || source.maker == no_id ||
                              (graph::reads_shape(*executor.graph.nodes[node].proto) && state[input].value) ||
                              (state[input].is_right && !(is_doubtful && is_doubtful(input)));
      if (!is_outside && !nodes.contains(source.maker) && nodes.size() >= most_nodes) stretch.is_whole = false;
      if (is_outside || (!stretch.is_whole && !nodes.contains(source.maker))) {
        inputs.insert(input);
      } else if (nodes.insert(source.maker).second) {
        pending.push_back(source.maker);
      }
    }
  }
  // Another output of a node in the stretch is made there too.
  std::erase_if(inputs, [&](Id input) { return nodes.contains(executor.graph.values[input].maker); });
  stretch.nodes.assign(nodes.begin(), nodes.end());
  stretch.inputs.assign(inputs.begin(), inputs.end());
  return stretch;
}

}  // namespace onnxprobe::detail::search
