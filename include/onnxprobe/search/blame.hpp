#pragma once

// Picks the culprit among the nodes of a mend's stretch, says how it differs, and whether that is proven.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/source_line.hpp>
#include <onnxprobe/search/causes.hpp>
#include <onnxprobe/search/grafts.hpp>
#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/recorded.hpp>
#include <onnxprobe/search/repairs.hpp>
#include <onnxprobe/search/shortcuts.hpp>
#include <onnxprobe/search/suspects.hpp>
#include <onnxprobe/search/twins.hpp>
#include <onnxprobe/search/weights.hpp>
#include <onnxprobe/trace/fewest.hpp>

namespace onnxprobe::detail::search {

struct Blame {
  /// The suspects, the culprit first.
  Ids region = {};
  Causes causes = {};
  judge::Proof proof = {};
  /// The reference's nodes that the stretch stands for, in order, and the one among them that the culprit does.
  Ids counterparts = {};
  Id twin = no_id;
};

/// "Softmax 'attention_1'", or for a recording "aten.add.Tensor in 'blocks.0'".
inline std::string describe_counterpart(const Reference& reference, Id node) {
  const graph::Site& site = reference.graph.nodes[node].site;
  if (reference.kind == Reference::Kind::model) return graph::describe_node(site);
  return concat(printable(site.node->op_type()),
                site.node->name().empty() ? "" : " in " + quoted_name(site.node->name()));
}

/// What speaks against a node, the strongest first.
enum class Suspicion : std::uint8_t {
  random,
  /// A change to it, or to what it reads, makes the stretch right.
  repaired,
  fails_to_run,
  /// It gives back its input, and has no twin that does.
  idle,
  twin_differs,

  /// It comes before the stretch, and changes nothing in this call.
  changes_nothing,
  // From here on nothing does, and the kind of node gives the order.
  computes_floats,
  computes_masks,
  moves,
  converts,
  computes_sizes,

};

class Blaming {
 public:
  Blaming(Sweep& sweep, const Mend& mend)
      : sweep_(sweep),
        reference_(sweep.reference),
        graph_(sweep.executor.graph),
        mend_(mend),
        twins_(sweep, mend),
        trials_(sweep, mend) {}

  /// `module` is the PyTorch submodule in which the mend's tensor lies, if that is known.
  Blame blame(const std::string& module) && {
    // What surrounds a node that is wrong on the reference's inputs is beyond suspicion.
    const bool is_alone = mend_.reason == Mend::Reason::stretch && is_one_unit() && !mend_.stretch.nodes.empty() &&
                          reads_what_the_reference_does();
    const Stretch& under_suspicion = is_alone ? mend_.stretch : mend_.surroundings;
    for (const Id node : under_suspicion.nodes) {
      const bool is_cleared = !graph::has_id(mend_.stretch.nodes, node) &&
                              !graph::is_exact(*graph_.nodes[node].proto) &&
                              !is_idle(sweep_, mend_.before, graph_.nodes[node].outputs[0]) &&
                              !graph::has_id(sweep_.executor.reads(node), mend_.input.tensor);
      if (!is_cleared) suspects_.push_back(examine(node));
    }
    if (suspects_.empty()) return {};
    const auto rank = [&] {
      sort_by(suspects_, [&](const Suspect& suspect) {
        return std::pair(suspect.suspicion, !graph::is_in_module(*graph_.nodes[suspect.node].proto, module));
      });
    };
    rank();
    if (suspects_[0].suspicion > Suspicion::repaired) try_repairs();
    rank();
    const Suspect& culprit = suspects_[0];
    Blame blame{.region = region(),
                .causes = culprit.causes,
                .counterparts = twins_.counterparts,
                .twin = twins_.of(culprit.node)};
    complete_causes(culprit, blame.causes);
    // Where an edit of another node mends as well, either may make up for the other.
    const bool is_only_edit =
        culprit.is_decisive && (suspects_.size() == 1 || suspects_[1].suspicion > Suspicion::repaired);
    const bool is_shown = is_alone || is_only_edit || (mend_.reason == Mend::Reason::other_input && has_clear_input());
    // A random node differs from itself too. Between two faults in a row, no tensor could be tested.
    blame.proof = {.alone = is_shown && !is_random(culprit.node) ? Agreement::differs : Agreement::unknown,
                   .mended = mend_.is_next_to_another_fault ? Agreement::unknown : Agreement::same};
    if (blame.proof.holds())
      std::erase_if(blame.region,
                    [&](Id node) { return node != culprit.node && !graph::has_id(mend_.stretch.nodes, node); });
    return blame;
  }

