#pragma once

// Finds the fewest edits of a remedy that do.

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <onnxprobe/repair/exam.hpp>
#include <onnxprobe/repair/remedy.hpp>
#include <onnxprobe/trace/fewest.hpp>
#include <vector>

namespace onnxprobe::detail::repair {

class Chooser {
 public:
  Chooser(const Remedy& remedy, Exam& exam) : remedy_(remedy), exam_(exam) {}

  /// Those with which the model passes; or else those that bring it much nearer than the `loss` that it has; or none.
  Choice choose(double loss) {
    // Each trial loads the model.
    constexpr std::size_t most_trials = 32;
    // Another order of rounding moves a loss by less than this factor.
    constexpr double clearly = 1.25;
    std::vector<Choice> prefixes;
    for (std::size_t count = remedy_.likely;
         prefixes.empty() || (!trial(prefixes.back()).passes && prefixes.back().size() < remedy_.edits.size());
         count *= 2) {
      Choice& prefix = prefixes.emplace_back(std::min(count, remedy_.edits.size()));
      std::iota(prefix.begin(), prefix.end(), 0);
    }
    if (trial(prefixes.back()).passes) {
      if (remedy_.is_least && prefixes.size() == 1) return prefixes[0];
      return trace::fewest_needed(
          prefixes.back(), [&](const Choice& fewer) { return !fewer.empty() && trial(fewer).passes; }, most_trials);
    }
    const double least_loss =
        trial(std::ranges::min(prefixes, {}, [&](const Choice& prefix) { return trial(prefix).loss; })).loss;
    if (remedy_.undoes_faults && (is_finite(least_loss) || !is_finite(loss))) return prefixes.back();
    if (!(clearly * least_loss < loss)) return {};
    const auto gains_as_much = [&](const Choice& fewer) {
      return !fewer.empty() && trial(fewer).loss <= clearly * least_loss && trial(fewer).loss < loss;
    };
    return trace::fewest_needed(*std::ranges::find_if(prefixes, gains_as_much), gains_as_much, most_trials / 2);
  }

  [[nodiscard]] std::unique_ptr<judge::Subject> edited(const Choice& choice) const {
    return remedy_.model->finished(remedy_.patch_of(choice),
                                   remedy_.undoes_faults ? graph::Types::may_change : graph::Types::stay);
  }

  struct Trial {
    bool passes;
    double loss;
  };

  Trial trial(const Choice& choice) {
    if (!trials_.contains(choice)) {
      if (exam_.locating.on_progress)
        exam_.locating.on_progress(
            concat("trying ", counted(choice.size(), "edit"), " of the kind ", remedy_.edits[0].kind));
      const Grade grade = exam_.grade(*edited(choice), exam_.seen);
      trials_[choice] = {grade.passes, grade.loss};
      if (grade.failure) failure = grade.failure->cause;
    }
    return trials_.at(choice);
  }

  /// The engine's message, if some choice has left a model that does not run.
  std::string failure;

 private:
  const Remedy& remedy_;
  Exam& exam_;
  std::map<Choice, Trial> trials_;
};

}  // namespace onnxprobe::detail::repair
