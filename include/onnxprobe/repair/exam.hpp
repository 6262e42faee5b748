#pragma once

// Holds any version of the model to the reference: on the calls of the search, or on others.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/costs/scores.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/repair/report.hpp>
#include <onnxprobe/search/two_models.hpp>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::repair {

/// Other values of the same kind: floats move by up to a tenth, and the tokens of each row are rotated.
inline Value varied(const Value& inputs, std::uint32_t seed) {
  constexpr double spread = 0.1;
  return map_tensors(inputs, [&](const Tensor& tensor) -> Tensor {
    if (tensor.count() < 2 || !trace::is_plain(tensor)) return tensor;
    if (trace::takes_noise(tensor.dtype()))
      return trace::holds_whole_numbers(tensor) ? tensor : trace::with_noise(tensor, spread, 0, ++seed);
    if (!is_integer(tensor.dtype()) || tensor.rank() < 2) return tensor;
    const std::size_t axis = tensor.rank() - 1;
    const std::int64_t length = tensor.shape()[axis];
    // Masks and positions describe the tokens, and only step by one.
    bool jumps = false;
    for (std::int64_t i = 1; i < tensor.count() && !jumps; ++i)
      jumps = i % length != 0 && std::abs(element_as(tensor.view(), i) - element_as(tensor.view(), i - 1)) > 1;
    if (!jumps) return tensor;
    const std::int64_t half = length / 2;
    return trace::with_slab(trace::with_slab(tensor, trace::slab(tensor, axis, half, length - half), axis, 0),
                            trace::slab(tensor, axis, 0, half), axis, length - half);
  });
}

/// True float16 also rounds more than float32, but not so far.
inline bool has_harmful_overflow(const trace::TrueFloat16& run) {
  return !run.overflows.empty() && run.outputs.size() == run.wide_outputs.size() &&
         trace::distance(run.wide_outputs, run.outputs) >= trace::plainly_wrong(false);
}

struct Grade {
  bool passes = false;
  /// With gates, a multiple of what they allow; else the outputs' distances. Infinite if the model does not run.
  double loss = 0;
  Report outputs = {};
  std::optional<ErrorInfo> failure = {};
  /// Those of the call that is furthest off.
  Value worst_feeds = {};
  Value worst_outputs = {};
  judge::Remarks remarks = {};
};

class Exam {
 public:
  /// A trial need not measure the floor of outputs that are plainly right, since the file is examined in the end.
  enum class Rigour : std::uint8_t { trial, final };
  using Positions = std::vector<std::size_t>;

