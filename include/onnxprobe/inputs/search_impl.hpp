#pragma once

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core/pasting.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/inputs/first_call.hpp>
#include <onnxprobe/inputs/hunt.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

class SizeSearch {
 public:
  SizeSearch(const LoadedModel& model, const Plan& plan, const GenerateOptions& options)
      : trials_(model, plan, options), samples_(trials_.samples), choice_(FirstCallSearch(trials_).run()) {}

  Samples run() && {
    if (has_nan(samples_.calls[0].outputs)) try_positive_floats();
    add_given_sizes();
    do {
      for (AxisTrial& trial : samples_.axes) {
        if (!trial.is_given) vary(trial);
      }
      vary_stuck_axes_together();
    } while (tie_stuck_axis());
    Hunt hunt(trials_);
    const double highest_code = hunt.add_extreme_integers();
    hunt.add_large_calls();

    GeneratedInputs& generated = samples_.generated;
    generated.seed = trials_.options.seed;
    for (const SampleCall& call : samples_.calls) generated.calls.push_back({call.name, call.feeds});
    const ValueMaker maker(trials_.plan, trials_.options, trials_.caution, highest_code);
    for (const Input& input : trials_.plan.inputs) generated.guesses.push_back(maker.guess(input));
    for (const AxisTrial& trial : samples_.axes) generated.guesses.push_back(guess(trial));
    for (const auto& [name, fixed] : trials_.plan.fixed_sizes)
      generated.guesses.push_back(
          {name, concat("size ", fixed.size, ", for the weight of ", fixed.node), "--dim " + shell_word(name + "=N")});
    return std::move(samples_);
  }

 private:
  /// A NaN may only mean that an input, such as a spectrum, is never negative.
  void try_positive_floats() {
    if (trials_.caution != Caution::none) return;
    const std::vector<SampleCall> first = std::exchange(samples_.calls, {});
    trials_.caution = Caution::positive_floats;
    if (!trials_.attempt(trials_.first_sizes) && !has_nan(samples_.calls[0].outputs)) return;
    trials_.caution = Caution::none;
    samples_.calls = first;
  }

  void add_given_sizes() {
    std::size_t calls = 1;
    for (const auto& [name, sizes] : trials_.options.dims) calls = std::max(calls, sizes.size());
    for (std::size_t call = 1; call < calls; ++call) {
      const Sizes sizes = trials_.sizes_of(samples_.axes, choice_, call);
      if (const auto refusal = trials_.attempt(sizes)) refuse_inputs(trials_.plan, refusal);
      for (AxisTrial& trial : samples_.axes) {
        if (std::ranges::count(trial.valid, sizes.at(trial.axes[0].name)) == 0)
          trial.valid.push_back(sizes.at(trial.axes[0].name));
      }
    }
  }

  bool runs_at(AxisTrial& trial, std::int64_t size) {
    Sizes sizes = trials_.first_sizes;
    for (const Axis& axis : trial.axes) sizes[axis.name] = size;
    const auto was_tried_in = [&](const std::vector<std::int64_t>& tried) {
      return std::ranges::count(tried, size) > 0;
    };
    if (was_tried_in(trial.valid) || was_tried_in(trial.too_slow) || was_tried_in(trial.ruled_out) ||
        std::ranges::count(trial.refused, size, &AxisTrial::Refusal::size) > 0 || trials_.is_too_large(sizes))
      return false;
    const std::optional<AxisTrial::Refusal> refusal = trials_.attempt(sizes);
    if (!refusal) {
      trial.valid.push_back(size);
    } else if (Trials::is_too_slow(refusal->error)) {
      trial.too_slow.push_back(size);
    } else if (trials_.is_limit_of_operator(refusal->error)) {
      trial.ruled_out.push_back(size);
    } else {
      trial.refused.push_back({size, refusal->error, refusal->feeds});
    }
    return !refusal;
  }

