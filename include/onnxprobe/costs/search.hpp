#pragma once

// Finds what each unit costs at the output, and which few are best restored, by trying them.

#include <functional>
#include <map>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/costs/switchboard.hpp>
#include <onnxprobe/trace/fewest.hpp>
#include <vector>

namespace onnxprobe::detail::costs {

struct Score {
  double loss = 0;
  bool passes = false;
};

/// How many trials a search may spend.
struct Effort {
  /// On the costs: in all, on the noisiest units alone, and on the first groups of the rest.
  std::size_t trials;
  std::size_t alone;
  std::size_t groups;
  /// The units that each careful step of the list tries.
  std::size_t rivals;
};

/// For trials that only run a model, and for those that must load it too.
inline constexpr Effort effort_of_runs{128, 32, 24, 10};
inline constexpr Effort effort_of_loads{48, 8, 12, 2};

class Search {
 public:
  using Try = std::function<Score(const Restored&)>;

  /// `open` are the units to choose among, and `base` those that are restored in any case.
  Search(std::vector<Unit>& units, std::vector<std::size_t> open, Restored base, Try attempt, Effort effort)
      : units_(units), open_(std::move(open)), base_(std::move(base)), try_(std::move(attempt)), effort_(effort) {}

  /// The noisiest units are tried alone. A large error of its own may never reach the output, though, and a small one
  /// may grow. So the rest are tried in groups, and the groups that gain most are halved.
  void measure_costs() {
    std::vector<std::size_t> rest = open_;
    sort_by(rest, [&](std::size_t unit) { return units_[unit].figures.row_cosine; });
    const std::size_t alone = rest.size() <= effort_.trials ? rest.size() : effort_.alone;
    for (std::size_t i = 0; i < alone; ++i) measure({rest[i]});
    rest.erase(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(alone));
    std::ranges::sort(rest);
    std::multimap<double, std::vector<std::size_t>, std::greater<>> groups;
    const auto split = [&](std::span<const std::size_t> whole, std::size_t parts) {
      for (std::size_t part = 0; part < parts; ++part) {
        const std::vector group(whole.begin() + static_cast<std::ptrdiff_t>(whole.size() * part / parts),
                                whole.begin() + static_cast<std::ptrdiff_t>(whole.size() * (part + 1) / parts));
        const double gain = group.empty() ? 0 : measure(group);
        if (group.size() > 1) groups.emplace(gain, group);
      }
    };
    split(rest, effort_.groups);
    while (!groups.empty() && scores_.size() < effort_.trials) split(groups.extract(groups.begin()).mapped(), 2);
  }

  /// Adds the unit that gains most, one after another, until there are `most` or the list `suffices`.
  /// @return The units in that order.
  std::vector<std::size_t> choose(std::size_t most,
                                  const std::function<bool(const std::vector<std::size_t>&)>& suffices) {
    // Each careful step tries several units. Longer lists go on by the costs that were measured, in growing strides.
    constexpr std::size_t careful_steps = 10;

    std::vector<std::size_t> chosen;
    std::vector<std::size_t> left = open_;
    sort_by(left, [&](std::size_t unit) { return -units_[unit].figures.cost.value_or(0); });
    steps.push_back({base_.size(), score(chosen).loss});
    while (chosen.size() < most && !left.empty() && !suffices(chosen)) {
      const bool is_careful = chosen.size() < careful_steps;
      if (is_careful) {
        const auto tried = std::span(left).first(std::min(left.size(), effort_.rivals));
        const auto loss_with = [&](std::size_t unit) {
          std::vector<std::size_t> more = chosen;
          more.push_back(unit);
          return score(more).loss;
        };
        const auto best = std::ranges::min_element(tried, {}, loss_with);
        std::rotate(tried.begin(), best, best + 1);
      }
      const auto stride = static_cast<std::ptrdiff_t>(
          std::min({is_careful ? 1 : chosen.size() / 4, left.size(), most - chosen.size()}));
      chosen.insert(chosen.end(), left.begin(), left.begin() + stride);
      left.erase(left.begin(), left.begin() + stride);
      steps.push_back({base_.size() + chosen.size(), score(chosen).loss});
    }
    if (!suffices(chosen)) return chosen;
    constexpr std::size_t most_trials = 32;
    return trace::fewest_needed(chosen, suffices, most_trials);
  }

  Score score(const std::vector<std::size_t>& more) {
    Restored restored = base_;
    restored.insert(more.begin(), more.end());
    const auto known = scores_.find(restored);
    return known != scores_.end() ? known->second : scores_[restored] = try_(restored);
  }

  std::vector<PrecisionStep> steps;

 private:
  /// @return The share of the loss that goes with the group restored.
  double measure(const std::vector<std::size_t>& group) {
    const double before = score({}).loss;
    const double after = score(group).loss;
    const double gain = before == after || before == 0 ? 0
                        : is_infinite(before)          ? 1
                                                       : std::max(1 - after / before, -1.0);
    for (const std::size_t unit : group) {
      units_[unit].figures.cost = gain / static_cast<double>(group.size());
      units_[unit].figures.group_size = group.size();
    }
    return gain;
  }

  std::vector<Unit>& units_;

  std::vector<std::size_t> open_;
  Restored base_;
  Try try_;
  Effort effort_;
  std::map<Restored, Score> scores_;
};

}  // namespace onnxprobe::detail::costs
