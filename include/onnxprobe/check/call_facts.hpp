#pragma once

// What explaining a check needs to remember of each call, once its tensors are gone.

#include <algorithm>

#include <filesystem>
#include <map>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/graph/mapping/pairing.hpp>
#include <onnxprobe/store/tensor_writer.hpp>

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
  bool threw_when_recorded = false;
  /// What the experiments made of a call that fails. A dependence on the batch may yet be a baked size.
  enum class Examination : std::uint8_t { none, inconclusive, batch, explained } examination = Examination::none;
  std::vector<Contribution> contributions = {};

  [[nodiscard]] bool ran_wrong() const { return !call.error && call.verdict() == Verdict::different; }

  [[nodiscard]] bool has_wrong_shape() const {
    return std::any_of(call.report.leaves.begin(), call.report.leaves.end(),
                       [](const LeafReport& leaf) { return leaf.problem == Problem::shape; });
  }

  [[nodiscard]] std::string label() const { return judge::call_label(call.name); }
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

/// `inputs` are the model's.
inline CallFacts facts_of(const CallOutcome& outcome, const std::vector<ValueInfo>& inputs) {
  const judge::Trial& trial = outcome.trial;
  CallFacts facts{outcome.call, tensor_shapes(trial.feeds), tensor_shapes(trial.outputs)};
  facts.threw_when_recorded = outcome.threw_when_recorded;
  facts.contributions = outcome.contributions;
  for (const ValueInfo& input : inputs) {
    const Value* feed = trial.feeds.find(input.name);
    if (feed != nullptr && graph::matching::fit_of(*feed, input) != graph::matching::Fit::exact)
      facts.feeds_fit = false;
  }
  for (const LeafReport& leaf : outcome.call.report.leaves) {
    if (leaf.match()) continue;
    // A shape that the recording does not share says nothing against the declared one.
    const auto output = judge::output_leaf(trial, leaf.path);
    if (output && leaf.problem == Problem::shape) facts.output_shapes.erase(output->name);
  }
  return facts;
}

}  // namespace onnxprobe::detail::check
