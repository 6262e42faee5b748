#pragma once

#include <cstdint>
#include <vector>

struct Judgement {
  bool close;
  std::int64_t mismatches;
  /// The address of the kernel that ran.
  std::uintptr_t kernel;
};

using Judge = Judgement(const std::vector<float>& expected, const std::vector<float>& actual, double rtol);

Judge judge_on_x86_64;
Judge judge_on_x86_64_v3;
