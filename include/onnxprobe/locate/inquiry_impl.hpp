#pragma once

#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/rounding.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/inquiry.hpp>
#include <onnxprobe/locate/reporting.hpp>
#include <onnxprobe/locate/reproducer.hpp>
#include <onnxprobe/locate/saturation.hpp>
#include <onnxprobe/locate/search.hpp>

namespace onnxprobe::detail::locate {

class Inquiry : Question {
 public:
  Inquiry(const Question& question, LocateReport& report)
      : Question(question),
        report_(report),
        examiner_(candidate.examiner),
        trial_(outcome.trial),
        judgement_(outcome.judgement),
        flow_(examiner_.lab().flow),
        sweep_(examiner_.lab(), reference),
        start_(sweep_.start(trial_.feeds, progress_in(options, "tracing the candidate", flow_.nodes.size()))),
        goals_(wrong_outputs()),
        reporting_(sweep_, start_, lasting_tensors(sweep_, start_, unmet(sweep_, start_, goals_)), report),
        reproducer_(runtime, flow_, options) {}

  void conclude() {
    if (outcome.failure) {
      explain_failure();
    } else if (!outcome.match()) {
      explain_difference();
    } else if (!goals_.empty() && find_faults(start_)) {
      // A tie or a large floor had excused the outputs, but the tensors before it decide.
      report_.fault = Fault::jump;
    } else if (exposing_changes_result()) {
      explain_fusion();
    } else if (!outcome.outputs.unused.empty()) {
      reporting_.name_suspects(Fault::unexplained, {},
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
      const Goal goal{flow_.find(name), reference.flow.find(counterpart)};
      const auto fails = [&, &own = name](const LeafReport& leaf) {
        const bool is_excused = std::ranges::count(judgement_.excused, leaf.path) > 0;
        return (!leaf.match() || is_excused) && leaf.path.keys.at(0).str() == own;
      };
      const bool is_wrong = outcome.failure || std::ranges::any_of(judgement_.report.leaves, fails);
      if (is_wrong && goal.reference != no_id && reference.value(goal.reference)) goals.push_back(goal);
    }
    sort_by(goals, [](const Goal& goal) { return goal.output; });
    return goals;
  }

  [[nodiscard]] Value outputs_in(const State& state) const {
    std::vector<Entry> outputs;
    for (const Id id : flow_.outputs()) outputs.push_back({flow_.values[id].name, sweep_.value_of(state, id)});
    return Value::dict(std::move(outputs));
  }

  /// Whether the outputs pass, but not when each node runs on its own.
  bool exposing_changes_result() {
    const Value outputs = outputs_in(start_);
    if (std::ranges::any_of(outputs.items(), &Value::is_none) || trial_.compare(outputs).match()) return false;
    return examiner_.exposing_matters(trial_, judgement_);
  }

  /// Splices until the outputs are right, and reports each mend that is a fault. @return Whether any is.
  bool find_faults(const State& start) {
    if (options.on_progress) options.on_progress("splicing");
    const auto suffices = [&](const State& state) {
      return !options.auto_tolerance && trial_.compare(outputs_in(state)).match();
    };
    mended_ = mend_all(sweep_, start, goals_, suffices);
    if (has_rounded_weights()) return false;
    for (const Mend& mend : mended_.mends) {
      const Blame blame = mend.is_fault() ? blame_for(sweep_, mend, reporting_.module_of(mend.expected())) : Blame{};
      const auto is_listed = [&](const LocatedFault& fault) {
        return fault.culprit.position == reporting_.node(blame.region[0]).position;
      };
      if (blame.region.empty() || std::ranges::any_of(report_.faults, is_listed)) continue;
      if (report_.faults.empty()) require_common_ground(mend, blame);
      if (report_.faults.empty() && !options.reproducer.empty()) reproducer_.write(mend, blame.region[0]);
      reporting_.add_fault(mend, blame);
    }
    if (!report_.faults.empty() && !mended_.is_complete)
      report_.notes.emplace_back("the outputs are still wrong with all these faults mended");
    return !report_.faults.empty();
  }

  /// Weights that went through 16 or 8 bits are each a little off, and none of them is a fault.
  [[nodiscard]] bool has_rounded_weights() const {
    constexpr std::size_t fewest_weights = 4;
    constexpr double coarsest_rounding = 0.02;
    return mended_.mends.size() >= fewest_weights && std::ranges::all_of(mended_.mends, [&](const Mend& mend) {
             if (!mend.is_fault()) return true;
             return std::ranges::any_of(mend.stretch.inputs, [&](Id input) {
               const Value weight = sweep_.lab.value_in({}, input);
               const double distance = trace::takes_noise(weight) && cause::is_weight(weight.tensor())
                                           ? reference.nearest(weight.tensor()).distance
                                           : 0;
               return distance > 0 && distance < coarsest_rounding && weight.tensor().dtype() == DType::float32;
             });
           });
  }

  /// Two models that share only their inputs and the shapes of their outputs are not versions of one another.
  void require_common_ground(const Mend& mend, const Blame& blame) const {
    if (report_.matched > 0 || outcome.failure || blame.is_proven || mend.stretch.nodes.size() < report_.tensors ||
        report_.tensors <= 1)
      return;
    if (reference.kind != Reference::Kind::model || blame.twin != no_id) return;
    throw Error({.code = "nothing_matched",
                 .file = utf8_of(flow_.model.file),
                 .cause = concat("none of its ", report_.tensors, " tensors holds values that the reference has"),
                 .remedy = concat(
                     "see that both are the same model on the same inputs; if so, the fault is at the very start, at ",
                     graph::describe_node(*flow_.nodes[mend.stretch.nodes[0]].proto))});
  }

  void explain_failure() {
    const bool runs_by_node = std::ranges::none_of(
        sweep_.steps, [&](Id node) { return !start_[flow_.nodes[node].outputs[0]].failure.empty(); });
    if (const auto optimizer =
            runs_by_node ? examiner_.failure_of_optimizer(*outcome.failure, trial_.feeds) : std::nullopt) {
      judgement_.remarks.add_finding(*optimizer);
      return explain_failing_fusion();
    }
    report_.fault = Fault::failure;
    if (find_faults(start_)) {
      const std::string message = printable(outcome.failure->cause, 300);
      const auto tells = [](const std::string& cause) { return cause.find(" fails: ") != std::string::npos; };
      if (std::ranges::none_of(report_.causes, tells))
        report_.causes.push_back(report_.faults[0].causes.emplace_back("the model fails: " + message));
      return;
    }
    const auto fails = [&](Id node) {
      const graph::FlowNode& own = flow_.nodes[node];
      return runs_by_node ? !own.proto->name().empty() && own.proto->name() == outcome.failure->place
                          : !start_[own.outputs[0]].failure.empty();
    };
    const auto named = std::ranges::find_if(sweep_.steps, fails);
    if (named == sweep_.steps.end() && runtime::is_fatal(*outcome.failure)) return explain_failing_fusion();
    if (named == sweep_.steps.end()) throw Error(*outcome.failure);
    reporting_.name_suspects(
        Fault::failure, {*named},
        cause_text(cause::Failure{graph::describe_node(*flow_.nodes[*named].proto), outcome.failure->cause}));
    if (runs_by_node) report_.notes.emplace_back("each node runs on its own, so look at the declared types and shapes");
  }

  void explain_failing_fusion() {
    FusionSearch search(runtime, sweep_.lab, trial_.feeds, std::nullopt);
    search.seeks_death = runtime::is_fatal(*outcome.failure);
    report_fusion(search.shortest(), "fail");
  }

  void explain_difference() {
    const auto swapped = std::ranges::find(judgement_.remarks.findings, "swapped-inputs", &Finding::code);
    if (swapped != judgement_.remarks.findings.end())
      return reporting_.name_suspects(Fault::unexplained, {}, swapped->message);
    report_.fault = Fault::jump;
    if (find_faults(start_)) return;
    if (examiner_.has_stray_cast(trial_, judgement_)) {
      const Finding& stray = *std::ranges::find(judgement_.remarks.findings, "stray-cast", &Finding::code);
      return reporting_.name_suspects(Fault::jump, judgement_.rounding->stray_casts(), stray.message);
    }
    const auto tie = std::ranges::find(mended_.mends, Mend::Reason::tie, &Mend::reason);
    if (sweep_.roles.has_quantization && !graph::has_quantization(reference.flow.model.proto))
      return explain_quantization();
    if (tie != mended_.mends.end()) return report_tie(tie->chooser);
    if (has_rounded_weights())
      return report_drift("the weights are rounded, each a little: that is no one node's fault");
    if (graph::has_code(judgement_.remarks.findings, "random"))
      return reporting_.name_suspects(Fault::unexplained, {}, "the outputs differ from run to run");
    if (examiner_.is_rounding(trial_, judgement_))
      return report_drift(
          "rounding explains the error: give no tolerance, or keep the nodes that add most in higher precision");
    if (examiner_.exposing_matters(trial_, judgement_)) return explain_fusion();
    if (examiner_.is_tie(trial_, judgement_)) return report_tie(judgement_.tie);
    sweep_.is_strict = true;
    if (find_faults(sweep_.start(trial_.feeds, progress_in(options, "looking closer", flow_.nodes.size())))) return;
    if (goals_.empty() || std::ranges::any_of(mended_.mends, &Mend::is_fault)) {
      return reporting_.name_suspects(
          Fault::unexplained, {},
          "no node makes the wrong output: it is an input or a weight, or of another kind than the reference's");
    }
    report_drift(
        "each node is right within its own rounding, but together they are off by more than rounding explains");
  }

  void explain_quantization() {
    if (sweep_.saturating_kernel != no_id) {
      const onnx::NodeProto& node = *flow_.nodes[sweep_.saturating_kernel].proto;
      const char* symptom =
          " gives another result when its int8 weights are given as uint8: on this processor, sums of uint8 times int8 "
          "saturate";
      judgement_.remarks.add_warning({"int8-kernel", check::node_place(node), graph::describe_node(node) + symptom,
                                      "quantise the weights to uint8, or with reduce_range"});
    }
    SaturationSearch search(sweep_, start_);
    std::optional<Saturation> found;
    for (const Goal& goal : goals_) {
      const std::string& name = flow_.values[goal.output].name;
      if (!found) found = search.flattening(trial_.expected[name], judgement_.outputs[name]);
    }
    if (!found) found = search.clipping();
    if (!found)
      return report_drift(
          "each quantised unit is within the noise of its scales: keep those that add most in higher precision");
    const Finding finding = saturation_finding(flow_, *found);
    judgement_.remarks.add_finding(finding);
    reporting_.name_suspects(Fault::drift, {found->quantizer, found->dequantizer}, finding.message);
  }

  void report_drift(const char* cause) { reporting_.name_suspects(Fault::drift, reporting_.noisiest_nodes(), cause); }

  void report_tie(Id node) {
    const Finding finding = check::tie_finding(trial_.label, *flow_.nodes[node].proto, false);
    judgement_.remarks.add_finding(finding);
    reporting_.name_suspects(Fault::drift, {node}, finding.message);
  }

  void explain_fusion() {
    examiner_.is_optimizer(trial_, judgement_);
    report_.notes.emplace_back("exposing the candidate's tensors changes its result: the runtime fuses nothing then");
    const DType dtype = graph::has_float16(candidate.structure) ? DType::float16 : DType::float32;
    const double threshold = fusion_threshold(examiner_.exposed_outputs(trial_, judgement_), trial_.outputs, dtype);
    report_fusion(FusionSearch(runtime, sweep_.lab, trial_.feeds, threshold).shortest(), "give other values");
  }

  void report_fusion(const std::optional<WrongFusion>& found, const char* symptom) {
    if (!found)
      return reporting_.name_suspects(
          Fault::unexplained, {},
          "only the model as a whole goes wrong, and no stretch of it: lower the runtime's optimisation level");
    reporting_.name_suspects(
        Fault::fusion, found->suspects(flow_),
        concat("these nodes are right one by one, and ", symptom, " together: lower the runtime's optimisation level"));
    report_.culprit->error_after = report_.region[0].error_after = found->distance;
    if (!options.reproducer.empty()) reproducer_.write(found->cut, found->inputs, found->expected);
  }

  void reproduce_at_outputs() {
    const auto is_culprit = [&](const graph::FlowNode& node) {
      return report_.culprit && std::cmp_equal(node.position, report_.culprit->position);
    };
    const auto culprit = static_cast<Id>(std::ranges::find_if(flow_.nodes, is_culprit) - flow_.nodes.begin());
    for (const Id first : {report_.fault == Fault::drift || culprit == flow_.nodes.size() ? no_id : culprit, no_id}) {
      for (std::size_t i = 0; i < trial_.expected.size(); ++i) {
        if (reproducer_.write(start_, first, flow_.find(trial_.expected.key(i).str()), trial_.expected.items()[i]))
          return;
      }
    }
  }

  LocateReport& report_;
  check::Examiner& examiner_;
  const check::Trial& trial_;
  check::Judgement& judgement_;
  Flow& flow_;
  Sweep sweep_;
  const State start_;
  const std::vector<Goal> goals_;
  Reporting reporting_;
  ReproducerWriter reproducer_;
  Mended mended_;
};

ONNXPROBE_DETAIL_DEFINE void inquire(const Question& question, LocateReport& report) {
  Inquiry(question, report).conclude();
}

}  // namespace onnxprobe::detail::locate
