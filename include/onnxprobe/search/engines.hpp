#pragma once

// One model on two engines, or on one that it kills. Every tensor has its counterpart by name, so nothing is matched.

#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/judge/agree.hpp>
#include <onnxprobe/probes/explanations.hpp>
#include <onnxprobe/probes/fusion.hpp>
#include <onnxprobe/probes/optimizer.hpp>
#include <onnxprobe/search/reproducer.hpp>
#include <onnxprobe/search/suspects.hpp>
#include <onnxprobe/trace/each_node.hpp>

namespace onnxprobe::detail::search {

class NodeInquiry {
 public:
  NodeInquiry(const SearchOptions& options, judge::Outcome& outcome, const trace::Executor& executor,
              LocateReport& report)
      : engine_(outcome.subject->engine),
        options_(options),
        outcome_(outcome),
        report_(report),
        executor_(executor),
        graph_(executor.graph),
        reproducer_(engine_, graph_, options),
        suspects_(graph_, report) {}

  /// @return The culprits.
  std::vector<graph::Site> conclude() {
    trace::Traces traced =
        trace::expose(executor_, outcome_.trial.feeds, options_.progress_in("tracing the reference", graph_));
    exposed_ = std::move(traced.runs[0]);
    if (!traced.failures.empty() && !outcome_.failure)
      remarks().add_warning(judge::untraced_warning(traced.failures[0], "the nodes after it are not compared"));
    isolate_nodes(judge::Strictness::usual);
    if (outcome_.failure) {
      explain_failure();
    } else if (outcome_.differs()) {
      explain_difference();
    } else {
      // The outputs left it open, and only a node that is wrong by itself decides.
      blame_wrong_nodes();
    }
    suspects_.list_nodes();
    report_.reproducer = reproducer_.written;
    return suspects_.culprits;
  }

 private:
  using Doubt = trace::EachNode::Doubt;

  judge::Remarks& remarks() { return outcome_.remarks; }
  [[nodiscard]] const onnx::NodeProto& proto(Id node) const { return *graph_.nodes[node].proto; }

  [[nodiscard]] const graph::Site& site(Id node) const { return graph_.nodes[node].site; }

  /// The largest among the outputs that the reference has.
  [[nodiscard]] double distance(const trace::Values& outputs) const {
    double largest = 0;
    for (const auto& [id, value] : outputs) {
      if (exposed_.contains(id)) largest = std::max(largest, trace::distance(exposed_.at(id).get(), value));
    }
    return largest;
  }

  /// Whether rounding or a tie on the reference engine explains what the engine makes of one output.
  [[nodiscard]] bool is_explained(Id node, Id id, const Value& actual) const {
    const Value expected = trace::examples_in(exposed_)(id);
    if (expected.is_none() || trace::distance(expected, actual) == 0) return true;
    if (!actual.is_tensor() || !expected.is_tensor() || actual.tensor().dtype() != expected.tensor().dtype())
      return false;
    const bool holds_codes = is_integer(expected.tensor().dtype()) && graph::is_quantized(proto(node)) &&
                             actual.tensor().shape() == expected.tensor().shape();
    if (holds_codes && judge::has_few_flipped_codes(expected.tensor(), actual.tensor())) return true;
    judge::Making making{executor_, {}, id, {.runs = trace::careful_runs}};
    for (const Id input : executor_.reads(node)) {
      if (!exposed_.contains(input)) continue;
      making.inputs[input] = exposed_.at(input);
      making.options.rounded_inputs[input] = 0;
    }
    // A node that draws random numbers gives the reference engine another result each time, too.
    const trace::Trace again = trace::jitter(executor_, making.inputs, {id}, {.runs = 0}).runs[0];
    if (again.contains(id) && !judge::is_same(expected, again.at(id).get(), DType::float16)) return true;
    return agrees(judge::agree(making, expected.tensor(), actual.tensor()).agreement);
  }

