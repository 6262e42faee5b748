#pragma once

// One step of solving for a number of a model, from what two values of it make of a tensor.

#include <onnxprobe/trace/floor.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

/// The share of the way from `from` to `to` at which a line through them comes nearest to `goal`. It is not finite if
/// the two are equal.
inline double best_share(const Tensor& from, const Tensor& to, const Tensor& goal) {
  std::vector<double> way(static_cast<std::size_t>(from.count()));
  for_each_pair(from, to,
                [&](std::size_t i, double start, double end) { way[i] = is_finite(end - start) ? end - start : 0; });
  double along = 0;
  double length = 0;
  for_each_pair(from, goal, [&](std::size_t i, double start, double wanted) {
    along += way[i] == 0 ? 0 : way[i] * (wanted - start);
    length += way[i] * way[i];
  });
  return length > 0 ? along / length : infinity;
}

}  // namespace onnxprobe::detail::trace