  void vary(AxisTrial& trial) {
    const std::int64_t first = trial.valid[0];
    const bool is_batch = trial.axes[0].kind == Axis::Kind::batch;
    if (trial.axes[0].kind == Axis::Kind::past) runs_at(trial, 0);
    runs_at(trial, 1);
    for (const std::int64_t size : {is_batch ? 2 : first + 3, 2 * first, first + 32, first / 2, first - 1, first + 1}) {
      if (size > 1 && runs_at(trial, size)) break;
    }
  }

  /// Axes that are equal in the first call, and that cannot change alone, may only have to stay equal.
  void vary_stuck_axes_together() {
    std::vector<AxisTrial>& all = samples_.axes;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto is_stuck_alike = [size = all[i].valid[0]](const AxisTrial& trial) {
        return !trial.is_given && trial.valid == std::vector{size};
      };
      if (!is_stuck_alike(all[i]) || std::ranges::count_if(all, is_stuck_alike) < 2) continue;
      AxisTrial together{.axes = {}, .valid = all[i].valid};
      for (const AxisTrial& trial : all) {
        if (is_stuck_alike(trial))
          together.axes.insert(trial.axes[0].kind == Axis::Kind::batch ? together.axes.begin() : together.axes.end(),
                               trial.axes.begin(), trial.axes.end());
      }
      vary(together);
      if (together.valid.size() == 1) continue;
      all[i] = std::move(together);
      std::erase_if(all, is_stuck_alike);
    }
  }

  /// An axis that runs only at 1 may have to equal another, and was merely broadcast. The calls then start anew.
  /// @return Whether two groups have become one.
  bool tie_stuck_axis() {
    constexpr std::int64_t shared_size = 3;
    std::vector<AxisTrial>& all = samples_.axes;
    const bool has_given_sizes = std::ranges::any_of(all, &AxisTrial::is_given);
    for (std::size_t i = 0; i < all.size() && !has_given_sizes; ++i) {
      for (std::size_t j = 0; j < all.size() && all[i].valid == std::vector<std::int64_t>{1}; ++j) {
        if (j == i || all[j].axes[0].kind == Axis::Kind::past) continue;
        std::vector<Axis>& first = all[std::min(i, j)].axes;
        const std::vector<Axis>& second = all[std::max(i, j)].axes;
        Sizes sizes = trials_.first_sizes;
        for (const Axis& axis : first) sizes[axis.name] = shared_size;
        for (const Axis& axis : second) sizes[axis.name] = shared_size;
        std::vector<SampleCall> earlier = std::exchange(samples_.calls, {});
        if (trials_.attempt(sizes)) {
          samples_.calls = std::move(earlier);
          continue;
        }
        first.insert(second[0].kind == Axis::Kind::batch ? first.begin() : first.end(), second.begin(), second.end());
        all.erase(all.begin() + static_cast<std::ptrdiff_t>(std::max(i, j)));
        for (AxisTrial& trial : all) trial = {trial.axes, {sizes.at(trial.axes[0].name)}};
        trials_.first_sizes = sizes;
        return true;
      }
    }
    return false;
  }

  static InputGuess guess(const AxisTrial& trial) {
    const std::string names = join(trial.axes, " = ", [](const Axis& axis) { return axis.name; });
    if (trial.is_given) return {names, concat("sizes ", join(trial.valid, ", "), ", as given")};
    std::vector<std::int64_t> refused = trial.ruled_out;
    for (const AxisTrial::Refusal& refusal : trial.refused) refused.push_back(refusal.size);
    return {
        names,
        concat("sizes ", join(trial.valid, ", "), refused.empty() ? "" : "; it does not run at " + join(refused, ", "),
               trial.too_slow.empty() ? "" : "; it takes too long at " + join(trial.too_slow, ", ")),
        "--dim " + shell_word(trial.axes[0].name + "=N,N")};
  }

  Trials trials_;
  Samples& samples_;
  /// The size of each group of axes in the first call.
  const std::vector<std::int64_t> choice_;
};

ONNXPROBE_DETAIL_DEFINE Samples find_samples(const LoadedModel& model, const Plan& plan,
                                             const GenerateOptions& options) {
  return SizeSearch(model, plan, options).run();
}

}  // namespace onnxprobe::detail::inputs
