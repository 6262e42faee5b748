#pragma once

// Holds one output to its gates over several calls together.

#include <algorithm>
#include <cstddef>
#include <onnxprobe/compare/quality/sums.hpp>
#include <onnxprobe/judge/gates.hpp>
#include <vector>

namespace onnxprobe::detail::judge {

struct PooledSums {
  struct Part {
    std::size_t call;
    compare::QualitySums sums;
  };

  /// A call without elements is left out.
  void add(std::size_t call, const compare::QualitySums& sums) {
    if (sums.count == 0) return;
    parts.push_back({call, sums});
    all.add(sums);
  }

  /// An output that is given no limit must be nearer than zeros.
  [[nodiscard]] Quality judged(const Tolerance& given, bool with_kl) const {
    Quality quality = all.figures(with_kl);
    quality.gate_failure = compare::gate_failure(all, quality, given);
    if (!sets_limit(given)) hold_to_zeros(quality);
    if (quality.gate_failure.empty() && (given.min_snr || !sets_limit(given))) refuse_loud_minority(given, quality);
    return quality;
  }

  std::vector<Part> parts;
  compare::QualitySums all;

 private:
  /// One call with large values would carry the SNR of all.
  void refuse_loud_minority(const Tolerance& given, Quality& quality) const {
    const double least_snr = given.min_snr ? std::min(0.0, *given.min_snr) : 0;
    const auto lost =
        std::ranges::count_if(parts, [&](const Part& part) { return part.sums.figures(false).snr_db <= least_snr; });
    if (2 * lost > std::ssize(parts))
      quality.gate_failure =
          concat("in ", lost, " of ", parts.size(), " calls it is no nearer to the reference than zeros would be");
  }
};

}  // namespace onnxprobe::detail::judge
