#pragma once

// Measures a quantised or float16 model, and finds the units that are best restored.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <onnxprobe/costs/scores.hpp>
#include <onnxprobe/costs/search.hpp>
#include <onnxprobe/costs/switchboard.hpp>
#include <onnxprobe/costs/transposed_weights.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/probes/saturation.hpp>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::costs {

class Study {
 public:
  Study(const Runtime& runtime, const std::filesystem::path& reference, const std::filesystem::path& candidate,
        const PrecisionOptions& options)
      : options_(options),
        workspace_(options.memory),
        trusted_(options.reference_runtime.value_or(runtime::unoptimized(runtime))),
        reference_(trusted_, reference, workspace_),
        candidate_(runtime, candidate, workspace_, trusted_),
        scorer_(options) {
    report_.engine = runtime.info();
  }

  /// Once only. Trials run only if something fails or a list is asked for, unless it `always_tries`.
  PrecisionReport run(const LazyRecordings& calls, bool always_tries = false) {
    run_both(calls);
    report_.gated = !judge::has_no_limits(options_.tolerance, options_.compare);
    report_.objective = scorer_.objective(report_.outputs);
    if (options_.on_interim) {
      const bool fails = !report_.outputs.match() || !missing_.empty();
      options_.on_interim(fails ? Verdict::different : Verdict::inconclusive,
                          fails ? "an output is too far off" : "no output is too far off");
    }
    const bool wants_trials = always_tries || options_.keep || !report_.outputs.match() || !remarks_.findings.empty();
    if (wants_trials || !report_.gated) examine_units(wants_trials);
    if (!wants_trials)
      report_.notes.emplace_back(
          "nothing fails, so no cost is measured; --keep N ranks the units, and names N of them");
    report_.findings = std::move(remarks_.findings);
    report_.warnings = std::move(remarks_.warnings);
    evidence_.report(report_.warnings);
    report_.outputs.leaves.insert(report_.outputs.leaves.end(), missing_.begin(), missing_.end());
    if (!missing_.empty())
      report_.notes.emplace_back("the candidate lacks an output of the reference; --map =PATH leaves one out");
    return std::move(report_);
  }

  /// From here on, `run` must have returned. The patch is one of `candidate()`.
  [[nodiscard]] graph::Patch patch(const Restored& restored) const { return restoration_->patch(restored); }
  [[nodiscard]] const PrecisionUnit& figures_of(std::size_t unit) const { return units_->units[unit].figures; }
  judge::Subject& candidate() { return candidate_; }

  /// The units that can be restored: first the `needed` that the gates ask for, and then the rest by their cost.
  std::vector<std::size_t> ranked;
  std::size_t needed = 0;

 private:
  /// Gives what computes a sample's outputs with some units restored.
  using Runner = std::function<std::function<Value(const Sample&)>(const Restored&)>;

