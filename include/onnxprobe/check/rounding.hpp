#pragma once

// Measures the rounding floor of each output in one call, and judges errors by it.

#include <map>
#include <onnxprobe/check/trial.hpp>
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

/// Beyond this share of an output's size, the margin lets errors through that a user would call wrong.
constexpr double large_floor(bool has_float16) { return (has_float16 ? 0.1 : 0.01) / trace::floor_margin; }

inline void record_floor(const trace::Excess& excess, LeafReport& leaf) {
  // Another processor may round the worst element twice as far.
  constexpr double headroom = 2;
  leaf.floor = {.rms = excess.floor, .multiple = excess.multiple, .explains_error = excess.is_rounding()};
  if (excess.is_rounding()) leaf.floor->atol = headroom * std::max(leaf.max_abs, excess.peak);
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

class Rounding {
 public:
  /// Runs the experiment. It is repeated with more runs if an error lies just beyond the margin.
  /// If it `counts_quantization`, the noise of each quantiser's steps is rounding too.
  Rounding(const trace::Lab& lab, const Trial& trial, const Report& report, bool counts_quantization = false)
      : lab_(&lab), counts_quantization_(counts_quantization) {
    constexpr double close_call = 4 * trace::floor_margin;
    for (const std::size_t runs : {trace::usual_runs, trace::careful_runs}) {
      measure(trial, report, runs);
      double worst = 0;
      for (const LeafReport& leaf : judged(trial, trial.outputs, report, {}).leaves)
        worst = std::max(worst, leaf.floor ? leaf.floor->multiple : 0);
      if (worst <= trace::floor_margin || worst > close_call) break;
    }
  }

  /// Runs nothing: each element's noise is taken to be `relative_floors[output]` times its size.
  Rounding(const std::map<std::string, double>& relative_floors, const Trial& trial, const Report& report) {
    for (const LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output || !relative_floors.contains(output->name)) continue;
      trace::Noise& noise = noise_[leaf.path.str()] = {.elements = {}, .runs = trace::usual_runs};
      const double relative = relative_floors.at(output->name);
      for_each_block(trace::as_real(output->in(trial.expected).tensor()).view(), [&](std::span<const double> values) {
        for (const double value : values)
          noise.elements.push_back(std::abs(value) < 1e30 ? static_cast<float>(relative * std::abs(value)) : 0);
      });
    }
  }

  /// `report` compares `outputs`. Each leaf of floats gains its floor, which gives the verdict if `is_automatic`.
  [[nodiscard]] Report judged(const Trial& trial, const Value& outputs, Report report,
                              const IsAutomatic& is_automatic) const {
    for (LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output || leaf.count == 0) continue;
      const Tensor expected = output->in(trial.expected).tensor();
      const Tensor actual = reshaped(output->in(outputs).tensor(), expected.shape());
      trace::Excess excess = trace::excess_over(noise_of(leaf), expected, actual);
      if (leaf.non_finite_mismatches > 0) excess.multiple = std::numeric_limits<double>::infinity();
      record_floor(excess, leaf);
      if (is_automatic && is_automatic(leaf.path)) decide_by_floor(excess, expected, actual, leaf);
    }
    return report;
  }

  /// Lets choices flip, and says for each leaf of `report` whether that explains what rounding does not.
  std::vector<trace::Tie> ties(const Trial& trial, const Report& report) {
    std::vector<trace::Tie> found(report.leaves.size(), trace::Tie::none);
    if (!has_choices_) return found;
    const trace::Jittered free =
        run(trial, {.runs = trace::careful_runs, .least_roundoff = least_roundoff_, .frees_choices = true});
    flipped = free.choices;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      const auto output = leaf.match() ? std::nullopt : output_leaf(trial, leaf.path);
      if (!output || !output->in(trial.expected).is_tensor() || !trial.outputs[output->name].is_tensor()) continue;
      found[i] = trace::tie_in(output->in(trial.expected).tensor(), trial.outputs[output->name].tensor(),
                               noise_of(leaf), free, lab_->flow.find(output->name));
    }
    return found;
  }

  /// The outputs with every node run on its own, and the nodes for which that failed.
  Value exposed;
  std::vector<trace::NodeFailure> failures;
  /// After `ties`: the nodes whose choice flipped.
  graph::Ids flipped;

 private:
  [[nodiscard]] const trace::Noise& noise_of(const LeafReport& leaf) const {
    static const trace::Noise none;
    const auto found = noise_.find(leaf.path.str());
    const auto count =
        static_cast<std::size_t>(leaf.count) * (leaf.expected.dtype && is_complex(*leaf.expected.dtype) ? 2 : 1);
    return found != noise_.end() && found->second.elements.size() == count ? found->second : none;
  }

  [[nodiscard]] trace::Jittered run(const Trial& trial, const trace::JitterOptions& options) const {
    return trace::jitter(*lab_, trace::run_from(lab_->flow, trial.feeds), lab_->flow.outputs(), options);
  }

  /// A recording in a coarser dtype than the model's outputs was computed in it, too.
  static double recorded_roundoff(const Report& report) {
    double finest = std::numeric_limits<double>::infinity();
    for (const LeafReport& leaf : report.leaves) {
      if (!rounds(leaf)) continue;
      const double recorded = trace::roundoff(*leaf.expected.dtype);
      finest = std::min(finest, recorded > trace::roundoff(*leaf.actual.dtype) ? recorded : 0);
    }
    return std::isfinite(finest) ? finest : 0;
  }

  void measure(const Trial& trial, const Report& report, std::size_t runs) {
    least_roundoff_ = recorded_roundoff(report);
    const trace::Jittered jittered =
        run(trial, {.runs = runs, .least_roundoff = least_roundoff_, .counts_quantization = counts_quantization_});
    exposed = trace::outputs_of(*lab_, jittered.runs[0]);
    failures = jittered.failures;
    has_choices_ = !jittered.choices.empty();
    for (const LeafReport& leaf : report.leaves) {
      const auto output = rounds(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      const Value plain = output ? output->in(exposed) : Value();
      if (!plain.is_tensor()) continue;
      const graph::Id id = lab_->flow.find(output->name);
      std::vector<Tensor> noisy;
      for (const trace::Run& noisy_run : std::span(jittered.runs).subspan(1)) {
        const Value moved = noisy_run.contains(id) ? output->in_output(noisy_run.at(id).get()) : Value();
        if (moved.is_tensor() && moved.tensor().shape() == plain.tensor().shape()) noisy.push_back(moved.tensor());
      }
      noise_[leaf.path.str()] = trace::noise_between(plain.tensor(), noisy);
    }
  }

  const trace::Lab* lab_ = nullptr;
  bool counts_quantization_ = false;
  /// By the leaf's path.
  std::map<std::string, trace::Noise> noise_;
  double least_roundoff_ = 0;
  bool has_choices_ = false;
};

}  // namespace onnxprobe::detail::check
