#pragma once

// Traces one call on both sides, and turns what the traces show into a report.

#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/calls.hpp>
#include <onnxprobe/locate/causes.hpp>
#include <onnxprobe/locate/options.hpp>
#include <onnxprobe/locate/reproducer.hpp>

namespace onnxprobe::detail::locate {

inline std::function<void(graph::Id)> progress_in(const LocateOptions& options, const char* task, std::size_t total) {
  return [&options, task, total](graph::Id done) {
    if (options.on_progress) options.on_progress(concat(task, ": ", 100 * done / total, '%'));
  };
}

/// Each of the two traces keeps this much, and one segment at a time needs as much again, and room to grow.
inline std::size_t memory_per_trace(const LocateOptions& options) { return options.memory / 5; }

class Inquiry {
 public:
  /// `reference` is recorded already.
  Inquiry(const Runtime& runtime, trace::Trace& reference, graph::Flow& candidate, const BothSides& outcome,
          const LocateOptions& options, LocateReport& report)
      : runtime_(runtime),
        outcome_(outcome),
        options_(options),
        report_(report),
        flow_(candidate),
        trace_(candidate, outcome.feeds, memory_per_trace(options)),
        failure_(trace_.record(runtime, outcome.failure.has_value(),
                               progress_in(options, "tracing the candidate", candidate.nodes.size()))),
        matching_(reference, trace_) {}

  void conclude() {
    matching_.match_all(progress_in(options_, "matching tensors", flow_.values.size()));
    const std::vector<WrongOutput> wrong = wrong_outputs();
    const ErrorFlow errors(matching_, wrong);
    list_nodes(errors);
    note_untraced(matching_.reference, "reference");
    note_untraced(trace_, "candidate");
    if (outcome_.failure) {
      explain_failure(errors);
    } else if (!wrong.empty() && !outcome_.match()) {
      explain_difference(errors, wrong);
    } else if (!outcome_.match()) {
      explain_fusion();
    } else if (!outcome_.mapping.unused.empty()) {
      report_.fault = Fault::unexplained;
      report_.causes.emplace_back("the candidate lacks an output of the reference; --map =PATH leaves one out");
    }
    require_common_ground();
    if (!report_.region.empty()) report_.culprit = report_.region[0];
  }

 private:
  void note_untraced(const trace::Trace& trace, const char* side) {
    if (trace.untraced.empty()) return;
    const trace::NodeFailure& first = trace.untraced.front();
    report_.notes.push_back(
        concat(counted(trace.untraced.size(), "node"), " of the ", side, " could not be traced, such as ",
               graph::describe_node(*trace.flow.nodes[first.node].proto), ": ", printable(first.cause, 160)));
  }

  /// The outputs that are still wrong when every tensor is exposed.
  std::vector<WrongOutput> wrong_outputs() {
    if (outcome_.failure) return {};
    const Value traced = items_named_like(trace_.outputs(), outcome_.expected);
    if (!all_close(items_named_like(outcome_.actual, traced), traced, options_.tolerance, options_.compare)) {
      report_.notes.emplace_back("exposing the candidate's tensors changes its result: the runtime fuses less then");
    }
    std::vector<WrongOutput> wrong;
    for (const LeafReport& leaf :
         onnxprobe::compare(outcome_.expected, traced, options_.tolerance, options_.compare).leaves) {
      const std::string name = leaf.path.keys.at(0).str();
      const graph::Id id = flow_.find(name);
      if (leaf.match() || (!wrong.empty() && wrong.back().candidate == id)) continue;
      const auto link = std::find_if(outcome_.mapping.links.begin(), outcome_.mapping.links.end(),
                                     [&](const Link& own) { return own.name == name; });
      const graph::Id other = matching_.reference.flow.find(link->path.dotted());
      double error = trace::unrelated;
      if (leaf.problem == Problem::values && trace_.has(id)) {
        const Tensor expected = trace::as_real(outcome_.expected[name].tensor());
        error = std::max(trace::relative_error(expected.view(), trace_.real(id).view(),
                                               trace::fingerprint_of(expected.view()).magnitude),
                         1e-12);
      }
      wrong.push_back({id, other, error});
    }
    return wrong;
  }

