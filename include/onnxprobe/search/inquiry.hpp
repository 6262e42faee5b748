#pragma once

// Decides which experiments to run on one call, and what their results amount to.

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/probes/explanations.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/probes/optimizer.hpp>
#include <onnxprobe/search/options.hpp>
#include <onnxprobe/search/reporting.hpp>
#include <onnxprobe/search/reproducer.hpp>
#include <onnxprobe/search/saturation.hpp>
#include <onnxprobe/search/sifting.hpp>
#include <onnxprobe/search/splices.hpp>

namespace onnxprobe::detail::search {

struct Question {
  const SearchOptions& options;
  /// The candidate's.
  judge::Outcome& outcome;
  /// Gives the reference's tensors, with the bodies unfolded that it is told to.
  std::function<Reference(const trace::Opens&)> trace_reference;
  /// For each output of the candidate that has one, the name of the reference's value for it.
  std::map<std::string, std::string> counterparts;
};

class Inquiry : Question {
 public:
  Inquiry(const Question& question, const trace::Executor& candidate, Reference& tensors, LocateReport& report)
      : Question(question),
        reference(tensors),
        report_(report),
        subject_(*outcome.subject),
        trial_(outcome.trial),
        graph_(candidate.graph),
        sweep_(candidate, reference),
        start_(sweep_.start(trial_.feeds, options.progress_in("tracing the candidate", graph_))),
        goals_(wrong_outputs()),
        reporting_(sweep_, start_, wrong_tensors_before(sweep_, start_, unmet(sweep_, start_, goals_)), report),
        reproducer_(subject_.engine, graph_, options) {}

  /// The culprits whose fault may lie within their bodies, and the causes of each fault.
  std::vector<graph::Site> to_unfold;
  std::vector<Causes> causes;

  void conclude() {
    if (outcome.failure) {
      explain_failure();
    } else if (outcome.differs()) {
      explain_difference();
    } else if (!goals_.empty() && find_faults(start_)) {
      // A tie or a large floor had excused the outputs, but the tensors before it decide.
      report_.fault = Fault::jump;
    } else if (exposing_changes_result()) {
      explain_fusion();
    } else if (!outcome.output_mapping.unused.empty()) {
      reporting_.name(Fault::unexplained, {},
                      "the candidate lacks an output of the reference; --map =PATH leaves one out");
    }
    if (report_.fault == Fault::none || options.reproducer.empty()) return;
    if (!reproducer_.written || !reproducer_.written->verified) reproduce_at_outputs();
    report_.reproducer = reproducer_.written;
  }

 private:
  [[nodiscard]] std::vector<Goal> wrong_outputs() const {
    std::vector<Goal> goals;
    for (const auto& [name, counterpart] : counterparts) {
      Goal goal{graph_.find(name), reference.graph.find(counterpart)};
      if (trial_.adapt) goal.adapt = std::bind_front(trial_.adapt, name);
      const auto fails = [&, &candidate = name](const LeafReport& leaf) {
        const bool is_excused = std::ranges::count(outcome.excused, leaf.path) > 0;
        return (!leaf.match() || is_excused) && leaf.path.keys.at(0).str() == candidate;
      };
      const bool is_wrong = outcome.failure || std::ranges::any_of(outcome.report.leaves, fails);
      if (is_wrong && goal.reference != no_id && reference.value(goal.reference)) goals.push_back(goal);
    }
    sort_by(goals, [](const Goal& goal) { return goal.output; });
    return goals;
  }

  [[nodiscard]] Value outputs_in(const State& state) const {
    std::vector<Entry> outputs;
    for (const Id id : graph_.outputs()) outputs.push_back({graph_.values[id].name, sweep_.value_of(state, id)});
    return trial_.adapted(Value::dict(std::move(outputs)));
  }

  bool exposing_matters() { return outcome.runs_differ(outcome.measure_floor().exposed, trial_.outputs); }

  /// Whether the outputs pass, but not when each node runs on its own.
  bool exposing_changes_result() {
    const Value outputs = outputs_in(start_);
    if (std::ranges::any_of(outputs.items(), &Value::is_none) || trial_.compare(outputs).match()) return false;
    return exposing_matters();
  }

