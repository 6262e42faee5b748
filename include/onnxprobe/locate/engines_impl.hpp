#pragma once

#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/locate/bisect.hpp>
#include <onnxprobe/locate/engines.hpp>
#include <onnxprobe/locate/inquiry.hpp>
#include <onnxprobe/locate/node_verdict.hpp>
#include <onnxprobe/locate/reproducer.hpp>
#include <onnxprobe/locate/suspects.hpp>
#include <onnxprobe/trace/each_node.hpp>

namespace onnxprobe::detail::locate {

class NodeInquiry {
 public:
  NodeInquiry(const Runtime& engine, const LocateOptions& options, Runner& candidate, Outcome& outcome,
              LocateReport& report)
      : engine_(engine),
        options_(options),
        examiner_(candidate.examiner),
        outcome_(outcome),
        report_(report),
        lab_(examiner_.lab()),
        flow_(lab_.flow),
        reproducer_(engine, lab_.flow, options) {
    for (const graph::FlowNode& node : flow_.nodes) nodes_.push_back(located_node(flow_, node));
  }

  void conclude() {
    trace::Runs traced =
        trace::expose(lab_, outcome_.trial.feeds, progress_in(options_, "tracing the reference", flow_.nodes.size()));
    exposed_ = std::move(traced.runs[0]);
    if (!traced.failures.empty() && !outcome_.failure)
      remarks().add_warning(check::untraced_warning(flow_, traced.failures[0], "the nodes after it are not compared"));
    isolate_nodes(Strictness::usual);
    if (outcome_.failure) {
      explain_failure();
    } else if (!outcome_.match()) {
      explain_difference();
    } else {
      // The outputs left it open, and only a node that is wrong by itself decides.
      blame_wrong_nodes();
    }
    for (Id node = 0; node < flow_.nodes.size(); ++node) {
      if (!flow_.nodes[node].is_constant) report_.nodes.push_back(nodes_[node]);
    }
    report_.reproducer = reproducer_.written;
  }

 private:
  using Doubt = trace::EachNode::Doubt;

  check::Remarks& remarks() { return outcome_.judgement.remarks; }
  [[nodiscard]] const onnx::NodeProto& proto(Id node) const { return *flow_.nodes[node].proto; }

  /// Sorts the nodes into those that are right, wrong and failing.
  void isolate_nodes(Strictness strictness) {
    Ids steps = lab_.steps_for(flow_.outputs(), [](Id) { return false; });
    std::erase_if(steps, [&](Id node) {
      return std::ranges::any_of(lab_.reads(node), [&](Id id) {
        return !exposed_.contains(id) && flow_.values[id].maker != no_id && flow_.values[id].stored == nullptr;
      });
    });
    const NodeVerdict verdict(lab_, exposed_, strictness);
    const auto is_right = [&](Id node, const trace::Values& outputs) {
      nodes_[node].error = nodes_[node].error_after = verdict.distance(outputs);
      return verdict.is_plainly_right(node, outputs);
    };
    wrong_.clear();
    failing_.clear();
    const auto progress = progress_in(options_, "running each node", flow_.nodes.size());
    for (Doubt& doubt : trace::EachNode(engine_, lab_, exposed_, is_right).run(steps, progress)) {
      if (doubt.failure) {
        failing_.push_back(std::move(doubt));
      } else if (!verdict.is_rounding(doubt.node, doubt.outputs)) {
        wrong_.push_back(std::move(doubt));
      }
    }
  }

  [[nodiscard]] std::string listed(const std::vector<Doubt>& doubts) const {
    std::vector<std::string> names;
    names.reserve(doubts.size());
    for (const Doubt& doubt : doubts) names.push_back(graph::describe_node(proto(doubt.node)));
    return join(names, ", ");
  }

  [[nodiscard]] Finding unsupported_finding(const char* consequence) const {
    return {.code = "unsupported",
            .place = check::node_place(proto(failing_[0].node)),
            .message = concat(to_string(engine_.info()), " cannot run ", printable(listed(failing_), 600), consequence,
                              ": ", printable(failing_[0].failure->cause, 300)),
            .remedy = "export with other operators or another opset, or use another version of the engine"};
  }

