#pragma once

// Measures the rounding floor of each output in one call, and judges errors by it.

#include <map>
#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/trial.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/trace/ties.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

/// Whether a leaf is judged by its floor, and not by a tolerance.
using IsAutomatic = std::function<bool(const Path&)>;

inline bool rounds(const LeafReport& leaf) {
  return has_values(leaf) && trace::roundoff(*leaf.expected.dtype) > 0 && trace::roundoff(*leaf.actual.dtype) > 0 &&
         is_complex(*leaf.expected.dtype) == is_complex(*leaf.actual.dtype);
}

inline double root_mean_square(const Tensor& tensor) { return trace::excess_over({}, tensor, tensor).size; }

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
  graph::Id chooser = graph::no_id;
  /// Most of some choice's results flip, so any expected value might be among them.
  bool is_widespread = false;
};

class Rounding {
 public:
  /// Runs the experiment. It is repeated with more runs if an error lies just beyond the margin.
  Rounding(const trace::Lab& lab, const Trial& trial, const Report& report) : lab_(lab) {
    constexpr double close_call = 4 * trace::floor_margin;
    options_ = {.least_roundoff = trace::roundoff(coarser_recording(report).value_or(DType::boolean)),
                .quantizers = trial.quantizers,
                .bypassed = trace::stray_casts(lab.flow)};
    for (const std::size_t runs : {trace::usual_runs, trace::careful_runs}) {
      options_.runs = runs;
      measure(trial, report);
      double worst = 0;
      for (const LeafReport& leaf : judged(trial, trial.outputs, report, {}).leaves)
        worst = std::max(worst, leaf.floor ? leaf.floor->multiple : 0);
      if (worst <= trace::floor_margin || worst > close_call) break;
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
    for (LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output || leaf.count == 0) continue;
      const Tensor expected = output->in(trial.expected).tensor();
      const Tensor actual = reshaped(output->in(outputs).tensor(), expected.shape());
      trace::Excess excess = trace::excess_over(noise_of(leaf), expected, actual);
      if (leaf.non_finite_mismatches > 0) excess.multiple = infinity;
      leaf.floor = {.rms = excess.floor,
                    .multiple = excess.multiple,
                    .explains_error = excess.is_rounding(),
                    .dtype = trace::coarser(dtype_, trace::coarser(expected.dtype(), actual.dtype()))};
      leaf.floor->is_too_large =
          excess.is_rounding() && leaf.max_abs > 0 &&
          trace::distance(expected, actual) >= std::max(plainly_wrong(), trace::roundoff(leaf.floor->dtype));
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
    const double size = root_mean_square(output_leaf(trial, leaf.path)->in(trial.expected).tensor());
    const double share = size > 0 ? leaf.floor->rms / size : 0;
    // A root mean square is about twice the distance.
    if (!leaf.floor->is_too_large && share * trace::floor_margin <= 2 * plainly_wrong()) return std::nullopt;
    Finding warning = ill_conditioned_warning(trial.label, leaf, share);
    warning.undecided = leaf.floor->is_too_large;
    return warning;
  }

  /// Whether a node before the leaf does not run on its own, and the error is small enough to be rounding.
  [[nodiscard]] bool lacks_floor_for(const Trial& trial, const LeafReport& leaf) const {
    if (failures.empty() || !leaf.floor || noise_of(leaf).runs > 0 || leaf.non_finite_mismatches > 0) return false;
    const OutputLeaf output = *output_leaf(trial, leaf.path);
    return trace::distance(output.in(trial.expected).tensor(), output.in(trial.outputs).tensor()) < plainly_wrong();
  }

  /// Lets choices flip, and says for each leaf of `report` whether that explains what rounding does not.
  [[nodiscard]] std::vector<LeafTie> ties(const Trial& trial, const Report& report) const {
    std::vector<LeafTie> found(report.leaves.size());
    if (!has_choices_) return found;
    trace::JitterOptions options = options_;
    options.runs = trace::careful_runs;
    options.frees_choices = true;
    const trace::Jittered free = run(trial, options);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      const auto output = leaf.match() ? std::nullopt : output_leaf(trial, leaf.path);
      if (!output || !output->in(trial.expected).is_tensor() || !trial.outputs[output->name].is_tensor()) continue;
      const graph::Id id = lab_.flow.find(output->name);
      const graph::Ids before = lab_.flow.cut({id}, [](graph::Id) { return false; }).nodes;
      const auto is_before = [&](graph::Id node) { return std::ranges::binary_search(before, node); };
      const auto chooser = std::ranges::find_if(free.choices, is_before);
      if (chooser == free.choices.end()) continue;
      found[i] = {trace::tie_in(output->in(trial.expected).tensor(), trial.outputs[output->name].tensor(),
                                noise_of(leaf), free, id),
                  *chooser, std::ranges::any_of(free.mostly_flipping, is_before)};
    }
    return found;
  }

