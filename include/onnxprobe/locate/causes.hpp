#pragma once

// Says in words how the culprit differs from the reference.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/locate/blame.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

class CauseWriter {
 public:
  CauseWriter(Matching& matching, const ErrorFlow& errors, const Blame& blame)
      : matching_(matching),
        errors_(errors),
        blame_(blame),
        own_(matching.candidate.flow),
        other_(matching.reference.flow) {
    const Twins& twins = blame.twins();
    if (twins.twin == graph::no_id) return;
    const graph::Id end = blame.counterpart.match.reference;
    twin_nodes = end == graph::no_id ? graph::Ids{twins.twin} : nodes_between(other_, twins.twin, end);
    own_nodes_ =
        end == graph::no_id ? graph::Ids{twins.node} : nodes_between(own_, twins.node, blame.counterpart.tensor);
  }

  std::vector<std::string> write() && {
    add_overflow();
    const Twins& twins = blame_.twins();
    if (twins.twin == graph::no_id) return std::move(causes_);
    if (twins.same_op) add_attributes(twins.attributes);
    if (twins.swapped) causes_.emplace_back("its two inputs are swapped");
    for (const InputPair& pair : twins.inputs) add_input(pair);
    if (twins.same_op && twin_nodes.size() == 1 && own_nodes_.size() == 1) {
      for (const InputPair& pair : twins.constants) add_constant(pair);
      if (causes_.empty() && all_inputs_known(twins.node) &&
          own_.nodes[twins.node].op() == other_.nodes[twins.twin].op()) {
        causes_.emplace_back(
            "its attributes and weights are the reference's, so what differs is a function's body, the "
            "opset or the runtime's kernel, or it magnifies rounding");
      }
    } else {
      add_across_fusion();
    }
    return std::move(causes_);
  }

  /// The reference's nodes that the culprit stands for.
  graph::Ids twin_nodes;

 private:
  /// A sparse weight is not.
  [[nodiscard]] bool all_inputs_known(graph::Id node) const {
    const graph::Ids& inputs = own_.nodes[node].inputs;
    return std::all_of(inputs.begin(), inputs.end(),
                       [&](graph::Id id) { return id == graph::no_id || matching_.candidate.is_known(id); });
  }

  void add_overflow() {
    for (const graph::Id id : own_.nodes[blame_.culprit].outputs) {
      if (!matching_.candidate.is_float(id) || blame_.step.output == graph::no_id ||
          !errors_.is_blown(blame_.step.output))
        continue;
      const trace::Fingerprint& print = matching_.candidate.fingerprint(id);
      if (print.blown + print.negative_infinities == 0) continue;
      const bool overflows =
          matching_.candidate.dtype(id) == DType::float16 && summarize(matching_.candidate.real(id).view()).nans == 0;
      causes_.push_back(
          concat("it makes ", counted(print.blown + print.negative_infinities, "infinity or NaN", "infinities or NaNs"),
                 " that the reference lacks", overflows ? ": float16 overflows beyond 65504" : ""));
    }
  }

  void add_attributes(const std::vector<AttributeDifference>& differences) {
    for (const auto& [name, actual, expected] : differences) {
      causes_.push_back(concat("the attribute ", printable(name), " is ", printable(actual, 60), ", but ",
                               printable(expected, 60), " in the reference"));
    }
  }

  /// The elements if they are few, and else the type.
  static std::string contents(trace::Trace& trace, graph::Id id) {
    if (!trace.has(id)) return id == graph::no_id ? "absent" : "no tensor";
    if (trace.count(id) > 6) return describe(trace.dtype(id), trace.shape(id));
    const Tensor tensor = trace.value(id).tensor();
    std::string text;
    for (std::int64_t i = 0; i < tensor.count(); ++i) append(text, i == 0 ? "" : ",", element_text(tensor.view(), i));
    return printable(tensor.rank() == 0 ? text : concat('[', text, ']'));
  }

  void add_input(const InputPair& pair) {
    const graph::FlowValue& expected = other_.values[pair.expected];
    const std::string source =
        expected.maker == graph::no_id
            ? quoted_name(expected.name)
            : concat("the output of ", graph::describe_node(*other_.nodes[expected.maker].proto));
    causes_.push_back(concat("input ", pair.position, " is ", quoted_name(own_.values[pair.actual].name),
                             ", which differs from what the reference reads there: ", source));
  }