  void examine_units(bool with_trials) {
    const auto& [candidate, unfolded_reference] = way_ = keep_commonest_way();
    const trace::Executor& executor = *candidate;
    const Graph& reference = unfolded_reference->graph;
    Segmenter& segmenter = segmenter_.emplace(executor, input_pairs(executor.graph, reference));
    // The figures of units settle after a few calls, and each takes a run of both models node by node.
    constexpr std::size_t most_traced = 8;
    for (const Sample& sample : std::span(samples_).first(std::min(samples_.size(), most_traced))) {
      const trace::Traces exposed = trace::expose(*unfolded_reference, sample.reference_feeds.get(),
                                                  progress("tracing the reference", reference));
      judge::Reference tensors(reference, exposed.runs[0], judge::Reference::Kind::model);
      tensors.executor = unfolded_reference;
      segmenter.add_call(sample.feeds.get(), tensors, progress("measuring the units", executor.graph));
    }
    if (samples_.size() > most_traced)
      report_.notes.push_back(concat("the units' own figures are those of the first ", most_traced, " calls"));
    if (segmenter.failure)
      remarks_.add_warning(judge::untraced_warning(*segmenter.failure, "the units after it are not measured"));
    Units& units = units_.emplace(executor, reference, segmenter.segments);
    note_saturation(executor.graph, segmenter.segments, units);
    if (units.units.empty())
      report_.notes.emplace_back("no quantised or float16 unit of the candidate has a counterpart in the reference");
    workspace_.close_sessions();
    if (with_trials && !units.units.empty()) {
      const auto failure = runtime::engine_failure([&] {
        const Restored kept = around_overflows(segmenter.segments, units.units);
        restoration_.emplace(executor.graph, reference, segmenter.segments, units);
        restore(trial_runner(executor, kept), kept, units);
      });
      if (failure)
        remarks_.add_warning({"not-examined", failure->place,
                              "the reference's nodes do not run within the candidate, so no cost is measured: " +
                                  printable(failure->cause, 300),
                              "give both models the same opset"});
    }
    for (const Unit& unit : units.units) {
      // Less than this share is the chance of rounding.
      constexpr double least_cost = 0.01;
      if (!unit.only_moves || unit.figures.headroom.value_or(1) < 1 || unit.figures.cost.value_or(0) >= least_cost)
        report_.units.push_back(unit.figures);
    }
    sort_by(report_.units, [](const PrecisionUnit& unit) {
      return std::tuple(unit.headroom.value_or(1) >= 1, -unit.cost.value_or(-1), unit.snr_db);
    });
  }

  /// An engine decides by a node's neighbours whether it computes in float16 or in float32. So the gain of a float16
  /// unit shows only in the model as it would be saved, on its own engine.
  Runner trial_runner(const trace::Executor& executor, const Restored& kept) {
    if (candidate_.dtype != DType::float16) {
      return [board = std::make_shared<Switchboard>(executor, *restoration_, kept)](const Restored& restored) {
        return
            [board, restored](const Sample& sample) { return board->run(sample.feeds.get(), restored, *sample.memo); };
      };
    }
    return [this](const Restored& restored) {
      return [patched = std::shared_ptr(candidate_.finished(patch(restored)))](const Sample& sample) {
        const judge::Result result = patched->run(sample.feeds.get());
        if (result.failure) throw Error(*result.failure);
        return result.outputs;
      };
    };
  }

  using Way = std::pair<std::shared_ptr<const trace::Executor>, std::shared_ptr<const trace::Executor>>;

