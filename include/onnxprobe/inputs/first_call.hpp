#pragma once

// Finds the first call that runs: its sizes, which of its axes must be equal, and its integers.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/inputs/trials.hpp>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

/// Which axes get one size although their symbols differ. The search goes from the first to the last.
enum class Coupling : std::uint8_t { none, first_axes, first_dynamic_axes, same_position, all };

class FirstCallSearch {
 public:
  explicit FirstCallSearch(Trials& trials) : trials_(trials), plan_(trials.plan) {}

  /// @return The size of each group of axes. @throws Error if no call runs.
  std::vector<std::int64_t> run() && {
    refuse_huge_inputs();
    if (!find_first_call()) refuse_inputs(plan_, first_refusal_);
    return choice_;
  }

 private:
  static constexpr std::size_t most_trials = 300;

  void refuse_huge_inputs() const {
    const std::vector<AxisTrial> each = groups(Coupling::none);
    const Sizes least = trials_.sizes_of(each, std::vector<std::int64_t>(each.size(), 1));
    for (const Input& input : plan_.inputs) {
      const double bytes = Trials::bytes_of(input, least);
      if (bytes <= static_cast<double>(trials_.options.memory) || trials_.options.values.contains(input.info.name))
        continue;
      throw Error({.code = "no_valid_input",
                   .place = input.info.name,
                   .cause = concat("the input is ", printable(graph::type_text(input.info)), " and takes at least ",
                                   number_text(bytes / 0x1p20, 7), " MiB, more than --memory allows"),
                   .remedy = "raise --memory, or export the model with smaller or dynamic sizes"});
    }
  }

  [[nodiscard]] std::vector<AxisTrial> groups(Coupling coupling) const {
    std::vector<AxisTrial> found;
    for (const Axis& axis : plan_.axes) {
      const auto is_tied = [&](const AxisTrial& group) {
        const Axis& other = group.axes[0];
        if (axis.kind == Axis::Kind::past || other.kind == Axis::Kind::past) return false;
        if (coupling == Coupling::first_dynamic_axes) return axis.is_first && other.is_first;
        if (axis.position == 0 || other.position == 0 || other.kind == Axis::Kind::batch ||
            axis.kind == Axis::Kind::batch)
          return coupling >= Coupling::first_axes && axis.position == other.position;
        return coupling == Coupling::all || (coupling == Coupling::same_position && axis.position == other.position);
      };
      const auto group = std::ranges::find_if(found, is_tied);
      AxisTrial& joined = group != found.end() ? *group : found.emplace_back();
      joined.axes.insert(axis.kind == Axis::Kind::batch ? joined.axes.begin() : joined.axes.end(), axis);
      joined.is_given |= trials_.options.dims.contains(axis.name);
    }
    return found;
  }

  bool try_first_call(Coupling coupling, const std::vector<std::int64_t>& choice) {
    const Sizes sizes = trials_.sizes_of(groups(coupling), choice);
    const bool is_spent = tried_.size() >= most_trials || watch_.elapsed() > 2 * trials_.time_limit();
    if (is_spent || trials_.is_too_large(sizes) || !tried_.emplace(trials_.caution, sizes).second) return false;
    if (const auto refusal = trials_.attempt(sizes)) {
      if (!first_refusal_) first_refusal_ = refusal;
      // Each further trial would take as long.
      if (Trials::is_too_slow(refusal->error)) refuse_inputs(plan_, refusal);
      return false;
    }
    trials_.samples.axes = groups(coupling);
    trials_.first_sizes = sizes;
    choice_ = choice;
    for (AxisTrial& trial : trials_.samples.axes) trial.valid = {sizes.at(trial.axes[0].name)};
    return true;
  }

