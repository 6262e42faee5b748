// Compiled once for each processor, with PART as the function's name.

#include <onnxprobe/compare.hpp>

#include "mixed.hpp"

namespace op = onnxprobe;

Judgement PART(const std::vector<float>& expected, const std::vector<float>& actual, double rtol) {
  const op::Tolerance tolerance{.atol = 1e-7, .rtol = rtol};
  return {
      op::all_close(expected, actual, tolerance), op::compare(expected, actual, tolerance).leaves[0].mismatches,
      reinterpret_cast<std::uintptr_t>(&op::detail::compare::BlockScan<op::detail::compare::Lanes<float>>::measure)};
}