  void list_nodes(const ErrorFlow& errors) {
    for (graph::Id id = 0; id < flow_.nodes.size(); ++id) {
      const graph::FlowNode& node = flow_.nodes[id];
      const Step step = errors.step_of(id);
      LocatedNode listed{.name = node.proto->name(),
                         .op = node.op(),
                         .position = static_cast<std::size_t>(node.position),
                         .depth = node.depth,
                         .error_before = std::min(step.before, step.after),
                         .error_after = step.after};
      for (const graph::Id output : node.outputs) {
        listed.outputs.push_back(flow_.values[output].name);
        if (!trace_.can_feed(output) || trace_.count(output) == 0) continue;
        ++report_.tensors;
        const Match& match = matching_.of(output);
        if (match.reference == graph::no_id) continue;
        ++report_.matched;
        listed.error = std::max(listed.error.value_or(0), match.error);
      }
      nodes_.push_back(listed);
      if (!node.is_constant) report_.nodes.push_back(std::move(listed));
    }
  }

  /// A fault in the first node leaves no tensor to match, but then some weight is still the reference's.
  void require_common_ground() {
    if (report_.matched > 0 || report_.tensors <= 1 || outcome_.match()) return;
    for (graph::Id id = 0; id < flow_.values.size(); ++id) {
      if (flow_.values[id].is_constant && trace_.is_float(id) && trace_.count(id) > 1 && matching_.of(id).error < 0.01)
        return;
    }
    if (has_twin_) return;
    throw Error({.code = "nothing_matched",
                 .file = flow_.model.file.string(),
                 .cause = concat("none of its ", report_.tensors,
                                 " tensors holds values that the reference has, nor does any weight"),
                 .remedy = concat(
                     "see that both are the same model on the same inputs; if so, the fault is at the very start, at ",
                     describe(report_.region.empty() ? report_.nodes.at(0) : report_.region[0]))});
  }

  void explain_failure(const ErrorFlow& errors) {
    if (!failure_) {
      // Only the whole model fails, as when a declared type is wrong.
      const auto is_named = [&](const LocatedNode& node) {
        return !node.name.empty() && node.name == outcome_.failure->place;
      };
      const auto named = std::find_if(nodes_.begin(), nodes_.end(), is_named);
      if (named == nodes_.end()) throw Error(*outcome_.failure);
      failure_ = {static_cast<graph::Id>(named - nodes_.begin()), outcome_.failure->cause};
      report_.notes.emplace_back(
          "each node runs on its own, so look at the declared types and shapes, or at the runtime's optimiser");
    }
    report_.fault = Fault::failure;
    const std::vector<WrongOutput> none;
    const Blame blame = Judge(matching_, errors, none).failure(failure_->node);
    describe_blame(errors, blame);
    if (!blame.twins().differ()) report_.causes.clear();
    report_.causes.push_back(
        concat(graph::describe_node(*flow_.nodes[failure_->node].proto), " fails: ", printable(failure_->cause, 300)));
    if (options_.reproducer.empty()) return;
    const Counterpart& pair = blame.counterpart;
    if (pair.is_sure && blame.culprit == failure_->node &&
        reproduce(blame.culprit, pair.tensor, pair.expected(matching_)))
      return;
    reproduce_at_outputs(blame.culprit);
  }