  /// Free axes get `least`, and then `step` more each, so that no two are equal.
  [[nodiscard]] std::vector<std::int64_t> spread(Coupling coupling, std::int64_t batch, std::int64_t least,
                                                 std::int64_t step) const {
    // Where a cache restricts the other sizes, the first call has none.
    const std::int64_t usual_past = plan_.is_merged() || plan_.takes_lengths ? 0 : 4;
    std::vector<std::int64_t> choice;
    for (const AxisTrial& group : groups(coupling)) {
      const Axis::Kind kind = group.axes[0].kind;
      choice.push_back(kind == Axis::Kind::batch  ? batch
                       : kind == Axis::Kind::past ? usual_past
                                                  : std::exchange(least, least + step));
    }
    return choice;
  }

  bool find_first_call() {
    // Small odd sizes show most and cost least. Then come those that survive pooling, and those that models are built
    // for.
    constexpr std::array<std::pair<std::int64_t, std::int64_t>, 14> ladder{{{7, 2},
                                                                            {32, 32},
                                                                            {2, 3},
                                                                            {64, 64},
                                                                            {128, 0},
                                                                            {224, 0},
                                                                            {256, 0},
                                                                            {384, 0},
                                                                            {512, 0},
                                                                            {640, 0},
                                                                            {1024, 0},
                                                                            {3000, 0},
                                                                            {16000, 0},
                                                                            {1, 0}}};
    constexpr std::array couplings{Coupling::none, Coupling::first_axes, Coupling::first_dynamic_axes,
                                   Coupling::same_position, Coupling::all};
    for (const std::int64_t batch : {3, 1}) {
      for (const auto& [least, step] : ladder) {
        for (const Coupling coupling : couplings) {
          if (try_first_call(coupling, spread(coupling, batch, least, step))) return true;
        }
        if (least == ladder[0].first && try_cautious_values(batch)) return true;
        // The constants near a node that only needs a larger input would make it needlessly large.
        if (least == ladder[3].first && try_baked_sizes()) return true;
      }
    }
    return false;
  }

  bool try_cautious_values(std::int64_t batch) {
    if (std::ranges::none_of(plan_.inputs, [](const Input& input) { return is_integer(input.dtype()); })) return false;
    for (const Caution caution : {Caution::zero_integers, Caution::integers_of_one}) {
      trials_.caution = caution;
      if (try_first_call(Coupling::none, spread(Coupling::none, batch, 7, 2)) ||
          try_first_call(Coupling::same_position, spread(Coupling::same_position, batch, 7, 2)))
        return true;
    }
    trials_.caution = Caution::none;
    return false;
  }

  /// An export that has kept its example's sizes runs at those, and the constants near the failing node hold them.
  bool try_baked_sizes() {
    constexpr std::size_t most_sizes = 5;
    constexpr std::size_t most_combinations = 125;
    std::vector<std::int64_t> near_node =
        first_refusal_ ? plan_.outline.sizes_near(first_refusal_->error.place) : std::vector<std::int64_t>();
    near_node.resize(std::min(near_node.size(), most_sizes));
    const std::vector<std::int64_t> usual = spread(Coupling::first_axes, 3, 7, 2);
    // The digits of `number` choose for each group: 0 is its usual size. So few axes are changed before many are.
    for (std::size_t number = 1; !near_node.empty() && number < most_combinations; ++number) {
      std::vector<std::int64_t> choice = usual;
      std::size_t digits = number;
      for (std::int64_t& size : choice) {
        if (const std::size_t digit = digits % (near_node.size() + 1); digit > 0) size = near_node[digit - 1];
        digits /= near_node.size() + 1;
      }
      if (digits > 0) break;
      if (try_first_call(Coupling::first_axes, choice)) return true;
    }
    return false;
  }

  Trials& trials_;
  const Plan& plan_;
  runtime::Stopwatch watch_;
  std::set<std::pair<Caution, Sizes>> tried_;
  std::optional<AxisTrial::Refusal> first_refusal_;
  std::vector<std::int64_t> choice_;
};

}  // namespace onnxprobe::detail::inputs