  void warn_of_wrong_nodes(const std::vector<Doubt>& doubts, const char* consequence) {
    if (doubts.empty()) return;
    remarks().add_warning(
        {"engine-differs", check::node_place(proto(doubts[0].node)),
         concat("the engines also differ beyond rounding at ", printable(listed(doubts), 600), consequence),
         "look at these again once the other faults are mended"});
  }

  void explain_failure() {
    const bool has_died = runtime::is_fatal(*outcome_.failure);
    warn_of_wrong_nodes(wrong_, "");
    // What the engine merely refuses has not killed it.
    const auto first = has_died ? std::ranges::find(failing_, outcome_.failure->code,
                                                    [](const Doubt& doubt) { return doubt.failure->code; })
                                : failing_.begin();
    if (first == failing_.end()) {
      if (const auto optimizer = examiner_.failure_of_optimizer(*outcome_.failure, outcome_.trial.feeds))
        remarks().add_finding(*optimizer);
      if (!find_fusion(std::nullopt, "fail"))
        name(Fault::failure, {},
             "each node runs on its own, but the model fails: " + printable(outcome_.failure->cause, 300));
      return;
    }
    if (!has_died) remarks().add_finding(unsupported_finding(""));
    Ids suspects{first->node};
    for (const Doubt& doubt : failing_) graph::add_id(suspects, doubt.node);
    name(
        Fault::failure, suspects,
        concat(graph::describe_node(proto(first->node)), " fails on its own: ", printable(first->failure->cause, 300)));
    // A node that is refused only when it is alone would be no proof.
    report_.proven = report_.faults[0].proven = has_died || runs_without_failing_nodes();
    reproduce(first->node);
  }

  void explain_difference() {
    if (!failing_.empty()) remarks().add_warning(unsupported_finding(" alone, so that is not compared"));
    const bool varies =
        graph::has_code(remarks().findings, "random") || graph::has_code(remarks().findings, "training-mode");
    // If the graph draws no random numbers, a kernel varies, as one does that reads memory it never wrote.
    const bool is_random_by_design = varies && !lint_warnings(flow_.model.proto).empty();
    if (!is_random_by_design && blame_wrong_nodes()) return;
    if (varies) return name(Fault::unexplained, {}, "the outputs differ from run to run");
    if (examiner_.is_rounding(outcome_.trial, outcome_.judgement))
      return name(Fault::drift, noisiest_nodes(), "rounding explains the error: give no tolerance");
    if (examiner_.is_tie(outcome_.trial, outcome_.judgement))
      return name(Fault::drift, {outcome_.judgement.tie},
                  check::tie_finding(outcome_.trial.label, proto(outcome_.judgement.tie), false).message);
    isolate_nodes(Strictness::strict);
    if (blame_wrong_nodes()) return;
    warn_of_wrong_nodes(wrong_, ", though none of them alone makes the outputs wrong");
    if (find_fusion(threshold(outcome_.trial.outputs), "give other values")) {
      report_.notes.emplace_back("exposing the candidate's tensors changes its result: the runtime fuses nothing then");
      examiner_.is_optimizer(outcome_.trial, outcome_.judgement);
    } else {
      name(Fault::drift, noisiest_nodes(),
           "no node and no stretch is wrong enough by itself, but their errors add up to more than rounding explains");
    }
  }

  /// Whether the outputs would pass.
  bool passes(const Value& outputs) {
    check::Trial trial = outcome_.trial;
    trial.outputs = outputs;
    if (items_named_like(outputs, trial.expected).size() < trial.expected.size()) return false;
    if (!options_.auto_tolerance) return trial.compare(outputs).match();
    return examiner_.passes(trial, outcome_.judgement, outputs);
  }