  void explain_difference(const ErrorFlow& errors, const std::vector<WrongOutput>& wrong) {
    std::vector<Step> steps = errors.steps(0);
    report_.fault = steps.empty() ? Fault::unexplained : Fault::jump;
    if (steps.empty()) return;
    Blame blame = Judge(matching_, errors, wrong).pick(steps);
    if (const double rounding = blame.is_jump() && blame.step.after < 0.05 ? weight_rounding(matching_) : 0;
        rounding > 0) {
      steps = errors.steps(rounding);
      blame = Judge(matching_, errors, wrong).pick(steps);
    }
    if (blame.is_jump()) {
      describe_blame(errors, blame);
    } else {
      describe_drift(std::move(steps));
    }
    if (!options_.reproducer.empty()) reproduce_difference(errors, blame);
  }

  void describe_blame(const ErrorFlow& errors, const Blame& blame) {
    for (const graph::Id node : blame.region) report_.region.push_back(nodes_[node]);
    report_.region[0].error_before = blame.step.before;
    report_.region[0].error_after = blame.step.after;
    has_twin_ = blame.twins().same_op && flow_.nodes.size() < 8;
    CauseWriter writer(matching_, errors, blame);
    const graph::Flow& other = matching_.reference.flow;
    for (const graph::Id node : writer.twin_nodes)
      report_.counterpart.push_back(graph::describe_node(*other.nodes[node].proto));
    report_.causes = std::move(writer).write();

    const Counterpart& pair = blame.counterpart;
    if (other.nodes.empty()) {
      const graph::Ids missing = missing_activations(matching_, blame.twins().node, blame.step.threshold());
      const graph::Id first = pair.tensor != graph::no_id ? pair.match.reference
                              : missing.empty()           ? graph::no_id
                                                          : missing[0];
      if (first != graph::no_id)
        report_.module = other.values[first].name.substr(0, other.values[first].name.find('['));
      if (blame.region.size() > 1)
        report_.notes.emplace_back(
            "activations show only what submodules return, so any of the suspects may be at fault");
    }
    if (!pair.is_sure || !trace_.has(pair.tensor)) return;
    FirstWrongTensor first{flow_.values[pair.tensor].name, other.values[pair.match.reference].name,
                           pair.expected(matching_).clone(), trace_.value(pair.tensor).clone()};
    const double allowed = blame.step.threshold();
    first.comparison =
        onnxprobe::compare(first.expected, first.actual,
                           {.atol = allowed * matching_.reference.fingerprint(pair.match.reference).magnitude,
                            .rtol = allowed,
                            .check_dtype = false},
                           {.hints = true})
            .leaves.at(0);
    report_.first_wrong = std::move(first);
  }

  void describe_drift(std::vector<Step> steps) {
    report_.fault = Fault::drift;
    const auto added = [](const Step& step) { return step.after - step.before; };
    sort_stably(steps, [&](const Step& left, const Step& right) { return added(left) > added(right); });
    for (const Step& step : steps) {
      if (report_.region.empty() || (added(step) > 0 && report_.region.size() < largest_region))
        report_.region.push_back(nodes_[step.node]);
    }
    report_.causes.emplace_back(
        "no node adds much more than rounding does: keep those that add most in higher precision, or loosen the "
        "tolerance");
  }

  void explain_fusion() {
    double error = 0;
    for (std::size_t i = 0; i < outcome_.expected.size(); ++i) {
      const graph::Id id = flow_.find(outcome_.expected.key(i).str());
      if (!trace_.has(id)) continue;
      const Tensor fused = trace::as_real(outcome_.actual[outcome_.expected.key(i)].tensor());
      error = std::max(error,
                       trace::relative_error(trace_.real(id).view(), fused.view(), trace_.fingerprint(id).magnitude));
    }
    const auto found = FusionSearch(runtime_, trace_, std::sqrt(error * trace::rounding_of(DType::float32))).shortest();
    report_.fault = found ? Fault::fusion : Fault::unexplained;
    if (!found) return void(report_.causes.emplace_back("the outputs differ from run to run"));
    for (auto node = found->part.nodes.rbegin();
         node != found->part.nodes.rend() && report_.region.size() < largest_region; ++node) {
      if (!flow_.nodes[*node].is_constant) report_.region.push_back(nodes_[*node]);
    }
    report_.region.at(0).error_after = found->error;
    report_.causes.emplace_back(
        "these nodes are right one by one, and wrong together: lower the runtime's optimisation level");
    if (options_.reproducer.empty()) return;
    const graph::Id id = found->part.wanted[0];
    if (!reproduce(found->part, trace_.value(id))) reproduce_at_outputs(found->part.nodes[0]);
  }

