#pragma once

// The rounding floor of PyTorch's recorded operators. They cannot be run again with noise, so it is worked out: each
// operator adds a rounding of its own to the relative error of its inputs.

#include <algorithm>
#include <cmath>
#include <onnxprobe/port/lineage.hpp>
#include <onnxprobe/trace/floor.hpp>
#include <onnxprobe/trace/jitter_options.hpp>
#include <vector>

namespace onnxprobe::detail::port {

/// The root mean square of the elements that are finite, and no masks.
inline double size_of(const Tensor& tensor) {
  double squares = 0;
  double count = 0;
  for_each_block(trace::as_real(tensor).view(), [&](std::span<const double> values) {
    for (const double value : values) {
      if (!is_finite(value) || value < trace::mask_below) continue;
      squares += value * value;
      ++count;
    }
  });
  return count > 0 ? std::sqrt(squares / count) : 0;
}

class FloorEstimate {
 public:
  /// Each operator rounds at least as `computed_in` does.
  FloorEstimate(Reference& reference, DType computed_in)
      : reference_(reference), graph_(reference.graph), errors_(graph_.values.size()), sizes_(errors_.size()) {
    for (Id id = 0; id < sizes_.size(); ++id)
      sizes_[id] = reference.value(id).is_float() ? size_of(reference.value(id).tensor()) : 0;
    for (const graph::Node& node : graph_.nodes) {
      for (const Id id : node.outputs) errors_[id] = error_of(node, id, computed_in);
    }
  }

  /// An element's noise is a share of its own size and of its row's, since a sum that cancels keeps its terms' error.
  [[nodiscard]] Tensor noise_of(Id id) const {
    const Tensor tensor = trace::as_real(reference_.value(id).tensor());
    const Shape shape = trace::without_ones(tensor.shape());
    const std::int64_t width = shape.empty() ? 1 : shape[shape.size() - 1];
    const Tensor rows = reshaped(tensor, {tensor.count() / width, width});
    std::vector<float> noise;
    for (std::int64_t row = 0; row < rows.shape()[0]; ++row) {
      const Tensor values = trace::slab(rows, 0, row, 1);
      const double size = std::max(size_of(values), sizes_[id] / 2);
      for_each_block(values.view(), [&](std::span<const double> block) {
        for (const double value : block)
          noise.push_back(static_cast<float>(errors_[id] * (is_finite(value) ? std::max(size, std::abs(value)) : 0)));
      });
    }
    return {std::move(noise), tensor.shape()};
  }

 private:
  /// How many terms each element of the result adds up.
  [[nodiscard]] double terms_of(const graph::Node& node, const std::string& job) const {
    if (node.inputs.size() < 2 || !is_among(job, {"matmul", "conv"})) return 1;
    const bool has_bias_first = job == "matmul" && node.inputs.size() > 2;
    const trace::Kept& data = reference_.value(node.inputs[has_bias_first ? 1 : 0]);
    const trace::Kept& filters = reference_.value(node.inputs[1]);
    if (job == "conv" && filters.count() > 0)
      return static_cast<double>(filters.count()) / static_cast<double>(filters.shape()[0]);
    if (data.count() == 0 || data.shape().size() < 2) return 1;
    return static_cast<double>(data.shape()[job == "conv" ? 1 : data.shape().size() - 1]);
  }

  /// Relative to the tensor's size. Errors that reach an operator on two ways are mostly the same error, so the larger
  /// one counts, unless they are added.
  [[nodiscard]] double error_of(const graph::Node& node, Id id, DType computed_in) const {
    const std::string job = graph::job_of(node.op());
    double relative = 0;
    double absolute = 0;
    for (const Id input : node.inputs) {
      relative = std::max(relative, errors_[input]);
      absolute = std::hypot(absolute, errors_[input] * sizes_[input]);
    }
    const trace::Kept& value = reference_.value(id);
    if (value && !value.is_float()) return 0;
    const double rounding = trace::roundoff(trace::coarser(value ? value.dtype() : DType::float32, computed_in)) / 2;
    if (only_moves(node)) return job == "cast" ? std::max(relative, rounding) : relative;
    if (is_among(job, {"add", "sub", "sin", "cos"}) && sizes_[id] > 0) relative = absolute / sizes_[id];
    double steps = std::sqrt(1 + terms_of(node, job) / trace::terms_for_one_step);
    // An exponential turns the absolute error of its argument into a relative one.
    if (is_among(job, {"softmax", "exp"})) steps = std::max(steps, sizes_[node.inputs.at(0)]);
    if (job.find("attention") != std::string::npos && node.inputs.size() > 1)
      steps = std::max(2.0, sizes_[node.inputs[0]] * sizes_[node.inputs[1]]);
    return std::hypot(relative, steps * rounding);
  }

  Reference& reference_;
  const Graph& graph_;
  std::vector<double> errors_;
  std::vector<double> sizes_;
};

}  // namespace onnxprobe::detail::port
