#pragma once

// Measures work as a multiple of a baseline. The two alternate, so that a machine whose speed drifts treats both alike.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

template <class Work>
double seconds(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  benchmark::ClobberMemory();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// Reports the time of `work`, and the counters `ratio` (the median over the rounds) and `limit` (the target, if any).
template <class Baseline, class Work>
void measure(benchmark::State& state, double limit, Baseline&& baseline, Work&& work) {
  std::vector<double> ratios;
  for ([[maybe_unused]] const auto round : state) {
    const double base = seconds(baseline);
    const double time = seconds(work);
    state.SetIterationTime(time);
    ratios.push_back(time / base);
  }
  state.counters["ratio"] = median(ratios);
  if (limit > 0) state.counters["limit"] = limit;
}

/// Registers `body(state)`, which calls `measure`, for a fixed number of rounds.
template <class Body>
void add(const char* name, int rounds, Body body) {
  benchmark::RegisterBenchmark(name, body)->Iterations(rounds)->UseManualTime()->Unit(benchmark::kMillisecond);
}

inline int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace bench