  /// The Casts that the floor leaves out, since nothing computes with their results.
  [[nodiscard]] const graph::Ids& stray_casts() const { return options_.bypassed; }

  /// The outputs with every node run on its own, and the nodes for which that failed.
  Value exposed;
  std::vector<trace::NodeFailure> failures;
  /// The same outputs without the stray Casts.
  Value without_stray_casts;

 private:
  using Noises = std::map<std::string, trace::Noise>;

  [[nodiscard]] const trace::Noise& noise_of(const LeafReport& leaf) const {
    static const trace::Noise none;
    const auto found = noise_.find(leaf.path.str());
    const auto count =
        static_cast<std::size_t>(leaf.count) * (leaf.expected.dtype && is_complex(*leaf.expected.dtype) ? 2 : 1);
    return found != noise_.end() && found->second.elements.size() == count ? found->second : none;
  }

  [[nodiscard]] trace::Jittered run(const Trial& trial, const trace::JitterOptions& options) const {
    return trace::jitter(lab_, trace::run_from(lab_.flow, trial.feeds), lab_.flow.outputs(), options);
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

  /// `runs` hold the outputs by the model's names, the first without noise.
  static Noises noises_in(const Trial& trial, const Report& report, const std::vector<trace::NamedRun>& runs) {
    Noises noises;
    for (const LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      std::vector<Tensor> versions;
      for (std::size_t i = 0; output && i < runs.size() && (i == 0 || !versions.empty()); ++i) {
        const Value value =
            runs[i].contains(output->name) ? output->in_output(runs[i].at(output->name).get()) : Value();
        if (value.is_tensor() && (i == 0 || value.tensor().shape() == versions[0].shape()))
          versions.push_back(value.tensor());
      }
      if (!versions.empty())
        noises[leaf.path.str()] = trace::noise_between(versions[0], {versions.begin() + 1, versions.end()});
    }
    return noises;
  }

  /// A Cast that the expected outputs went through as well is no stray, and its rounding counts.
  [[nodiscard]] bool needs_stray_casts(const Trial& trial) const {
    constexpr double clearly_nearer = 0.5;
    return without_stray_casts.size() < exposed.size() ||
           summed_distance(trial.expected, exposed) <
               clearly_nearer * summed_distance(trial.expected, without_stray_casts);
  }

  void measure(const Trial& trial, const Report& report) {
    trace::Jittered jittered = run(trial, options_);
    without_stray_casts = trace::outputs_of(lab_, jittered.runs[0]);
    exposed = options_.bypassed.empty() ? without_stray_casts : trace::splice(lab_, trial.feeds, {});
    if (!options_.bypassed.empty() && needs_stray_casts(trial)) {
      options_.bypassed.clear();
      jittered = run(trial, options_);
    }
    failures = jittered.failures;
    has_choices_ = !jittered.choices.empty();
    dtype_ = trace::coarser(jittered.coarsest, coarser_recording(report).value_or(jittered.coarsest));
    noise_ = noises_in(trial, report, trace::named_runs(lab_.flow, jittered.runs));
    // A fault may raise the floor that it is held to, but not the reference's.
    if (!trial.jitter_reference || summed_distance(trial.expected, trial.outputs) <= trace::same_within(dtype_)) return;
    const trace::JitterOptions alike{.runs = options_.runs, .least_roundoff = trace::roundoff(dtype_)};
    for (auto& [path, noise] : noises_in(trial, report, trial.jitter_reference(alike))) {
      trace::Noise& own = noise_[path];
      if (noise.runs > 0 && noise.elements.size() == own.elements.size() && noise.power() < own.power())
        own = std::move(noise);
    }
  }

  const trace::Lab& lab_;
  trace::JitterOptions options_;
  /// By the leaf's path.
  Noises noise_;
  DType dtype_ = DType::float32;
  bool has_choices_ = false;
};

}  // namespace onnxprobe::detail::check
