#pragma once

// Measures the rounding floor of each output in one call, and judges errors by it.

#include <map>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/judge/agree.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <onnxprobe/judge/set_ties.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/trace/bodies.hpp>
#include <onnxprobe/trace/ties.hpp>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace onnxprobe::detail::judge {

inline bool rounds(const LeafReport& leaf) {
  return has_values(leaf) && trace::roundoff(*leaf.expected.dtype) > 0 && trace::roundoff(*leaf.actual.dtype) > 0 &&
         is_complex(*leaf.expected.dtype) == is_complex(*leaf.actual.dtype);
}

/// Replaces the verdict of a tolerance by that of the floor.
inline void decide_by_floor(const trace::Excess& excess, const Tensor& expected, const Tensor& actual,
                            LeafReport& leaf) {
  leaf.problem = excess.is_rounding() ? Problem::none : Problem::values;
  leaf.floor->decides = true;
  leaf.atol = leaf.floor->atol.value_or(0);
  leaf.rtol = 0;
  leaf.atol_needed.reset();
  leaf.worst.clear();
  if (leaf.match()) {
    leaf.mismatches = 0;
    leaf.hints.clear();
    return;
  }
  const std::int64_t parts = is_complex(expected.dtype()) ? 2 : 1;
  leaf.mismatches = std::min(excess.beyond, leaf.count);
  for (const trace::Outlier& outlier : excess.worst) {
    const std::int64_t position = outlier.position / parts;
    leaf.worst.push_back({unravel(position, leaf.expected.shape), element_text(expected.view(), position),
                          element_text(actual.view(), position), outlier.error, outlier.allowed});
  }
}

/// Whether flips of a choice explain a leaf's error, and the first node on the way to that leaf whose choice flips.
struct LeafTie {
  trace::Tie tie = trace::Tie::none;
  graph::Site chooser = {};
  /// Most of some choice's results flip, so any expected value might be among them.
  bool is_widespread = false;
};

class Rounding {
 public:
  /// Runs the experiment, which is repeated with more runs if an error lies just beyond the margin. `report` compares
  /// the trial's outputs, and is then `judged`.
  Rounding(const trace::Executor& folded, const Trial& trial, Report& report)
      : folded_(folded.shared_from_this()),
        unfolded_(trace::unfolded(folded, {trial.feeds})),
        executor_(*unfolded_.executor) {
    constexpr double close_call = 4 * trace::floor_margin;
    options_ = {.least_roundoff = trace::roundoff(coarser_recording(report).value_or(DType::boolean)),
                .quantizers = trial.quantizers,
                .bypassed = graph::stray_casts(executor_.graph),
                .runs_in_windows = true};
    const Report compared = report;
    for (const std::size_t runs : {std::size_t{1}, trace::usual_runs, trace::careful_runs}) {
      if (runs == 1 && !is_clear_case(trial, compared)) continue;
      options_.runs = runs;
      measure(trial, compared);
      report = judged(trial, trial.outputs, compared, trial.is_automatic);
      if (take_lower_floors(trial, report)) report = judged(trial, trial.outputs, compared, trial.is_automatic);
      double worst = 0;
      for (const LeafReport& leaf : report.leaves) worst = std::max(worst, leaf.floor ? leaf.floor->multiple : 0);
      const bool is_settled =
          runs == 1 ? trace::is_clear_after_one_run(worst) : worst <= trace::floor_margin || worst > close_call;
      if (is_settled) break;
    }
  }

  /// The distance from which an error is more than a user would call rounding, whatever the floor.
  [[nodiscard]] double plainly_wrong() const {
    return trace::plainly_wrong(trace::is_coarse(dtype_) || options_.quantizers != trace::Quantizers::held);
  }