  /// Sorts the nodes into those that are right, wrong and failing.
  void isolate_nodes(judge::Strictness strictness) {
    Ids steps = executor_.steps_for(graph_.outputs());
    std::erase_if(steps, [&](Id node) {
      return std::ranges::any_of(executor_.reads(node), [&](Id id) {
        return !exposed_.contains(id) && graph_.values[id].maker != no_id && graph_.values[id].stored == nullptr;
      });
    });
    const auto is_right = [&](Id node, const trace::Values& outputs) {
      suspects_.nodes[node].error = suspects_.nodes[node].error_after = distance(outputs);
      return graph::is_random(proto(node)) || std::ranges::all_of(outputs, [&](const auto& output) {
               if (!exposed_.contains(output.first)) return true;
               const Value expected = exposed_.at(output.first).get();
               const bool has_dtype = !expected.is_tensor() || !output.second.is_tensor() ||
                                      expected.tensor().dtype() == output.second.tensor().dtype();
               return has_dtype && judge::is_same(expected, output.second, DType::boolean, strictness);
             });
    };
    wrong_.clear();
    failing_.clear();
    const auto progress = options_.progress_in("running each node", graph_);
    for (Doubt& doubt : trace::EachNode(engine_, executor_, exposed_, is_right).run(steps, progress)) {
      const auto is_rounding = [&](const auto& output) {
        return is_explained(doubt.node, output.first, output.second.get());
      };
      if (doubt.failure) {
        failing_.push_back(std::move(doubt));
      } else if (!std::ranges::all_of(doubt.outputs, is_rounding)) {
        wrong_.push_back(std::move(doubt));
      }
    }
  }

  [[nodiscard]] std::string listed(const std::vector<Doubt>& doubts) const {
    std::vector<std::string> names;
    names.reserve(doubts.size());
    for (const Doubt& doubt : doubts) names.push_back(graph::describe_node(site(doubt.node)));
    return join(names, ", ");
  }

  [[nodiscard]] Finding unsupported_finding(const char* consequence) const {
    return {.code = "unsupported",
            .place = graph::place_of(site(failing_[0].node)),
            .message = concat(to_string(engine_.info()), " cannot run ", printable(listed(failing_), 600), consequence,
                              ": ", printable(failing_[0].failure->cause, 300)),
            .remedy = "export with other operators or another opset, or use another version of the engine"};
  }

  void warn_of_wrong_nodes(const std::vector<Doubt>& doubts, const char* consequence) {
    if (doubts.empty()) return;
    remarks().add_warning(
        {"engine-differs", graph::place_of(site(doubts[0].node)),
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
      if (const auto optimizer =
              probes::failure_of_optimizer(*outcome_.subject, *outcome_.failure, outcome_.trial.feeds))
        remarks().add_finding(*optimizer);
      if (!find_fusion(std::nullopt, "fail"))
        name(Fault::failure, {},
             "each node runs on its own, but the model fails: " + printable(outcome_.failure->cause, 300));
      return;
    }
    if (!has_died) remarks().add_finding(unsupported_finding(""));
    Ids suspects{first->node};
    for (const Doubt& doubt : failing_) graph::add_id(suspects, doubt.node);
    name(Fault::failure, suspects,
         concat(graph::describe_node(site(first->node)), " fails on its own: ", printable(first->failure->cause, 300)));
    // A node that is refused only when it is alone would be no proof.
    const judge::Proof proof{.alone = Agreement::differs,
                             .mended = !has_died && runs_without_failing_nodes() ? Agreement::same : Agreement::unknown,
                             .spoiled = has_died ? Agreement::differs : Agreement::unknown};
    report_.proven = report_.faults[0].proven = proof.holds();
    reproduce(first->node);
  }

  void explain_difference() {
    if (!failing_.empty()) remarks().add_warning(unsupported_finding(" alone, so that is not compared"));
    const bool varies =
        graph::has_code(remarks().findings, "random") || graph::has_code(remarks().findings, "training-mode");
    // If the graph draws no random numbers, a kernel varies, as one does that reads memory it never wrote.
    const bool is_random_by_design = varies && !lint_warnings(graph_.model.proto).empty();
    if (!is_random_by_design && blame_wrong_nodes()) return;
    if (varies) return name(Fault::unexplained, {}, "the outputs differ from run to run");
    if (probes::is_rounding(outcome_))
      return name(Fault::drift, noisiest_nodes(), "rounding explains the error: give no tolerance");
    if (judge::excuse_ties(outcome_))
      return suspects_.name(Fault::drift, {*outcome_.tie},
                            judge::tie_finding(outcome_.trial.label, *outcome_.tie, false).message);
    isolate_nodes(judge::Strictness::strict);
    if (blame_wrong_nodes()) return;
    warn_of_wrong_nodes(wrong_, ", though none of them alone makes the outputs wrong");
    if (find_fusion(threshold(outcome_.trial.outputs), "give other values")) {
      report_.notes.emplace_back("exposing the candidate's tensors changes its result: the runtime fuses nothing then");
      probes::is_optimizer(outcome_);
    } else {
      name(Fault::drift, noisiest_nodes(),
           "no node and no stretch is wrong enough by itself, but their errors add up to more than rounding explains");
    }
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
      const bool is_harmless = spliced && outcome_.passes(*spliced);
      if (spliced && !is_harmless) proven.push_back(doubt.node);
      (is_harmless ? harmless : harmful).push_back(doubt);
    }
    const Ids made = outputs_of(wrong_);
    const std::optional<Value> mended = run_without(made);
    const bool is_complete = mended && outcome_.passes(*mended);
    // Small errors may be harmful only together.
    if (harmful.empty() && !is_complete) return false;
    if (harmful.empty()) std::swap(harmful, harmless);
    report_.fault = Fault::jump;
    for (const Doubt& doubt : harmful)
      add_fault(doubt, {.alone = Agreement::differs,
                        .mended = is_complete && wrong_.size() == 1 ? Agreement::same : Agreement::unknown,
                        .spoiled = graph::has_id(proven, doubt.node) ? Agreement::differs : Agreement::unknown});
    warn_of_wrong_nodes(harmless, ", though that does not show in the outputs");
    reproduce(harmful[0].node);
    if (!mended || is_complete) return true;
    const std::optional<probes::WrongFusion> found =
        probes::FusionSearch(engine_, executor_, exposed_, {threshold(*mended)}, made).shortest();
    if (found) suspects_.add(fusion_fault(*found), found->suspects()[0]);
    if (!found) report_.notes.emplace_back("the outputs are still wrong with all these nodes mended");
    return true;
  }

