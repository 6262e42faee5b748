#pragma once

#include <onnxprobe/check/evidence.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/precision/scores.hpp>
#include <onnxprobe/precision/search.hpp>

namespace onnxprobe::detail::precision {

class Study {
 public:
  Study(const Runtime& runtime, const std::filesystem::path& reference, const std::filesystem::path& candidate,
        const PrecisionOptions& options)
      : options_(options),
        store_(options.memory),
        trusted_(options.reference_runtime.value_or(trace::unoptimized(runtime))),
        reference_(trusted_, reference, store_, options.map, any_tolerance, no_options_, false),
        candidate_(runtime, candidate, store_, options.map, any_tolerance, no_options_, false, trusted_),
        scorer_(samples_, options) {
    reference_.keep_rules_for_inputs();
    report_.engine = runtime.info();
  }

  PrecisionReport run(const std::vector<Recording>& calls) && {
    run_both(calls);
    report_.gated = !check::has_no_limits(options_.tolerance, options_.compare);
    report_.objective = scorer_.objective(report_.outputs);
    Flow& reference = reference_.examiner.lab().flow;
    const trace::Lab& lab = candidate_.examiner.lab();
    Segmenter segmenter(lab, reference, input_pairs(lab.flow, reference));
    // The figures of units settle after a few calls, and each takes a run of both models node by node.
    constexpr std::size_t most_traced = 8;
    for (const Sample& sample : std::span(samples_).first(std::min(samples_.size(), most_traced))) {
      const trace::Runs exposed = trace::expose(reference_.examiner.lab(), sample.reference_feeds,
                                                progress("tracing the reference", reference));
      segmenter.add_call(sample.feeds, exposed.runs[0], progress("measuring the units", lab.flow));
    }
    if (samples_.size() > most_traced)
      report_.notes.push_back(concat("the units' own figures are those of the first ", most_traced, " calls"));
    if (segmenter.failure)
      remarks_.add_warning(
          check::untraced_warning(lab.flow, *segmenter.failure, "the units after it are not measured"));
    Units units(lab, reference, segmenter.segments);
    note_saturation(lab.flow, segmenter.segments, units);
    if (units.units.empty())
      report_.notes.emplace_back("no quantised or float16 unit of the candidate has a counterpart in the reference");
    if (!units.units.empty()) {
      const auto failure = trace::engine_failure(
          [&] { restore(Switchboard(lab, reference, segmenter.segments, units), segmenter.segments, units); });
      if (failure)
        remarks_.add_warning({"not-examined", failure->place,
                              "the reference's nodes do not run within the candidate, so no cost is measured: " +
                                  printable(failure->cause, 300),
                              "give both models the same opset"});
    }
    for (const Unit& unit : units.units) {
      if (!unit.only_moves || unit.figures.headroom.value_or(1) < 1) report_.units.push_back(unit.figures);
    }
    sort_by(report_.units, [](const PrecisionUnit& unit) {
      return std::tuple(unit.headroom.value_or(1) >= 1, -unit.cost.value_or(-1), unit.snr_db);
    });
    report_.findings = std::move(remarks_.findings);
    report_.warnings = std::move(remarks_.warnings);
    evidence_.report(report_.warnings);
    report_.outputs.leaves.insert(report_.outputs.leaves.end(), missing_.begin(), missing_.end());
    if (!missing_.empty())
      report_.notes.emplace_back("the candidate lacks an output of the reference; --map =PATH leaves one out");
    return std::move(report_);
  }

 private:
  static constexpr Tolerance any_tolerance{.check_dtype = false};