 private:
  struct Suspect {
    Id node;
    Suspicion suspicion;
    Causes causes = {};
    /// Its edit mends, and is one that could hardly make up for another node's fault.
    bool is_decisive = false;
  };

  [[nodiscard]] const Kept& result(Id node) const { return mend_.before[graph_.nodes[node].outputs[0]].value; }

  [[nodiscard]] bool is_random(Id node) const {
    const graph::Node& candidate = graph_.nodes[node];
    const Value training = candidate.op() == "Dropout" && candidate.inputs.size() > 2
                               ? sweep_.value_of(mend_.before, candidate.inputs[2])
                               : Value();
    return graph::is_random(*candidate.proto) || (training.is_tensor() && element_as(training.tensor().view(), 0) != 0);
  }

  /// Infinities below zero count only if they lead to NaNs, since masks have them.
  std::optional<cause::NonFinite> new_non_finite(Id node) {
    const auto count_in = [&](const Kept& value) {
      const Summary summary = value.is_float() ? summarize(value.tensor().view()) : Summary{};
      return summary.nans > 0 || is_infinite(summary.max) ||
             (is_infinite(summary.min) && value.dtype() == DType::float16);
    };
    if (!count_in(result(node)) || count_in(mend_.splice.value)) return std::nullopt;
    if (std::ranges::any_of(sweep_.executor.reads(node), [&](Id input) {
          return !mend_.before[input].is_right && count_in(mend_.before[input].value);
        }))
      return std::nullopt;
    const Tensor tensor = result(node).tensor();
    std::int64_t count = 0;
    trace::for_each_pair(tensor, tensor, [&](std::size_t, double value, double) { count += is_finite(value) ? 0 : 1; });
    const Summary summary = summarize(tensor.view());
    if (summary.nans == 0 && !is_infinite(summary.max) && !count_in(mend_.before[mend_.tensor()].value))
      return std::nullopt;
    return cause::NonFinite{count, tensor.dtype() == DType::float16 && summary.nans == 0};
  }

  Suspect examine(Id node) {
    const graph::Node& candidate = graph_.nodes[node];
    if (is_random(node)) return {node, Suspicion::random, {cause::Random{}}};
    if (mend_.input.tensor != no_id && graph::has_id(sweep_.executor.reads(node), mend_.input.tensor) &&
        is_last_reader(node)) {
      return examine_reader(node);
    }
    const bool is_in_stretch = graph::has_id(mend_.stretch.nodes, node);
    const std::vector<Discrepancy> differences = is_in_stretch ? twins_.differences(node) : std::vector<Discrepancy>();
    if (Causes causes = those_that_mend(node, differences); !causes.empty()) {
      if (const auto non_finite = new_non_finite(node)) causes.emplace_back(*non_finite);
      return {node, Suspicion::repaired, std::move(causes), true};
    }
    if (!mend_.before[candidate.outputs[0]].failure.empty()) return {node, Suspicion::fails_to_run};
    if (!is_in_stretch) {
      const bool may_have_lost_work = is_idle(sweep_, mend_.before, candidate.outputs[0]) &&
                                      is_among(candidate.op(), {"Identity", "Transpose", "Where"});
      return {node, may_have_lost_work ? Suspicion::changes_nothing : kind_of(node)};
    }
    const Suspicion kind = kind_of(node);
    if (const auto non_finite = new_non_finite(node)) return {node, Suspicion::twin_differs, {*non_finite}};
    if (!differences.empty()) return {node, Suspicion::twin_differs};
    const bool has_twin = twins_.of(node) != no_id;
    const bool may_idle =
        graph::is_exact(*candidate.proto) && candidate.op() != "Identity" && candidate.op() != "Transpose";
    if (!has_twin && kind < Suspicion::converts && !may_idle && is_idle(sweep_, mend_.before, candidate.outputs[0]))
      return {node, Suspicion::idle};
    return {node, kind};
  }

