#pragma once

// Runs the reference on a data set. The trusted engine is unoptimised, and may take twice as long. So the optimised one
// takes over the calls of each shape, once it has given the same outputs for one of them.

#include <cstddef>
#include <memory>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <set>
#include <string>
#include <utility>

namespace onnxprobe::detail::costs {

class ReferenceRuns {
 public:
  ReferenceRuns(judge::Feeder trusted, const Runtime& optimized, std::size_t calls) : trusted_(std::move(trusted)) {
    // Fewer calls do not repay a second load.
    constexpr std::size_t fewest_calls = 64;
    const judge::Subject& reference = trusted_.subject;
    const RuntimeInfo fast = optimized.info();
    const RuntimeInfo slow = reference.engine.info();
    if (calls >= fewest_calls && fast.name == slow.name && fast.provider == slow.provider)
      fast_ = std::make_unique<judge::Subject>(optimized, reference.file, reference.workspace);
  }

  /// @throws Error if the call does not run on the trusted engine.
  judge::Outcome run(const Recording& recorded) {
    const Recording call{recorded.name, recorded.inputs};
    const std::string shapes = fast_ ? string_type(call.inputs, {.with_shape = true}) : "";
    if (fast_ && verified_.contains(shapes)) {
      judge::Outcome quick = trusted_.for_edited(*fast_).run(call, trusted_.order);
      if (!quick.failure) return quick;
    }
    judge::Outcome outcome = trusted_.run_in_best_order(call);
    if (outcome.failure) throw Error(*outcome.failure);
    if (!fast_) return outcome;
    const judge::Result other = fast_->run(outcome.trial.feeds);
    if (other.failure || !judge::is_same(outcome.trial.outputs, other.outputs)) fast_.reset();
    verified_.insert(shapes);
    return outcome;
  }

 private:
  judge::Feeder trusted_;
  /// Null once it has disagreed.
  std::unique_ptr<judge::Subject> fast_;
  std::set<std::string> verified_;
};

}  // namespace onnxprobe::detail::costs
