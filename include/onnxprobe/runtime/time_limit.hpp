#pragma once

// Bounds the time of a trial: a run on inputs, or of a graph, that an experiment has made up.
//
// Only an engine in a Worker can be stopped. The run then fails with the code "trial_timeout", which says nothing about
// the model. A worker that has a timeout of its own keeps to that.

#include <chrono>
#include <optional>
#include <utility>

namespace onnxprobe::detail::runtime {

using Seconds = std::chrono::duration<double>;

/// While it lives, it holds for each run that this thread starts.
class TimeLimit {
 public:
  explicit TimeLimit(std::optional<Seconds> limit) : before_(std::exchange(current(), limit)) {}
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit() { current() = before_; }

  /// A trial may have larger inputs than the ordinary run and lack the optimiser, and the machine may be busy.
  static Seconds after(Seconds ordinary_run) {
    constexpr Seconds least{10};
    constexpr double times_the_ordinary = 100;
    return least + times_the_ordinary * ordinary_run;
  }

  static std::optional<Seconds>& current() {
    static thread_local std::optional<Seconds> limit;
    return limit;
  }

 private:
  std::optional<Seconds> before_;
};

class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace onnxprobe::detail::runtime
