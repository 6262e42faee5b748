#pragma once

// Foresees what an engine that adds in float16 makes of a node's sums.
//
// WebGPU's provider is the model. It adds the terms of a product one by one, so that a large sum swallows small terms.
// Its reductions add in a tree, which loses little, but their total and their count must fit float16.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/executor.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <optional>
#include <utility>

namespace onnxprobe::detail::trace {

/// The least size that rounds to infinity; the largest float16 is 65504.
inline constexpr double float16_limit = 65520;

inline bool is_float16(const Value& value) { return value.is_tensor() && value.tensor().dtype() == DType::float16; }

struct LossySum {
  graph::Site site;
  std::int64_t terms;
  /// As a share of the results; infinite if the sum or its count overflows.
  double error;
};

/// The two factors of one term of one result. Each result is given by two numbers that may be any.
using Factors = std::function<std::pair<double, double>(std::int64_t row, std::int64_t column, std::int64_t term)>;

/// The error of adding the terms one by one in float16, in a sample of the results.
inline double error_of_running_sums(std::int64_t terms, const Factors& factors) {
  constexpr std::int64_t samples = 48;
  const auto rounded = [](double number) {
    return static_cast<double>(static_cast<float>(Eigen::half(static_cast<float>(number))));
  };
  double errors = 0;
  double sizes = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    // Primes, so that the samples spread over any number of rows and columns.
    const std::int64_t row = sample * 7919;
    const std::int64_t column = sample * 104729 + sample / 7;
    double exact = 0;
    double narrow = 0;
    for (std::int64_t term = 0; term < terms; ++term) {
      const auto [left, right] = factors(row, column, term);
      exact += left * right;
      narrow = rounded(narrow + rounded(left * right));
    }
    if (!is_finite(exact) || std::abs(exact) >= float16_limit) continue;
    if (!is_finite(narrow)) return infinity;
    errors += (narrow - exact) * (narrow - exact);
    sizes += exact * exact;
  }
  return sizes > 0 ? std::sqrt(errors / sizes) : 0;
}

/// The number of terms of a MatMul, a Gemm or a Conv, and their factors; 0 terms for any other node.
inline std::pair<std::int64_t, Factors> terms_of_product(const onnx::NodeProto& node, const Tensor& left,
                                                         const Tensor& right) {
  const auto at = [](const Tensor& tensor, std::int64_t position) { return element_as(tensor.view(), position); };
  if (graph::is_op(node, "Conv")) {
    // Neighbours in a row stand in for a window: their values are alike, and only the error is wanted.
    const std::int64_t terms = right.count() / right.shape()[0];
    const std::int64_t window = terms / right.shape()[1];
    const std::int64_t plane = left.count() / left.shape()[0] / left.shape()[1];
    return {terms, [=](std::int64_t row, std::int64_t column, std::int64_t term) {
              return std::pair(at(left, term / window * plane + (row + term % window) % plane),
                               at(right, column % right.shape()[0] * terms + term));
            }};
  }
  if (!graph::is_any_op(node, {"Gemm", "MatMul"})) return {};
  const auto turned = [&](const Tensor& tensor, const char* flag) {
    return tensor.rank() == 2 && graph::integer_attribute(node, flag, 0) != 0 ? transposed(tensor, {1, 0}) : tensor;
  };
  const Tensor rows = turned(left, "transA");
  const Tensor columns = turned(right, "transB");
  const std::int64_t terms = rows.shape()[rows.rank() - 1];
  const std::int64_t width = columns.rank() == 1 ? 1 : columns.shape()[columns.rank() - 1];
  if (columns.count() < terms * width) return {};
  return {terms, [=](std::int64_t row, std::int64_t column, std::int64_t term) {
            return std::pair(at(rows, row % (rows.count() / terms) * terms + term),
                             at(columns, term * width + column % width));
          }};
}

/// Nothing unless the node computes in float16, and its sums would do harm.
inline std::optional<LossySum> lossy_sum(const graph::Node& node, const InputAt& input, const Value& result) {
  // Rounding in a deep float16 model stays below this, at 34 dB. Fewer terms than these cannot lose so much.
  constexpr double harmful = 0.02;
  constexpr std::int64_t fewest_terms = 256;
  const onnx::NodeProto& proto = *node.proto;
  if (!graph::has_trait(proto, graph::trait::sums) || !is_float16(result) || !is_float16(input(0)) ||
      result.tensor().count() == 0 || input(0).tensor().count() == 0)
    return std::nullopt;
  const Tensor first = input(0).tensor();
  if (is_float16(input(1)) && input(1).tensor().count() > 0) {
    const auto [terms, factors] = terms_of_product(proto, first, input(1).tensor());
    const double error = terms < fewest_terms ? 0 : error_of_running_sums(terms, factors);
    return error > harmful ? std::optional(LossySum{node.site, terms, error}) : std::nullopt;
  }
  const bool is_mean = graph::is_any_op(proto, {"GlobalAveragePool", "ReduceMean"});
  const bool is_softmax = graph::is_op(proto, "Softmax") && graph::integer_attribute(proto, "axis", -1) == -1;
  if (!is_mean && !is_softmax && !graph::is_op(proto, "ReduceL2")) return std::nullopt;
  const std::int64_t terms = is_softmax ? first.shape()[first.rank() - 1] : first.count() / result.tensor().count();
  const Summary results = summarize(result.tensor().view());
  const double largest = std::max(results.max, -results.min);
  if (!is_finite(largest)) return std::nullopt;
  // A Softmax adds exponentials whose largest is 1, so their sum is one over its largest result.
  const double total = is_softmax ? 1 / largest
                       : is_mean  ? std::max(largest, 1.0) * static_cast<double>(terms)
                                  : largest * largest;
  return total >= float16_limit ? std::optional(LossySum{node.site, terms, infinity}) : std::nullopt;
}

}  // namespace onnxprobe::detail::trace