  /// A small error may need the nodes after it to outgrow the tolerance. Drift needs all the nodes before it.
  void reproduce_difference(const ErrorFlow& errors, const Blame& blame) {
    const graph::Id start = blame.is_jump() ? blame.twins().node : graph::no_id;
    const auto attempt = [&](graph::Id id, const Tensor& expected) {
      return !all_close(expected, trace_.value(id), options_.tolerance) && reproduce(start, id, expected);
    };
    const Counterpart& pair = blame.counterpart;
    if (start != graph::no_id && pair.is_sure && attempt(pair.tensor, pair.expected(matching_))) return;
    if (const graph::Id back = start == graph::no_id ? graph::no_id : cast_back(matching_, start);
        back != graph::no_id) {
      const graph::Id source = flow_.nodes[start].inputs[0];
      if (attempt(back, matching_.expected(source, matching_.of(source)))) return;
    }
    const auto lasts = [&](graph::Id id) { return errors.lasting(id) > 0; };
    for (const graph::Id id : values_after(flow_, blame.twins().node, flow_.values.size(), lasts)) {
      // An error that soon fades may be no more than a likeness to the wrong tensor.
      const bool is_paired = trace_.can_feed(id) && matching_.of(id).reference != graph::no_id &&
                             !flow_.nodes[flow_.values[id].maker].is_layout();
      if (!is_paired || matching_.of(id).error > std::min(0.02, 10 * errors.lasting(id))) continue;
      if (attempt(id, matching_.expected(id, matching_.of(id)))) return;
    }
    reproduce_at_outputs(start);
  }

  void reproduce_at_outputs(graph::Id start) {
    for (const graph::Id from : {start, graph::no_id}) {
      for (std::size_t i = 0; i < outcome_.expected.size(); ++i) {
        const graph::Id id = flow_.find(outcome_.expected.key(i).str());
        const bool follows =
            from == graph::no_id || graph::has_id(flow_.cut({id}, [](graph::Id) { return false; }).nodes, from);
        if (follows && reproduce(from, id, outcome_.expected.items()[i])) return;
      }
    }
  }

  /// Keeps the nodes between `start` and `id`, or with no start all that `id` needs.
  bool reproduce(graph::Id start, graph::Id id, const Value& expected) {
    const graph::Ids kept = start == graph::no_id ? graph::Ids{} : nodes_between(flow_, start, id);
    const auto is_given = [&](graph::Id value) {
      return start != graph::no_id && trace_.can_feed(value) &&
             !std::binary_search(kept.begin(), kept.end(), flow_.values[value].maker);
    };
    return reproduce(flow_.cut({id}, is_given), expected);
  }

  bool reproduce(const graph::Cut& part, const Value& expected) {
    if (options_.on_progress) options_.on_progress("writing the reproducer");
    report_.reproducer = write_reproducer(runtime_, trace_, part, expected, options_.reproducer, options_.tolerance);
    return report_.reproducer->verified;
  }

  const Runtime& runtime_;
  const BothSides& outcome_;
  const LocateOptions& options_;
  LocateReport& report_;
  graph::Flow& flow_;
  trace::Trace trace_;
  std::optional<trace::NodeFailure> failure_;
  Matching matching_;
  std::vector<LocatedNode> nodes_;
  bool has_twin_ = false;
};

}  // namespace onnxprobe::detail::locate