  [[nodiscard]] Ids outputs_of(const std::vector<Doubt>& doubts) const {
    Ids made;
    for (const Doubt& doubt : doubts)
      made.insert(made.end(), graph_.nodes[doubt.node].outputs.begin(), graph_.nodes[doubt.node].outputs.end());
    return made;
  }

  /// What the engine makes of the model when the values `mended` are the reference's, and their nodes are left out.
  [[nodiscard]] std::optional<Value> run_without(const Ids& mended) const { return run_on(engine_, mended, exposed_); }

  [[nodiscard]] bool runs_without_failing_nodes() const {
    const Ids made = outputs_of(failing_);
    return std::ranges::all_of(made, [&](Id id) { return exposed_.contains(id); }) && run_without(made).has_value();
  }

  /// What the reference engine makes of the model when it is given these values; nothing if it fails on them.
  [[nodiscard]] std::optional<Value> outputs_with(const trace::Trace& values) const {
    Ids ids;
    for (const auto& entry : values) ids.push_back(entry.first);
    return run_on(executor_.engine, ids, values);
  }

  [[nodiscard]] std::optional<Value> run_on(const Runtime& runtime, const Ids& spliced,
                                            const trace::Trace& values) const {
    trace::Trace run = trace::trace_of(graph_, outcome_.trial.feeds);
    for (const Id id : spliced) run[id] = values.at(id);
    const trace::Values given = trace::values_in(run);
    Ids wanted = graph_.outputs();
    std::erase_if(wanted, [&](Id id) { return given.contains(id); });
    const auto failure = runtime::engine_failure([&] {
      if (wanted.empty()) return;
      const trace::Part rest =
          executor_.part(wanted, given, {.engine = &runtime, .results = trace::examples_in(exposed_)});
      for (const auto& [id, value] : rest.run(given)) run[id] = trace::Kept::borrowed(value.clone());
    });
    return failure ? std::nullopt : std::optional(trace::outputs_of(executor_.graph, run));
  }

  void add_fault(const Doubt& doubt, const judge::Proof& proof) {
    if (suspects_.is_blamed(site(doubt.node))) return;
    const auto error = [&](const auto& output) { return distance({{output.first, output.second.get()}}); };
    const auto& [id, actual] = *std::ranges::max_element(doubt.outputs, {}, error);
    const Ids inputs = graph_.varying_inputs(doubt.node);
    const LocatedFault fault{
        .culprit = suspects_.nodes[doubt.node],
        .region = {suspects_.nodes[doubt.node]},
        .causes = {concat("on the same inputs, ", to_string(engine_.info()), " gives another result than ",
                          to_string(executor_.engine.info()), attributes_text(proto(doubt.node)))},
        .proven = proof.holds(),
        .source = graph::source_line(proto(doubt.node)),
        .last_right_name = inputs.empty() ? "" : graph_.values[inputs[0]].name,
        .first_wrong_name = graph_.values[id].name};

    if (report_.faults.empty() && actual.is_tensor() && exposed_.at(id).is_tensor())
      report_.first_wrong =
          first_wrong_tensor(fault.first_wrong_name, fault.first_wrong_name, exposed_.at(id).get(), actual.get());
    suspects_.add(fault, site(doubt.node));
  }

