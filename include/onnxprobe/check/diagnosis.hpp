#pragma once

// Explains the calls of a check by the classic mistakes of an export. Each failing call gets at most one cause, the
// surest first.

#include <algorithm>
#include <onnxprobe/check/baked_dim.hpp>
#include <onnxprobe/check/call_facts.hpp>
#include <onnxprobe/graph/lint/dims.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

/// What a diagnosis may ask of the check that it explains. Calls are given by their positions.
struct Retrial {
  /// The model with its bodies written out. Patches point at the sites of its nodes.
  std::function<std::shared_ptr<const graph::Graph>()> outline;
  std::function<CallFacts(std::size_t call, const graph::Patch&)> check;
  /// May be empty.
  std::function<Value(std::size_t call)> load_steps;
};

/// The operators that the Python recorder saw in a call, each with its line of source.
inline std::vector<std::string> operators_in(const Value& steps) {
  std::vector<std::string> operators;
  if (const Value* recorded = steps.is_none() ? nullptr : steps.find("operators")) {
    for (const Value& step : recorded->items())
      operators.push_back(concat(step["op"].as<std::string>(), " at ", step["source"].as<std::string>()));
  }
  return operators;
}

class Diagnosis {
 public:
  Diagnosis(const onnx::ModelProto& model, const std::vector<CallFacts>& calls, const Retrial& retrial)
      : model_(model), calls_(calls), retrial_(retrial) {
    for (const CallFacts& facts : calls) {
      if (facts.call.match()) sound_.push_back(&facts);
      if (facts.call.verdict() == Verdict::different) unexplained_.push_back(&facts);
    }
  }

  std::vector<Finding> findings() && {
    static_dims({"static-input-dim",
                 "export again with those axes dynamic (dynamic_shapes or dynamic_axes); onnxprobe shapes prints "
                 "the argument from these recordings"},
                "input", graph::declared_inputs(model_.graph()), &CallFacts::input_shapes);
    static_dims({"static-output-dim", graph::static_output_remedy}, "output", graph::declared_outputs(model_.graph()),
                &CallFacts::output_shapes);
    std::erase_if(unexplained_, [](const CallFacts* facts) {
      return !facts->feeds_fit || facts->examination == CallFacts::Examination::explained ||
             (facts->call.error && facts->call.error->code != "run_failed");
    });
    if (!unexplained_.empty()) {
      baked_values();
      input_dependence();
      baked_dims();
    }
    return std::move(findings_);
  }

 private:
  void static_dims(graph::FindingBuilder builder, const char* side, const std::vector<ValueInfo>& declared,
                   ShapesByName CallFacts::* observed) {
    for (const ValueInfo& value : declared) {
      for (const CallFacts& facts : calls_) {
        const auto found = (facts.*observed).find(value.name);
        if (found == (facts.*observed).end()) continue;
        const Shape& shape = found->second;
        if (!graph::has_rank(value, shape.size()) || graph::has_shape(value, shape)) continue;
        builder.add(value.name,
                    concat("the ", side, ' ', quoted_name(value.name), " is declared ",
                           printable(graph::type_text(value)), ", but is ", to_string(shape), " in ", facts.label()));
        break;
      }
    }
    builder.report(findings_);
  }

  /// A call, sound if there are any, that gives the argument another value; null if a sound one gives it the same.
  [[nodiscard]] const CallFacts* contrast(const std::string& path, const CallFacts& failing) const {
    const auto differs = [&](const CallFacts* other) {
      return argument(*other, path).digest != argument(failing, path).digest;
    };
    if (!sound_.empty()) return std::all_of(sound_.begin(), sound_.end(), differs) ? sound_.front() : nullptr;
    const auto other = std::find_if(unexplained_.begin(), unexplained_.end(), differs);
    return other == unexplained_.end() ? nullptr : *other;
  }

  static IgnoredArgument argument(const CallFacts& facts, const std::string& path) {
    const auto found = facts.ignored.find(path);
    return found == facts.ignored.end() ? IgnoredArgument() : found->second;
  }

  void baked_values() {
    graph::FindingBuilder builder(
        "baked-value",
        "the export kept the example's value: pass the argument as a tensor, or export one model "
        "for each value");
    std::set<std::string> paths;
    for (const CallFacts& facts : calls_) {
      for (const auto& entry : facts.ignored) paths.insert(entry.first);
    }
    std::set<const CallFacts*> explained;
    for (const std::string& path : paths) {
      bool reported = false;
      for (const CallFacts* failing : unexplained_) {
        const CallFacts* other = failing->ran_wrong() ? contrast(path, *failing) : nullptr;
        if (other == nullptr) continue;
        // Models ignore many a tensor, such as labels, with no harm: one is blamed only if no size could be.
        const bool is_tensor = argument(*failing, path).is_tensor || argument(*other, path).is_tensor;
        if (is_tensor && (sound_.empty() || failing->has_wrong_shape())) continue;
        explained.insert(failing);
        if (std::exchange(reported, true)) continue;
        const std::string values =
            is_tensor ? concat("differs between ", other->label(), " and ", failing->label())
                      : concat("is ", printable(argument(*other, path).digest), " in ", other->label(), " and ",
                               printable(argument(*failing, path).digest), " in ", failing->label());
        builder.add(path, concat("the argument '", path, "' ", values, ", but is no input that the model reads"));
      }
    }
    std::erase_if(unexplained_, [&](const CallFacts* facts) { return explained.contains(facts); });
    builder.report(findings_);
  }

  [[nodiscard]] std::size_t position_of(const CallFacts& facts) const {
    return static_cast<std::size_t>(&facts - calls_.data());
  }

