#pragma once

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/origin.hpp>
#include <onnxprobe/locate/blame.hpp>
#include <onnxprobe/locate/recorded.hpp>
#include <onnxprobe/locate/repairs.hpp>
#include <onnxprobe/locate/twins.hpp>

namespace onnxprobe::detail::locate {

/// What speaks against a node, the strongest first.
enum class Evidence : std::uint8_t {
  /// It is random, or the first to make an infinity or a NaN.
  evident,
  /// A change to it, or to what it reads, makes the stretch right.
  repaired,
  fails_to_run,
  /// It gives back its input, and has no twin that does.
  idle,
  twin_differs,
  /// The reference does another job in its place.
  no_twin,
  /// It comes before the stretch, and changes nothing in this call.
  changes_nothing,
  // From here on nothing does, and the kind of node gives the order.
  computes_floats,
  computes_masks,
  moves,
  converts,
  computes_sizes,
  /// A tensor that is right is computed from its result.
  vouched_for,
};

class Blaming {
 public:
  Blaming(Sweep& sweep, const Mend& mend)
      : sweep_(sweep), reference_(sweep.reference), flow_(sweep.lab.flow), mend_(mend), twins_(sweep, mend) {}

  Blame blame(const std::string& module) && {
    note_vouched();
    // What surrounds a node that is wrong on the reference's inputs is beyond suspicion.
    const bool is_alone = mend_.reason == Mend::Reason::stretch && is_one_unit() && !mend_.stretch.nodes.empty() &&
                          reads_what_the_reference_does(mend_.stretch.nodes.back());
    for (const Id node : is_alone ? mend_.stretch.nodes : mend_.surroundings.nodes) suspects_.push_back(examine(node));
    if (suspects_.empty()) return {};
    const auto rank = [&] {
      sort_by(suspects_, [&](const Suspect& suspect) {
        return std::pair(suspect.evidence, !graph::is_in_module(*flow_.nodes[suspect.node].proto, module));
      });
    };
    rank();
    if (suspects_[0].evidence > Evidence::repaired) try_repairs();
    rank();
    const Suspect& culprit = suspects_[0];
    Blame blame{.region = region(),
                .causes = culprit.causes,
                .counterparts = twins_.counterparts,
                .twin = twins_.of(culprit.node)};
    complete_causes(culprit.node, blame.causes);
    const bool is_shown = is_alone || (mend_.reason == Mend::Reason::other_input && has_clear_input());
    blame.is_proven = is_shown && !mend_.is_crowded && !is_random(culprit.node);
    if (blame.is_proven)
      std::erase_if(blame.region,
                    [&](Id node) { return node != culprit.node && !graph::has_id(mend_.stretch.nodes, node); });
    return blame;
  }

 private:
  struct Suspect {
    Id node;
    Evidence evidence;
    std::vector<Cause> causes = {};
  };

  [[nodiscard]] const Kept& result(Id node) const { return mend_.before[flow_.nodes[node].outputs[0]].value; }

  [[nodiscard]] bool is_random(Id node) const {
    const graph::FlowNode& own = flow_.nodes[node];
    const Value training =
        own.op() == "Dropout" && own.inputs.size() > 2 ? sweep_.value_of(mend_.before, own.inputs[2]) : Value();
    return graph::is_random(*own.proto) || (training.is_tensor() && element_as(training.tensor().view(), 0) != 0);
  }