  static std::string attributes_text(const onnx::NodeProto& node) {
    const std::string text = join(node.attribute(), ", ", [](const onnx::AttributeProto& attribute) {
      return concat(printable(attribute.name()), '=', graph::attribute_value_text(attribute));
    });
    return text.empty() ? "" : concat(" (", printable(text, 240), ')');
  }

  [[nodiscard]] double threshold(const Value& outputs) const {
    return probes::fusion_threshold(trace::outputs_of(graph_, exposed_), outputs, outcome_.subject->dtype);
  }

  [[nodiscard]] LocatedFault fusion_fault(const probes::WrongFusion& found) const {
    LocatedFault fault =
        suspects_.fault_among(found.suspects(), "these nodes are right one by one, and wrong together");
    fault.first_wrong_name = graph_.values[found.cut.wanted.back()].name;
    return fault;
  }

  bool find_fusion(std::optional<double> beyond, const char* symptom) {
    const probes::Symptom sought{beyond, outcome_.failure && runtime::is_fatal(*outcome_.failure)};
    const std::optional<probes::WrongFusion> found =
        probes::FusionSearch(engine_, executor_, exposed_, sought).shortest();
    if (!found) return false;
    suspects_.nodes[found->cut.nodes.back()].error_after = found->distance;
    suspects_.name(Fault::fusion, found->suspects(),
                   concat("these nodes are right one by one, and ", symptom, " together"));
    if (!options_.reproducer.empty()) reproducer_.write(*found);
    return true;
  }

  [[nodiscard]] Ids noisiest_nodes() const {
    Ids nodes;
    for (Id node = 0; node < suspects_.nodes.size(); ++node) {
      if (suspects_.nodes[node].error_after > 0) nodes.push_back(node);
    }
    sort_by(nodes, [&](Id node) { return -suspects_.nodes[node].error_after; });
    return nodes;
  }

  void name(Fault kind, const Ids& suspects, std::string cause) {
    suspects_.name(kind, suspects_.sites_of(suspects), std::move(cause));
  }

  void reproduce(Id node) {
    if (options_.reproducer.empty()) return;
    const trace::Values inputs = trace::values_in(exposed_, executor_.reads(node));
    for (const Id id : graph_.nodes[node].outputs) {
      if (reproducer_.write(graph::cut_at(graph_, {id}, inputs), inputs, trace::examples_in(exposed_)(id))) return;
    }
  }

  const Runtime& engine_;
  const SearchOptions& options_;
  judge::Outcome& outcome_;
  LocateReport& report_;
  const trace::Executor& executor_;
  const Graph& graph_;
  ReproducerWriter reproducer_;
  Suspects suspects_;
  /// Every value of the call, node by node on the reference engine.
  trace::Trace exposed_;
  std::vector<Doubt> wrong_;
  std::vector<Doubt> failing_;
};

/// Fills in the fault of a call that does not match. Findings and warnings go to the outcome.
///
/// A culprit that has a body gives way to one within it. If there is none, the engine is wrong at the If or the Loop
/// itself.
inline void inquire_by_node(const SearchOptions& options, judge::Outcome& outcome, LocateReport& report) {
  const trace::Executor& folded = outcome.subject->executor();
  LocateReport inner = report;
  judge::Outcome again = outcome;
  const std::vector<graph::Site> culprits = NodeInquiry(options, outcome, folded, report).conclude();
  const auto is_blamed = [&](const Graph& graph, Id node) {
    const int outermost = graph.nodes[node].site.position;
    return std::ranges::count(culprits, outermost, &graph::Site::position) > 0;
  };
  const trace::Unfolded flat = trace::unfolded(folded, {outcome.trial.feeds}, is_blamed);
  if (flat.executor.get() == &folded || NodeInquiry(options, again, *flat.executor, inner).conclude().empty()) return;
  report = std::move(inner);
  outcome = std::move(again);
}

}  // namespace onnxprobe::detail::search
