#pragma once

// What explaining a check needs to remember of each call, once its tensors are gone.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <onnxprobe/trace/floor.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

using ShapesByName = std::map<std::string, Shape>;

/// A recorded argument that the model never reads.
struct IgnoredArgument {
  /// Equal for equal values, and for a number or a string fit to be shown.
  std::string digest = "absent";
  bool is_tensor = false;
};

struct CallFacts {
  CallReport call = {};
  ShapesByName input_shapes = {};
  ShapesByName output_shapes = {};
  /// By path.
  std::map<std::string, IgnoredArgument> ignored = {};
  /// Every feed has the dtype and the shape that the model declares.
  bool feeds_fit = true;
  /// An output has another shape, or is far off in every row.
  bool far_off = false;
  /// What the experiments made of a call that fails. A dependence on the batch may yet be a baked size.
  enum class Examination : std::uint8_t { none, inconclusive, batch, explained } examination = Examination::none;

  [[nodiscard]] bool ran_wrong() const { return !call.error && !call.match(); }

  [[nodiscard]] bool has_wrong_shape() const {
    return std::any_of(call.report.leaves.begin(), call.report.leaves.end(),
                       [](const LeafReport& leaf) { return leaf.problem == Problem::shape; });
  }

  [[nodiscard]] std::string label() const { return call_label(call.name); }
};

inline ShapesByName tensor_shapes(const Value& flat) {
  ShapesByName shapes;
  for (std::size_t i = 0; i < flat.size(); ++i) {
    if (flat.items()[i].is_tensor()) shapes.emplace(flat.key(i).str(), flat.items()[i].tensor().shape());
  }
  return shapes;
}

inline IgnoredArgument ignored_argument(const Value& value) {
  if (value.is_none()) return {};
  if (is_container(value)) return {describe(value), true};
  const TensorView& tensor = value.tensor().view();
  if (tensor.count() == 1) return {printable(element_text(tensor, 0), 1000), value.is_tensor()};
  std::size_t hash = 0;
  const auto mix = [&](std::string_view bytes) { hash = hash * 31 + std::hash<std::string_view>{}(bytes); };
  if (tensor.dtype() == DType::string) {
    for (std::int64_t i = 0; i < tensor.count(); ++i) mix(string_at(tensor, i));
  } else {
    store::stream_elements(tensor, mix);
  }
  return {concat(describe(value), " #", hash), true};
}

/// Whether each row along the last axis has an element that differs; of a vector, each element.
inline bool differs_in_every_row(const LeafReport& leaf, const Tensor& expected, const Tensor& actual) {
  const auto length = static_cast<std::size_t>(expected.rank() < 2 ? 1 : expected.shape()[expected.rank() - 1]);
  std::vector<bool> differs(static_cast<std::size_t>(trace::as_real(expected).count()) / length);
  const double atol = std::max(leaf.atol, leaf.floor ? trace::floor_margin * leaf.floor->rms : 0);
  trace::for_each_pair(expected, actual, [&](std::size_t i, double wanted, double got) {
    if (wanted != got && !(std::abs(got - wanted) <= atol + leaf.rtol * std::abs(wanted))) differs[i / length] = true;
  });
  return std::find(differs.begin(), differs.end(), false) == differs.end();
}

/// The other side of a branch changes the shape, or every row by much. A scatter, a mask or a top-k changes some rows.
inline bool is_far_off(const LeafReport& leaf, const Trial& trial) {
  constexpr double share_of_largest_value = 0.01;
  constexpr double times_the_tolerance = 10;
  const auto output = output_leaf(trial, leaf.path);
  if (!output || leaf.problem != Problem::values || leaf.expected.dtype == DType::string)
    return leaf.problem == Problem::shape;
  const Tensor expected = output->in(trial.expected).tensor();
  const Summary values = summarize(expected.view());
  const double scale = std::max(std::abs(values.min), std::abs(values.max));
  return leaf.max_abs >
             std::max(scale * share_of_largest_value, times_the_tolerance * (leaf.atol + leaf.rtol * scale)) &&
         is_complex(*leaf.expected.dtype) == is_complex(*leaf.actual.dtype) &&
         differs_in_every_row(leaf, expected, output->in(trial.outputs).tensor());
}

/// Some exporters keep an input for an argument that they have baked in, so one that no node reads counts too.
inline std::vector<Path> ignored_paths(const Mapping& inputs, const graph::NameSet& values_in_use) {
  std::vector<Path> paths = inputs.unused;
  for (const Link& link : inputs.links) {
    if (!values_in_use.contains(link.name)) paths.push_back(link.path);
  }
  return paths;
}

/// `inputs` are the model's.
inline CallFacts facts_of(const CallOutcome& outcome, const std::vector<ValueInfo>& inputs) {
  const Trial& trial = outcome.trial;
  CallFacts facts{outcome.call, tensor_shapes(trial.feeds), tensor_shapes(trial.outputs)};
  for (const ValueInfo& input : inputs) {
    const Value* feed = trial.feeds.find(input.name);
    if (feed != nullptr && graph::matching::fit_of(*feed, input) != graph::matching::Fit::exact)
      facts.feeds_fit = false;
  }
  for (const LeafReport& leaf : outcome.call.report.leaves) {
    if (leaf.match()) continue;
    facts.far_off = facts.far_off || is_far_off(leaf, trial);
    // A shape that the recording does not share says nothing against the declared one.
    const auto output = output_leaf(trial, leaf.path);
    if (output && leaf.problem == Problem::shape) facts.output_shapes.erase(output->name);
  }
  return facts;
}

}  // namespace onnxprobe::detail::check