  /// A finding, if PyTorch ran other operators in the two calls and the graph cannot.
  [[nodiscard]] std::optional<Finding> traced_branch(const CallFacts& sound, const CallFacts& failing) const {
    bool has_control_flow = false;
    graph::for_each_model_node(
        model_, [&](const onnx::NodeProto& node) { has_control_flow |= graph::is_any_op(node, {"If", "Loop"}); });
    if (has_control_flow || !retrial_.load_steps) return std::nullopt;
    const std::vector<std::string> taken = operators_in(retrial_.load_steps(position_of(sound)));
    const std::vector<std::string> missed = operators_in(retrial_.load_steps(position_of(failing)));
    if (taken.empty() || missed.empty() || taken == missed) return std::nullopt;
    const auto [in_sound, in_failing] = std::ranges::mismatch(taken, missed);
    return Finding{
        "traced-branch",
        {},
        concat(sound.label(), " matches and ", failing.label(), " does not. PyTorch takes another way in each, from ",
               printable(in_failing != missed.end() ? *in_failing : *in_sound), " on, but the graph has no If or Loop"),
        "write the branch with torch.cond or torch.where, or script that part with torch.jit.script"};
  }

  void input_dependence() {
    // A call that was not examined may well fail for the reason that another does.
    const bool has_other_cause = std::any_of(calls_.begin(), calls_.end(), [](const CallFacts& facts) {
      return facts.examination > CallFacts::Examination::inconclusive;
    });
    for (const CallFacts* failing : unexplained_) {
      if (has_other_cause && failing->examination != CallFacts::Examination::inconclusive) continue;
      // Nothing says that the model should take its inputs.
      if (failing->threw_when_recorded) continue;
      const auto twin = std::find_if(sound_.begin(), sound_.end(), [&](const CallFacts* sound) {
        return sound->input_shapes == failing->input_shapes;
      });
      if (twin == sound_.end()) continue;
      findings_.push_back(
          traced_branch(**twin, *failing)
              .value_or(Finding{
                  "input-dependent",
                  {},
                  concat((*twin)->label(), " matches, but ", failing->label(),
                         ", of the same shapes, does not: the error depends on the inputs' values"),
                  "look for a branch on the data that tracing fixed, then for an operator that is wrong on some "
                  "values, such as negative ones, then for rounding to fewer bits; `locate` names the node"}));
      return;
    }
  }

  void baked_dims() {
    // Under too tight a tolerance nothing matches, and the calls that have the right shapes still show the example.
    std::vector<const CallFacts*> examples = sound_;
    for (const CallFacts* facts : unexplained_) {
      if (sound_.empty() && facts->ran_wrong() && !facts->has_wrong_shape()) examples.push_back(facts);
    }
    std::optional<BakedDimSearch> search;
    graph::FindingBuilder builder("baked-dim", graph::baked_dim_remedy);
    std::set<std::string> places;
    std::set<std::string> sizes_tried;
    for (const CallFacts* failing : unexplained_) {
      if (has_adapted(examples, *failing)) continue;
      const std::vector<ChangedSize> changes = changed_sizes(examples, *failing);
      if ((changes.empty() && !examples.empty()) || !sizes_tried.insert(symptom_key(*failing, changes)).second)
        continue;
      if (!search) search.emplace(retrial_.outline());
      const auto cause = search->explain(
          *failing, changes, [&](const graph::Patch& patch) { return retrial_.check(position_of(*failing), patch); });
      if (!cause || !places.insert(cause->first).second) continue;
      builder.add(cause->first, concat(cause->second, ", so ", failing->label(),
                                       failing->call.error ? " fails" : " goes wrong", change_text(changes)));
    }
    builder.report(findings_);
  }

  /// Whether each wrong size of an output differs from the example's. The model then follows its inputs, and it is the
  /// recording that has a size of its own, as when it keeps the last position only.
  static bool has_adapted(const std::vector<const CallFacts*>& examples, const CallFacts& failing) {
    if (examples.empty() || !failing.has_wrong_shape()) return false;
    const std::vector<LeafReport>& earlier = examples.front()->call.report.leaves;
    for (const LeafReport& leaf : failing.call.report.leaves) {
      const auto example = std::ranges::find(earlier, leaf.path, &LeafReport::path);
      if (leaf.problem != Problem::shape || example == earlier.end()) continue;
      const Shape& shape = leaf.actual.shape;
      if (shape.size() != leaf.expected.shape.size() || shape.size() != example->actual.shape.size()) return false;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != leaf.expected.shape[axis] && shape[axis] == example->actual.shape[axis]) return false;
      }
    }
    return true;
  }

  /// Equal for calls that would be explained alike, so that many calls cost few searches.
  static std::string symptom_key(const CallFacts& failing, const std::vector<ChangedSize>& changes) {
    return concat(failing.call.error          ? failing.call.error->place
                  : failing.has_wrong_shape() ? "\n"
                                              : "\t",
                  join(changes, "", [](const ChangedSize& change) { return concat(' ', change.input, change.axis); }));
  }

  static std::string change_text(const std::vector<ChangedSize>& changes) {
    std::set<std::pair<std::int64_t, std::int64_t>> seen;
    std::vector<std::string> texts;
    for (const ChangedSize& change : changes) {
      if (!seen.emplace(change.example, change.now).second) continue;
      texts.push_back(concat("axis ", change.axis, " of ", quoted_name(change.input), " is ", change.now, ", not ",
                             change.example));
    }
    return texts.empty() ? "" : concat(" (", first_few(texts), ')');
  }

  const onnx::ModelProto& model_;
  const std::vector<CallFacts>& calls_;
  const Retrial& retrial_;
  std::vector<const CallFacts*> sound_;
  std::vector<const CallFacts*> unexplained_;
  std::vector<Finding> findings_;
};

}  // namespace onnxprobe::detail::check
