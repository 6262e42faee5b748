#pragma once

// For the tests that run models on ONNX Runtime.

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

/// The codes, each after a space.
inline std::string codes_of(const std::vector<op::Finding>& findings) {
  std::string text;
  for (const op::Finding& finding : findings) text += " " + finding.code;
  return text;
}

/// `function` of each element, computed in float64 and rounded once.
template <class Function>
op::Tensor each_of(const op::Value& tensor, const Function& function) {
  const float* elements = tensor.tensor().data<float>();
  std::vector<float> results(elements, elements + tensor.tensor().count());
  for (float& result : results) result = static_cast<float>(function(static_cast<double>(result)));
  return {std::move(results), tensor.tensor().shape()};
}

/// Stands for an engine with a wrong fusion: a Relu goes wrong unless its result is an output. Its one lower level is
/// right.
struct BadOptimizer {
  bool fails_to_load = false;

  [[nodiscard]] auto load(onnx::ModelProto model, const std::filesystem::path& folder) const {
    for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
      const auto is_result = [&](const onnx::ValueInfoProto& value) { return value.name() == node.output(0); };
      if (node.op_type() != "Relu" || std::ranges::any_of(model.graph().output(), is_result)) continue;
      if (fails_to_load) throw std::runtime_error("the fusion failed");
      node.set_op_type("Abs");
    }
    return [session = runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
  }

  [[nodiscard]] static std::vector<std::pair<std::string, op::Runtime>> lower_optimization_levels() {
    return {{"plain", runtime()}};
  }
};

}  // namespace test