  /// A wrong node is proven if its result alone, spliced into the reference's run, makes the outputs wrong; or if it is
  /// the only one, and the engine's outputs are right once it is mended. @return Whether any node is to blame.
  bool blame_wrong_nodes() {
    // Each splice runs the whole model. Beyond this many proven nodes, the rest are listed without one.
    constexpr std::size_t most_proven = 8;
    if (wrong_.empty()) return false;
    std::vector<Doubt> harmless;
    std::vector<Doubt> harmful;
    Ids proven;
    for (const Doubt& doubt : wrong_) {
      const std::optional<Value> spliced = proven.size() < most_proven ? outputs_with(doubt.outputs) : std::nullopt;
      const bool is_harmless = spliced && passes(*spliced);
      if (spliced && !is_harmless) proven.push_back(doubt.node);
      (is_harmless ? harmless : harmful).push_back(doubt);
    }
    const Ids made = outputs_of(wrong_);
    const std::optional<Value> mended = run_without(made);
    const bool is_complete = mended && passes(*mended);
    // Small errors may be harmful only together.
    if (harmful.empty() && !is_complete) return false;
    if (harmful.empty()) std::swap(harmful, harmless);
    report_.fault = Fault::jump;
    for (const Doubt& doubt : harmful)
      add_fault(doubt, graph::has_id(proven, doubt.node) || (is_complete && wrong_.size() == 1));
    warn_of_wrong_nodes(harmless, ", though that does not show in the outputs");
    reproduce(harmful[0].node);
    if (!mended || is_complete) return true;
    const std::optional<WrongFusion> found =
        FusionSearch(engine_, flow_, exposed_, threshold(*mended), made).shortest();
    if (found) report_.faults.push_back(fusion_fault(*found));
    if (!found) report_.notes.emplace_back("the outputs are still wrong with all these nodes mended");
    return true;
  }

  [[nodiscard]] Ids outputs_of(const std::vector<Doubt>& doubts) const {
    Ids made;
    for (const Doubt& doubt : doubts)
      made.insert(made.end(), flow_.nodes[doubt.node].outputs.begin(), flow_.nodes[doubt.node].outputs.end());
    return made;
  }

  /// What the engine makes of the model when the values `mended` are the reference's, and their nodes are left out.
  [[nodiscard]] std::optional<Value> run_without(const Ids& mended) const { return run_on(engine_, mended, exposed_); }

  [[nodiscard]] bool runs_without_failing_nodes() const {
    const Ids made = outputs_of(failing_);
    return std::ranges::all_of(made, [&](Id id) { return exposed_.contains(id); }) && run_without(made).has_value();
  }

  /// What the reference engine makes of the model when it is given these values; nothing if it fails on them.
  [[nodiscard]] std::optional<Value> outputs_with(const trace::Run& values) const {
    Ids ids;
    for (const auto& entry : values) ids.push_back(entry.first);
    return run_on(lab_.runtime, ids, values);
  }

  [[nodiscard]] std::optional<Value> run_on(const Runtime& runtime, const Ids& spliced,
                                            const trace::Run& values) const {
    trace::Run run = trace::run_from(flow_, outcome_.trial.feeds);
    for (const Id id : spliced) run[id] = values.at(id);
    trace::Values given;
    for (const auto& [id, value] : run) given[id] = value.get();
    Ids wanted = flow_.outputs();
    std::erase_if(wanted, [&](Id id) { return given.contains(id); });
    const auto failure = trace::engine_failure([&] {
      if (wanted.empty()) return;
      const trace::Isolated rest(runtime, flow_, wanted, given, trace::Sizes::fixed, nullptr,
                                 trace::examples_in(exposed_));
      for (const auto& [id, value] : rest.run(given)) run[id] = trace::Kept::borrowed(value);
    });
    return failure ? std::nullopt : std::optional(trace::outputs_of(lab_, run));
  }

