#pragma once

// One call as the experiments see it, whether its expected outputs were recorded or come from another model.

#include <algorithm>
#include <functional>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

struct Trial {
  /// Fit for a message.
  std::string label = {};
  /// Flat dicts, by the model's names.
  Value feeds = {};
  Value outputs = {};
  Value expected = {};
  /// Where each output stands in a report.
  std::vector<Link> links = {};
  /// Holds some outputs to the expected ones, by the user's tolerance.
  std::function<Report(const Value& outputs)> compare = {};
};

/// The items of `tree` that the mapping links, as a dict by the model's names.
inline Value linked_values(const Value& tree, const Mapping& mapping) {
  std::vector<Entry> entries;
  entries.reserve(mapping.links.size());
  for (const Link& link : mapping.links) entries.push_back({link.name, tree.at(link.path)});
  return Value::dict(std::move(entries));
}

/// A leaf of a report, as an output of the model and the path within it, which is empty unless the output is a
/// sequence.
struct OutputLeaf {
  std::string name;
  Path within;

  /// None if the value lacks the leaf.
  [[nodiscard]] Value in_output(Value output) const {
    for (const Key& key : within.keys) {
      const Value* item = output.find(key);
      output = item != nullptr ? Value(*item) : Value();
    }
    return output;
  }

  [[nodiscard]] Value in(const Value& outputs) const {
    const Value* output = outputs.find(name);
    return output != nullptr ? in_output(*output) : Value();
  }
};

inline std::optional<OutputLeaf> output_leaf(const Trial& trial, const Path& path) {
  for (const Link& link : trial.links) {
    const auto [end, rest] = std::ranges::mismatch(link.path.keys, path.keys);
    if (end == link.path.keys.end()) return OutputLeaf{link.name, {{rest, path.keys.end()}}};
  }
  return std::nullopt;
}

/// Without the advice of `compare` to loosen the tolerance, which knows nothing of rounding.
inline Report without_advice(Report report) {
  for (LeafReport& leaf : report.leaves) leaf.atol_needed.reset();
  return report;
}

inline bool has_values(const LeafReport& leaf) {
  return leaf.expected.dtype && leaf.actual.dtype && (leaf.match() || leaf.problem == Problem::values);
}

}  // namespace onnxprobe::detail::check