  /// Splices until the outputs are right, and reports each mend that is a fault. @return Whether any is.
  bool find_faults(const State& start) {
    options.tell("splicing");
    const auto suffices = [&](const State& state) {
      return !trial_.is_automatic && trial_.compare(outputs_in(state)).match();
    };
    mended_ = mend_all(sweep_, start, goals_, suffices);

    std::vector<Found> faults;
    std::set<const onnx::NodeProto*> blamed;
    for (const Mend& mend : mended_.mends) {
      Blame blame = mend.is_fault() ? Blaming(sweep_, mend).blame(reporting_.module_of(mend.expected())) : Blame{};

      if (blame.region.empty() || !blamed.insert(reporting_.site_of(mend, blame).node).second) continue;
      const bool is_at_fault_itself = mend.reason == Mend::Reason::other_input ||
                                      cause_in<cause::Attribute>(blame) != nullptr ||
                                      cause_in<cause::MendingAttributes>(blame) != nullptr;
      if (graph::body_of(graph_, blame.region[0]) != nullptr && !is_at_fault_itself)
        to_unfold.push_back(graph_.nodes[blame.region[0]].site);
      faults.push_back({&mend, std::move(blame)});
    }
    join_moved_steps(sweep_, faults);
    if (to_unfold.empty()) drop_harmless_pairs(outcome, faults);
    for (const auto& [mend, blame] : faults) {
      causes.push_back(blame.causes);
      if (report_.faults.empty()) tells_failure_ = cause_in<cause::Failure>(blame) != nullptr;
      if (report_.faults.empty() && to_unfold.empty()) require_common_ground(*mend, blame);
      if (report_.faults.empty() && !options.reproducer.empty()) reproducer_.write(*mend, blame.region[0]);
      reporting_.add_fault(*mend, blame);
    }
    if (!report_.faults.empty() && !mended_.is_complete)
      report_.notes.emplace_back("the outputs are still wrong with all these faults mended");
    return !report_.faults.empty();
  }

  /// Two models that share only their inputs and the shapes of their outputs are not versions of one another.
  void require_common_ground(const Mend& mend, const Blame& blame) const {
    if (report_.matched > 0 || outcome.failure || blame.proof.holds() || mend.stretch.nodes.size() < report_.tensors ||
        report_.tensors <= 1)
      return;
    if (reference.kind != Reference::Kind::model || blame.twin != no_id) return;
    throw Error({.code = "nothing_matched",
                 .file = utf8_of(graph_.model.file),
                 .cause = concat("none of its ", report_.tensors, " tensors holds values that the reference has"),
                 .remedy = concat(
                     "see that both are the same model on the same inputs; if so, the fault is at the very start, at ",
                     graph::describe_node(graph_.nodes[mend.stretch.nodes[0]].site))});
  }

  void explain_failure() {
    const bool runs_by_node = std::ranges::none_of(
        sweep_.steps, [&](Id node) { return !start_[graph_.nodes[node].outputs[0]].failure.empty(); });
    if (const auto optimizer =
            runs_by_node ? probes::failure_of_optimizer(subject_, *outcome.failure, trial_.feeds) : std::nullopt) {
      outcome.remarks.add_finding(*optimizer);
      return explain_failing_fusion();
    }
    report_.fault = Fault::failure;
    if (find_faults(start_)) {
      const std::string message = printable(outcome.failure->cause, 300);
      if (!tells_failure_)
        report_.causes.push_back(report_.faults[0].causes.emplace_back("the model fails: " + message));
      return;
    }
    const auto fails = [&](Id node) {
      const graph::Node& candidate = graph_.nodes[node];
      return runs_by_node
                 ? !candidate.site.node->name().empty() && candidate.site.node->name() == outcome.failure->place
                 : !start_[candidate.outputs[0]].failure.empty();
    };
    const auto named = std::ranges::find_if(sweep_.steps, fails);
    if (named == sweep_.steps.end() && runtime::is_fatal(*outcome.failure)) return explain_failing_fusion();
    if (named == sweep_.steps.end()) throw Error(*outcome.failure);
    const graph::Site& site = graph_.nodes[*named].site;
    reporting_.name(Fault::failure, {site},
                    cause_text(cause::Failure{graph::describe_node(site), outcome.failure->cause}));
    if (runs_by_node) report_.notes.emplace_back("each node runs on its own, so look at the declared types and shapes");
  }