  void add_fault(const Doubt& doubt, bool is_proven) {
    const auto error = [&](const auto& output) {
      return NodeVerdict(lab_, exposed_).distance({{output.first, output.second.get()}});
    };
    const auto& [id, actual] = *std::ranges::max_element(doubt.outputs, {}, error);
    const Ids inputs = flow_.varying_inputs(doubt.node);
    const LocatedFault fault{
        .culprit = nodes_[doubt.node],
        .region = {nodes_[doubt.node]},
        .causes = {concat("on the same inputs, ", to_string(engine_.info()), " gives another result than ",
                          to_string(lab_.runtime.info()), attributes_text(proto(doubt.node)))},
        .proven = is_proven,
        .source = graph::source_line(proto(doubt.node)),
        .last_right_name = inputs.empty() ? "" : flow_.values[inputs[0]].name,
        .first_wrong_name = flow_.values[id].name};
    if (report_.faults.empty()) lead_with(fault, report_);
    if (report_.faults.empty() && actual.is_tensor() && exposed_.at(id).is_tensor())
      report_.first_wrong =
          first_wrong_tensor(fault.first_wrong_name, fault.first_wrong_name, exposed_.at(id).get(), actual.get());
    report_.faults.push_back(fault);
  }

  static std::string attributes_text(const onnx::NodeProto& node) {
    const std::string text = join(node.attribute(), ", ", [](const onnx::AttributeProto& attribute) {
      return concat(printable(attribute.name()), '=', graph::attribute_value_text(attribute));
    });
    return text.empty() ? "" : concat(" (", printable(text, 240), ')');
  }

  [[nodiscard]] double threshold(const Value& outputs) const {
    const DType dtype = graph::has_float16(flow_.model.proto) ? DType::float16 : DType::float32;
    return fusion_threshold(trace::outputs_of(lab_, exposed_), outputs, dtype);
  }

  [[nodiscard]] LocatedFault fusion_fault(const WrongFusion& found) const {
    LocateReport own;
    name_suspects(flow_, nodes_, Fault::fusion, found.suspects(flow_),
                  "these nodes are right one by one, and wrong together", own);
    own.faults.at(0).first_wrong_name = flow_.values[found.cut.wanted.back()].name;
    return own.faults[0];
  }

  bool find_fusion(std::optional<double> beyond, const char* symptom) {
    FusionSearch search(engine_, flow_, exposed_, beyond, {});
    search.seeks_death = outcome_.failure && runtime::is_fatal(*outcome_.failure);
    const std::optional<WrongFusion> found = search.shortest();
    if (!found) return false;
    nodes_[found->suspects(flow_)[0]].error_after = found->distance;
    name(Fault::fusion, found->suspects(flow_), concat("these nodes are right one by one, and ", symptom, " together"));
    if (!options_.reproducer.empty()) reproducer_.write(found->cut, found->inputs, found->expected);
    return true;
  }

  [[nodiscard]] Ids noisiest_nodes() const {
    Ids nodes;
    for (Id node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].error_after > 0) nodes.push_back(node);
    }
    sort_by(nodes, [&](Id node) { return -nodes_[node].error_after; });
    return nodes;
  }

  void name(Fault kind, const Ids& suspects, std::string cause) {
    name_suspects(flow_, nodes_, kind, suspects, std::move(cause), report_);
  }

  void reproduce(Id node) {
    if (options_.reproducer.empty()) return;
    const trace::Values inputs = trace::EachNode::inputs(lab_, exposed_, node);
    for (const Id id : flow_.nodes[node].outputs) {
      if (reproducer_.write(trace::cut_at(flow_, {id}, inputs), inputs, trace::examples_in(exposed_)(id))) return;
    }
  }

  const Runtime& engine_;
  const LocateOptions& options_;
  check::Examiner& examiner_;
  Outcome& outcome_;
  LocateReport& report_;
  const trace::Lab& lab_;
  const Flow& flow_;
  ReproducerWriter reproducer_;
  std::vector<LocatedNode> nodes_;
  /// Every value of the call, node by node on the reference engine.
  trace::Run exposed_;
  std::vector<Doubt> wrong_;
  std::vector<Doubt> failing_;
};

ONNXPROBE_DETAIL_DEFINE void inquire_by_node(const Runtime& engine, const LocateOptions& options, Runner& candidate,
                                             Outcome& outcome, LocateReport& report) {
  NodeInquiry(engine, options, candidate, outcome, report).conclude();
}

}  // namespace onnxprobe::detail::locate
