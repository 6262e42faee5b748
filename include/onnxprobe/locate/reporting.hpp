#pragma once

// Turns states, mends and blames into the parts of a report.

#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/origin.hpp>
#include <onnxprobe/locate/blame.hpp>
#include <onnxprobe/locate/cause_text.hpp>
#include <onnxprobe/locate/recorded.hpp>
#include <onnxprobe/locate/report.hpp>
#include <onnxprobe/locate/suspects.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

class Reporting {
 public:
  /// `lasting` are the tensors of `start` whose errors reach a wrong output.
  Reporting(Sweep& sweep, const State& start, const Ids& lasting, LocateReport& report)
      : sweep_(sweep), flow_(sweep.lab.flow), report_(report) {
    std::vector<bool> lasts(flow_.values.size());
    for (const Id id : lasting) lasts[id] = true;
    for (const graph::FlowNode& node : flow_.nodes) {
      LocatedNode listed = located_node(flow_, node);
      for (const Id id : node.inputs) {
        if (id != no_id && lasts[id] && start[id].value.is_float())
          listed.error_before = std::max(listed.error_before, start[id].match.distance);
      }
      for (const Id id : node.outputs) {
        const Tracked& tracked = start[id];
        if (tracked.value.count() == 0) continue;
        if (lasts[id] || (tracked.is_right && tracked.match.reference != no_id))
          listed.error_after = std::max(listed.error_after, tracked.match.distance);
        if (tracked.match.reference != no_id) listed.error = std::max(listed.error.value_or(0), tracked.match.distance);
        report.tensors += node.is_constant ? 0 : 1;
        report.matched += node.is_constant || tracked.match.reference == no_id ? 0 : 1;
      }
      listed.error_before = std::min(listed.error_before, listed.error_after);
      nodes_.push_back(listed);
      if (!node.is_constant) report.nodes.push_back(std::move(listed));
    }
  }

  [[nodiscard]] const LocatedNode& node(Id id) const { return nodes_[id]; }

  /// The PyTorch submodule that computed the reference's tensor; empty for a model.
  [[nodiscard]] std::string module_of(Id id) const {
    const Reference& reference = sweep_.reference;
    if (reference.kind == Reference::Kind::model) return {};
    const graph::FlowNode* maker = reference.maker(id);
    return module_of_activation(maker != nullptr ? maker->proto->name() : reference.flow.values[id].name);
  }

  void add_fault(const Mend& mend, const Blame& blame) {
    LocatedFault fault{.proven = blame.is_proven, .source = source_of(mend, blame)};
    for (const Id suspect : blame.region) fault.region.push_back(nodes_[suspect]);
    const Kept& own = mend.before[mend.tensor()].value;
    const Kept& expected = mend.splices[0].value;
    const bool are_tensors = own.is_tensor() && expected.is_tensor();
    fault.region[0].error_before = 0;
    fault.region[0].error_after = are_tensors && own.shape() == expected.shape()
                                      ? trace::distance(expected.tensor(), own.tensor())
                                      : trace::unrelated;
    fault.culprit = fault.region[0];
    for (const Cause& cause : blame.causes) fault.causes.push_back(cause_text(cause));
    fault.last_right_name = last_right(mend);
    fault.first_wrong_name = flow_.values[mend.tensor()].name;
    if (report_.faults.empty()) {
      for (const Id other : blame.counterparts)
        report_.counterpart.push_back(describe_counterpart(sweep_.reference, other));
      report_.module = module_of(mend.expected());
      if (are_tensors) report_.first_wrong = first_wrong(mend);
      lead_with(fault, report_);
    }
    report_.faults.push_back(std::move(fault));
  }

  /// Makes these suspects the report's, and its only fault unless that is drift.
  void name_suspects(Fault kind, const Ids& suspects, std::string cause) {
    locate::name_suspects(flow_, nodes_, kind, suspects, std::move(cause), report_);
  }

  /// The nodes that add most to the error on the reference's inputs, in that order.
  [[nodiscard]] Ids noisiest_nodes() const {
    const auto added = [&](Id node) { return nodes_[node].error_after - nodes_[node].error_before; };
    Ids nodes = sweep_.steps;
    sort_by(nodes, [&](Id node) { return std::pair(!nodes_[node].error.has_value(), -added(node)); });
    const Id first = nodes.empty() ? no_id : nodes[0];
    std::erase_if(nodes, [&](Id node) { return node != first && (added(node) <= 0 || !nodes_[node].error); });
    return nodes;
  }

 private:
  [[nodiscard]] std::string source_of(const Mend& mend, const Blame& blame) const {
    const Reference& reference = sweep_.reference;
    const Id step = mend.reason == Mend::Reason::missing_step ? reference.flow.values[mend.input.match.reference].maker
                    : blame.twin != no_id                     ? blame.twin
                                                              : reference.flow.values[mend.expected()].maker;
    if (reference.kind == Reference::Kind::operators && step != no_id)
      return reference.flow.nodes[step].proto->doc_string();
    std::string line = graph::source_line(*flow_.nodes[blame.region[0]].proto);
    return line.empty() && step != no_id ? graph::source_line(*reference.flow.nodes[step].proto) : line;
  }

  /// The latest of the stretch's inputs that is data, and not a weight or a size.
  [[nodiscard]] std::string last_right(const Mend& mend) const {
    Ids inputs = mend.stretch.inputs;
    sort_by(inputs,
            [&](Id id) { return std::tuple(!flow_.values[id].is_constant, mend.before[id].value.is_float(), id); });
    return inputs.empty() ? "" : flow_.values[inputs.back()].name;
  }

  [[nodiscard]] FirstWrongTensor first_wrong(const Mend& mend) const {
    return first_wrong_tensor(flow_.values[mend.tensor()].name, sweep_.reference.flow.values[mend.expected()].name,
                              mend.splices[0].value.get(), mend.before[mend.tensor()].value.get());
  }

  Sweep& sweep_;
  const Flow& flow_;
  LocateReport& report_;
  std::vector<LocatedNode> nodes_;
};

}  // namespace onnxprobe::detail::locate