  /// Those of the differences that must be undone to make the stretch right; none if undoing all does not.
  Causes those_that_mend(Id node, std::vector<Discrepancy> differences) {
    const auto undoing = [](const std::vector<Discrepancy>& some) {
      graph::Patch patch;
      for (const Discrepancy& difference : some) difference.undo(patch);
      return patch;
    };
    const auto mend = [&](const std::vector<Discrepancy>& some) {
      return !some.empty() && trials_.mends(node, undoing(some));
    };
    if (!mend(differences)) return {};
    differences = trace::fewest_needed(std::move(differences), mend);
    const graph::Patch patch = graph::in_file(graph_, node, undoing(differences));
    Causes causes;
    for (Discrepancy& needed : differences) causes.emplace_back(std::move(needed.difference), patch);
    return causes;
  }

  [[nodiscard]] bool is_last_reader(Id node) const {
    return std::ranges::none_of(sweep_.readers(mend_.input.tensor), [&](Id reader) {
      return reader > node && graph::has_id(mend_.surroundings.nodes, reader);
    });
  }

  [[nodiscard]] Suspicion kind_of(Id node) const {
    const graph::Node& candidate = graph_.nodes[node];
    if (sweep_.is_size(candidate.outputs[0], result(node)) ||
        (candidate.is_constant && result(node).is_tensor() && !result(node).is_float()))
      return Suspicion::computes_sizes;
    if (sweep_.roles.converts(node) || !result(node)) return Suspicion::converts;
    if (candidate.is_constant || (graph::rearranges(*candidate.proto) && candidate.op() != "Identity"))
      return Suspicion::moves;
    return result(node).is_float() || graph::computes_quantized(*candidate.proto) ? Suspicion::computes_floats
                                                                                  : Suspicion::computes_masks;
  }

  /// For the node that is right once it reads the mend's `input`.
  Suspect examine_reader(Id node) {
    const Id candidate = mend_.input.tensor;
    const Id other = mend_.input.match.reference;
    const graph::Edge& in_reference = reference_.graph.values[other];
    const bool is_stored = graph_.values[candidate].stored != nullptr;
    if (is_stored && (in_reference.is_constant || reference_.kind != Reference::Kind::model)) {
      cause::Constant constant = twins_.other_constant(candidate, other);
      constant.readers = mend_.mends_every_reader ? sweep_.readers(candidate).size() : 1;
      return {node,
              Suspicion::repaired,
              {trials_.with_constants(constant, node, {{candidate, mend_.input.value.tensor()}})}};
    }
    const std::string& name = graph_.values[candidate].name;
    const bool is_made = in_reference.maker != no_id;
    const std::string step =
        is_made ? describe_counterpart(reference_, in_reference.maker) : quoted_name(in_reference.name);
    const Ids& inputs = graph_.nodes[node].inputs;
    Difference difference =
        cause::OtherInput{static_cast<std::size_t>(std::ranges::find(inputs, candidate) - inputs.begin()), name,
                          is_made ? "the output of " + step : step};
    if (is_stored) {
      difference = twins_.other_constant(candidate, other);
    } else if (mend_.reason == Mend::Reason::missing_step) {
      difference = cause::MissingStep{is_made ? step : "what leads to " + step, name};
    } else if (is_idle(sweep_, mend_.before, mend_.tensor()) && other == mend_.expected()) {
      return {node, Suspicion::repaired, those_that_mend(node, twins_.differences(node))};
    }
    const std::optional<Cause> grafted = graft_input(trials_, node, difference);
    return {node,
            Suspicion::repaired,
            {grafted.value_or(difference)},
            grafted && mend_.reason == Mend::Reason::missing_step};
  }

