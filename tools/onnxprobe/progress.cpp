#include "progress.hpp"

#include <chrono>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/interruption.hpp>
#include <utility>

#include "platform/system.hpp"

namespace onnxprobe::cli {
namespace {

struct RunSoFar {
  using Clock = std::chrono::steady_clock;

  void clear_line() const {
    if (is_on_terminal) std::cerr << "\r\x1b[K";
  }

  void show_failure() {
    // A quicker run prints its report before anyone could act on this line.
    constexpr std::chrono::seconds long_run{1};
    if (verdict != Verdict::different || Clock::now() - start < long_run || std::exchange(has_shown_failure, true))
      return;
    clear_line();
    std::cerr << "DIFFERENT: " << known << "; the report follows\n";
  }

  std::mutex mutex;
  bool is_on_terminal = is_terminal(stderr);
  Clock::time_point start = Clock::now();
  Clock::time_point last_line = start;
  Verdict verdict = Verdict::inconclusive;
  std::string known;
  std::string step;
  bool has_shown_failure = false;
};

/// Never destroyed, because the thread that watches for signals outlives `main`.
RunSoFar& run_so_far() {
  static auto* const run = new RunSoFar;
  return *run;
}

}  // namespace

void show_progress(const std::string& text) {
  wait_if_interrupted();
  RunSoFar& run = run_so_far();
  const std::lock_guard lock(run.mutex);
  run.step = printable(text, 75);
  if (!text.empty()) run.show_failure();
  if (run.is_on_terminal) {
    std::cerr << '\r' << run.step << "\x1b[K" << std::flush;
  } else if (!text.empty() && RunSoFar::Clock::now() - run.last_line >= std::chrono::seconds(10)) {
    std::cerr << run.step << '\n';
    run.last_line = RunSoFar::Clock::now();
  }
}

void show_interim(Verdict verdict, const std::string& text) {
  wait_if_interrupted();
  RunSoFar& run = run_so_far();
  const std::lock_guard lock(run.mutex);
  run.verdict = verdict;
  run.known = printable(text, 300);
  run.show_failure();
}

void show_interruption() {
  RunSoFar& run = run_so_far();
  const std::lock_guard lock(run.mutex);
  if (run.step.empty()) return;
  run.clear_line();
  const std::string verdict = run.known.empty()                   ? "nothing is known yet"
                              : run.verdict == Verdict::different ? "DIFFERENT: " + run.known
                                                                  : run.known;
  std::cerr << "interrupted (" << run.step << ")\nso far: " << verdict << '\n';
}

}  // namespace onnxprobe::cli