  /// The calls must outlive it.
  Exam(const Runtime& trusted, const std::filesystem::path& reference, const LazyRecordings& calls,
       const RepairOptions& options, const trace::Workspace& workspace)
      : locating{.tolerance = options.tolerance,
                 .compare = options.compare,
                 .map = options.map,
                 .reference_runtime = trusted,
                 .memory = options.memory,
                 .on_progress = options.on_progress,
                 .auto_tolerance = options.auto_tolerance},
        measuring{.tolerance = options.tolerance,
                  .compare = options.compare,
                  .map = options.map,
                  .reference_runtime = trusted,
                  .memory = options.memory,
                  .on_progress = options.on_progress},
        given_(calls),
        searching_(search::search_options(locating, {})),
        reference_(trusted, reference, workspace, options.map, searching_) {
    searching_.limits.options.hints = false;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      searching_.tell(concat("running the reference on call ", i + 1, " of ", calls.size()));
      if (const std::optional<ErrorInfo> failure = reference_.run(calls[i])) throw Error(*failure);
      seen.push_back(i);
    }
    vary_calls();
  }

  /// The unseen calls join the search, and others take their place.
  void vary_calls() {
    seen.insert(seen.end(), unseen.begin(), unseen.end());
    unseen.clear();
    for (const std::size_t source : std::set{std::size_t{0}, given_.size() - 1}) {
      const Recording call = given_[source];
      const Recording other{concat("a variation of ", judge::call_label(call.name)),
                            varied(call.inputs, static_cast<std::uint32_t>(1000 * (variations_.size() + 1)))};
      if (trace::are_equal(call.inputs, other.inputs) || reference_.run(other)) continue;
      unseen.push_back(given_.size() + variations_.size());
      variations_.push_back(other);
    }
    reference_.subject.close_session();
  }

  /// Those of the search, without outputs.
  [[nodiscard]] LazyRecordings calls() const {
    return LazyRecordings(seen.size(), [this](std::size_t i) { return inputs_of(seen[i]); });
  }

  [[nodiscard]] bool is_gated() const { return judge::has_gates(measuring.tolerance, measuring.compare); }

  Grade grade(judge::Subject& model, const Positions& positions, Rigour rigour = Rigour::trial) {
    judge::Feeder feeder(model, locating.map, searching_.limits);
    const costs::Scorer scorer(measuring);
    costs::Pooled pooled(measuring);
    judge::Evidence evidence;
    Grade grade{.passes = true, .remarks = reference_.remarks};
    double largest = -1;
    for (const std::size_t position : positions) {
      Recording call = inputs_of(position);
      call.outputs = reference_.outputs(position);
      judge::Outcome outcome = feeder.run_in_best_order(call);
      if (outcome.failure) return {.loss = infinity, .failure = outcome.failure, .worst_feeds = outcome.trial.feeds};
      require_every_output(model, outcome.output_mapping);
      reference_.describe_itself(position, call, /*is_one_model=*/false, outcome);
      // Once one call has failed, the others only add to the loss.
      const bool is_judged = grade.passes && !is_gated();
      if (grade.passes && model.dtype == DType::float16 && probes::may_hide_float16(model.engine.info()))
        show_overflows(outcome, grade.remarks);
      const double distance = outcome.distance();
      if (is_judged) grade.passes = passes(outcome, rigour);
      if (is_gated()) pooled.add(position, scorer.measured(outcome.trial.expected, outcome.trial.outputs));
      if (rigour == Rigour::final) add_evidence(outcome, evidence);
      grade.remarks.add(outcome.remarks);
      grade.loss += distance;
      if (is_judged && (!grade.passes || distance > largest)) grade.outputs = outcome.report;
      if (distance > largest)
        std::tie(largest, grade.worst_feeds, grade.worst_outputs) =
            std::tuple(distance, outcome.trial.feeds, outcome.trial.outputs);
    }
    if (is_gated()) {
      pooled.require_patterns_used();
      grade.outputs = pooled.report();
      grade.passes = grade.outputs.match();
      if (first_figures_.leaves.empty()) first_figures_ = grade.outputs;
      grade.loss = scorer.loss(grade.outputs, first_figures_);
    }
    grade.remarks.add(model.placement_remarks());
    evidence.report(grade.remarks.warnings);
    return grade;
  }

  const LocateOptions locating;
  const PrecisionOptions measuring;
  Positions seen;
  Positions unseen;

 private:
  [[nodiscard]] Recording inputs_of(std::size_t position) const {
    const Recording call = position < given_.size() ? given_[position] : variations_[position - given_.size()];
    return {call.name, call.inputs};
  }

  static void require_every_output(const judge::Subject& model, const Mapping& outputs) {
    if (!outputs.links.empty() && outputs.unused.empty()) return;
    throw Error({.code = "nothing_matched",
                 .file = utf8_of(model.file),
                 .cause = "it lacks an output of the reference, and no edit adds one: " +
                          printable(join(outputs.unused, ", ", place_text)),
                 .remedy = "pair them with --map NAME=PATH, or leave it out with --map =PATH"});
  }

  /// A CPU may hide an overflow that any device would show. The call then gets the outputs of true float16.
  static void show_overflows(judge::Outcome& outcome, judge::Remarks& remarks) {
    judge::Trial& trial = outcome.trial;
    const trace::TrueFloat16 run = trace::run_in_true_float16(outcome.subject->executor(), trial.feeds);
    probes::warn_of_sums(run, outcome.subject->engine.info(), trial.label, remarks);
    if (has_harmful_overflow(run) && probes::is_hidden(run, trial.outputs)) trial.outputs = trial.adapted(run.outputs);
  }

  static bool passes(judge::Outcome& outcome, Rigour rigour) {
    const judge::Trial& trial = outcome.trial;
    const double distance = trace::distance(trial.expected, judge::items_named_like(trial.outputs, trial.expected));
    const bool is_plain = distance == 0 || distance >= trace::plainly_wrong(true) ||
                          (rigour == Rigour::trial && distance <= trace::roundoff(DType::float32));
    if (trial.is_automatic && is_plain) {
      outcome.report = trial.compare(trial.outputs);
      // A tie may move an output far.
      if (outcome.report.match() || !graph::has_trait(outcome.subject->structure(), graph::trait::chooses))
        return outcome.report.match();
    }
    judge::decide(outcome);
    return !outcome.differs() && std::ranges::none_of(outcome.report.leaves, judge::is_excused_by_large_floor);
  }

  void add_evidence(const judge::Outcome& outcome, judge::Evidence& evidence) const {
    judge::Trial trial = outcome.trial;
    const costs::Scorer scorer(measuring);
    if (is_gated())
      trial.compare = [&](const Value& outputs) { return scorer.measured(trial.expected, outputs).report(); };
    evidence.add(trial, is_gated() ? trial.compare(trial.outputs) : outcome.report);
  }

  const LazyRecordings& given_;
  std::vector<Recording> variations_;
  search::SearchOptions searching_;
  search::ReferenceSide reference_;
  /// The loss of a gate on top-1 is a share of the first KL.
  Report first_figures_;
};

}  // namespace onnxprobe::detail::repair