  /// A tensor with no counterpart is sound if, after the mend, a node outside the stretch computes a right one from it.
  void note_vouched() {
    constexpr int farthest = 4;
    const auto vouches = [&](const auto& self, Id id, int steps) -> bool {
      return steps > 0 && std::ranges::any_of(sweep_.readers(id), [&](Id reader) {
               const graph::FlowNode& own = flow_.nodes[reader];
               if (graph::has_id(mend_.stretch.nodes, reader) || graph::reads_shape(*own.proto)) return false;
               const Tracked& made = mend_.after[own.outputs[0]];
               return !made.own && (made.is_right ? made.value.is_float() : self(self, own.outputs[0], steps - 1));
             });
    };
    for (const Id node : Ids(mend_.stretch.nodes.rbegin(), mend_.stretch.nodes.rend())) {
      const Ids& outputs = flow_.nodes[node].outputs;
      if (graph::has_id(outputs, mend_.tensor())) continue;
      const auto is_sound = [&](Id id) {
        return vouches(vouches, id, farthest) ||
               std::ranges::any_of(sweep_.readers(id), [&](Id reader) { return vouched_.contains(reader); });
      };
      if (outputs.size() == 1 && is_sound(outputs[0])) vouched_.insert(node);
    }
  }

  /// Infinities below zero count only if they lead to NaNs, since masks have them.
  std::optional<cause::NonFinite> new_non_finite(Id node) {
    const auto count_in = [&](const Kept& value) {
      const Summary summary = value.is_float() ? summarize(value.tensor().view()) : Summary{};
      return summary.nans > 0 || is_infinite(summary.max) ||
             (is_infinite(summary.min) && value.dtype() == DType::float16);
    };
    if (!count_in(result(node)) || count_in(mend_.splices[0].value)) return std::nullopt;
    if (std::ranges::any_of(sweep_.lab.reads(node), [&](Id input) {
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
    const graph::FlowNode& own = flow_.nodes[node];
    if (is_random(node)) return {node, Evidence::evident, {cause::Random{}}};
    if (mend_.input.tensor != no_id && graph::has_id(sweep_.lab.reads(node), mend_.input.tensor) &&
        is_last_reader(node)) {
      return {node, Evidence::repaired, input_causes(node)};
    }
    if (!mend_.before[own.outputs[0]].failure.empty()) return {node, Evidence::fails_to_run, twins_.differences(node)};
    if (vouched_.contains(node)) return {node, Evidence::vouched_for};
    if (!graph::has_id(mend_.stretch.nodes, node)) {
      const bool may_have_lost_work =
          is_idle(sweep_, mend_.before, own.outputs[0]) && is_among(own.op(), {"Identity", "Transpose", "Where"});
      return {node, may_have_lost_work ? Evidence::changes_nothing : kind_of(node)};
    }
    std::vector<Cause> causes = twins_.differences(node);
    const Evidence kind = kind_of(node);
    if (const auto non_finite = new_non_finite(node)) {
      causes.emplace_back(*non_finite);
      if (non_finite->is_float16_overflow) return {node, Evidence::evident, std::move(causes)};
    }
    if (!causes.empty()) return {node, Evidence::twin_differs, std::move(causes)};
    const bool has_twin = twins_.of(node) != no_id;
    const bool may_idle = graph::is_exact(*own.proto) && own.op() != "Identity" && own.op() != "Transpose";
    if (!has_twin && kind < Evidence::converts && !may_idle && is_idle(sweep_, mend_.before, own.outputs[0]))
      return {node, Evidence::idle};
    return {node, !has_twin && kind <= Evidence::computes_masks && twins_.leaves_work() ? Evidence::no_twin : kind};
  }

  [[nodiscard]] bool is_last_reader(Id node) const {
    return std::ranges::none_of(sweep_.readers(mend_.input.tensor), [&](Id reader) {
      return reader > node && graph::has_id(mend_.surroundings.nodes, reader);
    });
  }

  [[nodiscard]] Evidence kind_of(Id node) const {
    const graph::FlowNode& own = flow_.nodes[node];
    if (sweep_.roles.is_size(own.outputs[0], result(node)) ||
        (own.is_constant && result(node).is_tensor() && !result(node).is_float()))
      return Evidence::computes_sizes;
    if (sweep_.roles.converts(node) || !result(node)) return Evidence::converts;
    if (graph::rearranges(*own.proto) && own.op() != "Identity") return Evidence::moves;
    return result(node).is_float() || graph::computes_quantized(*own.proto) ? Evidence::computes_floats
                                                                            : Evidence::computes_masks;
  }

  std::vector<Cause> input_causes(Id node) {
    const Id own = mend_.input.tensor;
    const Id other = mend_.input.match.reference;
    if (flow_.values[own].stored != nullptr) return {twins_.constant_cause(own, other)};
    const Id maker = reference_.flow.values[other].maker;
    const std::string step =
        maker != no_id ? describe_counterpart(reference_, maker) : quoted_name(reference_.flow.values[other].name);
    if (mend_.reason == Mend::Reason::missing_step)
      return {cause::MissingStep{maker != no_id ? step : "what leads to " + step, flow_.values[own].name}};
    if (is_idle(sweep_, mend_.before, mend_.tensor()) && other == mend_.expected()) return twins_.differences(node);
    const Ids& inputs = flow_.nodes[node].inputs;
    const auto position = static_cast<std::size_t>(std::ranges::find(inputs, own) - inputs.begin());
    return {cause::OtherInput{position, flow_.values[own].name, maker != no_id ? "the output of " + step : step}};
  }

  /// A repair makes its node the likeliest, but proves nothing: another scalar may make up for a wrong sum before it.
  void try_repairs() {
    if (is_one_unit() && suspects_[0].evidence == Evidence::twin_differs) return;
    Repairs repairs(sweep_, mend_);
    for (Suspect& suspect : suspects_) {
      std::optional<Cause> repair = suspect.evidence == Evidence::vouched_for ? std::nullopt : repairs.of(suspect.node);
      if (!repair) continue;
      suspect.evidence = Evidence::repaired;
      if (suspect.causes.empty() || std::holds_alternative<cause::SwappedInputs>(*repair))
        suspect.causes = {std::move(*repair)};
    }
  }

  /// A node that seems right may only have moved its input the wrong way, or have lost its work.
  [[nodiscard]] Ids doubtful_feeders() const {
    Ids feeders;
    for (const Id input : mend_.stretch.inputs) {
      const graph::FlowValue& source = flow_.values[input];
      if (source.maker == no_id || source.is_constant || sweep_.roles.is_size(input, mend_.before[input].value))
        continue;
      const bool is_named = input == mend_.input.tensor && mend_.reason != Mend::Reason::other_input;
      if (is_named || !mend_.before[input].match.order.empty()) graph::add_id(feeders, source.maker);
    }
    return feeders;
  }

  [[nodiscard]] Ids region() const {
    Ids nodes{suspects_[0].node};
    for (const Suspect& suspect : suspects_) {
      if (suspect.evidence <= Evidence::no_twin) graph::add_id(nodes, suspect.node);
    }
    for (const Id feeder : mend_.reason == Mend::Reason::other_input ? Ids{} : doubtful_feeders())
      graph::add_id(nodes, feeder);
    for (const Suspect& suspect : suspects_) {
      if (suspect.evidence != Evidence::vouched_for) graph::add_id(nodes, suspect.node);
    }
    // Without the reference's graph, a step may as well be missing after the stretch.
    for (const Id reader : reference_.kind == Reference::Kind::submodules ? sweep_.readers(mend_.tensor()) : Ids{})
      graph::add_id(nodes, reader);
    nodes.resize(std::min(nodes.size(), largest_region));
    return nodes;
  }

  void complete_causes(Id node, std::vector<Cause>& causes) {
    const graph::FlowNode& own = flow_.nodes[node];
    const Id twin = twins_.of(node);
    const bool has_same_op =
        twin != no_id && reference_.kind == Reference::Kind::model && reference_.flow.nodes[twin].op() == own.op();
    if (has_same_op && twins_.ours(node).opset != twins_.theirs(twin).opset &&
        (causes.empty() || twins_.ours(node).specs() != twins_.theirs(twin).specs())) {
      causes.emplace_back(cause::Opsets{own.op(), twins_.ours(node).opset, twins_.theirs(twin).opset});
    }
    for (const Id input : causes.empty() && twins_.has_folded_normalization() ? sweep_.lab.reads(node) : Ids{}) {
      const Ids& readers = flow_.values[input].readers;
      if (flow_.values[input].stored == nullptr || readers.size() < 2) continue;
      causes.emplace_back(cause::SharedWeight{
          flow_.values[input].name, graph::describe_node(*flow_.nodes[readers[readers[0] == node ? 1 : 0]].proto)});
    }
    cause::Operators operators;
    operators.is_recorded = reference_.kind != Reference::Kind::model;
    for (const Id ours : mend_.stretch.nodes) {
      if (ours == node || kind_of(ours) <= Evidence::computes_masks)
        operators.candidate.push_back(flow_.nodes[ours].op());
    }
    for (const Id theirs : twins_.counterparts) operators.reference.push_back(reference_.flow.nodes[theirs].op());
    const bool fails = !mend_.before[own.outputs[0]].failure.empty();
    const auto is_known = [&](Id input) { return !sweep_.value_of(mend_.before, input).is_none(); };
    if (causes.empty() && !fails && !operators.reference.empty() && operators.candidate != operators.reference)
      causes.emplace_back(std::move(operators));
    if (causes.empty() && !fails && has_same_op && is_one_unit() && reads_what_the_reference_does(node) &&
        std::ranges::all_of(sweep_.lab.reads(node), is_known)) {
      causes.emplace_back(cause::Unseen{});
    }
    for (const Id other : mend_.stretch.nodes) {
      const std::string& failure = mend_.before[flow_.nodes[other].outputs[0]].failure;
      if (!failure.empty())
        causes.emplace_back(cause::Failure{graph::describe_node(*flow_.nodes[other].proto), failure});
    }
  }

  /// One node, with those that convert for it and that lay out its weights.
  [[nodiscard]] bool is_one_unit() const {
    const auto counts = [&](Id node) {
      const graph::FlowNode& own = flow_.nodes[node];
      const bool only_converts = sweep_.roles.converts(node) && !sweep_.roles.is_size(own.outputs[0], result(node));
      return !only_converts && !vouched_.contains(node);
    };
    return std::ranges::count_if(mend_.stretch.nodes, counts) <= 1;
  }

  /// A constant that is only replaced by another shape of itself shows nothing.
  [[nodiscard]] bool has_clear_input() const {
    return flow_.values[mend_.input.tensor].stored != nullptr || is_one_unit();
  }

  /// Whether each computed input of the stretch is one from which the reference computes the same tensor.
  bool reads_what_the_reference_does(Id node) {
    const bool ignores_shapes = job_of(flow_.nodes[node].op()) == "matmul" || sweep_.roles.converts(node);
    return std::ranges::all_of(mend_.stretch.inputs, [&](Id input) {
      const Tracked& tracked = mend_.before[input];
      if (flow_.values[input].stored != nullptr || tracked.value.count() == 0) return true;
      const bool is_alike =
          is_laid_out_alike(reference_, tracked) || (ignores_shapes && tracked.is_right && tracked.match.order.empty());
      return is_alike &&
             (reference_.kind == Reference::Kind::submodules ? is_recorded_input(tracked) : twins_.has_source(tracked));
    });
  }

  /// Whether the submodule that returned the mend's tensor was given these values.
  bool is_recorded_input(const Tracked& input) {
    const std::string& output = reference_.flow.values[mend_.expected()].name;
    const std::string wanted = concat(output.substr(0, output.find('[')), inputs_mark);
    return std::ranges::any_of(reference_.equal_tensors(input.match.reference),
                               [&](Id id) { return reference_.flow.values[id].name.starts_with(wanted); });
  }

  Sweep& sweep_;
  Reference& reference_;
  const Flow& flow_;
  const Mend& mend_;
  Twins twins_;
  std::vector<Suspect> suspects_;
  std::set<Id> vouched_;
};

ONNXPROBE_DETAIL_DEFINE Blame blame_for(Sweep& sweep, const Mend& mend, const std::string& module) {
  return Blaming(sweep, mend).blame(module);
}

}  // namespace onnxprobe::detail::locate
