#pragma once

#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/summary.hpp>
#include <optional>

/// A Tolerance, but for its gates, which must be made in the file whose kernels are to run.
struct Demands {
  std::optional<double> atol = {};
  std::optional<double> rtol = {};
  std::optional<double> quantile = {};
  bool equal_nan = true;
  std::optional<double> min_snr = {};
  std::optional<double> max_kl = {};
};

struct Answers {
  bool close;
  bool assertion_holds;
  onnxprobe::Report report;
};

/// The library, as one file compiled it.
struct Build {
  Answers (*judge)(const onnxprobe::TensorView& expected, const onnxprobe::TensorView& actual, const Demands& demands);
  bool (*numbers_equal)(const float& expected, const float& actual);
  onnxprobe::Summary (*summarize)(const onnxprobe::TensorView& tensor);
};

Build strict_build();
Build fast_math_build();