  void tell(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  [[nodiscard]] std::function<void(Id)> progress(const char* task, const Flow& flow) const {
    return [this, task, total = flow.nodes.size()](Id done) { tell(concat(task, ": ", 100 * done / total, '%')); };
  }

  /// One model is loaded at a time.
  void run_both(const std::vector<Recording>& calls) {
    for (const Recording& call : calls) {
      tell(concat("running the reference on call ", samples_.size() + 1, " of ", calls.size()));
      const locate::Outcome outcome = reference_.run(call, {});
      if (outcome.failure) throw Error(*outcome.failure);
      samples_.push_back({{}, outcome.trial.feeds, outcome.trial.outputs});
      reference_inputs_ = outcome.inputs;
    }
    reference_.examiner.close_session();
    report_.outputs = scorer_.judged([&](std::size_t i) {
      tell(concat("running the candidate on call ", i + 1, " of ", calls.size()));
      return run_candidate(calls[i], samples_[i]);
    });
    remarks_.add(candidate_.examiner.placement_remarks());
    candidate_.examiner.close_session();
  }

  Value run_candidate(const Recording& call, Sample& sample) {
    const locate::Outcome outcome = candidate_.run(call, sample.expected);
    if (outcome.failure) throw Error(*outcome.failure);
    if (outcome.outputs.links.empty())
      fail("nothing_matched", "none of the candidate's outputs pairs with one of the reference's",
           "pair them with --map NAME=PATH");
    for (const Path& path : outcome.outputs.unused) {
      if (std::ranges::count(missing_, path, &LeafReport::path) == 0)
        missing_.push_back(
            {.path = path, .problem = Problem::missing, .expected = {describe(sample.expected.at(path))}});
    }
    check::Trial gated = outcome.trial;
    gated.compare = [&](const Value& outputs) { return scorer_.judged_alone(gated.expected, outputs); };
    evidence_.add(gated, gated.compare(gated.outputs));
    sample.feeds = outcome.trial.feeds;
    sample.expected = outcome.trial.expected;
    candidate_inputs_ = outcome.inputs;
    if (!graph::has_float16(candidate_.structure)) return outcome.trial.outputs;
    const trace::Lab& lab = candidate_.examiner.lab();
    trace::TrueFloat16 narrow = trace::run_in_true_float16(lab, sample.feeds);
    if (narrow.overflows.empty() || narrow.outputs.size() != outcome.trial.outputs.size()) return outcome.trial.outputs;
    const auto is_mask = [](const trace::Overflow& overflow) { return overflow.may_be_mask; };
    // Ten times the usual error of float16 is no rounding.
    const bool is_harmful =
        trace::distance(narrow.wide_outputs, narrow.outputs) > 10 * trace::same_within(DType::float16);
    if (!is_harmful || !std::ranges::all_of(narrow.overflows, is_mask)) std::erase_if(narrow.overflows, is_mask);
    if (narrow.overflows.empty()) return outcome.trial.outputs;
    const bool is_hidden = is_harmful && trace::distance(narrow.wide_outputs, outcome.trial.outputs) <=
                                             10 * trace::same_within(DType::float16);
    Finding finding = check::overflow_finding(outcome.trial.label, lab.flow, narrow.overflows, is_hidden);
    is_harmful ? remarks_.add_finding(std::move(finding)) : remarks_.add_warning(std::move(finding));
    return is_harmful ? narrow.outputs : outcome.trial.outputs;
  }

  /// The inputs that take the same item of a call.
  [[nodiscard]] std::map<Id, Id> input_pairs(const Flow& candidate, const Flow& reference) const {
    std::map<Id, Id> pairs;
    for (const Link& own : candidate_inputs_.links) {
      const auto theirs = std::ranges::find(reference_inputs_.links, own.path, &Link::path);
      if (theirs != reference_inputs_.links.end()) pairs[candidate.find(own.name)] = reference.find(theirs->name);
    }
    return pairs;
  }

  void note_saturation(const Flow& flow, const std::vector<Segment>& segments, const Units& units) {
    std::vector<std::pair<double, Id>> clipping;
    for (const Segment& segment : segments) {
      const double share = segment.clipped / static_cast<double>(std::max<std::int64_t>(segment.noise.count, 1));
      const auto quantizer = std::ranges::find_if(segment.own.nodes, [&](Id node) {
        return !flow.nodes[node].is_constant && graph::is_quantized(*flow.nodes[node].proto);
      });
      if (share > trace::least_saturation && quantizer != segment.own.nodes.end())
        clipping.emplace_back(-share, *quantizer);
    }
    if (clipping.empty()) return;
    std::ranges::sort(clipping);
    std::vector<std::string> texts;
    texts.reserve(clipping.size());
    for (const auto& [share, node] : clipping)
      texts.push_back(
          concat(graph::describe_node(*flow.nodes[node].proto), " clips ", number_text(-100 * share, 2), '%'));
    Finding finding{"saturation", check::node_place(*flow.nodes[clipping[0].second].proto),
                    concat(clipping.size(), " of ", std::max(units.pairs.size(), clipping.size()),
                           " quantisers have too narrow a range for these calls: ", first_few(texts)),
                    "calibrate on inputs like these, and on more of them"};
    report_.outputs.match() ? remarks_.add_warning(std::move(finding)) : remarks_.add_finding(std::move(finding));
  }

  /// A tensor stays in range only if both its maker and its readers are left in float32.
  static Restored around_overflows(const std::vector<Segment>& segments, const std::vector<Unit>& units) {
    Restored needed;
    std::set<Id> out_of_range;
    for (std::size_t i = 0; i < units.size(); ++i) {
      const bool overflows = units[i].figures.headroom.value_or(1) < 1;
      for (const std::size_t segment : units[i].segments) {
        if (overflows) out_of_range.insert(segments[segment].counterpart);
        if (overflows ||
            std::ranges::any_of(segments[segment].theirs.sources, [&](Id id) { return out_of_range.contains(id); }))
          needed.insert(i);
      }
    }
    return needed;
  }

  /// The trials run on the reference's engine, and are worthless if that computes the units in another way. Float16 is
  /// exempt, since a trial rounds tensors that an engine may keep wide.
  bool reproduces_candidate(double trial_loss) {
    // Another order of rounding moves the loss by a few tenths.
    constexpr double telling_factor = 4;
    const double loss = scorer_.loss(report_.outputs, report_.outputs);
    if (graph::has_float16(candidate_.structure) || loss == 0) return true;
    const char* advice = "run locate on the candidate alone, with --reference-engine reference";
    if (loss > telling_factor * trial_loss)
      report_.notes.push_back(concat("most of the loss comes from the engine, and not from the units: ", advice));
    if (trial_loss <= telling_factor * loss) return true;
    remarks_.add_warning({"not-examined",
                          {},
                          concat("the candidate is far worse on the unoptimised ", trusted_.info().name,
                                 ", where the trials run, so no cost is measured"),
                          advice});
    return false;
  }

  /// With every unit restored, an integer model should be the reference. A float16 one still rounds what it moves.
  void note_loss_outside_units(Search& search, const std::vector<std::size_t>& open) {
    constexpr double telling_share = 0.1;
    if (graph::has_float16(candidate_.structure)) return;
    const double share = search.score(open).loss / search.score({}).loss;
    if (share > telling_share)
      report_.notes.push_back(concat("with every unit restored, ", compare::multiple_text(100 * share),
                                     "% of the loss remains: the models also differ elsewhere, so run locate"));
  }

  void restore(const Switchboard& board, const std::vector<Segment>& segments, Units& units) {
    std::size_t trials = 0;
    const auto judged = [&](const Restored& restored) {
      tell(concat("trial ", ++trials, ", with ", counted(restored.size(), "unit"), " restored"));
      return scorer_.judged([&](std::size_t call) { return board.run(samples_[call].feeds, restored); });
    };
    Restored kept = around_overflows(segments, units.units);
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < units.units.size(); ++i) {
      if (!kept.contains(i) && !units.units[i].only_moves && board.has_switch(units.units[i])) open.push_back(i);
    }
    Search search(units.units, open, kept, [&](const Restored& restored) {
      const Report report = judged(restored);
      return Score{scorer_.loss(report, report_.outputs), report.match()};
    });
    if (!reproduces_candidate(search.score({}).loss)) return;
    search.measure_costs();
    const bool seeks_pass = scorer_.has_gates(report_.outputs) && !report_.outputs.match();
    const std::size_t most = options_.keep ? *options_.keep - std::min(*options_.keep, kept.size())
                             : seeks_pass  ? open.size()
                                           : 0;
    if (options_.keep && kept.size() > *options_.keep)
      report_.notes.push_back(
          concat("it takes ", kept.size(), " nodes to remove every overflow, so the list is longer than was asked"));
    std::vector<std::size_t> order(kept.begin(), kept.end());
    const std::vector<std::size_t> chosen = search.choose(most, seeks_pass);
    const bool misses_gates = seeks_pass && !search.score(chosen).passes;
    if (misses_gates) {
      report_.notes.push_back(
          !search.score(open).passes
              ? "no list meets the gates: they fail even with every unit restored"
              : concat("no list of ", *options_.keep, " nodes that was tried meets the gates, but a longer one does"));
    }
    note_loss_outside_units(search, open);
    if (misses_gates && !options_.keep && kept.empty()) return;
    order.insert(order.end(), chosen.begin(), chosen.end());
    if (order.empty()) return;
    for (const std::size_t unit : order) report_.keep.push_back(units.units[unit].figures.name);
    report_.restored_outputs = judged({order.begin(), order.end()});
    report_.steps = std::move(search.steps);
  }

  const PrecisionOptions& options_;
  const CompareOptions no_options_;
  trace::TensorStore store_;
  Runtime trusted_;
  locate::Runner reference_;
  locate::Runner candidate_;
  Mapping reference_inputs_;
  Mapping candidate_inputs_;
  std::vector<Sample> samples_;
  Scorer scorer_;
  check::Remarks remarks_;
  check::Evidence evidence_;
  /// The reference's outputs that the candidate lacks.
  std::vector<LeafReport> missing_;
  PrecisionReport report_;
};

}  // namespace onnxprobe::detail::precision

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE PrecisionReport precision(const Runtime& runtime, const std::filesystem::path& reference,
                                                  const std::filesystem::path& candidate,
                                                  const std::vector<Recording>& calls,
                                                  const PrecisionOptions& options) {
  if (calls.empty()) detail::fail("bad_argument", "there are no calls to run");
  validate_tolerance(options.tolerance);
  return detail::precision::Study(runtime, reference, candidate, options).run(calls);
}

}  // namespace onnxprobe
