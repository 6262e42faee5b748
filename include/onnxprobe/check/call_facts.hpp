#pragma once

// What explaining a check needs to remember of each call, once its tensors are gone.

#include <algorithm>
#include <cmath>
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
  /// The outputs differ by more than rounding could explain.
  bool far_off = false;

  [[nodiscard]] bool ran_wrong() const { return !call.error && !call.match(); }

  [[nodiscard]] bool has_wrong_shape() const {
    return std::any_of(call.report.leaves.begin(), call.report.leaves.end(),
                       [](const LeafReport& leaf) { return leaf.problem == Problem::shape; });
  }

  /// The recording's name without its folder.
  [[nodiscard]] std::string label() const {
    const std::string file = std::filesystem::path(call.name).filename().string();
    return call.name.empty() ? "a call" : printable(file.empty() ? call.name : file);
  }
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

/// A wrong shape, or an error that is both a hundredth of the largest recorded value and ten times what is allowed.
inline bool is_far_off(const LeafReport& leaf, const Value& recorded) {
  if (leaf.problem != Problem::values || leaf.expected.dtype == DType::string) return leaf.problem == Problem::shape;
  const Summary values = summarize(recorded.at(leaf.path).tensor().view());
  const double scale = std::max(std::abs(values.min), std::abs(values.max));
  return leaf.max_abs > std::max(scale / 100, 10 * (leaf.atol + leaf.rtol * scale));
}

/// `inputs` are the model's.
inline CallFacts facts_of(const CallOutcome& outcome, const Recording& recording,
                          const std::vector<ValueInfo>& inputs) {
  CallFacts facts{outcome.call, tensor_shapes(outcome.feeds), tensor_shapes(outcome.outputs)};
  for (const ValueInfo& input : inputs) {
    const Value* feed = outcome.feeds.find(input.name);
    if (feed != nullptr && graph::matching::fit_of(*feed, input) != graph::matching::Fit::exact)
      facts.feeds_fit = false;
  }
  const std::vector<LeafReport>& all = outcome.call.report.leaves;
  facts.far_off =
      std::any_of(all.begin(), all.end(), [&](const auto& leaf) { return is_far_off(leaf, recording.outputs); });
  return facts;
}

/// Some exporters keep an input for an argument that they have baked in, so one that no node reads counts too.
inline void note_ignored_arguments(CallFacts& facts, const Recording& recording, const graph::NameSet& values_in_use) {
  std::vector<Path> paths = facts.call.inputs.unused;
  for (const Link& link : facts.call.inputs.links) {
    if (!values_in_use.contains(link.name)) paths.push_back(link.path);
  }
  for (const Path& path : paths) facts.ignored[place_text(path)] = ignored_argument(recording.inputs.at(path));
}

}  // namespace onnxprobe::detail::check