  void add_constant(const InputPair& pair, const Shape& order = {}) {
    trace::Trace& own = matching_.candidate;
    trace::Trace& other = matching_.reference;
    const std::string what = pair.actual == graph::no_id
                                 ? concat("input ", pair.position)
                                 : concat(own.count(pair.actual) > 6 ? "the weight " : "the constant ",
                                          quoted_name(own_.values[pair.actual].name));
    if (own.count(pair.actual) <= 6 || own.count(pair.actual) != other.count(pair.expected)) {
      const bool is_computed = pair.expected != graph::no_id && !other_.values[pair.expected].is_constant;
      causes_.push_back(concat(what, " is ", contents(own, pair.actual), ", but ",
                               is_computed ? "the reference computes " : "", contents(other, pair.expected),
                               is_computed ? " from its inputs" : " in the reference"));
      return;
    }
    const Report report =
        onnxprobe::compare(matching_.expected(pair.actual, {pair.expected, 0, order}), own.value(pair.actual),
                           {.atol = 0, .rtol = 1e-6, .check_dtype = false}, {.hints = true});
    const LeafReport& leaf = report.leaves.at(0);
    causes_.push_back(concat(what, " differs from the reference's ", quoted_name(other_.values[pair.expected].name),
                             " in ", leaf.mismatches, " of ", leaf.count, " elements, by up to ",
                             number_text(leaf.max_abs, 3), leaf.hints.empty() ? "" : ": " + leaf.hints[0].message));
  }

  static std::string operators(const graph::Flow& flow, const graph::Ids& nodes) {
    return join(nodes, ", ", [&](graph::Id node) { return printable(flow.nodes[node].op()); });
  }

  static bool has_op(const graph::Flow& flow, const graph::Ids& nodes, std::string_view op) {
    return std::any_of(nodes.begin(), nodes.end(), [&](graph::Id node) { return flow.nodes[node].op() == op; });
  }

  void add_across_fusion() {
    const Twins& twins = blame_.twins();
    const bool is_folded =
        has_op(own_, own_nodes_, "BatchNormalization") != has_op(other_, twin_nodes, "BatchNormalization");
    for (const graph::Id node : own_nodes_) {
      for (const graph::Id twin : twin_nodes) {
        if (twins.same_op && node == twins.node && twin == twins.twin) continue;
        add_attributes(attribute_differences(*own_.nodes[node].proto, *other_.nodes[twin].proto, 0));
      }
      const graph::Ids& inputs = own_.nodes[node].inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!matching_.candidate.is_float(inputs[i]) || !own_.values[inputs[i]].is_constant ||
            matching_.candidate.count(inputs[i]) <= 6)
          continue;
        if (is_folded) {
          add_if_shared(node, inputs[i]);
        } else {
          add_nearest_weight(i, inputs[i]);
        }
      }
    }
    if (!causes_.empty()) return;
    causes_.push_back(concat("the candidate has ", operators(own_, own_nodes_), " where the reference has ",
                             operators(other_, twin_nodes),
                             is_folded ? "; the folded weights cannot be compared" : ""));
  }

  /// Folded weights belong to one node, so sharing one means that two of them got the same name.
  void add_if_shared(graph::Id node, graph::Id weight) {
    for (const graph::Id reader : own_.values[weight].readers) {
      if (reader == node) continue;
      causes_.push_back(concat("the folded weight ", quoted_name(own_.values[weight].name), " is also read by ",
                               graph::describe_node(*own_.nodes[reader].proto),
                               ": two weights may have been given one name"));
      return;
    }
  }

  void add_nearest_weight(std::size_t position, graph::Id weight) {
    Match nearest{.error = 2 * trace::unrelated};
    for (const graph::Id twin : twin_nodes) {
      for (const graph::Id id : other_.nodes[twin].inputs) {
        if (id == graph::no_id || !other_.values[id].is_constant) continue;
        if (Match match = matching_.measure(weight, id); match.reference != graph::no_id && match.error < nearest.error)
          nearest = match;
      }
    }
    if (nearest.reference == graph::no_id ||
        nearest.error <= TwinFinder(matching_, 0).rounding(weight, nearest.reference))
      return;
    add_constant({position, weight, nearest.reference}, nearest.order);
  }

  Matching& matching_;
  const ErrorFlow& errors_;
  const Blame& blame_;
  const graph::Flow& own_;
  const graph::Flow& other_;
  graph::Ids own_nodes_;
  std::vector<std::string> causes_;
};

}  // namespace onnxprobe::detail::locate