  void tell(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  [[nodiscard]] std::function<void(Id)> progress(const char* task, const Graph& graph) const {
    return [this, task, total = graph.nodes.size()](Id done) { tell(concat(task, ": ", 100 * done / total, '%')); };
  }

  /// Null if the reference has no weight to transpose, or that does not repay.
  std::unique_ptr<judge::Subject> quicker_reference(std::size_t calls) {
    // Transposing and loading anew cost about as much as transposing in this many calls.
    constexpr std::size_t fewest_calls = 16;
    if (calls < fewest_calls) return nullptr;
    const graph::Patch transposed = transposed_weights(reference_.executor());
    workspace_.close_sessions();
    std::unique_ptr<judge::Subject> quicker = transposed.empty() ? nullptr : reference_.patched(transposed);
    return quicker && !quicker->load() ? std::move(quicker) : nullptr;
  }

  void run_reference(const LazyRecordings& calls) {
    const std::unique_ptr<judge::Subject> quicker = quicker_reference(calls.size());
    judge::Feeder feeder(quicker ? *quicker : reference_,
                         judge::rules_for_inputs(options_.map, reference_.structure()));
    for (std::size_t i = 0; i < calls.size(); ++i) {
      tell(concat("running the reference on call ", i + 1, " of ", calls.size()));
      const Recording call = calls[i];
      const judge::Outcome outcome = feeder.run_in_best_order({call.name, call.inputs});
      if (outcome.failure) throw Error(*outcome.failure);
      samples_.push_back({{}, {workspace_.store, outcome.trial.feeds}, {workspace_.store, outcome.trial.outputs}});
      reference_inputs_ = outcome.input_mapping;
    }
    reference_.close_session();
  }

  /// One model is loaded at a time.
  void run_both(const LazyRecordings& calls) {
    run_reference(calls);
    judge::Feeder candidate(candidate_, options_.map);
    report_.outputs = scorer_.judged(samples_.size(), [&](std::size_t i) {
      tell(concat("running the candidate on call ", i + 1, " of ", calls.size()));
      const Recording call = calls[i];
      return take_candidate(candidate.run_in_best_order({call.name, call.inputs, samples_[i].expected.get()}),
                            samples_[i]);
    });
    remarks_.add(candidate_.placement_remarks());
    candidate_.close_session();
  }

  /// Units are measured in graphs whose bodies are unfolded, and those hold only for the calls that go one way.
  /// @return The candidate's executor and the reference's.
  Way keep_commonest_way() {
    std::vector<std::pair<Way, std::vector<Sample>>> ways;
    for (const Sample& sample : samples_) {
      const Way way{trace::unfolded(candidate_.executor(), {sample.feeds.get()}).executor,
                    trace::unfolded(reference_.executor(), {sample.reference_feeds.get()}).executor};
      const auto known = std::ranges::find(ways, way, [](const auto& entry) { return entry.first; });
      (known != ways.end() ? *known : ways.emplace_back(way, std::vector<Sample>())).second.push_back(sample);
    }
    auto& [way, samples] = *std::ranges::max_element(ways, {}, [](const auto& entry) { return entry.second.size(); });
    if (ways.size() > 1)
      report_.notes.push_back(concat("the units and the list are those of the ", samples.size(), " of ",
                                     samples_.size(), " calls that take the commonest way through If and Loop"));
    has_all_calls_ = ways.size() == 1;
    samples_ = std::move(samples);
    return way;
  }

  /// @return The call's share in the figures.
  Pooled take_candidate(const judge::Outcome& outcome, Sample& sample) {
    if (outcome.failure) throw Error(*outcome.failure);
    if (outcome.output_mapping.links.empty())
      fail("nothing_matched", "none of the candidate's outputs pairs with one of the reference's",
           "pair them with --map NAME=PATH");
    for (const Path& path : outcome.output_mapping.unused) {
      if (std::ranges::count(missing_, path, &LeafReport::path) == 0)
        missing_.push_back(
            {.path = path, .problem = Problem::missing, .expected = {describe(outcome.expected_tree.at(path))}});
    }
    judge::Trial gated = outcome.trial;
    gated.compare = [&](const Value& outputs) { return scorer_.measured(gated.expected, outputs).report(); };
    Pooled measured = scorer_.measured(gated.expected, gated.outputs);
    evidence_.add(gated, measured.report());
    sample.feeds = {workspace_.store, gated.feeds};
    sample.expected = {workspace_.store, gated.expected};
    candidate_inputs_ = outcome.input_mapping;
    if (candidate_.dtype != DType::float16) return measured;
    const probes::Float16Probe probe = probes::probe_float16(candidate_, gated.feeds);
    probes::warn_of_sums(probe, report_.engine, gated.label, remarks_);
    if (probe.overflows.empty() || probe.outputs.size() != gated.outputs.size()) return measured;
    const bool is_harmful = !agrees(probe.effect.agreement);
    remarks_.add(
        judge::overflow_finding(gated.label, probe.overflows, is_harmful && probes::is_hidden(probe, gated.outputs)),
        is_harmful);
    return is_harmful ? scorer_.measured(gated.expected, probe.outputs) : measured;
  }

  /// The inputs that take the same item of a call.
  [[nodiscard]] std::map<Id, Id> input_pairs(const Graph& candidate, const Graph& reference) const {
    std::map<Id, Id> pairs;
    for (const Link& link : candidate_inputs_.links) {
      const auto in_reference = std::ranges::find(reference_inputs_.links, link.path, &Link::path);
      if (in_reference != reference_inputs_.links.end())
        pairs[candidate.find(link.name)] = reference.find(in_reference->name);
    }
    return pairs;
  }

  void note_saturation(const Graph& graph, const std::vector<Segment>& segments, const Units& units) {
    std::vector<std::pair<double, Id>> clipping;
    for (const Segment& segment : segments) {
      const double share = segment.clipped / static_cast<double>(std::max<std::int64_t>(segment.noise.count, 1));
      const auto quantizer = std::ranges::find_if(segment.candidate.nodes, [&](Id node) {
        return !graph.nodes[node].is_constant && graph::is_quantized(*graph.nodes[node].proto);
      });
      if (share > probes::least_saturation && quantizer != segment.candidate.nodes.end())
        clipping.emplace_back(-share, *quantizer);
    }
    if (clipping.empty()) return;
    std::ranges::sort(clipping);
    std::vector<std::string> texts;
    texts.reserve(clipping.size());
    for (const auto& [share, node] : clipping)
      texts.push_back(
          concat(graph::describe_node(graph.nodes[node].site), " clips ", compare::multiple_text(-100 * share), '%'));
    Finding finding{"saturation", graph::place_of(graph.nodes[clipping[0].second].site),
                    concat(clipping.size(), " of ", std::max(units.pairs.size(), clipping.size()),
                           " quantisers have too narrow a range for these calls: ", first_few(texts)),
                    "calibrate on inputs like these, and on more of them"};
    remarks_.add(std::move(finding), !report_.outputs.match());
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
            std::ranges::any_of(segments[segment].reference.sources, [&](Id id) { return out_of_range.contains(id); }))
          needed.insert(i);
      }
    }
    return needed;
  }

  /// The trials run on the reference's engine, and are worthless if that computes the units in another way. Those of
  /// float16 run on the candidate's own.
  bool reproduces_candidate(double trial_loss) {
    // Another order of rounding moves the loss by a few tenths.
    constexpr double telling_factor = 4;
    const double loss = scorer_.loss(report_.outputs, report_.outputs);
    if (candidate_.dtype == DType::float16 || loss == 0 || !has_all_calls_) return true;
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

  /// With every unit restored, an integer model should be the reference.  A float16 one may round its inputs and
  /// outputs.
  void note_loss_outside_units(Search& search, const std::vector<std::size_t>& open) {
    constexpr double telling_share = 0.1;
    if (candidate_.dtype == DType::float16) return;
    const double share = search.score(open).loss / search.score({}).loss;
    if (share > telling_share)
      report_.notes.push_back(concat("with every unit restored, ", compare::multiple_text(100 * share),
                                     "% of the loss remains: the models also differ elsewhere, so run locate"));
  }

  /// `kept` are the units that are restored in any case.
  void restore(const Runner& runner, const Restored& kept, Units& units) {
    std::size_t trials = 0;
    const auto judged = [&](const std::vector<Sample>& samples, const Restored& restored, bool with_kl) {
      tell(concat("trial ", ++trials, ", with ", counted(restored.size(), "unit"), " restored"));
      const auto outputs_of = runner(restored);
      return scorer_.judged(samples.size(), [&](std::size_t call) {
        return scorer_.measured(samples[call].expected.get(), outputs_of(samples[call]), with_kl);
      });
    };
    const auto trial_on = [&](const std::vector<Sample>& samples) -> Search::Try {
      return [&](const Restored& restored) {
        const Report report = judged(samples, restored, report_.objective == "kl");
        return Score{scorer_.loss(report, report_.outputs), report.match()};
      };
    };
    // Some calls do to rank the units and to choose among them. Only a list that passes those is held to all.
    constexpr std::size_t most_ranking_calls = 32;
    std::vector<Sample> some;
    for (std::size_t i = 0, count = std::min(samples_.size(), most_ranking_calls); i < count; ++i)
      some.push_back(samples_[i * samples_.size() / count]);
    if (some.size() < samples_.size())
      report_.notes.push_back(concat("the costs and the list are found on ", some.size(), " calls, spread over all"));

    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < units.units.size(); ++i) {
      // A float16 tensor is rounded even where it is only moved.
      const bool may_gain = !units.units[i].only_moves || candidate_.dtype == DType::float16;
      if (!kept.contains(i) && may_gain && restoration_->has_switch(units.units[i])) open.push_back(i);
    }
    const Effort& effort = candidate_.dtype == DType::float16 ? effort_of_loads : effort_of_runs;
    Search search(units.units, open, kept, trial_on(samples_), effort);
    if (!reproduces_candidate(search.score({}).loss)) return;
    Search sampled(units.units, open, kept, trial_on(some), effort);
    Search& ranking = some.size() < samples_.size() ? sampled : search;
    ranking.measure_costs();
    const bool seeks_pass = scorer_.has_gates(report_.outputs) && !report_.outputs.match();
    const std::size_t most = options_.keep ? *options_.keep - std::min(*options_.keep, kept.size())
                             : seeks_pass  ? open.size()
                                           : 0;
    if (options_.keep && kept.size() > *options_.keep)
      report_.notes.push_back(
          concat("it takes ", kept.size(), " nodes to remove every overflow, so the list is longer than was asked"));
    std::vector<std::size_t> order(kept.begin(), kept.end());
    const std::vector<std::size_t> chosen = ranking.choose(most, [&](const std::vector<std::size_t>& list) {
      return seeks_pass && ranking.score(list).passes && search.score(list).passes;
    });
    const bool misses_gates = seeks_pass && !search.score(chosen).passes;
    if (misses_gates) {
      report_.notes.push_back(
          !search.score(open).passes
              ? "no list meets the gates: they fail even with every unit restored"
              : concat("no list of ", *options_.keep, " nodes that was tried meets the gates, but a longer one does"));
    }
    note_loss_outside_units(ranking, open);
    ranked = order;
    ranked.insert(ranked.end(), chosen.begin(), chosen.end());
    needed = ranked.size();
    sort_by(open, [&](std::size_t unit) { return -units.units[unit].figures.cost.value_or(0); });
    std::ranges::copy_if(open, std::back_inserter(ranked),
                         [&](std::size_t unit) { return std::ranges::count(chosen, unit) == 0; });
    if (misses_gates && !options_.keep && kept.empty()) return;
    order.insert(order.end(), chosen.begin(), chosen.end());
    if (order.empty()) return;
    for (const std::size_t unit : order) report_.keep.push_back(units.units[unit].figures.name);
    const auto unnamed =
        std::ranges::count_if(order, [&](std::size_t unit) { return units.units[unit].node->name().empty(); });
    if (unnamed > 0)
      report_.notes.push_back(concat("the list has ", counted(unnamed, "unnamed node"),
                                     ", by the name of the result. Quantisers ignore those in silence: name the nodes "
                                     "first, as with `for n in model.graph.node: n.name = n.name or n.output[0]`"));
    report_.restored_outputs = judged(samples_, {order.begin(), order.end()}, true);
    report_.steps = std::move(ranking.steps);
  }

  const PrecisionOptions& options_;
  trace::Workspace workspace_;
  Runtime trusted_;
  judge::Subject reference_;
  judge::Subject candidate_;
  Mapping reference_inputs_;
  Mapping candidate_inputs_;
  std::vector<Sample> samples_;
  Way way_;
  std::optional<Segmenter> segmenter_;
  std::optional<Units> units_;
  std::optional<Restoration> restoration_;
  bool has_all_calls_ = true;
  Scorer scorer_;
  judge::Remarks remarks_;
  judge::Evidence evidence_;
  /// The reference's outputs that the candidate lacks.
  std::vector<LeafReport> missing_;
  PrecisionReport report_;
};

}  // namespace onnxprobe::detail::costs
