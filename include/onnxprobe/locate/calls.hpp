#pragma once

// Runs a model as it is, with nothing exposed, and pairs its outputs with those that are expected.

#include <limits>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/locate/options.hpp>
#include <onnxprobe/store/structure.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

/// What one model makes of one call.
struct Outcome {
  check::Trial trial = {};
  check::Judgement judgement = {};
  Mapping inputs = {};
  Mapping outputs = {};
  std::optional<ErrorInfo> failure = {};

  [[nodiscard]] bool match() const { return !failure && judgement.report.match(); }

  /// Failing to run is worst, then a wrong shape or an infinity, then the largest error, then one that was excused.
  [[nodiscard]] double badness() const {
    if (failure) return infinity;
    double worst = !match() ? 0 : judgement.is_undecided() ? -1 : judgement.excused.empty() ? -3 : -2;
    for (const LeafReport& leaf : judgement.report.leaves) {
      const bool is_measured = leaf.problem == Problem::values && leaf.non_finite_mismatches == 0;
      if (!leaf.match()) worst = std::max(worst, is_measured ? leaf.max_abs : std::numeric_limits<double>::max());
    }
    return worst;
  }

  /// The sum of the outputs' distances from what is expected.
  [[nodiscard]] double distance() const {
    return failure ? infinity : check::summed_distance(trial.expected, trial.outputs);
  }
};

/// The items of `outputs` that `names` has too.
inline Value items_named_like(const Value& outputs, const Value& names) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const Value* item = outputs.find(names.key(i))) entries.push_back({names.key(i), *item});
  }
  return Value::dict(std::move(entries));
}

/// Feeds one model as `check` would: by the user's rules, and in the order of its cache that the outputs show.
class Runner {
 public:
  /// The tolerance and the options must outlive the runner and its outcomes.
  Runner(const Runtime& runtime, const std::filesystem::path& model, const trace::TensorStore& store, MapOptions map,
         const Tolerance& tolerance, const CompareOptions& options, bool is_automatic,
         const std::optional<Runtime>& trusted = {})
      : file(model),
        structure(load_structure(model)),
        examiner(subject(runtime, store, trusted),
                 is_automatic ? check::leaves_without_tolerance(tolerance, options) : nullptr),
        map_(std::move(map)),
        tolerance_(tolerance),
        options_(options) {}

  /// `expected` is a tree, or None. The outcome is not judged yet.
  Outcome run(const Recording& call, const Value& expected) {
    Outcome best = run_in(order_, call, expected);
    // Another order counts only if it ends most of the difference, since the model may be wrong as well.
    constexpr double most_left = 0.5;
    for (const check::CacheOrder order : rival_orders(call, expected, best)) {
      Outcome other = run_in(order, call, expected);
      if (!(other.distance() < most_left * best.distance())) continue;
      best = std::move(other);
      order_ = order;
    }
    return best;
  }

  /// Whether the latest call was fed in the other order of the cache.
  [[nodiscard]] bool turns_inputs() const { return order_.other_for_inputs; }

  [[nodiscard]] Value feeds(const Recording& call, bool turned) const {
    return map_inputs(structure, call.inputs, map_options(turned)).feeds;
  }

  /// Holds the trial to these outputs, which have the model's own names.
  void expect(const Value& expected, check::Trial& trial) const {
    trial.expected = expected;
    trial.links.clear();
    for (std::size_t i = 0; i < expected.size(); ++i)
      trial.links.push_back({expected.key(i).str(), {{expected.key(i)}}});
    trial.compare = [expected, &tolerance = tolerance_, &options = options_](const Value& outputs) {
      return check::compare_outputs(expected, items_named_like(outputs, expected), tolerance, options);
    };
  }

  /// Drops the rules that do not tie one of this model's inputs.
  void keep_rules_for_inputs() {
    const std::vector<ValueInfo> inputs = graph::feedable_inputs(structure);
    std::erase_if(map_.rules, [&](const MapRule& rule) {
      return rule.path.empty() || std::ranges::count(inputs, rule.name, &ValueInfo::name) == 0;
    });
  }

  const std::filesystem::path file;
  const onnx::ModelProto structure;
  check::Examiner examiner;

 private:
  [[nodiscard]] check::Subject subject(const Runtime& runtime, const trace::TensorStore& store,
                                       const std::optional<Runtime>& trusted) const {
    check::Subject made = check::subject_in_file(runtime, file, structure);
    made.store = store;
    made.reference = trusted;
    return made;
  }

  [[nodiscard]] MapOptions map_options(bool turned) const { return {map_.rules, map_.other_cache_order != turned}; }

  [[nodiscard]] std::vector<check::CacheOrder> rival_orders(const Recording& call, const Value& expected,
                                                            const Outcome& outcome) const {
    if (outcome.failure || expected.is_none()) return {};
    const bool inputs =
        map_inputs(structure, call.inputs, graph::options_for_inputs(map_options(!order_.other_for_inputs), expected))
            .mapping != outcome.inputs;
    const bool outputs =
        map_outputs(outcome.trial.outputs, expected, map_options(!order_.other_for_outputs)) != outcome.outputs;
    std::vector<check::CacheOrder> orders;
    if ((inputs || outputs) && outcome.distance() <= trace::same_within(DType::float32)) return orders;
    if (inputs && outputs) orders.push_back({!order_.other_for_inputs, !order_.other_for_outputs});
    if (inputs) orders.push_back({!order_.other_for_inputs, order_.other_for_outputs});
    if (outputs) orders.push_back({order_.other_for_inputs, !order_.other_for_outputs});
    return orders;
  }

  Outcome run_in(check::CacheOrder order, const Recording& call, const Value& expected) {
    MappedInputs mapped = at_place(utf8_of(file), {}, [&] {
      return map_inputs(structure, call.inputs,
                        graph::options_for_inputs(map_options(order.other_for_inputs), expected));
    });
    Outcome outcome{.trial = {.label = check::call_label(call.name), .feeds = mapped.feeds},
                    .inputs = std::move(mapped.mapping)};
    check::Trial& trial = outcome.trial;
    if (!load_failure_) load_failure_ = trace::engine_failure([&] { examiner.session(); });
    // Outputs may hold on to all the memory that their session used, so they are copied.
    outcome.failure = load_failure_
                          ? load_failure_
                          : trace::engine_failure([&] { trial.outputs = examiner.session().run(trial.feeds).clone(); });
    if (expected.is_none()) return outcome;
    const MapOptions options = map_options(order.other_for_outputs);
    outcome.outputs = outcome.failure
                          ? graph::map_declared(graph::declared_outputs(structure.graph()), expected, false, options)
                          : map_outputs(trial.outputs, expected, options);
    expect(check::linked_values(expected, outcome.outputs), trial);
    return outcome;
  }

  MapOptions map_;
  const Tolerance& tolerance_;
  const CompareOptions& options_;
  check::CacheOrder order_;
  std::optional<ErrorInfo> load_failure_;
};

}  // namespace onnxprobe::detail::locate