  /// The likeliest of the nodes that a shortcut replaces gets its cause.
  void take(Shortcut shortcut, bool is_decisive) {
    const auto first = std::ranges::find_if(
        suspects_, [&](const Suspect& suspect) { return graph::has_id(shortcut.nodes, suspect.node); });
    *first = {first->node, Suspicion::repaired, {std::move(shortcut.cause)}, is_decisive};
  }

  void try_repairs() {
    Shortcuts shortcuts(trials_);
    if (std::optional<Shortcut> extra = shortcuts.past_extra_nodes()) return take(std::move(*extra), true);
    Repairs repairs(trials_);
    bool has_repair = false;
    for (Suspect& suspect : suspects_) {
      std::optional<Cause> repair =
          twins_.has_folded_normalization() ? other_fold(trials_, suspect.node) : std::nullopt;
      if (!repair) repair = other_rotary_base(trials_, suspect.node);
      if (!repair) repair = repairs.of(suspect.node);
      if (!repair) continue;
      // Another number may make up for a wrong sum before it, and another operator for a lost step. Without the
      // reference's graph, so may anything.
      const bool is_decisive = reference_.kind != Reference::Kind::submodules &&
                               !std::holds_alternative<cause::MendingNumber>(repair->difference) &&
                               !std::holds_alternative<cause::OtherOperators>(repair->difference) &&
                               !std::holds_alternative<cause::Fold>(repair->difference);
      suspect.causes.insert(suspect.causes.begin(), std::move(*repair));
      suspect = {suspect.node, Suspicion::repaired, std::move(suspect.causes), is_decisive};
      has_repair = true;
    }
    if (has_repair) return;
    if (std::optional<Shortcut> function = shortcuts.through_function(twins_.counterparts))
      take(std::move(*function), false);
  }

  /// For a stretch that no smaller edit mends. It is an edit of all its nodes, and so tells nothing of which is guilty.
  void add_graft(Id node, const cause::Operators& operators, Causes& causes) {
    const std::optional<Cause> grafted = graft_stretch(trials_, operators.candidate);
    const Id twin = twins_.of(node);
    std::optional<cause::QuantizedWeight> weight = dequantized_weight(trials_, node);
    if (!weight && grafted && twin != no_id) weight = effective_weight(trials_, node, reference_.graph.nodes[twin]);
    if (weight) return static_cast<void>(causes.emplace_back(*weight, grafted ? grafted->patch : graph::Patch()));
    if (!grafted) return;
    causes.insert(causes.begin(), *grafted);
    if (twin == no_id || reference_.kind != Reference::Kind::model ||
        twins_.candidate_node(node).specs() != twins_.reference_node(twin).specs())
      return;
    for (Discrepancy& within : twins_.differences(node)) causes.emplace_back(std::move(within.difference));
  }

  [[nodiscard]] Ids region() const {
    Ids nodes;
    for (const Suspect& suspect : suspects_) nodes.push_back(suspect.node);
    // Without the reference's graph, a step may as well be missing after the stretch.
    if (reference_.kind == Reference::Kind::submodules) {
      for (const Id reader : sweep_.readers(mend_.tensor())) graph::add_id(nodes, reader);
    }
    nodes.resize(std::min(nodes.size(), largest_region));
    return nodes;
  }

  [[nodiscard]] cause::Operators operators_around(Id node) const {
    cause::Operators operators;
    operators.is_recorded = reference_.kind != Reference::Kind::model;
    for (const Id in_candidate : mend_.stretch.nodes) {
      if (in_candidate == node || kind_of(in_candidate) <= Suspicion::computes_masks)
        operators.candidate.push_back(graph_.nodes[in_candidate].op());
    }
    for (const Id in_reference : twins_.counterparts)
      operators.reference.push_back(reference_.graph.nodes[in_reference].op());
    return operators;
  }