  void explain_failing_fusion() { report_fusion({.is_fatal = runtime::is_fatal(*outcome.failure)}, "fail"); }

  void explain_difference() {
    const auto swapped = std::ranges::find(outcome.remarks.findings, "swapped-inputs", &Finding::code);
    if (swapped != outcome.remarks.findings.end()) return reporting_.name(Fault::unexplained, {}, swapped->message);
    report_.fault = Fault::jump;
    if (find_faults(start_)) return;
    if (judge::blame_stray_casts(outcome)) return report_stray_casts();
    const auto tie = std::ranges::find(mended_.mends, Mend::Reason::tie, &Mend::reason);
    if (sweep_.roles.has_quantization && !graph::has_quantization(reference.graph.model.proto))
      return explain_quantization();
    if (tie != mended_.mends.end()) return report_tie(graph_.nodes[tie->chooser].site);
    if (graph::has_code(outcome.remarks.findings, "random"))
      return reporting_.name(Fault::unexplained, {}, "the outputs differ from run to run");
    if (probes::is_rounding(outcome))
      return report_drift(
          "rounding explains the error: give no tolerance, or keep the nodes that add most in higher precision");
    if (exposing_matters()) return explain_fusion();
    if (judge::excuse_ties(outcome)) return report_tie(*outcome.tie);
    sweep_.strictness = judge::Strictness::strict;
    if (find_faults(sweep_.start(trial_.feeds, options.progress_in("looking closer", graph_)))) return;
    if (goals_.empty() || std::ranges::any_of(mended_.mends, &Mend::is_fault)) {
      return reporting_.name(
          Fault::unexplained, {},
          "no node makes the wrong output: it is an input or a weight, or of another kind than the reference's");
    }
    report_drift(
        "each node is right within its own rounding, but together they are off by more than rounding explains");
  }

  void explain_quantization() {
    if (sweep_.saturating_kernel != no_id) {
      const graph::Site& node = graph_.nodes[sweep_.saturating_kernel].site;
      const char* symptom =
          " gives another result when its int8 weights are given as uint8: on this processor, sums of uint8 times int8 "
          "saturate";
      outcome.remarks.add_warning({"int8-kernel", graph::place_of(node), graph::describe_node(node) + symptom,
                                   "quantise the weights to uint8, or with reduce_range"});
    }
    SaturationSearch search(sweep_, start_);
    std::optional<Saturation> found;
    for (const Goal& goal : goals_) {
      const std::string& name = graph_.values[goal.output].name;
      if (!found) found = search.flattening(trial_.expected[name], outcome.shown[name]);
    }
    if (!found) found = search.clipping();
    if (!found)
      return report_drift(
          "each quantised unit is within the noise of its scales: keep those that add most in higher precision");
    const Finding finding = saturation_finding(graph_, *found);
    outcome.remarks.add_finding(finding);
    reporting_.name(Fault::drift, reporting_.sites_of({found->quantizer, found->dequantizer}), finding.message);
  }

  /// The call is right without them. That proves a Cast guilty if there is no other.
  void report_stray_casts() {
    const std::string& message = std::ranges::find(outcome.remarks.findings, "stray-cast", &Finding::code)->message;
    const std::vector<graph::Site> casts = outcome.rounding->stray_casts();
    graph::Patch patch;
    for (const graph::Site& cast : casts)
      patch.set_attribute(*cast.node, graph::int_attribute("to", onnx::TensorProto::FLOAT));
    const judge::Proof proof{.alone = patch.grafts.size() == 1 ? Agreement::differs : Agreement::unknown,
                             .mended = Agreement::rounding};
    LocatedFault fault = reporting_.fault_among(casts, message);
    fault.proven = proof.holds();
    fault.mendable = true;
    reporting_.add(std::move(fault), casts[0]);
    causes.push_back({{cause::StrayCast{message}, std::move(patch)}});
  }

  void report_drift(const char* cause) { reporting_.name(Fault::drift, reporting_.noisiest_nodes(), cause); }

