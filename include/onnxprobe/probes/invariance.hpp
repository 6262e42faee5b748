#pragma once

// What `batch`, `padding` and `cache` share: a second way to compute a part of the outputs must give the same values.

#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/first_break.hpp>
#include <onnxprobe/trace/slabs.hpp>

namespace onnxprobe::detail::probes {

/// Gives the first tensor, with what the second says it should be put in; nothing if the two do not correspond.
using Overlay = std::function<std::optional<Tensor>(const Tensor& whole, const Tensor& other)>;

/// `offset(whole size, part size)` says where the part lies on an axis on which it is shorter; nothing if nowhere.
inline Overlay overlay_at(std::function<std::optional<std::int64_t>(std::int64_t, std::int64_t)> offset) {
  return [offset = std::move(offset)](const Tensor& whole, const Tensor& part) -> std::optional<Tensor> {
    if (whole.rank() != part.rank()) return std::nullopt;
    Shape corner;
    for (std::size_t axis = 0; axis < whole.rank(); ++axis) {
      const auto start =
          whole.shape()[axis] == part.shape()[axis] ? 0 : offset(whole.shape()[axis], part.shape()[axis]);
      if (!start) return std::nullopt;
      corner.push_back(*start);
    }
    return trace::with_part(whole, part, corner);
  };
}

inline std::optional<Tensor> overlaid(const Overlay& overlay, const Value& whole, const Value& other) {
  const bool are_alike = trace::is_plain(whole) && trace::is_plain(other) &&
                         whole.tensor().dtype() == other.tensor().dtype() && other.tensor().count() > 0;
  return are_alike ? overlay(whole.tensor(), other.tensor()) : std::nullopt;
}

/// Overlays each output that can be. @return How many could.
inline std::size_t overlay_outputs(const Overlay& overlay, Value& outputs, const Value& others) {
  std::vector<Value> items(outputs.items().begin(), outputs.items().end());
  std::size_t count = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Value* other = others.find(outputs.key(i));
    const std::optional<Tensor> result = other != nullptr ? overlaid(overlay, items[i], *other) : std::nullopt;
    if (result) items[i] = *result;
    count += result ? 1U : 0U;
  }
  outputs = ValueAccess::with_items(outputs, std::move(items));
  return count;
}

/// The feeds, with `change(input, tensor)` in place of each plain tensor.
template <class Change>
Value changed_feeds(const inputs::Plan& plan, const Value& feeds, const Change& change) {
  std::vector<Value> items(feeds.items().begin(), feeds.items().end());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto input =
        std::ranges::find(plan.inputs, feeds.key(i).str(), [](const inputs::Input& one) { return one.info.name; });
    if (input != plan.inputs.end() && trace::is_plain(items[i]) && items[i].tensor().rank() == input->dims.size())
      items[i] = change(*input, items[i].tensor());
  }
  return ValueAccess::with_items(feeds, std::move(items));
}

/// The first node at which the two runs part, on the way to `output`.
inline trace::Found first_to_part(judge::Subject& subject, const Value& feeds, const Value& other_feeds,
                                  const Overlay& overlay, const std::string& output) {
  std::vector<bool> holds_data;
  return trace::first_break(
      subject.executor(), {feeds, other_feeds}, output,
      [&](const graph::Graph& graph, Id id, const std::vector<Value>& runs) {
        if (holds_data.empty()) holds_data = graph::data_dependence(graph);
        const std::optional<Tensor> expected = overlaid(overlay, runs[0], runs[1]);
        // Sizes differ between the runs by design.
        if (!expected || (!holds_data[id] && runs[0].tensor().shape() == runs[1].tensor().shape()))
          return trace::Health::unknown;
        return judge::is_same(*expected, runs[0]) ? trace::Health::sound : trace::Health::broken;
      });
}

/// Whether the node takes one scale for its whole input, so that rows and tokens affect one another by design.
inline bool quantizes_dynamically(const Site& site) {
  return site && site.node->op_type().starts_with("DynamicQuantize");
}

/// One comparison of a call with its second way.
struct Invariance {
  const char* code;
  /// Completes "the result changes when ...".
  std::string change;
  const char* remedy;
  Value feeds;
  Value outputs;
  /// `outputs`, overlaid with what the second way gives.
  Value expected;
  std::function<trace::Found(const std::string& output)> find_node;
  /// Both ways have inputs of the same sizes. They then round alike, and need no floor.
  bool keeps_sizes = false;
};

/// Any change counts.
inline Comparison compare_without_floor(const Bench& bench, const Invariance& trial) {
  for (std::size_t i = 0; i < trial.outputs.size(); ++i) {
    const Value& output = trial.outputs.items()[i];
    if (judge::is_same(trial.expected.items()[i], output, bench.subject.dtype)) continue;
    const std::string name = trial.outputs.key(i).str();
    const double error = onnxprobe::compare(trial.expected.items()[i], output).leaves.at(0).max_abs;
    return {Agreement::differs, name, concat(printable(name), " moves by up to ", number_text(error, 3))};
  }
  return {};
}

/// Nothing if the two ways agree.
inline std::optional<AuditTest> broken(Bench& bench, const Invariance& trial) {
  std::optional<Site> found;
  // Under dynamic quantisation the floor is as large as the effect that is sought, so the nodes are asked first.
  for (std::size_t i = 0; bench.subject.is_quantized && !found && i < trial.outputs.size(); ++i) {
    if (!judge::is_same(trial.expected.items()[i], trial.outputs.items()[i]))
      found = trial.find_node(trial.outputs.key(i).str()).site();
  }
  if (found && quantizes_dynamically(*found)) {
    bench.remarks.add_warning({trial.code, graph::place_of(*found),
                               concat("the result changes when ", trial.change, ", since ",
                                      graph::describe_node(*found), " takes one scale for its whole input"),
                               "that is how dynamic quantisation works; quantise statically if it matters"});
    return undecided("dynamic quantisation changes the result by design, and would hide a fault");
  }
  const Comparison comparison = trial.keeps_sizes && bench.does_fixed_work
                                    ? compare_without_floor(bench, trial)
                                    : bench.compare(trial.feeds, trial.expected, trial.outputs);
  if (agrees(comparison.agreement)) return std::nullopt;
  if (comparison.agreement == Agreement::unknown) return undecided(comparison.extent);
  const Site node = found ? *found : trial.find_node(comparison.output).site();
  const std::string reason =
      concat("the result changes when ", trial.change, node ? ", first at " + graph::describe_node(node) : "");
  return bench.failed({trial.code, graph::place_of(node), concat(reason, ": ", comparison.extent), trial.remedy},
                      reason, trial.feeds, trial.expected);
}

}  // namespace onnxprobe::detail::probes
