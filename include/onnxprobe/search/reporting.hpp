#pragma once

// Turns states, mends and blames into the parts of a report.

#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/source_line.hpp>
#include <onnxprobe/search/blame.hpp>
#include <onnxprobe/search/cause_text.hpp>
#include <onnxprobe/search/recorded.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/search/suspects.hpp>
#include <vector>

namespace onnxprobe::detail::search {

class Reporting : public Suspects {
 public:
  /// `wrong_tensors` are the tensors of `start` whose errors reach a wrong output.
  Reporting(Sweep& sweep, const State& start, const Ids& wrong_tensors, LocateReport& report)
      : Suspects(sweep.executor.graph, report), sweep_(sweep), graph_(sweep.executor.graph), report_(report) {
    std::vector<bool> is_wrong(graph_.values.size());
    for (const Id id : wrong_tensors) is_wrong[id] = true;
    for (std::size_t i = 0; const graph::Node& node : graph_.nodes) {
      LocatedNode& listed = nodes[i++];
      for (const Id id : node.inputs) {
        if (id != no_id && is_wrong[id] && start[id].value.is_float())
          listed.error_before = std::max(listed.error_before, start[id].match.distance);
      }
      for (const Id id : node.outputs) {
        const Tracked& tracked = start[id];
        if (tracked.value.count() == 0) continue;
        if (is_wrong[id] || (tracked.is_right && tracked.match.reference != no_id))
          listed.error_after = std::max(listed.error_after, tracked.match.distance);
        if (tracked.match.reference != no_id) listed.error = std::max(listed.error.value_or(0), tracked.match.distance);
        report.tensors += node.is_constant ? 0 : 1;
        report.matched += node.is_constant || tracked.match.reference == no_id ? 0 : 1;
      }
      listed.error_before = std::min(listed.error_before, listed.error_after);
    }
    list_nodes();
  }

  /// The PyTorch submodule that computed the reference's tensor; empty for a model.
  [[nodiscard]] std::string module_of(Id id) const {
    const Reference& reference = sweep_.reference;
    if (reference.kind == Reference::Kind::model) return {};
    const graph::Node* maker = reference.maker(id);
    return module_of_activation(maker != nullptr ? maker->proto->name() : reference.graph.values[id].name);
  }

  /// The culprit's place in the file. A function serves many calls, so a wrong weight belongs to the call that passes
  /// it.
  [[nodiscard]] graph::Site site_of(const Mend& mend, const Blame& blame) const {
    const bool is_weight = mend.input.tensor != no_id && graph_.values[mend.input.tensor].stored != nullptr;
    return is_weight ? graph::site_of_weight(graph_, blame.region[0], mend.input.tensor)
                     : graph_.nodes[blame.region[0]].site;
  }

  void add_fault(const Mend& mend, const Blame& blame) {
    LocatedFault fault{.proven = blame.proof.holds(), .source = source_of(mend, blame)};
    for (const Id suspect : blame.region) fault.region.push_back(nodes[suspect]);
    const graph::Site site = site_of(mend, blame);
    if (site.node != graph_.nodes[blame.region[0]].site.node)
      fault.region[0] = located_node(site, fault.region[0].depth);
    const Kept& candidate = mend.before[mend.tensor()].value;
    const Kept& expected = mend.splice.value;
    const bool are_tensors = candidate.is_tensor() && expected.is_tensor();
    fault.region[0].error_before = 0;
    fault.region[0].error_after = are_tensors && candidate.shape() == expected.shape()
                                      ? trace::distance(expected.tensor(), candidate.tensor())
                                      : trace::unrelated;
    fault.culprit = fault.region[0];
    for (const Cause& cause : blame.causes) fault.causes.push_back(cause_text(cause));
    fault.mendable = !patch_of(blame.causes).empty();
    fault.last_right_name = last_right(mend);
    fault.first_wrong_name = graph_.values[mend.tensor()].name;
    if (report_.faults.empty()) {
      for (const Id other : blame.counterparts)
        report_.counterpart.push_back(describe_counterpart(sweep_.reference, other));
      report_.module = module_of(mend.expected());
      if (are_tensors) report_.first_wrong = first_wrong(mend);
    }
    add(std::move(fault), site);
  }

  /// The nodes that add most to the error on the reference's inputs, in that order.
  [[nodiscard]] std::vector<graph::Site> noisiest_nodes() const {
    const auto added = [&](Id node) { return nodes[node].error_after - nodes[node].error_before; };
    Ids ranked = sweep_.steps;
    sort_by(ranked, [&](Id node) { return std::pair(!nodes[node].error.has_value(), -added(node)); });
    const Id first = ranked.empty() ? no_id : ranked[0];
    std::erase_if(ranked, [&](Id node) { return node != first && (added(node) <= 0 || !nodes[node].error); });
    return sites_of(ranked);
  }

 private:
  [[nodiscard]] std::string source_of(const Mend& mend, const Blame& blame) const {
    const Reference& reference = sweep_.reference;
    const Id step = mend.reason == Mend::Reason::missing_step ? reference.graph.values[mend.input.match.reference].maker
                    : blame.twin != no_id                     ? blame.twin
                                                              : reference.graph.values[mend.expected()].maker;
    if (reference.kind == Reference::Kind::operators && step != no_id)
      return reference.graph.nodes[step].proto->doc_string();
    std::string line = graph::source_line(*graph_.nodes[blame.region[0]].proto);
    return line.empty() && step != no_id ? graph::source_line(*reference.graph.nodes[step].proto) : line;
  }

  /// The latest of the stretch's inputs that is data, and not a weight or a size.
  [[nodiscard]] std::string last_right(const Mend& mend) const {
    Ids inputs = mend.stretch.inputs;
    sort_by(inputs,
            [&](Id id) { return std::tuple(!graph_.values[id].is_constant, mend.before[id].value.is_float(), id); });
    return inputs.empty() ? "" : graph_.values[inputs.back()].name;
  }

  [[nodiscard]] FirstWrongTensor first_wrong(const Mend& mend) const {
    return first_wrong_tensor(graph_.values[mend.tensor()].name, sweep_.reference.graph.values[mend.expected()].name,
                              mend.splice.value.get(), mend.before[mend.tensor()].value.get());
  }

  Sweep& sweep_;
  const Graph& graph_;
  LocateReport& report_;
};

}  // namespace onnxprobe::detail::search