  void report_tie(const graph::Site& node) {
    const Finding finding = judge::tie_finding(trial_.label, node, false);
    outcome.remarks.add_finding(finding);
    reporting_.name(Fault::drift, {node}, finding.message);
  }

  void explain_fusion() {
    probes::is_optimizer(outcome);
    report_.notes.emplace_back("exposing the candidate's tensors changes its result: the runtime fuses nothing then");
    report_fusion({probes::fusion_threshold(outcome.measure_floor().exposed, trial_.outputs, subject_.dtype)},
                  "give other values");
  }

  void report_fusion(probes::Symptom sought, const char* symptom) {
    const auto found = probes::find_fusion(subject_.engine, subject_.executor(), trial_.feeds, sought);
    if (!found)
      return reporting_.name(
          Fault::unexplained, {},
          "only the model as a whole goes wrong, and no stretch of it: lower the runtime's optimisation level");
    reporting_.name(Fault::fusion, found->suspects(),
                    concat("these nodes are right one by one, and ", symptom, " together"));
    report_.culprit->error_after = report_.region[0].error_after = found->distance;
    if (!options.reproducer.empty()) reproducer_.write(*found);
  }

  void reproduce_at_outputs() {
    const auto is_culprit = [&](const graph::Node& node) {
      return !reporting_.culprits.empty() && node.site.node == reporting_.culprits[0].node;
    };
    const auto culprit = static_cast<Id>(std::ranges::find_if(graph_.nodes, is_culprit) - graph_.nodes.begin());
    for (const Id first : {report_.fault == Fault::drift || culprit == graph_.nodes.size() ? no_id : culprit, no_id}) {
      for (std::size_t i = 0; i < trial_.expected.size(); ++i) {
        if (reproducer_.write(start_, first, graph_.find(trial_.expected.key(i).str()), trial_.expected.items()[i]))
          return;
      }
    }
  }

  Reference& reference;
  LocateReport& report_;
  judge::Subject& subject_;
  const judge::Trial& trial_;
  const Graph& graph_;
  Sweep sweep_;
  const State start_;
  const std::vector<Goal> goals_;
  Reporting reporting_;
  ReproducerWriter reproducer_;
  Mended mended_;
  /// A cause of the first fault is a node's failure.
  bool tells_failure_ = false;
};

/// Whether no node and no attribute decides the way through a body, so that no fault can have changed it.
inline bool has_given_course(const Graph& graph, Id id) {
  const graph::Node& node = graph.nodes[id];
  if (graph::is_op(*node.proto, "If"))
    return !node.inputs.empty() && node.inputs[0] != no_id && graph.values[node.inputs[0]].maker == no_id;
  return !graph::is_any_op(*node.proto, {"Loop", "Scan"});
}

/// Fills in the fault and all that goes with it. Findings and warnings go to the outcome. @return The causes of the
/// faults that were found by splicing.
///
/// A wrong condition sends a call through right nodes that should not run. So a body whose way is computed is unfolded
/// only once its node has been blamed as a whole, and the search then starts again.
inline std::vector<Causes> inquire(const Question& question, LocateReport& report) {
  judge::Outcome& outcome = question.outcome;
  const LocateReport blank = report;
  const judge::Remarks remarks = outcome.remarks;
  std::set<const onnx::NodeProto*> blamed;
  const auto opens = [&](const Graph& graph, Id node) {
    return has_given_course(graph, node) || blamed.contains(graph.nodes[node].site.node);
  };
  while (true) {
    const trace::Unfolded candidate = trace::unfolded(outcome.subject->executor(), {outcome.trial.feeds}, opens);
    Reference reference = question.trace_reference(
        [&](const Graph& graph, Id node) { return !blamed.empty() || has_given_course(graph, node); });
    Inquiry inquiry(question, *candidate.executor, reference, report);
    inquiry.conclude();
    const std::size_t known = blamed.size();
    for (const graph::Site& site : inquiry.to_unfold) blamed.insert(site.node);
    if (blamed.size() == known) return std::move(inquiry.causes);
    report = blank;
    outcome.remarks = remarks;
  }
}

}  // namespace onnxprobe::detail::search
