#pragma once

#include <doctest/doctest.h>

#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/verify.hpp>
#include <random>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace op = onnxprobe;

namespace test {

inline op::Runtime runtime() { return op::OnnxRuntime({.threads = 1}); }

inline op::Value random_tensor(const op::Shape& shape, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<float> elements(static_cast<std::size_t>(op::detail::checked_count(shape)));
  for (float& element : elements) element = static_cast<float>(random() % 4000) / 1000 - 2;
  return op::Tensor(std::move(elements), shape);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(contains(text, from));
  return text.replace(text.find(from), from.size(), to);
}

/// Locates the difference between two models in ONNX's text syntax.
inline op::LocateReport locate_texts(const std::string& reference, const std::string& candidate,
                                     const op::Value& inputs, const op::LocateOptions& options = {},
                                     const op::Runtime& engine = runtime()) {
  const TempFolder folder;
  return op::locate(engine, written(folder / "good.onnx", model_of(reference)),
                    written(folder / "bad.onnx", model_of(candidate)), {{.inputs = inputs}}, options);
}

inline std::string culprit_of(const op::LocateReport& report) {
  return report.culprit ? report.culprit->outputs.at(0) : "nobody";
}

}  // namespace test