  /// `report` compares `outputs`. Each leaf of floats gains its floor, which gives the verdict if `is_automatic`.
  [[nodiscard]] Report judged(const Trial& trial, const Value& outputs, Report report,
                              const IsAutomatic& is_automatic) const {
    // Another processor may round the worst element twice as far.
    constexpr double headroom = 2;
    const compare::Arranged sides =
        trial.arrange ? trial.arrange({}, outputs) : compare::Arranged{trial.expected, outputs};
    for (LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output || leaf.count == 0) continue;
      const Tensor expected = output->in(sides.expected).tensor();
      const Tensor actual = reshaped(output->in(sides.actual).tensor(), expected.shape());
      trace::Excess excess = trace::excess_over(noise_of(leaf), expected, actual);
      if (leaf.non_finite_mismatches > 0) excess.multiple = infinity;
      sizes_[leaf.path.str()] = excess.size;
      leaf.floor = {.rms = excess.floor,
                    .multiple = excess.multiple,
                    .explains_error = excess.is_rounding(),
                    .dtype = trace::coarser(dtype_, trace::coarser(expected.dtype(), actual.dtype()))};
      const double too_far = std::max(plainly_wrong(), trace::roundoff(leaf.floor->dtype));
      // The mean size is at least this, which mostly saves measuring the distance.
      const double least_magnitude = excess.size * std::sqrt(excess.count) / static_cast<double>(2 * leaf.count);
      const bool may_be_far = leaf.max_abs > 0 && leaf.max_abs >= too_far * least_magnitude;
      leaf.floor->is_too_large = excess.is_rounding() && may_be_far && trace::distance(expected, actual) >= too_far;
      if (excess.is_rounding() && !leaf.floor->is_too_large)
        leaf.floor->atol = headroom * std::max(leaf.max_abs, excess.peak);
      if (is_automatic && is_automatic(leaf.path)) decide_by_floor(excess, expected, actual, leaf);
    }
    return report;
  }

  /// For a leaf that passes by a floor under which a plainly wrong one could. It is undecided if the leaf is that far
  /// off.
  [[nodiscard]] std::optional<Finding> large_floor_warning(const Trial& trial, const LeafReport& leaf) const {
    if (!leaf.floor || !leaf.floor->explains_error) return std::nullopt;
    const double size = sizes_.at(leaf.path.str());
    const double share = size > 0 ? leaf.floor->rms / size : 0;
    // A root mean square is about twice the distance.
    if (!leaf.floor->is_too_large && share * trace::floor_margin <= 2 * plainly_wrong()) return std::nullopt;
    Finding warning = ill_conditioned_warning(trial.label, leaf, share);
    warning.undecided = leaf.floor->is_too_large;
    return warning;
  }

  [[nodiscard]] Finding unmeasured_warning() const {
    return untraced_warning(failures.at(0), "the rounding after it is not measured");
  }

  /// A warning, if the leaf's error is small enough to be rounding, and a node before it does not run on its own, or
  /// rounds in an unknown way.
  [[nodiscard]] std::optional<Finding> lack_of_floor(const Trial& trial, const LeafReport& leaf) const {
    if (!leaf.floor || leaf.non_finite_mismatches > 0) return std::nullopt;
    const OutputLeaf output = *output_leaf(trial, leaf.path);
    std::optional<Finding> warning;
    if (!failures.empty() && (noise_of(leaf).runs == 0 || unfolded_.too_long)) warning = unmeasured_warning();
    const graph::Graph& graph = executor_.graph;
    for (const graph::Id id : executor_.steps_for({graph.find(output.name)})) {
      const graph::Node& node = graph.nodes[id];
      if (!warning && !graph::operator_of(*node.proto).is_listed &&
          graph::function_called_by(*node.proto, graph.original()) == nullptr)
        warning = unknown_operator_warning(node.site);
    }
    const bool is_small = warning && trace::distance(output.in(trial.expected).tensor(),
                                                     output.in(trial.outputs).tensor()) < plainly_wrong();
    return is_small ? warning : std::nullopt;
  }

  /// Lets choices flip, and says for each leaf of `report` whether that explains what rounding does not.
  [[nodiscard]] std::vector<LeafTie> ties(const Trial& trial, const Report& report) const {
    std::vector<LeafTie> found(report.leaves.size());
    trace::JitterOptions options = with_free_choices();
    if (has_choices_) add_ties(executor_, options, trial, report, found);
    // Once it is unfolded, an If or a Loop no longer follows its condition.
    options.bypassed.clear();
    if (&executor_ != folded_.get() && chooses_outside_bodies()) add_ties(*folded_, options, trial, report, found);
    return found;
  }

  /// The Casts that the floor leaves out, since nothing computes with their results.
  [[nodiscard]] std::vector<graph::Site> stray_casts() const {
    std::vector<graph::Site> sites;
    sites.reserve(options_.bypassed.size());
    for (const graph::Id node : options_.bypassed) sites.push_back(executor_.graph.nodes[node].site);
    return sites;
  }

  /// The outputs on the unoptimised engine, and the nodes that could not be followed.
  Value exposed;
  std::vector<trace::NodeFailure> failures;
  /// The same outputs without the stray Casts.
  Value without_stray_casts;

 private:
  using Noises = std::map<std::string, trace::Noise>;

  /// Whether one noisy run is likely to do: each output has elements enough to stand in for further runs, and is within
  /// a few steps of float32, or plainly wrong.
  [[nodiscard]] bool is_clear_case(const Trial& trial, const Report& report) const {
    constexpr double few_steps = 4 * trace::roundoff(DType::float32);
    return std::ranges::all_of(report.leaves, [&](const LeafReport& leaf) {
      const auto output =
          rounds(leaf) && leaf.count >= trace::elements_for_one_run ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output) return false;
      const double error = std::sqrt(leaf.mse);
      const double magnitude =
          trace::fingerprint_of(trace::as_real(output->in(trial.expected).tensor()).view()).magnitude;
      return error <= few_steps * magnitude || error >= plainly_wrong() * magnitude;
    });
  }

  [[nodiscard]] bool chooses_outside_bodies() const {
    return std::ranges::any_of(folded_->graph.nodes,
                               [](const graph::Node& node) { return graph::may_choose(*node.proto); });
  }

  static LeafTie tie_in_set(const graph::Graph& graph, const trace::Jittered& free, const Trial& trial,
                            const Report& report, std::size_t position) {
    const SetReport& set = *report.leaves[position].set;
    std::vector<Value> runs;
    runs.reserve(free.runs.size());
    for (const trace::Trace& run : free.runs) runs.push_back(trial.adapted(trace::outputs_of(graph, run)));
    if (free.choices.empty() || !come_and_go(trial, report, position, runs)) return {};
    return {trace::Tie::shown, graph.nodes[free.choices.front()].site,
            std::cmp_greater(set.unpaired.size(), set.matched)};
  }

  void add_ties(const trace::Executor& executor, const trace::JitterOptions& options, const Trial& trial,
                const Report& report, std::vector<LeafTie>& found) const {
    const trace::Jittered free = trace::jitter(executor, trial.feeds, options);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      if (leaf.set) {
        if (!leaf.match() && found[i].tie == trace::Tie::none)
          found[i] = tie_in_set(executor.graph, free, trial, report, i);
        continue;
      }
      const auto output =
          leaf.match() || found[i].tie != trace::Tie::none ? std::nullopt : output_leaf(trial, leaf.path);
      if (!output || !output->in(trial.expected).is_tensor() || !trial.outputs[output->name].is_tensor()) continue;
      const graph::Id id = executor.graph.find(output->name);
      const graph::Ids before = executor.graph.cut({id}, [](graph::Id) { return false; }).nodes;
      const auto is_before = [&](graph::Id node) { return std::ranges::binary_search(before, node); };
      const auto chooser = std::ranges::find_if(free.choices, is_before);
      if (chooser == free.choices.end()) continue;
      found[i] = {trace::tie_in(output->in(trial.expected).tensor(), trial.outputs[output->name].tensor(),
                                noise_of(leaf), free, id),
                  executor.graph.nodes[*chooser].site, std::ranges::any_of(free.mostly_flipping, is_before)};
    }
  }

  [[nodiscard]] const trace::Noise& noise_of(const LeafReport& leaf) const {
    static const trace::Noise none;
    const auto found = noise_.find(leaf.path.str());
    const auto count =
        static_cast<std::size_t>(leaf.count) * (leaf.expected.dtype && is_complex(*leaf.expected.dtype) ? 2 : 1);
    return found != noise_.end() && found->second.elements.size() == count ? found->second : none;
  }

  /// A recording in a coarser dtype than the model's outputs was computed in it, too.
  static std::optional<DType> coarser_recording(const Report& report) {
    std::optional<DType> finest;
    for (const LeafReport& leaf : report.leaves) {
      if (!rounds(leaf)) continue;
      const DType recorded = *leaf.expected.dtype;
      if (trace::roundoff(recorded) <= trace::roundoff(*leaf.actual.dtype)) return std::nullopt;
      if (!finest || trace::roundoff(recorded) < trace::roundoff(*finest)) finest = recorded;
    }
    return finest;
  }

  /// The leaf in each of the runs in which it has as many elements as in the trial. The runs hold the outputs by the
  /// model's names.
  static std::vector<Tensor> versions_of(const Trial& trial, const LeafReport& leaf,
                                         std::span<const trace::NamedTrace> runs) {
    const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
    std::vector<Tensor> versions;
    for (const trace::NamedTrace& run : runs) {
      if (!output || !run.contains(output->name)) continue;
      const Value whole = run.at(output->name).get();
      const Value version = output->in_output(trial.adapt ? trial.adapt(output->name, whole) : whole);
      if (version.is_tensor() && version.tensor().count() == leaf.count) versions.push_back(version.tensor());
    }
    return versions;
  }

  /// The first of the runs has no noise.
  static Noises noises_in(const Trial& trial, const Report& report, std::span<const trace::NamedTrace> runs) {
    Noises noises;
    for (const LeafReport& leaf : report.leaves) {
      const std::vector<Tensor> plain = versions_of(trial, leaf, runs.first(1));
      std::vector<Tensor> noisy = versions_of(trial, leaf, runs.subspan(1));
      if (!plain.empty() && !noisy.empty()) noises[leaf.path.str()] = trace::noise_between(plain[0], std::move(noisy));
    }
    return noises;
  }

  /// Node by node, a threshold may keep another number of items than the engine did. The floor is then that among the
  /// nearest runs that keep as many.
  void add_noise_past_thresholds(const Trial& trial, const Report& report) {
    std::vector<trace::NamedTrace> runs;
    for (const LeafReport& leaf : report.leaves) {
      if (!rounds(leaf) || leaf.max_abs == 0 || noise_.contains(leaf.path.str())) continue;
      if (runs.empty())
        runs = trace::named_traces(executor_.graph, trace::jitter(executor_, trial.feeds, with_free_choices()).runs);
      std::vector<Tensor> versions = versions_of(trial, leaf, runs);
      if (versions.empty()) continue;
      const Tensor actual = output_leaf(trial, leaf.path)->in(trial.outputs).tensor();
      sort_by(versions, [&](const Tensor& version) { return trace::distance(actual, version); });
      versions.erase(versions.begin() + std::min<std::ptrdiff_t>(std::ssize(versions), trace::usual_runs + 1),
                     versions.end());
      noise_[leaf.path.str()] = trace::noise_between(versions[0], {versions.begin() + 1, versions.end()});
    }
  }

  [[nodiscard]] trace::JitterOptions with_free_choices() const {
    trace::JitterOptions options = options_;
    options.runs = trace::careful_runs;
    options.frees_choices = true;
    options.runs_in_windows = false;
    return options;
  }

  /// A Cast that the expected outputs went through as well is no stray, and its rounding counts.
  [[nodiscard]] bool needs_stray_casts(const Trial& trial) const {
    constexpr double clearly_nearer = 0.5;
    return without_stray_casts.size() < exposed.size() ||
           summed_distance(trial.expected, exposed) <
               clearly_nearer * summed_distance(trial.expected, without_stray_casts);
  }

  trace::Jittered run(const Trial& trial) {
    trace::Jittered jittered = trace::jitter(executor_, trial.feeds, options_);
    exposed = without_stray_casts = trial.adapted(trace::outputs_of(executor_.graph, jittered.runs[0]));
    if (!options_.bypassed.empty())
      exposed =
          trial.adapted(trace::outputs_of(executor_.graph, trace::jitter(executor_, trial.feeds, {.runs = 0}).runs[0]));
    dtype_ = jittered.coarsest;
    return jittered;
  }

  void measure(const Trial& trial, const Report& report) {
    trace::Jittered jittered = run(trial);
    // Within a window, an infinity becomes a NaN, which a later node may hide.
    if (jittered.used_windows && trace::distance(trial.outputs, exposed) >= plainly_wrong()) {
      options_.runs_in_windows = false;
      jittered = run(trial);
    }
    if (!options_.bypassed.empty() && needs_stray_casts(trial)) {
      options_.bypassed.clear();
      jittered = run(trial);
    }
    failures = jittered.failures;
    if (unfolded_.too_long)
      failures.push_back(
          {unfolded_.too_long, concat("its turns hold more than ", graph::most_unfolded_nodes, " nodes")});
    has_choices_ = !jittered.choices.empty();
    dtype_ = trace::coarser(dtype_, coarser_recording(report).value_or(dtype_));
    noise_ = noises_in(trial, report, trace::named_traces(executor_.graph, jittered.runs));
    if (has_choices_ && failures.empty()) add_noise_past_thresholds(trial, report);
  }

  /// A fault may raise the floor that it is held to, but not the reference's. @return Whether any floor has changed.
  bool take_lower_floors(const Trial& trial, const Report& report) {
    const auto is_excused = [&](const LeafReport& leaf) {
      const auto output = leaf.floor && leaf.floor->explains_error ? output_leaf(trial, leaf.path) : std::nullopt;
      return output && leaf.max_abs > 0 && !is_same(output->in(trial.expected), output->in(trial.outputs), dtype_);
    };
    if (!trial.jitter_reference || std::ranges::none_of(report.leaves, is_excused)) return false;
    bool has_changed = false;
    const trace::JitterOptions alike{
        .runs = options_.runs, .least_roundoff = trace::roundoff(dtype_), .runs_in_windows = options_.runs_in_windows};
    for (auto& [path, noise] : noises_in(trial, report, trial.jitter_reference(alike))) {
      trace::Noise& candidate = noise_[path];
      if (noise.elements.size() != candidate.elements.size() || noise.power() >= candidate.power()) continue;
      candidate = std::move(noise);
      has_changed = true;
    }
    return has_changed;
  }

  std::shared_ptr<const trace::Executor> folded_;
  trace::Unfolded unfolded_;
  const trace::Executor& executor_;
  trace::JitterOptions options_;
  /// By the leaf's path.
  Noises noise_;
  /// The root mean square of each leaf that has been judged.
  mutable std::map<std::string, double> sizes_;
  DType dtype_ = DType::float32;
  bool has_choices_ = false;
};

}  // namespace onnxprobe::detail::judge
