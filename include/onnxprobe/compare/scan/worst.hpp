#pragma once

// A scan remembers only which blocks had the largest errors. This reads those again by the exact rule, to name
// elements.

#include <algorithm>
#include <array>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/scan/totals.hpp>
#include <onnxprobe/core/string_type.hpp>

namespace onnxprobe::detail::compare {

inline std::int64_t ravel(const Shape& index, const Shape& shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

/// Replaces the lanes' rounded maxima with the exact errors of the blocks that hold them.
ONNXPROBE_DETAIL_NOINLINE inline void fill_largest_errors(const Pairing& pairing, const Totals& totals,
                                                          LeafReport& leaf) {
  const Stretch* done = nullptr;
  for (const Peak* peak : {&totals.max_abs, &totals.max_rel}) {
    if (totals.max_abs.value <= 0 || (done != nullptr && done->is(peak->stretch))) continue;
    done = &peak->stretch;
    pairing.judge_each(peak->stretch, [&](const Judged& pair, std::int64_t /*position*/) {
      if (!pair.finite()) return;
      leaf.max_abs = std::max(leaf.max_abs, pair.error);
      if (pair.magnitude != 0) leaf.max_rel = std::max(leaf.max_rel, pair.error / pair.magnitude);
    });
  }
}

/// The least atol that makes the exact rule, with its rounding, accept the pair.
inline double atol_for(const Judged& pair, const Limits& limits) {
  const ScaledPair scaled = without_overflow(pair);
  const double relative = limits.relative(scaled.magnitude);
  // The error of two 64-bit integers may have been rounded down.
  const double error = scaled.error < exact_integer_limit ? scaled.error : std::nextafter(scaled.error, infinity);
  double atol = std::max(error - relative, 0.0);
  while (atol + relative < error) atol = std::nextafter(atol, infinity);
  return atol * scaled.scale;
}

/// Fills `worst` and `atol_needed` of a leaf that has mismatches.
ONNXPROBE_DETAIL_RARE inline void fill_worst(const Pairing& pairing, const Totals& totals, LeafReport& leaf) {
  struct Candidate {
    double excess = -1;
    std::int64_t position = 0;
    double error = 0;
    double allowed = 0;
  };
  const Limits& limits = pairing.limits();
  const Shape& shape = pairing.expected().shape();
  std::array<Candidate, worst_count> worst;
  // This much covers the blocks that are not read again.
  double atol = std::nextafter(totals.worst_blocks.back().value, infinity);
  for (std::size_t block = 0; block < worst_count && totals.worst_blocks[block].value >= 0; ++block) {
    pairing.judge_each(totals.worst_blocks[block].stretch, [&](const Judged& pair, std::int64_t visited) {
      if (pair.match) return;
      if (pair.finite()) atol = std::max(atol, atol_for(pair, limits));
      const double excess = excess_of(pair, limits);
      if (excess < worst.back().excess) return;
      Candidate next{excess, ravel(pairing.index_of(visited), shape), pair.error,
                     pair.finite() ? limits.allowed(pair.magnitude) : 0};
      for (Candidate& held : worst) {
        if (next.excess > held.excess || (next.excess == held.excess && next.position < held.position))
          std::swap(next, held);
      }
    });
  }
  std::size_t count = 0;
  while (count < worst_count && worst[count].excess >= 0) ++count;
  // This compiles several times quicker than growing the vector.
  std::vector<WorstElement>(count).swap(leaf.worst);
  for (std::size_t i = 0; i < count; ++i) {
    const Candidate& found = worst[i];
    WorstElement& element = leaf.worst[i];
    element.index = unravel(found.position, shape);
    element.expected = element_text(pairing.expected(), found.position);
    element.actual = element_text(pairing.actual(), found.position);
    element.error = found.error;
    element.allowed = found.allowed;
  }
  const bool has_tolerance = !must_be_equal(pairing.expected().dtype(), pairing.actual().dtype());
  if (has_tolerance && leaf.non_finite_mismatches == 0) leaf.atol_needed = atol;
}

}  // namespace onnxprobe::detail::compare