  void complete_causes(const Suspect& culprit, Causes& causes) {
    const Id node = culprit.node;
    const graph::Node& candidate = graph_.nodes[node];
    const Id twin = twins_.of(node);
    const bool has_same_op = twin != no_id && reference_.kind == Reference::Kind::model &&
                             reference_.graph.nodes[twin].op() == candidate.op();
    const bool fails = !mend_.before[candidate.outputs[0]].failure.empty();
    cause::Operators operators = operators_around(node);
    if ((culprit.suspicion > Suspicion::repaired || causes.empty()) && !graph::has_subgraph(*candidate.proto))
      add_graft(node, operators, causes);
    if (has_same_op && twins_.candidate_node(node).opset != twins_.reference_node(twin).opset &&
        (causes.empty() || twins_.candidate_node(node).specs() != twins_.reference_node(twin).specs())) {
      causes.emplace_back(
          cause::Opsets{candidate.op(), twins_.candidate_node(node).opset, twins_.reference_node(twin).opset});
    }
    const bool may_share_weight = culprit.suspicion > Suspicion::repaired && twins_.has_folded_normalization();
    for (const Id input : sweep_.executor.reads(node)) {
      const Ids& readers = graph_.values[input].readers;
      if (!may_share_weight || graph_.values[input].stored == nullptr || readers.size() < 2) continue;
      causes.emplace_back(cause::SharedWeight{
          graph_.values[input].name, graph::describe_node(graph_.nodes[readers[readers[0] == node ? 1 : 0]].site)});
    }

    const auto is_known = [&](Id input) { return !sweep_.value_of(mend_.before, input).is_none(); };
    if (causes.empty() && !fails && !operators.reference.empty() && operators.candidate != operators.reference)
      causes.emplace_back(std::move(operators));
    if (causes.empty() && !fails && has_same_op && is_one_unit() && reads_what_the_reference_does() &&
        twins_.differences(node).empty() && std::ranges::all_of(sweep_.executor.reads(node), is_known)) {
      causes.emplace_back(cause::Unseen{});
    }
    for (const Id other : mend_.stretch.nodes) {
      const std::string& failure = mend_.before[graph_.nodes[other].outputs[0]].failure;
      if (!failure.empty())
        causes.emplace_back(cause::Failure{graph::describe_node(graph_.nodes[other].site), failure});
    }
  }

  /// One node, with those that convert for it and that lay out its weights.
  [[nodiscard]] bool is_one_unit() const {
    const auto counts = [&](Id node) {
      return !sweep_.roles.converts(node) || sweep_.is_size(graph_.nodes[node].outputs[0], result(node));
    };
    return std::ranges::count_if(mend_.stretch.nodes, counts) <= 1;
  }

  /// A constant that is only replaced by another shape of itself shows nothing.
  [[nodiscard]] bool has_clear_input() const {
    return graph_.values[mend_.input.tensor].stored != nullptr || is_one_unit();
  }

  /// Whether each computed input of the stretch is one from which the reference computes the same tensor.
  bool reads_what_the_reference_does() {
    return std::ranges::all_of(mend_.stretch.inputs, [&](Id input) {
      const Tracked& tracked = mend_.before[input];
      if (graph_.values[input].stored != nullptr || tracked.value.count() == 0) return true;
      return is_laid_out_alike(reference_, tracked) &&
             (reference_.kind == Reference::Kind::submodules ? is_recorded_input(tracked) : twins_.has_source(tracked));
    });
  }

  /// Whether the submodule that returned the mend's tensor was given these values.
  bool is_recorded_input(const Tracked& input) {
    const std::string& output = reference_.graph.values[mend_.expected()].name;
    const std::string wanted = concat(output.substr(0, output.find('[')), inputs_mark);
    return std::ranges::any_of(reference_.equal_tensors(input.match.reference),
                               [&](Id id) { return reference_.graph.values[id].name.starts_with(wanted); });
  }

  Sweep& sweep_;
  Reference& reference_;
  const Graph& graph_;
  const Mend& mend_;
  Twins twins_;
  Trials trials_;
  std::vector<Suspect> suspects_;
};

}  // namespace onnxprobe::detail::search
